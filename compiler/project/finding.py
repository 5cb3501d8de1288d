"""What `-p` names."""

import os
import re
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..dialects.choice import DIALECTS, dialect_of_folder
from ..model.diagnostics import suggest
from ..model.sources import OCI
from ..reading.text import nearby
from ..sources.places import (
    DISTROS,
    HOME,
    LOCK,
    SHIPPED,
    find_workspace,
    is_archive,
    is_profile,
    names_in,
)

STATE_PREFIXES = ("git:", "session:")  # These need no `PROFILE@`, as no profile could be meant.


def split_state(name: str, home: Path) -> tuple[str, str] | None:
    """The profile and the target, if an earlier state is named. This folder's profile is "".

    A path that holds an `@` is a path.
    """
    if name.startswith(STATE_PREFIXES):
        return "", name
    if "@" not in name or os.path.lexists(os.path.expanduser(name)) or spellings_of(name, home):
        return None
    for mark in re.finditer("@(?=.)", name):
        profile = name[: mark.start()]
        if os.path.isdir(os.path.expanduser(profile)) or names_profile(profile, home):
            return profile, name[mark.end() :]
    return None


def find_place(name: str | os.PathLike[str], home: Path) -> Path:
    """A profile's folder, a lock or an archive: by path, in the home, or among the shipped.

    A prefix is read before any path, so no folder can stand in for `shipped:NAME`.
    """
    if not isinstance(name, str) and (here := _at_path(Path(name))):
        return here  # `Path("./review")` drops its dot, but is a path all the same.
    name = os.fspath(name)
    if name.startswith(OCI):
        message = "an archive in a registry cannot be one of several profiles"
        raise TackroomError("NO_PROFILE", message, "give it as the only -p, or `tackroom pull` it")
    for dialect in DIALECTS:
        if folder := dialect.find_named(name):
            return folder
    if name.startswith((HOME, SHIPPED)):
        return _with_prefix(name, home)
    path = Path(os.path.expanduser(name))
    here, named = _at_path(path), spellings_of(name, home)
    if here and named and not any(here.samefile(folder) for folder in named.values()):
        message = f"{name} could be the one in this folder, or {' or '.join(named)}"
        hint = f"write ./{name} for the one in this folder, or {' or '.join(named)}"
        raise TackroomError("AMBIGUOUS_PROFILE", message, hint)
    if found := here or next(iter(named.values()), None):
        return found
    if path.is_file():
        return path
    if name == ".":
        raise no_profile_here(home)
    message = f"{name} is no profile's folder, archive or name"
    raise TackroomError("NO_PROFILE", message, suggest(name, known_names(home)))


def spellings_of(name: str, home: Path) -> dict[str, Path]:
    """The profiles that a bare name could mean, by their prefixed names. The home's is first."""
    if name in ("", "..") or Path(name).name != name:
        return {}
    folders = {HOME + name: home / "profiles" / name, SHIPPED + name: DISTROS / name}
    return {spelling: folder for spelling, folder in folders.items() if is_profile(folder)}


def _with_prefix(name: str, home: Path) -> Path:
    if folder := spellings_of(name.partition(":")[2], home).get(name):
        return folder
    where = "ships with tackroom" if name.startswith(SHIPPED) else f"is in {home / 'profiles'}"
    message = f"no profile named {name.partition(':')[2]!r} {where}"
    raise TackroomError("NO_PROFILE", message, suggest(name, prefixed_names(home)))


def _at_path(path: Path) -> Path | None:
    """The project at a path. None for any other folder or file, such as a checkout's `web/`."""
    if not path.is_file():
        return path if holds_project(path) else None
    if any(path.name in dialect.markers for dialect in DIALECTS):
        return path.parent
    with path.open("rb") as file:
        looks_like_lock = file.read(1) == b"{"
    return path if looks_like_lock or is_archive(path) else None


def no_profile_here(home: Path) -> TackroomError:
    hint = f"run `tackroom init DIR`, or choose one with -p: {', '.join(known_names(home))}"
    if workspace := find_workspace(Path.cwd()):
        hint = f"choose one with -p, or all of {nearby(workspace)} with --all, as in `check --all`"
    return TackroomError("NO_PROFILE", "this folder has no profile.yml", hint)


def holds_project(folder: Path) -> bool:
    return dialect_of_folder(folder) is not None or (folder / LOCK).is_file()


def names_profile(name: str, home: Path) -> bool:
    """Say whether a word stands for a profile's sources, rather than for a state of one."""
    if dialect_of_folder(Path(name)) or name.startswith((HOME, SHIPPED)):
        return True
    if spellings_of(name, home):
        return name != "lock" and not name.isdecimal()
    return any(dialect.find_named(name) for dialect in DIALECTS)


def known_names(home: Path) -> list[str]:
    return list(dict.fromkeys(name.partition(":")[2] for name in prefixed_names(home)))


def prefixed_names(home: Path) -> list[str]:
    return [
        prefix + name
        for prefix, parent in ((HOME, home / "profiles"), (SHIPPED, DISTROS))
        for name in sorted(names_in(parent))
        if is_profile(parent / name)
    ]


def completions(typed: str, home: Path) -> list[str]:
    """The names that start with what was typed, each in a spelling that `-p` accepts here."""
    offered = []
    for name in known_names(home):
        if name.startswith(typed):
            offered.append(f"./{name}" if _at_path(Path(name)) else name)
    if typed:
        offered += [name for name in prefixed_names(home) if name.startswith(typed)]
    return offered
