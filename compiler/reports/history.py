"""A profile's generations and pins, as a list."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tackroom.runtime.values import JsonObject, short

from .text import paint, table

_DAMAGED = "cannot be read"


class Entry(NamedTuple):
    """One generation. A saved state whose lock was unreadable has no `digest` or `version`."""

    generation: int
    digest: str | None
    version: str | None
    time: int
    note: str
    changes: Sequence[str]
    pins: Sequence[str]
    current: bool

    def to_json(self) -> JsonObject:
        return {**self._asdict(), "time": _utc("%Y-%m-%dT%H:%M:%SZ", self.time)}


class Timeline(NamedTuple):
    """`pins` has the digest of each sound pin by name, and `damaged` the names of the others."""

    entries: Sequence[Entry]
    pins: Mapping[str, str]
    damaged: Sequence[str]

    def to_json(self) -> list[JsonObject]:
        """A damaged pin follows the generations, with their keys and no `generation`."""
        blank = dict.fromkeys(Entry._fields) | {"note": _DAMAGED, "changes": [], "current": False}
        damaged = [blank | {"pins": [name]} for name in self.damaged]
        return [*(entry.to_json() for entry in self.entries), *damaged]

    def text(self) -> list[str]:
        lines = [_line(entry) for entry in self.entries]
        shown = {name for entry in self.entries for name in entry.pins}
        for name, digest in self.pins.items():
            if name not in shown:
                lines.append(["  -", short(digest), "", paint(name, "note"), "only in pins/"])
        for name in self.damaged:
            lines.append(["  -", "-", "", paint(name, "note"), paint(_DAMAGED, "error")])
        return table(lines, ("  GEN", "DIGEST", "TIME (UTC)", "PINS", "WHAT")) if lines else []


def _line(entry: Entry) -> list[str]:
    what = entry.note
    if entry.changes:
        what += f": {', '.join(entry.changes[:3])}"
    if len(entry.changes) > 3:
        what += f" and {len(entry.changes) - 3} more"
    return [
        paint(f"* {entry.generation}", "good") if entry.current else f"  {entry.generation}",
        short(entry.digest or "-"),
        _utc("%Y-%m-%d %H:%M", entry.time),
        paint(", ".join(entry.pins), "note"),
        paint(what),
    ]


def _utc(form: str, seconds: int) -> str:
    return time.strftime(form, time.gmtime(seconds))
