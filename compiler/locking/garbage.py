"""Frees what no kept generation needs."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from .history import Generation

_DRAFT_AGE = 24 * 3600


def garbage(home: Path, keep: int | None) -> Iterator[Path]:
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
            yield from [path] * (time.time() - path.stat().st_mtime > _DRAFT_AGE)
        elif path.name != "sources" and f"sha256:{path.name}" not in needed:
            yield path
    yield from home.glob("cache/bytecode")


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def discard(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
