"""The session seams: `store` keeps logs, and `sessions` makes them live."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ..session import Event, Header, Session

__all__ = ["Sessions", "Store", "Stored", "Writer"]


class Stored(NamedTuple):
    header: Header
    events: Sequence[Event]


class Writer(Protocol):
    """The right to append to one session. Nobody else has it until `close`."""

    async def write(self, events: Sequence[Event]) -> None:
        """Append a batch, and return once it is durable.

        If this raises, none of the batch counts as written, and it will be offered again,
        perhaps with more events behind it. Calls never overlap and are never cancelled.
        """

    async def close(self) -> None: ...


class Store(Protocol):
    """Keeps logs. Disk and network work stays off the event loop.

    Faults are `TackroomError`s with the codes `SESSION_NOT_FOUND`, `SESSION_ALREADY_EXISTS`,
    `SESSION_LOCKED`, `SESSION_CORRUPT`, `UNSUPPORTED_FORMAT` and `STORE_FAILED`.
    `tackroom.runtime.kit.store_faults` makes them.
    """

    async def list(self) -> Sequence[Header]:
        """The header of every session, in any order. An unreadable one is skipped and logged."""

    async def read(self, session_id: str) -> Stored:
        """Read without locking or changing anything. A torn tail gives its whole events."""

    async def salvage(self, session_id: str) -> Stored:
        """Like `read`, but stop at the first damage instead of raising `SESSION_CORRUPT`."""

    async def create(self, header: Header) -> Writer:
        """Reserve a new session. It appears with its first batch, which may be empty."""

    async def open(self, session_id: str) -> tuple[Stored, Writer]:
        """Take the writer's lock, and then read. A torn tail is mended, keeping a copy."""

    async def delete(self, session_id: str) -> None:
        """Remove a session, unless a writer holds it."""

    async def keep_manifest(self, digest: str, text: str) -> None:
        """Keep a manifest that sessions ran under. Keeping it again changes nothing."""

    async def manifest(self, digest: str) -> str | None: ...


class Sessions(Protocol):
    """A live session is written in batches until `close`, and `Session.flush` waits for that."""

    async def create(
        self,
        *,
        cwd: Path | None = None,
        preset: str | None = None,
        parent: Session | None = None,
        seed: Sequence[Event] = (),
    ) -> Session:
        """Start a live session. With a `parent` it is a subagent's, one level deeper.

        `preset` is an agent preset: the id of the group of rows that the session's agent gets.
        """

    async def resume(self, session_id: str) -> Session:
        """Make a stored session live, closing any turn that a crash left open."""

    async def fork(self, session_id: str, boundary: int | None = None) -> Session:
        """Start a live session from another's events, through the seq `boundary`.

        Raises `INVALID_BOUNDARY`, or `OPEN_TURN` for a cut inside a turn.
        """

    async def inspect(self, session_id: str) -> Session:
        """The live session, or else a stored one whose open turn is closed in memory only."""

    async def list(self) -> Sequence[Header]:
        """Every stored session's header, newest first."""

    async def close(self, session: Session) -> None:
        """Flush a live session and give up its lock. Closing it again does nothing."""
