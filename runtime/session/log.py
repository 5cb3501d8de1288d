"""A session: an append-only log of events, which is an agent's only state."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import TackroomError
from ..kernel.hooks import Broadcast, Parallel
from ..kernel.scope import Scope
from ..values import JsonObject, freeze
from .events import REQUIRED_FIELDS, VERSION, Event, Header
from .invariants import Progress, UnknownKind
from .messages import Message
from .projection import Projection, Request

SESSION_EVENT: Broadcast["Session", Event] = Broadcast("session/event")
SESSION_FLUSH: Parallel["Session"] = Parallel("session/flush")


class Session:
    """A log in memory. Building one from stored events checks every one of them.

    While it is live, `scope` is where its events are broadcast.
    """

    def __init__(self, header: Header, events: Iterable[Event] = ()) -> None:
        if header.get("version") != VERSION:
            message = f"the session has version {header.get('version')!r}, not {VERSION}"
            raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
        self.header: Header = freeze(header)
        self.id = header["id"]
        self.scope: Scope | None = None
        self._events: list[Event] = []
        self._latest: dict[str, Event] = {}
        self._progress = Progress()
        self._projection = Projection(self._events, self._progress.surface)
        self._announcing = False
        for event in events:
            self.load(event)

    @property
    def events(self) -> Sequence[Event]:
        return self._events

    @property
    def surface(self) -> Sequence[int]:
        """The seqs of the messages that the model sees now, in order."""
        return self._progress.surface

    @property
    def messages(self) -> Sequence[Message]:
        return self._projection.messages()

    @property
    def turns(self) -> int:
        """How many turns have started."""
        return self._progress.turn

    @property
    def open_turn(self) -> int | None:
        return self._progress.turn if self._progress.in_turn else None

    @property
    def open_step(self) -> dict[str, int] | None:
        """The `turn` and `step` fields that name the open step, if one is open."""
        progress = self._progress
        return {"turn": progress.turn, "step": progress.step} if progress.in_step else None

    @property
    def unanswered(self) -> Mapping[str, int | None]:
        """The calls without a result, in model order, each with the seq of its `tool/call`."""
        return self._progress.unanswered

    @property
    def cwd(self) -> Path:
        return Path(self.header.get("cwd") or Path.cwd())

    @property
    def preset(self) -> str | None:
        selected = self.latest("agent-preset/selected")
        return selected.data["agentPreset"] if selected else self.header.get("agentPreset")

    def latest(self, kind: str) -> Event | None:
        return self._latest.get(kind)

    def request(self) -> Request:
        """Project the log, as it stands, into a request."""
        return self._projection.request(self._request_header())

    def request_digest(self) -> str:
        return self._projection.digest(self._request_header())

    def append(
        self,
        kind: str,
        data: Mapping[str, Any],
        *,
        surface_op: str | JsonObject | None = None,
        sources: Sequence[int] | None = None,
    ) -> Event:
        """Commit an event in memory, or raise `INVALID_EVENT` and change nothing.

        A type of a plugin's own is marked ignorable, so the log opens without that plugin.
        """
        if self._announcing:
            raise TackroomError("INVALID_EVENT", "a session/event listener may not append")
        now = time.time_ns() // 1_000_000
        ignorable = kind not in REQUIRED_FIELDS
        fields = kind, len(self._events), now, data, surface_op, sources, ignorable
        event = self._take(fields, "INVALID_EVENT")
        if self.scope:
            self._announcing = True
            try:
                SESSION_EVENT.run(self.scope, self, event)
            finally:
                self._announcing = False
        return event

    def load(self, event: Event) -> None:
        """Take the next stored event, or raise `SESSION_CORRUPT` or `UNSUPPORTED_FORMAT`."""
        if isinstance(event.type, str) and not (event.type in REQUIRED_FIELDS or event.ignorable):
            message = f"event {event.seq} has the unknown type {event.type!r}"
            raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
        self._take(event, "SESSION_CORRUPT")

    async def flush(self) -> None:
        """Return once every event so far is on disk. If this raises, do not act on them."""
        if self.scope:
            await SESSION_FLUSH.run(self.scope, self)

    def _take(self, fields: tuple[Any, ...], code: str) -> Event:
        """Freeze, check and keep the fields of an `Event`, or raise an error with `code`."""
        kind, seq, when, data, op, sources, ignorable = fields
        try:
            if op is not None or sources is not None:
                op, sources = freeze(op), freeze(sources)
            name = freeze(kind) if ignorable else kind
            event = Event(name, seq, when, freeze(data), op, sources, ignorable)
            if type(kind) is not str or type(when) is not int:
                raise ValueError("its type or time is malformed")
            self._progress.advance(event, self._events)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            rule = error if isinstance(error, ValueError) else f"it is malformed ({error!r})"
            message = f"event {len(self._events)} ({kind}): {rule}"
            if isinstance(error, UnknownKind) and code == "SESSION_CORRUPT":
                raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom") from None
            raise TackroomError(code, message) from None
        self._events.append(event)
        self._latest[kind] = event
        if op is not None and op != "append":
            self._projection.invalidate()
        return event

    def _request_header(self) -> Any:
        event = self.latest("request/header")
        if event is None:
            raise TackroomError("LOG_DESYNC", "the log has no request/header yet")
        return event.data["header"]
