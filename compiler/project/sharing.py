"""Finds the other profiles that use some of a profile's files."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..locking.history import seen_locks
from ..locking.lockfile import read_lock
from ..model.lock import Lock
from ..reading.text import nearby
from ..reports.text import some
from ..sources.git import git
from ..sources.inherited import working_paths
from ..sources.places import LOCK
from .members import Listing


def sharing_note(files: Iterable[Path], own: Collection[Path], home: Path) -> str | None:
    """Name the profiles, but for the `own` ones, whose locks rest on any of these files."""
    changed = [Path(os.path.realpath(file)) for file in files if file.name != LOCK]
    if not changed:
        return None
    left_out = {os.path.realpath(folder) for folder in own}
    others = {os.path.realpath(folder) for folder in _neighbours(next(iter(own)), home)} - left_out
    sharers, shared = [], set()
    for folder in map(Path, sorted(others)):
        with contextlib.suppress(TackroomError, OSError):
            lock = read_lock(folder / LOCK)
            used = {Path(os.path.realpath(folder / path)) for path in _used_paths(lock)}
            if hits := {file for file in changed if not used.isdisjoint((file, *file.parents))}:
                sharers.append(f"{lock.name} ({nearby(folder)})")
                shared |= hits
    if not sharers:
        return None
    names = some(sorted(map(nearby, shared)), 5)
    return f"this changes {names} for other profiles too, but not their locks: {some(sharers, 10)}"


def _neighbours(root: Path, home: Path) -> Iterator[Path]:
    """The profiles of the same workspace or repository, and all that this home has met."""
    with contextlib.suppress(OSError):
        yield from (lock.parent for lock in seen_locks(home))
    with contextlib.suppress(TackroomError, OSError):
        places = [member.place for member in Listing.above(root).members()]
        yield from (place for place in places if isinstance(place, Path))
    with contextlib.suppress(TackroomError):
        listed = os.fsdecode(git(root, "ls-tree", "-rz", "--name-only", "--full-tree", "HEAD"))
        top = root / os.fsdecode(git(root, "rev-parse", "--show-cdup")).strip()
        yield from ((top / name).parent for name in listed.split("\0") if name.endswith(LOCK))


def _used_paths(lock: Lock) -> Iterator[str]:
    yield from (each.source.folder for each in lock.bundles.values() if each.source.folder)
    yield from working_paths(lock).values()
    yield from filter(None, map(lock.files.working_path, lock.files.paths))
