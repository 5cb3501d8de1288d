"""Frees what no kept generation, no known lock and no running process needs."""

import contextlib
import os
import shutil
import time
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ..sources.files import remove_drafts
from ..sources.marks import names_in_use
from ..sources.options import Listener
from ..sources.packages.environments import FOLDER as ENVIRONMENTS
from ..sources.packages.environments import is_used_by_an_archive, short_digest
from ..sources.places import OCI_CACHE
from ..sources.store import DIGEST
from .batch import finish_batch
from .history import Generation, locked_home, numbers_in, seen_locks, tell_of_strays
from .lockfile import as_text

_DRAFT_AGE = 24 * 3600


class Freed(NamedTuple):
    generations: int
    contents: int
    bytes: int
    environments: int


def collect(home: Path, keep: int | None, listener: Listener, *, dry_run: bool) -> Freed:
    finish_batch(home)  # Its generations name content that must stay.
    sizes = {}
    with locked_home(home), names_in_use(home) as in_use:
        for path in list(_garbage(home, keep, listener)):
            if path.name in in_use:
                listener.note(f"{path} stays, as a running process uses it")
                continue
            sizes[path] = _size_of(path)
            if not dry_run:
                _discard(path)
        if not dry_run:
            for folder in (*home.glob("history/*/"), home / "journals"):
                remove_drafts(folder)
    return Freed(
        generations=sum(path.is_relative_to(home / "history") for path in sizes),
        contents=sum(path.is_relative_to(home / "store") for path in sizes),
        bytes=sum(sizes.values()),
        environments=sum(path.is_relative_to(home / ENVIRONMENTS) for path in sizes),
    )


def _garbage(home: Path, keep: int | None, listener: Listener) -> Iterator[Path]:
    """Old generations, if only the last `keep` of each profile stay; then unneeded content."""
    if pending := next(home.glob("journals/*.json"), None):
        hint = f"run any tackroom command in that profile, or delete {pending}"
        raise TackroomError("PENDING_ROLLBACK", f"a rollback of {pending.stem} is unfinished", hint)
    needed = set(_named_by_seen_locks(home))
    yield from _unused_environments(home, {short_digest(digest) for digest in needed})
    for folder in home.glob("history/*/"):
        tell_of_strays(folder, listener)
        paths = [folder / f"{number}.json" for number in numbers_in(folder)]
        cut = max(0, len(paths) - keep) if keep else 0
        needed |= {digest for path in paths[cut:] for digest in Generation.read(path).digests}
        yield from paths[:cut]
    for path in sorted(home.glob("store/*")):
        if path.name.startswith("."):  # A draft: another job may be writing it.
            if time.time() - path.stat().st_mtime > _DRAFT_AGE:
                yield path
        elif path.name != "sources" and f"sha256:{path.name}" not in needed:
            yield path
    yield from home.glob("cache/bytecode")
    yield from home.glob(OCI_CACHE)


def _unused_environments(home: Path, needed: Container[str]) -> Iterator[Path]:
    """Generations keep none, since a rollback can install its packages again."""
    for path in sorted((home / ENVIRONMENTS).glob("*")):
        if path.name.startswith("."):
            if time.time() - path.stat().st_mtime > _DRAFT_AGE:
                yield path
        elif path.name.partition("-")[0] not in needed and not is_used_by_an_archive(path):
            yield path


def _named_by_seen_locks(home: Path) -> Iterator[str]:
    """Their text is searched, so that one with a merge conflict keeps both sides."""
    for lock in seen_locks(home):
        with contextlib.suppress(OSError):
            if lock.is_file():
                yield from (found[0] for found in DIGEST.finditer(as_text(lock.read_bytes())))


def _size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _discard(path: Path) -> None:
    if path.is_dir():
        # By a hidden name, so that a kill leaves no half of it to be taken for the whole.
        shutil.rmtree(path.rename(path.with_name(f".draft-{os.urandom(8).hex()}")))
    else:
        path.unlink()
