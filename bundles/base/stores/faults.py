"""The faults that both stores report, in the same words."""

from pathlib import Path

from tackroom.runtime import TackroomError


def not_found(session_id: str) -> TackroomError:
    message = f"there is no session {session_id!r}"
    return TackroomError("SESSION_NOT_FOUND", message, "`tackroom session list` shows them all")


def exists(session_id: str) -> TackroomError:
    return TackroomError("SESSION_ALREADY_EXISTS", f"session {session_id!r} already exists")


def locked(session_id: str, holder: str) -> TackroomError:
    message = f"session {session_id!r} is being written by {holder}"
    return TackroomError("SESSION_LOCKED", message, "wait for it to end, or fork the session")


def corrupt(session_id: str, place: Path, damage: object) -> TackroomError:
    message = f"session {session_id!r} in {place} is corrupt: {damage}"
    hint = "`tackroom session repair` copies what is sound into a new session"
    return TackroomError("SESSION_CORRUPT", message, hint)


def failed(place: Path, reason: str) -> TackroomError:
    hint = "check the free space and the permissions there, then try again"
    return TackroomError("STORE_FAILED", f"the session store {place} failed: {reason}", hint)
