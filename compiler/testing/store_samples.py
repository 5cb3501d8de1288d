"""Headers and events for tests of stores, and short ways to drive a store."""

from collections.abc import Awaitable, Sequence
from typing import Any, cast

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import Event, Header

AWKWARD = "nul \0, line\nbreak\r\u2028\x85, \\u0000, 'quote\", tab\t, 日本語 🐎"


def header(session_id: str = "one", **more: object) -> Header:
    fields = {"createdAt": 1700000000000, "manifestDigest": "sha256:00", "delegationDepth": 0}
    return cast(Header, {"version": 1, "id": session_id, **fields, **more})


def notes(start: int, stop: int) -> list[Event]:
    """Events of a type that only a plugin knows, with the seqs of this range."""
    return [
        Event("acme/note", seq, 1000 + seq, {"text": f"note {seq}"}, ignorable=True)
        for seq in range(start, stop)
    ]


def chunks(*bodies: object, start: int = 0) -> list[Event]:
    """Chunk events, whose times go both ways."""
    return [
        Event("assistant/chunk", seq, 1000 + seq * 7 % 5, {"turn": 1, "step": 1, "chunk": body})
        for seq, body in enumerate(bodies, start)
    ]


def delta(text: object, kind: str = "text-delta", index: object = 0) -> dict[str, Any]:
    return {"type": kind, "index": index, "text": text}


def call_delta(text: str, **more: object) -> JsonObject:
    return {"type": "tool-call-delta", "index": 1, "id": "c1", **more, "argumentsDelta": text}


def awkward_batches() -> tuple[list[Event], list[Event]]:
    """Runs of chunks that a store might pack together, then events with every optional field."""
    first = chunks(
        *map(delta, ["a", "", AWKWARD, "d"]),
        *(delta(text, "reasoning-delta") for text in "abc"),
        *(delta(text, index=2) for text in "ab"),
        *(call_delta(text, name="read") for text in "abc"),
        *map(call_delta, "abc"),
        *(call_delta(text, name=None) for text in "abc"),
        *(delta(text) | {"signature": "s"} for text in "abc"),
        *(delta(text, index=index) for text, index in zip("abc", [1, True, 1.0], strict=True)),
        *map(delta, [1, None, ["x"]]),
        *[{"type": ["odd"], "index": 0}, "odd", None],
    )
    seq = len(first)
    second = [
        Event("user/message", seq, -1, {AWKWARD: [2**70, 0.1, None]}, "append", []),
        Event("text-chunks", seq + 1, 5, {"seq0": 1}, ignorable=True),
        Event("tool/result", seq + 2, 5, {}, {"op": "replace", "start": 1, "end": 0}, [0, 1]),
    ]
    return first, second


async def keep(store: Store, *batches: Sequence[Event], session_id: str = "one") -> None:
    """Create a session, write these batches, and close it."""
    writer = await store.create(header(session_id))
    for batch in batches:
        await writer.write(batch)
    await writer.close()


async def refusal(code: str, work: Awaitable[object]) -> str:
    """Check that `work` raises a `TackroomError` with this code, and give its text."""
    try:
        await work
    except TackroomError as error:
        if error.code != code:
            raise AssertionError(f"expected {code}, but got {error.code}: {error}") from error
        return str(error)
    raise AssertionError(f"expected {code}, but the store did not refuse")
