"""`init` and `bundle`."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from ..authoring.profiles import add_bundle, remove_bundle, start_bundle, start_child, start_profile
from ..authoring.scaffold import BUNDLE_KINDS, bundle_files
from ..authoring.updating import update_bundle
from ..project import push_folder
from ..sources.options import Options
from ..sources.places import DISTROS, default_home, shipped
from .options import FORCE_PUSH, PLAIN_HTTP, SIGN, Chosen, chooses, example
from .output import Printer, note, show, show_json, show_pushed

_FOLDER_PATH = click.Path(path_type=Path, file_okay=False)
_FOLDER = click.argument("folder", metavar="DIR", type=_FOLDER_PATH)


@click.command(
    epilog=example(
        "tackroom init acme-agent",
        "tackroom init support --extends org",
        "tackroom init agent --import .",
    )
)
@click.argument("folder", metavar="DIR", type=_FOLDER_PATH, required=False)
@click.option(
    "--from",
    "distro",
    metavar="DISTRO",
    shell_complete=lambda _, __, typed: [n for n in shipped(DISTROS) if n.startswith(typed)],
    help=f"One of {', '.join(shipped(DISTROS))}.  [default: headless]",
)
@click.option(
    "--extends",
    "ancestors",
    metavar="PROFILE",
    multiple=True,
    help="Extend a folder, shipped:NAME or a git or archive URL, in place of copying.",
)
@click.option(
    "--import",
    "imported",
    metavar="[PROJECT]",
    type=click.Path(path_type=Path, file_okay=False, exists=True),
    is_flag=False,
    flag_value=".",
    help="List a project's .mcp.json, .claude and .agents. DIR is then by default PROJECT/agent.",
)
def init(
    folder: Path | None, distro: str | None, ancestors: Sequence[str], imported: Path | None
) -> None:
    """Start a profile: a copy of a shipped distribution, or a child of other profiles."""
    options = Options(default_home(), listener=Printer())
    folder = folder or (imported and imported / "agent")
    if not folder:
        raise click.UsageError("Missing argument 'DIR'.")
    if distro and ancestors:
        raise click.UsageError("--from copies, and --extends inherits: choose one")
    if ancestors:
        start_child(folder, ancestors, options, imported)
    else:
        start_profile(folder, distro or "headless", options, imported)
    note(f"next: cd {shlex.quote(str(folder))}, edit patch.yml, and run `tackroom lock`")


@click.group(epilog=example("tackroom bundle new bundles/acme", "tackroom bundle add skills"))
def bundle() -> None:
    """Write or publish a bundle, or see and change which bundles a profile has."""


@bundle.command(epilog=example("tackroom bundle new bundles/acme"))
@chooses(layers=False)
@_FOLDER
@click.option(
    "--kind", type=click.Choice(BUNDLE_KINDS), default="tool", help="Its plugin.", show_default=True
)
def new(chosen: Chosen, folder: Path, kind: str) -> None:
    """Write a bundle with one plugin and its test, and list it in the profile around it."""
    start_bundle(folder, bundle_files(folder, kind), chosen.name, chosen.options)


@bundle.command(
    epilog=example(
        "tackroom bundle add ./bundles/acme",
        "tackroom bundle add https://example.com/tools.git --version '>=1,<2'",
        "tackroom bundle add https://example.com/tools-1.2.tar.zst",
    )
)
@chooses(layers=False)
@click.argument("source")
@click.option("--rev", help="A branch, tag or commit. It makes SOURCE a git repository.")
@click.option(
    "--version", metavar="RANGE", help="Follow its tags within a range, in place of --rev."
)
@click.option("--subdir", help="The folder that holds bundle.yml, in a repository or an archive.")
@click.option("--plugin", metavar="NAME", help="Which plugin to take, if SOURCE is a marketplace.")
@click.option("--name", help="The bundle's name, if SOURCE has no bundle.yml.")
@click.option("--prefix", help="Goes before the ids of its rows, if SOURCE has no bundle.yml.")
def add(
    chosen: Chosen,
    source: str,
    rev: str | None,
    version: str | None,
    subdir: str | None,
    plugin: str | None,
    name: str | None,
    prefix: str | None,
) -> None:
    """List a bundle: a shipped or installed name, a folder, a git repository or a URL.

    It may also be another agent's plugin, a collection of skills, or an .mcp.json file.
    """
    add_bundle(
        chosen.project, source, rev, subdir, version, plugin=plugin, name=name, prefix=prefix
    )


@bundle.command(epilog=example("tackroom bundle update kb", "tackroom bundle update kb --to 2.1.0"))
@chooses(layers=False)
@click.argument("name")
@click.option("--to", "target", metavar="VERSION", help="A version or a range.  [default: newest]")
def update(chosen: Chosen, name: str, target: str | None) -> None:
    """Change a listed bundle's range or tag in profile.yml, to reach another version."""
    update_bundle(chosen.project, name, target)


@bundle.command(name="list", epilog=example("tackroom bundle list"))
@chooses(layers=False, formats=("text", "json"))
def list_bundles(chosen: Chosen) -> None:
    """Show the bundles, each under whoever lists or needs it."""
    tree = chosen.project.bundles()
    if chosen.form == "json":
        show_json(tree.to_json())
    else:
        show(tree.text())


@bundle.command(epilog=example("tackroom bundle remove acme"))
@chooses(layers=False)
@click.argument("name")
def remove(chosen: Chosen, name: str) -> None:
    """Stop listing a bundle, given its name or its source. Its files stay."""
    remove_bundle(chosen.project, name)


@bundle.command(epilog=example("tackroom bundle push bundles/acme oci://ghcr.io/acme/tools"))
@_FOLDER
@click.argument("reference", metavar="oci://HOST/REPO[:TAG]")
@SIGN
@FORCE_PUSH
@PLAIN_HTTP
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def push(
    folder: Path, reference: str, key: Path | None, force: bool, plain_http: bool, as_json: bool
) -> None:
    """Publish a bundle, or a profile for others to extend, to a registry.

    The tag is by default its version.
    """
    options = Options(default_home(), listener=Printer(), plain_http=plain_http)
    show_pushed(push_folder(folder, reference, options, key=key, force=force), as_json)
