"""Cuts what differs between two texts into runs of lines that can each be changed alone."""

import difflib
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Hunk(NamedTuple):
    """`lines` replace the old ones from `start` to `stop`. `line` counts in the new text."""

    start: int
    stop: int
    lines: tuple[bytes, ...]
    line: int


def hunks_between(old: bytes, new: bytes) -> Iterator[Hunk]:
    """Where as many lines came as went, each is taken for a rewording, and stands alone."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for tag, start, stop, first, end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if tag == "replace" and stop - start == end - first:
            for was, now in zip(range(start, stop), range(first, end), strict=True):
                if before[was] != after[now]:
                    yield Hunk(was, was + 1, (after[now],), now + 1)
        elif tag != "equal":
            line = min(first + 1, len(after)) or 1  # The last lines may be what went.
            yield Hunk(start, stop, tuple(after[first:end]), line)


def with_hunks(old: bytes, hunks: Iterable[Hunk]) -> bytes:
    lines = old.splitlines(keepends=True)
    for hunk in sorted(hunks, reverse=True):
        lines[hunk.start : hunk.stop] = hunk.lines
    return b"".join(lines)


def first_differing_line(old: bytes, new: bytes) -> int:
    pairs = itertools.zip_longest(old.split(b"\n"), new.split(b"\n"))
    return next((number for number, (was, now) in enumerate(pairs, 1) if was != now), 1)
