"""Starts a profile, and changes which bundles it lists. What is done goes to the listener."""

import contextlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import DiagnosticError, suggest
from ..model.origins import SourceFile
from ..model.source_kinds import Local, Named, Wanted
from ..model.versions import is_range, parse_version, series_of
from ..project import Project, UsageError
from ..reading.credentials import public_url
from ..reading.profile import read_profile
from ..reading.sources import typed_source
from ..reading.text import nearby, read_source
from ..sources.ancestry import Ancestry
from ..sources.files import write_atomically
from ..sources.inputs import Inputs
from ..sources.options import Options, Purpose
from ..sources.places import DISTROS, is_profile, names_in, shipped, yaml_name
from ..sources.policies import add_outside_policies
from ..sources.site import Site
from .editor_schema import schema_of, write_schemas
from .importing import from_marketplace, importing, tell_of_import
from .listing import with_bundle, without_bundle
from .scaffold import SCHEMA_FOLDER, child_files, profile_files, write_new


def start_profile(
    folder: Path, distro: str, options: Options, imported: Path | None = None
) -> None:
    """`imported` is a project whose set-up for other agents the profile is to list."""
    _start(folder, profile_files(folder, distro), distro, options, imported)


def start_child(
    folder: Path, ancestors: Sequence[str], options: Options, imported: Path | None = None
) -> None:
    """`ancestors` are as they were typed: paths from the current folder, names or addresses."""
    # They are tried first, and from here, so that a bad one leaves no folder behind.
    here = Path.cwd()
    trial = child_files(folder, [_typed_ancestor(text, here) for text in ancestors])
    inputs = Inputs(here, options)
    add_outside_policies(inputs)
    profile = read_profile(SourceFile("profile", "--extends", trial["profile.yml"]))
    Ancestry(inputs, profile, Site(here, folder, Local(".")))
    if inputs.diagnostics:
        raise DiagnosticError(*inputs.diagnostics)
    files = child_files(folder, [_typed_ancestor(text, folder) for text in ancestors])
    _start(folder, files, ", ".join(map(public_url, ancestors)), options, imported)


def _typed_ancestor(text: str, child: Path) -> Wanted:
    is_address = re.match(r"git@|[\w+]+://", text) or "#" in text or text.endswith(".git")
    if is_address and not is_profile(Path(text)):
        return typed_source(text, child)
    if re.match(r"\w\w+:", text) or (text in shipped(DISTROS) and not Path(text).exists()):
        return Named(text)
    return Local(Path(os.path.relpath(text, child)).as_posix())


def _start(
    folder: Path, files: dict[str, str], model: str, options: Options, imported: Path | None
) -> None:
    if imported:
        files = importing(files, imported, folder)
    write_new(folder, files)
    if not (folder / ".gitignore").exists():
        write_new(folder, {".gitignore": "/dist/\n__pycache__/\n.env\n"})
    compiled = Project(folder, options._replace(use_home=False)).attempt()
    write_schemas(folder, schema_of(compiled.outcome.rows, compiled.inputs.plugins))
    options.listener.progress("Created", f"{nearby(folder)} from {model}: {', '.join(files)}")
    if imported:
        tell_of_import(imported, folder, options)


def start_bundle(folder: Path, files: Mapping[str, str], profile: str, options: Options) -> None:
    """Write a bundle, and list it in the profile that is named, or else in the one around it."""
    if profile == ".":
        around = [Path.cwd(), *Path.cwd().parents, *folder.absolute().parents]
        root = next(filter(is_profile, around), None)
    else:
        root = Project.open(profile, options).folder()
    if root:
        listed_bundles(root)  # A profile that cannot be read stops this before anything is written.
    new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
    write_new(folder, files)
    created = f"{nearby(folder)}: {', '.join(files)}"
    if not root:
        options.listener.progress("Created", created)
        command = f"tackroom bundle add {shlex.quote(str(folder))} -p PROFILE"
        options.listener.note(f"list it in a profile with `{command}`")
        return
    try:
        project, wanted = Project(root, options), typed_source(str(folder.absolute()), root)
        is_added = _list(project, wanted)
    except (TackroomError, OSError):
        for name in files:
            (folder / name).unlink()
        for path in new_folders:
            with contextlib.suppress(OSError):
                path.rmdir()
        raise
    options.listener.progress("Created", created)
    _tell_of_listing(project, wanted, is_added=is_added)


def add_bundle(
    project: Project,
    text: str,
    rev: str | None,
    subdir: str | None,
    version: str | None,
    *,
    plugin: str | None = None,
    name: str | None = None,
    prefix: str | None = None,
) -> None:
    """A `version` that is no range stands for the range from there to the next major one."""
    if version and parse_version(version):
        version = series_of(version.removeprefix("v"))
    if version and (rev or not is_range(version)):
        raise UsageError('--version takes a range, such as ">=1,<2", and does not go with --rev')
    wanted = typed_source(text, project.folder(), rev, subdir, version)
    project = project.reopened(memo=project.options.memo.lasting())  # So that it is fetched once.
    wanted = from_marketplace(project, wanted, plugin)
    if name or prefix:
        words = filter(None, (name, prefix))
        if isinstance(wanted, Named) or not all(
            re.fullmatch(r"[^\W_][\w-]*", w, re.A) for w in words
        ):
            raise UsageError("--name and --prefix take plain names, and go with a path or a URL")
        wanted = replace(wanted, name=name, prefix=prefix)
    if public_url(text) != text:
        risk = "it stays out of the lock, but is now in profile.yml"
        project.options.listener.note(f"the URL holds a credential: {risk}")
    _tell_of_listing(project, wanted, is_added=_list(project, wanted))


def remove_bundle(project: Project, text: str) -> None:
    """`text` is the bundle's name, or its source."""
    root = project.folder()
    path, listed = listed_bundles(root)
    inputs = project.reopened(offline=True).attempt(Purpose.BUNDLES_ONLY).inputs
    typed = _identity(typed_source(text, root), root)
    for index, wanted in enumerate(listed):
        if text in (inputs.listed.get(index), *_words(wanted)) or _identity(wanted, root) == typed:
            write_atomically(path, without_bundle(path.read_bytes(), index))
            project.options.listener.progress("Removed", f"{public_url(text)} from {nearby(path)}")
            _follow_up(project)
            return
    message = f"{nearby(path)} does not list {public_url(text)!r}"
    if askers := inputs.askers.get(text):
        hint = f"it comes from {askers[0].layer}: disable its rows in patch.yml, or remove it there"
        raise TackroomError("UNKNOWN_BUNDLE", message, hint)
    raise TackroomError("UNKNOWN_BUNDLE", message, suggest(text, inputs.bundles))


def _list(project: Project, wanted: Wanted) -> bool:
    """Add a bundle to the profile's list. Gives False if it was there already."""
    root = project.folder()
    path, listed = listed_bundles(root)
    if _identity(wanted, root) in [_identity(other, root) for other in listed]:
        return False
    project.try_bundles([*listed, wanted])  # First, so that a bad source changes nothing.
    write_atomically(path, with_bundle(path.read_bytes(), wanted))
    return True


def _tell_of_listing(project: Project, wanted: Wanted, *, is_added: bool) -> None:
    path, _ = listed_bundles(project.root)
    shown, listener = public_url(_words(wanted)[0]), project.options.listener
    if is_added:
        listener.progress("Added", f"{shown} to {nearby(path)}")
    else:
        listener.note(f"{nearby(path)} lists {shown} already")
    _follow_up(project)


def _follow_up(project: Project) -> None:
    compiled, listener = project.reopened(use_home=False).attempt(), project.options.listener
    if (project.root / SCHEMA_FOLDER).is_dir() and compiled.inputs.complete:
        write_schemas(project.root, schema_of(compiled.outcome.rows, compiled.inputs.plugins))
    listener.report(compiled.diagnostics)
    if compiled.ok:
        listener.note("run `tackroom lock` to pin the change")
    else:
        listener.note("mend that, and run `tackroom lock`")


def listed_bundles(root: Path) -> tuple[Path, list[Wanted]]:
    """The profile's file, and the items of its `bundles`."""
    if not (name := yaml_name("profile", names_in(root), nearby(root))):
        message = f"{nearby(root)} has no profile.yml"
        raise TackroomError("NO_PROFILE", message, "run `tackroom init DIR`")
    profile = read_profile(read_source(root / name, "profile", name))
    return root / name, [listed.wanted for listed in profile.bundles]


def _words(wanted: Wanted) -> list[str]:
    """What an item says, its name or address first."""
    return [wanted.name] if isinstance(wanted, Named) else list(wanted.to_json().values())


def _identity(wanted: Wanted, root: Path) -> object:
    if isinstance(wanted, Local):
        return os.path.realpath(root / wanted.path), wanted.plugin
    return wanted
