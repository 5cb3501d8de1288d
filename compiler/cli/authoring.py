"""`init` and `bundle`."""

import os
import shlex
from pathlib import Path

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject

from ..authoring.listing import spec_of, with_bundle, without_bundle
from ..authoring.scaffold import BUNDLE_KINDS, SCHEMA_FOLDER, bundle_files, profile_files, write_new
from ..compile import compile_at
from ..diagnostics import DiagnosticError, suggest
from ..origins import Source
from ..reading.credentials import public_url
from ..reading.profile import read_profile
from ..reading.text import decode, nearby, read_bytes
from ..sources.files import write_atomically
from ..sources.folder import add_listed, read_folder
from ..sources.inputs import Options
from ..sources.places import DISTROS, default_home, is_profile, names_in, shipped, yaml_name
from .catalogue import write_schemas
from .options import Chosen, chooses, example
from .output import note, report, tell

_FOLDER = click.argument("folder", metavar="DIR", type=click.Path(path_type=Path, file_okay=False))


@click.command(epilog=example("tackroom init acme-agent", "tackroom init trial --from demo"))
@_FOLDER
@click.option(
    "--from",
    "distro",
    metavar="DISTRO",
    default="headless",
    shell_complete=lambda _, __, typed: [n for n in shipped(DISTROS) if n.startswith(typed)],
    help=f"One of {', '.join(shipped(DISTROS))}.  [default: headless]",
)
def init(folder: Path, distro: str) -> None:
    """Start a profile from a shipped distribution."""
    files = profile_files(folder, distro)
    write_new(folder, files)
    if not (folder / ".gitignore").exists():
        write_new(folder, {".gitignore": "/dist/\n__pycache__/\n.env\n"})
    write_schemas(folder, compile_at(folder, Options(default_home(), use_home=False)))
    tell("Created", f"{nearby(folder)} from {distro}: {', '.join(files)}")
    note(f"next: cd {shlex.quote(str(folder))}, edit patch.yml, and run `tackroom lock`")


@click.group(epilog=example("tackroom bundle new bundles/acme", "tackroom bundle add skills"))
def bundle() -> None:
    """Write a new bundle, or change which bundles a profile lists."""


@bundle.command(epilog=example("tackroom bundle new bundles/acme"))
@chooses(layers=False)
@_FOLDER
@click.option(
    "--kind", type=click.Choice(BUNDLE_KINDS), default="tool", help="Its plugin.", show_default=True
)
def new(chosen: Chosen, folder: Path, kind: str) -> None:
    """Write a bundle with one plugin and its test, and list it in the profile around it."""
    places = [Path.cwd(), *Path.cwd().parents, *folder.absolute().parents]
    root = chosen.folder() if chosen.name != "." else next(filter(is_profile, places), None)
    files = bundle_files(folder, kind)
    if root:
        _listed(root)  # A profile that cannot be read stops this before anything is written.
    write_new(folder, files)
    tell("Created", f"{nearby(folder)}: {', '.join(files)}")
    if root:
        _add(chosen._replace(name=str(root)), spec_of(str(folder.absolute()), root, None, None))
    else:
        note(
            f"list it in a profile with `tackroom bundle add {shlex.quote(str(folder))} -p PROFILE`"
        )


@bundle.command(
    epilog=example(
        "tackroom bundle add ./bundles/acme",
        "tackroom bundle add https://example.com/tools.git --rev v1.2",
        "tackroom bundle add https://example.com/tools-1.2.tar.zst",
    )
)
@chooses(layers=False)
@click.argument("source")
@click.option("--rev", help="A branch, tag or commit. It makes SOURCE a git repository.")
@click.option("--subdir", help="The folder that holds bundle.yml, in a repository or an archive.")
def add(chosen: Chosen, source: str, rev: str | None, subdir: str | None) -> None:
    """List a bundle: a shipped or installed name, a folder, a git repository or a URL."""
    spec = spec_of(source, chosen.folder(), rev, subdir)
    if public_url(source) != source:
        note("the URL holds a credential: it stays out of the lock, but is now in profile.yml")
    _add(chosen, spec)


@bundle.command(epilog=example("tackroom bundle remove acme"))
@chooses(layers=False)
@click.argument("name")
def remove(chosen: Chosen, name: str) -> None:
    """Stop listing a bundle, given its name or its source. Its files stay."""
    root = chosen.folder()
    path, specs = _listed(root)
    inputs = read_folder(root, chosen.options._replace(offline=True, bundles_only=True))
    typed = _identity(spec_of(name, root, None, None), root)
    for index, spec in enumerate(specs):
        if (
            inputs.listed.get(index) == name
            or name in spec.values()
            or _identity(spec, root) == typed
        ):
            write_atomically(path, without_bundle(path.read_bytes(), index))
            tell("Removed", f"{public_url(name)} from {nearby(path)}")
            _follow_up(chosen, root)
            return
    message = f"{nearby(path)} does not list {public_url(name)!r}"
    raise TackroomError("UNKNOWN_BUNDLE", message, suggest(name, inputs.bundles))


def _add(chosen: Chosen, spec: JsonObject) -> None:
    root = chosen.folder()
    (path, specs), shown = _listed(root), public_url(next(iter(spec.values())))
    if _identity(spec, root) in [_identity(other, root) for other in specs]:
        note(f"{nearby(path)} lists {shown} already")
    else:
        # It is fetched and read first, so that a bad source leaves the profile as it was.
        inputs = read_folder(root, chosen.options._replace(use_home=False))
        inputs.diagnostics.clear()
        add_listed(inputs, root, len(specs), spec, None)
        if len(specs) not in inputs.listed:
            raise DiagnosticError(*inputs.diagnostics)
        write_atomically(path, with_bundle(path.read_bytes(), spec))
        tell("Added", f"{shown} to {nearby(path)}")
    _follow_up(chosen, root)


def _follow_up(chosen: Chosen, root: Path) -> None:
    compiled = chosen.attempt(use_home=False)
    if (root / SCHEMA_FOLDER).is_dir() and compiled.inputs.complete:
        write_schemas(root, compiled)
    report(compiled.diagnostics)
    note(
        "run `tackroom lock` to pin the change"
        if compiled.ok
        else "mend that, and run `tackroom lock`"
    )


def _listed(root: Path) -> tuple[Path, list[JsonObject]]:
    if not (name := yaml_name("profile", names_in(root), nearby(root))):
        raise TackroomError(
            "NO_PROFILE", f"{nearby(root)} has no profile.yml", "run `tackroom init DIR`"
        )
    source = decode(read_bytes(root / name), Source("profile", name, path=nearby(root / name)))
    return root / name, [listed.spec for listed in read_profile(source).bundles]


def _identity(spec: JsonObject, root: Path) -> object:
    return os.path.realpath(root / spec["path"]) if "path" in spec else dict(spec)
