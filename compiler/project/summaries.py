"""What `history` says of each generation. Comparing locks is slow, so the home keeps the result."""

import contextlib
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import sha256

from ..locking.history import Generation, History, readable_lock
from ..locking.stored import load_record
from ..reports.diff import Side, compare
from ..sources.files import write_atomically
from ..version import VERSION
from .sides import side_of


class Summary(NamedTuple):
    """`changes` are against the last readable lock before. An unreadable one has no `digest`."""

    digest: str | None = None
    version: str | None = None
    changes: Sequence[str] = ()


def summarise(
    history: History, generations: Iterable[Generation], before: bytes = b""
) -> list[Summary]:
    """`before` is the lock that precedes the first of them.

    They are kept by the release and the two locks that it compared, so none goes stale.
    """
    path = history.home / "cache" / "history" / f"{history.folder.name}.json"
    kept: dict[str, Summary] = {}
    with contextlib.suppress(OSError, ValueError):
        kept = load_record(json.loads(path.read_bytes()), dict[str, Summary])
    known, summaries = len(kept), []
    digest_before = sha256(before)
    for generation in generations:
        digest = sha256(generation.lock)
        key = f"{VERSION} {digest_before} {digest}"
        if key not in kept:
            kept[key] = _summary(before, generation.lock)
        summaries.append(kept[key])
        if kept[key].digest:
            before, digest_before = generation.lock, digest
    if len(kept) > known:
        with contextlib.suppress(OSError):
            fields = {key: summary._asdict() for key, summary in kept.items()}
            write_atomically(path, json.dumps(fields).encode(), mode=0o600)
    return summaries


def summarise_latest(history: History) -> None:
    """Do the work for a new generation now, so that a long history is never compared at once."""
    numbers = history.numbers()[-2:]
    if len(numbers) == 2:
        with contextlib.suppress(TackroomError, OSError):  # `history` reports a damaged one.
            previous, latest = map(history.generation, numbers)
            summarise(history, [latest], previous.lock)


def _summary(before: bytes, after: bytes) -> Summary:
    old, new = _side(before), _side(after)
    if not new:
        return Summary()
    changes = compare(old, new) if old else []
    return Summary(new.lock.digest, new.lock.version, [change.subject for change in changes])


@lru_cache(maxsize=2)
def _side(lock_bytes: bytes) -> Side | None:
    lock = readable_lock(lock_bytes)
    return side_of(lock) if lock else None
