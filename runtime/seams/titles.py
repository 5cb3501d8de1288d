"""The service `titles`. A session's title is in its latest `session/title` event."""

from typing import Protocol

from ..session import Session

__all__ = ["Titles"]


class Titles(Protocol):
    async def rename(self, session: Session, title: str) -> str:
        """Pin a live session's title, and give it as it was stored: on one line, and cut to size.

        Raises `INVALID_TITLE` if nothing printable is left, and `SESSION_NOT_LIVE`.
        """
