"""The services `approval` and `permissions`."""

from collections.abc import Awaitable
from typing import Literal, NamedTuple, Protocol

from ..kernel.hooks import Waterfall
from ..session import Session
from .tools import Call

__all__ = ["APPROVAL_REQUEST", "Approval", "Mode", "Outcome", "Permissions", "Question"]

Outcome = Literal["allowed-once", "rejected", "cancelled", "unavailable"]
Mode = Literal["read-only", "workspace-write", "danger-full-access"]


class Question(NamedTuple):
    """`id` is that of the `approval/asked` event."""

    id: str
    call: Call
    reason: str


class Approval(Protocol):
    async def request(self, call: Call, reason: str) -> Outcome:
        """Ask, logging question and outcome. Only `allowed-once` lets that one call proceed."""


class Permissions(Protocol):
    """Each session's sandbox mode and approval policy, which live in its log."""

    def mode(self, session: Session) -> Mode: ...

    def policy(self, session: Session) -> Literal["ask", "never"]:
        """`never` rejects every ask without prompting."""

    def preset(self, session: Session) -> str:
        """The preset that pairs the session's mode and policy, or `custom`."""

    def select(self, session: Session, preset: Mode) -> None:
        """Log another preset. Raises `POLICY_VIOLATION` if the lock's policy fixes the preset."""


# Front ends answer. With no listener, or one that fails, the outcome is `unavailable`.
APPROVAL_REQUEST: Waterfall[Question, Awaitable[Outcome]] = Waterfall("approval/request")
