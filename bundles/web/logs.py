"""Reads sessions, live or stored, without locking or changing them, and follows them."""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import AsyncGenerator, Callable, Sequence
from weakref import WeakValueDictionary

from tackroom.runtime import Effect, JsonObject, Scope
from tackroom.runtime.kit.call_titles import title_of
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.sessions import Store
from tackroom.runtime.session import SESSION_EVENT, Event, Header, Session

_FRAME_EVENTS = 500  # The page parses a frame in one go.
_CALL_STARTS = ("tool/call", "tool/code-dispatch-start")
_SUBJECT_WIDTH = 160
_GATHER_SECONDS = 0.02
_RECHECK_SECONDS = 2


class Logs:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._store = scope, scope.get("store", Store)
        self._seen: WeakValueDictionary[str, Session] = WeakValueDictionary()
        self._followers: dict[asyncio.Event, str] = {}
        self._closed = False
        self.recent: deque[Header] = deque(maxlen=50)  # Of the last sessions to become live.
        self.lengths: Counter[str] = Counter()  # Of each log, when it was last seen here.

    def watch(self) -> Effect:
        """Hear of every session in this process, those of subagents included."""
        return self._scope.on(SESSION_EVENT, lambda session, _: self.changed(session))

    def changed(self, session: Session) -> None:
        self.lengths[session.id] = len(session.events)
        if self._seen.get(session.id) is not session:
            self._seen[session.id] = session
            self.recent.append(session.header)
        for wake, followed in self._followers.items():
            if followed == session.id:
                wake.set()

    def forget(self, session_id: str) -> None:
        """Take a deleted session off the recent ones."""
        for header in [header for header in self.recent if header["id"] == session_id]:
            self.recent.remove(header)

    def close(self) -> None:
        self._closed = True
        for wake in self._followers:
            wake.set()

    def live(self) -> dict[str, Session]:
        return {name: session for name, session in self._seen.items() if session.scope}

    async def read(self, session_id: str) -> Session:
        """The live session, or else the stored one as it stands.

        Unlike `Sessions.inspect`, this closes no open turn. Another process may be running that
        turn, and its events would then take the seqs that the closers were sent under.
        """
        if session := self.live().get(session_id):
            return session
        stored = await self._store.read(session_id)
        self.lengths[session_id] = len(stored.events)
        return await asyncio.to_thread(Session, *stored)

    async def follow(
        self, session: Session, cursor: int, describe: Callable[[Session], JsonObject]
    ) -> AsyncGenerator[JsonObject, None]:
        """Yield each event from the seq `cursor` on, once and in order, as frames.

        A `state` frame comes first, and again whenever what `describe` says of it changes.
        The log is the only buffer, so a slow reader holds nothing up and misses nothing.
        """
        wake, told = asyncio.Event(), None
        self._followers[wake] = session.id
        try:
            while True:
                wake.clear()
                session = self.live().get(session.id, session)
                if (state := describe(session)) != told:
                    told, length = state, len(session.events)
                    yield {"state": {"header": session.header, "length": length, **state}}
                while batch := session.events[cursor : cursor + _FRAME_EVENTS]:
                    cursor += len(batch)
                    yield _frame(batch)
                    await asyncio.sleep(0)
                if self._closed:
                    return
                with contextlib.suppress(TimeoutError):  # No event says that a job has ended.
                    async with asyncio.timeout(_RECHECK_SECONDS):
                        await wake.wait()
                await asyncio.sleep(_GATHER_SECONDS)
        finally:
            del self._followers[wake]


def _frame(events: Sequence[Event]) -> JsonObject:
    """Events as they are stored, and the subject of each call that they start, by its seq."""
    subjects = {
        str(event.seq): one_line(title_of(event.data).subject, _SUBJECT_WIDTH)
        for event in events
        if event.type in _CALL_STARTS
    }
    return {"events": [event.to_json() for event in events], "subjects": subjects}
