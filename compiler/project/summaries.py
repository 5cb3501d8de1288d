"""What `history` says of each generation. Comparing locks is slow, so the home keeps the result."""

import contextlib
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.values import sha256

from ..locking.history import History
from ..locking.stored import load_record
from ..model.lock import Lock
from ..reports.difference import Difference
from ..version import VERSION
from .drift import Drift


class Summary(NamedTuple):
    """`changes` are against the last readable lock before. An unreadable one has no `digest`."""

    digest: str | None = None
    version: str | None = None
    changes: Sequence[str] = ()

    @classmethod
    def of(cls, lock: Lock, changes: Iterable[Difference]) -> "Summary":
        return cls(lock.digest, lock.version, [change.subject for change in changes])


def summaries_in(drift: Drift) -> dict[str, Summary]:
    """What finding a drift has compared already, for `keep_summaries`."""
    if not drift.compared:
        return {}
    key = summary_key(drift.compared, sha256(drift.text.encode()))
    return {key: Summary.of(drift.compiled.lock, drift.differences)}


def keep_summaries(history: History, summaries: Mapping[str, Summary]) -> None:
    """Add a line for each. Losing them costs only time, so a failure to write is let pass."""
    if not summaries:
        return
    path = _path(history)
    lines = [json.dumps({key: summary._asdict()}) for key, summary in summaries.items()]
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("".join(f"{line}\n" for line in lines))


def read_summaries(history: History) -> dict[str, Summary]:
    kept: dict[str, Summary] = {}
    with contextlib.suppress(OSError):
        for line in _path(history).read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # A killed command may have left half of one.
                kept |= load_record(json.loads(line), dict[str, Summary])
    return kept


def _path(history: History) -> Path:
    return history.home / "cache" / "history" / f"{history.folder.name}.jsonl"


def summary_key(digest_before: str, digest: str) -> str:
    """The release and the two files that it compared, so that no summary goes stale."""
    return f"{VERSION} {digest_before} {digest}"
