"""The faults of the `Store` contract, so that every store reports them in the same words.

Each function returns the error for the caller to raise, except `check_batch`, which raises it,
and `header_damage`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import TackroomError
from ..session import Event
from ..session.events import VERSION

__all__ = [
    "already_exists",
    "check_batch",
    "corrupt",
    "failed",
    "header_damage",
    "locked",
    "not_found",
    "unsupported_version",
    "writer_closed",
]

_HEADER_NEEDS = {"createdAt": int, "manifestDigest": str, "delegationDepth": int}
_HEADER_MAY_HAVE = {"cwd": str, "parentSession": str, "seedLength": int, "agentPreset": str}


def not_found(session_id: str) -> TackroomError:
    """`SESSION_NOT_FOUND`."""
    message = f"there is no session {session_id!r}"
    return TackroomError("SESSION_NOT_FOUND", message, "`tackroom session list` shows them all")


def already_exists(session_id: str) -> TackroomError:
    """`SESSION_ALREADY_EXISTS`."""
    return TackroomError("SESSION_ALREADY_EXISTS", f"session {session_id!r} already exists")


def locked(session_id: str, holder: str = "another process") -> TackroomError:
    """`SESSION_LOCKED`. `holder` names whoever has the writer, such as "process 7 on build-2"."""
    message = f"session {session_id!r} is being written by {holder}"
    return TackroomError("SESSION_LOCKED", message, "wait for it to end, or fork the session")


def corrupt(session_id: str, damage: str, *, place: Path | str | None = None) -> TackroomError:
    """`SESSION_CORRUPT`. `damage` says what is wrong, and `place` where the session is kept."""
    where = f" in {place}" if place else ""
    message = f"session {session_id!r}{where} is corrupt: {damage}"
    hint = "`tackroom session repair` copies what is sound into a new session"
    return TackroomError("SESSION_CORRUPT", message, hint)


def header_damage(header: Mapping[str, object]) -> str | None:
    """What is wrong with the fields of a stored header, as the `damage` of `corrupt`."""
    for key, kind in _HEADER_NEEDS.items():
        if not isinstance(header.get(key), kind):
            return f"its header has no {key}"
    for key, kind in _HEADER_MAY_HAVE.items():
        if not isinstance(header.get(key), kind | None):
            return f"its header has a malformed {key}"
    return None


def unsupported_version(session_id: str, version: object) -> TackroomError:
    """`UNSUPPORTED_FORMAT`, for a stored header whose `version` this runtime cannot read."""
    message = f"session {session_id!r} has version {version!r}, not {VERSION}"
    return TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")


def failed(place: Path | str, reason: str) -> TackroomError:
    """`STORE_FAILED`, for storage that refused to work. The user sees `place`: no secret in it."""
    hint = "check the free space and the permissions there, then try again"
    return TackroomError("STORE_FAILED", f"the session store {place} failed: {reason}", hint)


def writer_closed(session_id: str) -> TackroomError:
    """`STORE_FAILED`, for a `write` that comes after `close`."""
    return TackroomError("STORE_FAILED", f"the writer of {session_id!r} is closed")


def check_batch(events: Sequence[Event], next_seq: int) -> None:
    """Raise `STORE_FAILED` unless the events' seqs count up from `next_seq` with no gap."""
    for seq, event in enumerate(events, next_seq):
        if event.seq != seq:
            raise TackroomError("STORE_FAILED", f"event {event.seq} was offered in place of {seq}")
