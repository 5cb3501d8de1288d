"""Headers and events as lines of JSON. A run of deltas is packed into one row."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Any, cast

from tackroom.runtime import TackroomError
from tackroom.runtime.kit import store_faults
from tackroom.runtime.session import Event, Header

from ..json_lines import parse_line

VERSION = 1
_SHORTEST_RUN = 3
# For each kind of delta: the type of its row, its own field, and the row's list of those.
_PACKED = {
    "text-delta": ("text-chunks", "text", "texts"),
    "reasoning-delta": ("reasoning-chunks", "text", "texts"),
    "tool-call-delta": ("tool-call-chunks", "argumentsDelta", "args"),
}
_UNPACKED = {row: (kind, field, plural) for kind, (row, field, plural) in _PACKED.items()}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class Damage(Exception):
    """Says what is wrong with stored bytes."""


def header_line(header: Header) -> bytes:
    return _line({"type": "session", **header})


def parse_header(line: bytes, session_id: str) -> Header:
    """Undo `header_line`. Raises `Damage` or `UNSUPPORTED_FORMAT`."""
    try:
        header = parse_line(line.decode())
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.pop("type", None) != "session":
        raise Damage("it has no whole header")
    if (version := header.get("version")) != VERSION:
        raise store_faults.unsupported_version(session_id, version)
    if header.get("id") != session_id:
        raise Damage(f"its header has the id {header.get('id')!r}")
    if damage := store_faults.header_damage(header):
        raise Damage(damage)
    return cast(Header, header)


def event_lines(events: Sequence[Event], expected: int) -> Iterator[tuple[int, bytes]]:
    """Each row's first seq and its line, for events that must count up from `expected`."""
    store_faults.check_batch(events, expected)
    for key, group in groupby(events, _run_key):
        run = list(group)
        if key and len(run) >= _SHORTEST_RUN:
            yield run[0].seq, _line(_pack(run))
        else:
            yield from ((event.seq, _line(event.to_json())) for event in run)


def parse_events(lines: Iterable[bytes]) -> tuple[list[Event], str | None]:
    """The events before the first bad line or gap, and what was wrong there."""
    events: list[Event] = []
    for line in lines:
        try:
            row = parse_line(line.decode())
            found = _unpack(row) if "seq0" in row else [Event.from_json(row)]
        except (ValueError, LookupError, TypeError, RecursionError, TackroomError):
            return events, f"the line of event {len(events)} is unreadable"
        if found[0].seq != len(events):
            return events, f"event {found[0].seq!r} stands in the place of event {len(events)}"
        events += found
    return events, None


def _line(row: object) -> bytes:
    # A lone surrogate is spelled \udXXX, which is also its escape in JSON.
    return _encode(row).encode(errors="backslashreplace")


def _run_key(event: Event) -> tuple[object, ...] | None:
    """What the deltas of one run share, or None for a shape that a row could not restore."""
    data = event.data
    if event.type != "assistant/chunk" or len(data) != 3 or event[4:] != (None, None, False):
        return None
    try:
        chunk = data["chunk"]
        key = chunk["type"], data["turn"], data["step"], chunk["index"]
        field = _PACKED[key[0]][1]
        if not (type(key[1]) is type(key[2]) is type(key[3]) is int and type(chunk[field]) is str):
            return None
    except (KeyError, TypeError):
        return None
    if field == "text":
        return key if len(chunk) == 3 else None
    call = [chunk.get("id"), chunk["name"]] if "name" in chunk else [chunk.get("id")]
    familiar = len(chunk) == 3 + len(call) and all(type(part) is str for part in call)
    return (*key, *call) if familiar else None


def _pack(run: Sequence[Event]) -> dict[str, Any]:
    first = run[0]
    shared = dict(first.data["chunk"])
    kind, field, plural = _PACKED[shared.pop("type")]
    del shared[field]
    data = {
        "turn": first.data["turn"],
        "step": first.data["step"],
        **shared,
        "dt": [later.time - earlier.time for earlier, later in pairwise(run)],
        plural: [event.data["chunk"][field] for event in run],
    }
    return {"type": kind, "seq0": first.seq, "time0": first.time, "data": data}


def _unpack(row: Any) -> list[Event]:
    kind, field, plural = _UNPACKED[row["type"]]
    data = row["data"]
    turn, step = data["turn"], data["step"]
    shared = {"type": kind, "index": data["index"]}
    shared |= {name: data[name] for name in ("id", "name") if name in data}
    timed = zip(accumulate(data["dt"], initial=row["time0"]), data[plural], strict=True)
    return [
        Event(
            "assistant/chunk",
            seq,
            time,
            {"turn": turn, "step": step, "chunk": {**shared, field: fragment}},
        )
        for seq, (time, fragment) in enumerate(timed, row["seq0"])
    ]
