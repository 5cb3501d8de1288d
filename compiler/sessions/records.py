"""Checks, mends and copies stored logs."""

import contextlib
import logging.handlers
import sys
from collections.abc import Iterator
from contextvars import ContextVar

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.sessions import Sessions, Store, Stored
from tackroom.runtime.session import Event, Request, Session, close_turn, new_header

from ..reports.text import count
from ..sources.options import Listener

_COLLECTORS: ContextVar[tuple[logging.Handler, ...]] = ContextVar("collectors", default=())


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
    """What is logged meanwhile. That is how a store tells of a session that it cannot list.

    Tasks that run side by side, each in a block of its own, get only their own records.
    """
    handler = logging.handlers.BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda _: handler in _COLLECTORS.get() or not _COLLECTORS.get())
    token = _COLLECTORS.set((*_COLLECTORS.get(), handler))
    logging.getLogger("tackroom").addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.getLogger("tackroom").removeHandler(handler)
        _COLLECTORS.reset(token)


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
    seq = steps[step - 1] if step else steps[-1]
    return Session(stored.header, stored.events[:seq]).request()


async def repair(session_id: str, sessions: Sessions, store: Store, listener: Listener) -> Session:
    """Close what a crash left open. Of a damaged session, copy what is sound to a new one."""
    try:
        mended = await sessions.resume(session_id)
    except TackroomError as damage:
        if damage.code != "SESSION_CORRUPT":
            raise
        try:
            sound = _sound_part(await store.salvage(session_id))
        except TackroomError as hopeless:
            hint = "nothing can be copied without a header; restore the file from a backup"
            raise TackroomError(hopeless.code, hopeless.message, hint) from None
        kept = count(len(sound.events), "sound event")
        listener.note(f"{damage.message}; it stays as it is, and a new session gets its {kept}")
        mended = await sessions.resume(await _store_anew(sound, store))
    await sessions.close(mended)
    return mended


async def _store_anew(session: Session, store: Store) -> str:
    """Store a log under a new id. Its events stay credited to the manifest that they ran under."""
    header = new_header(
        session.header["manifestDigest"],
        cwd=session.header.get("cwd"),
        agentPreset=session.preset,
        seedLength=len(session.events) or None,
    )
    writer = await store.create(header)
    try:
        await writer.write(session.events)
    finally:
        await writer.close()
    return header["id"]


def _sound_part(stored: Stored) -> Session:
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
