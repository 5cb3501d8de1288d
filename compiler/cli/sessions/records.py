"""What can be worked out from a stored log alone."""

import contextlib
import logging.handlers
import sys
from collections.abc import Iterator

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sessions import Store, Stored
from tackroom.runtime.session import Event, Request, Session, close_turn


def sent(stored: Stored) -> Iterator[tuple[Event, Session]]:
    """Fold a log from its start, and stop at each `request/sent` with the log as it was then."""
    session = Session(stored.header)
    for event in stored.events:
        session.load(event)
        if event.type == "request/sent":
            yield event, session


def verify(stored: Stored) -> int:
    """Give the number of requests, or raise at the first that the log does not rebuild."""
    checked = 0
    for event, session in sent(stored):
        checked += 1
        if session.request_digest() != event.data["digest"]:
            place = f"turn {event.data['turn']}, step {event.data['step']} (event {event.seq})"
            message = f"session {session.id}: the log does not rebuild the request of {place}"
            raise TackroomError("LOG_DESYNC", message, "the log was changed after it was written")
    return checked


@contextlib.contextmanager
def complaints() -> Iterator[list[logging.LogRecord]]:
    """What is logged meanwhile. That is how a store tells of a session that it cannot list."""
    handler = logging.handlers.BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.getLogger("tackroom").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("tackroom").removeHandler(handler)


def request_at(stored: Stored, turn: int | None, step: int | None) -> Request:
    """The request of a step's last attempt."""
    requests = [
        e for e in stored.events if e.type == "request/sent" and turn in (None, e.data["turn"])
    ]
    steps = list({(e.data["turn"], e.data["step"]): e.seq for e in requests}.values())
    if not steps or (step or 0) > len(steps):
        where = f"turn {turn}" if turn else "the session"
        hint = f"choose a --step from 1 to {len(steps)}" if steps else None
        raise TackroomError("UNKNOWN_STEP", f"{where} sent requests in {len(steps)} steps", hint)
    return Session(stored.header, stored.events[: steps[(step or 0) - 1]]).request()


def sound_part(stored: Stored) -> Session:
    """The events before the first that breaks an invariant, with the last turn closed."""
    session = Session(stored.header)
    with contextlib.suppress(TackroomError):
        for event in stored.events:
            session.load(event)
    close_turn(session)
    return session


def manifests_of(stored: Stored) -> list[str]:
    """The digest of each manifest that a session ran under, in order."""
    changes = [event.data["digest"] for event in stored.events if event.type == "manifest/changed"]
    return [stored.header["manifestDigest"], *changes]


async def copy(session_id: str, source: Store, target: Store) -> Stored:
    stored, lock = await source.open(session_id)  # The lock keeps it from growing meanwhile.
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(lock.close)
        for digest in manifests_of(stored):
            if text := await source.manifest(digest):
                await target.keep_manifest(digest, text)
        writer = await target.create(stored.header)
        stack.push_async_callback(writer.close)
        await writer.write(stored.events)
    if list((await target.read(session_id)).events) != list(stored.events):
        message = f"the copy of {session_id} does not read back the same"
        raise TackroomError("STORE_FAILED", message, "the original is untouched; delete the copy")
    return stored
