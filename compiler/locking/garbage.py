"""Frees what no kept generation needs."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from .history import Generation, locked_home

_DRAFT_AGE = 24 * 3600


class Freed(NamedTuple):
    generations: int
    contents: int
    bytes: int


def collect(home: Path, keep: int | None, *, dry_run: bool) -> Freed:
    with locked_home(home):
        sizes = {path: _size_of(path) for path in _garbage(home, keep)}
        if not dry_run:
            for path in sizes:
                _discard(path)
    return Freed(
        generations=sum(path.is_relative_to(home / "history") for path in sizes),
        contents=sum(path.is_relative_to(home / "store") for path in sizes),
        bytes=sum(sizes.values()),
    )


def _garbage(home: Path, keep: int | None) -> Iterator[Path]:
    """Old generations, if only the last `keep` of each profile stay; then unneeded content."""
    if pending := next(home.glob("journals/*.json"), None):
        hint = f"run any tackroom command in that profile, or delete {pending}"
        raise TackroomError("PENDING_ROLLBACK", f"a rollback of {pending.stem} is unfinished", hint)
    needed = set()
    for folder in home.glob("history/*/"):
        paths = sorted(folder.glob("[0-9]*.json"), key=lambda path: int(path.stem))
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


def _size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
