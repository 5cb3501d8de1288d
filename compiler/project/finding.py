"""What `-p` names."""

import os
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..dialects.choice import DIALECTS, dialect_of_folder
from ..model.diagnostics import suggest
from ..sources.places import DISTROS, LOCK, is_profile, names_in, shipped


def find_place(name: str, home: Path) -> Path:
    """A profile's folder, a lock or an archive: by path, in the home, or among the shipped."""
    for dialect in DIALECTS:
        if folder := dialect.find_named(name):
            return folder
    path = Path(os.path.expanduser(name))
    if path.is_file() and any(path.name in dialect.markers for dialect in DIALECTS):
        return path.parent
    if holds_project(path):
        return path
    if path.name == name:
        for folder in (home / "profiles" / name, DISTROS / name):
            if is_profile(folder):
                return folder
    if path.is_file():
        return path
    if name == ".":
        raise no_profile_here(home)
    message = f"{name} is no profile's folder, archive or name"
    raise TackroomError("NO_PROFILE", message, suggest(name, known_names(home)))


def no_profile_here(home: Path) -> TackroomError:
    hint = f"run `tackroom init DIR`, or choose one with -p: {', '.join(known_names(home))}"
    return TackroomError("NO_PROFILE", "this folder has no profile.yml", hint)


def holds_project(folder: Path) -> bool:
    return dialect_of_folder(folder) is not None or (folder / LOCK).is_file()


def names_profile(name: str) -> bool:
    """Say whether a word stands for a profile's sources, rather than for a state of one."""
    if dialect_of_folder(Path(name)) or name in shipped(DISTROS):
        return True
    return any(dialect.find_named(name) for dialect in DIALECTS)


def known_names(home: Path) -> list[str]:
    return [*names_in(home / "profiles"), *shipped(DISTROS)]
