"""The services `approval` and `permissions`."""

from collections.abc import Awaitable
from typing import Literal, NamedTuple, Protocol

from ..kernel.hooks import Waterfall
from ..session import Session
from .tools import Call

__all__ = ["APPROVAL_REQUEST", "Approval", "Mode", "Outcome", "Permissions", "Question", "Verdict"]

# The answer to a question of approval. The log has it as the `outcome` of `approval/decided`.
Verdict = Literal["allowed-once", "rejected", "cancelled", "unavailable"]
Outcome = Verdict  # Its name in 0.1.0.

# What a session's tools may write. Each mode is also the name of a permission preset.
Mode = Literal["read-only", "workspace-write", "danger-full-access"]


class Question(NamedTuple):
    """`id` is that of the `approval/asked` event."""

    id: str
    call: Call
    reason: str


class Approval(Protocol):
    async def request(self, call: Call, reason: str) -> Verdict:
        """Ask, logging question and verdict. Only `allowed-once` lets that one call proceed.

        Ask before the call has any effect: one that is interrupted here is reported as never run.
        """


class Permissions(Protocol):
    """Each session's sandbox mode and approval policy, which live in its log.

    A permission preset is a named pair of the two. It has nothing to do with an agent preset,
    which is the group of rows that `Session.preset` names.
    """

    def mode(self, session: Session) -> Mode: ...

    def policy(self, session: Session) -> Literal["ask", "never"]:
        """`never` rejects every ask without prompting."""

    def preset(self, session: Session) -> str:
        """The permission preset that pairs the session's mode and policy, or `custom`."""

    def select(self, session: Session, preset: Mode) -> None:
        """Log another permission preset. Raises `POLICY_VIOLATION` if the lock fixes it."""


# Front ends answer. With no listener, or one that fails, the verdict is `unavailable`.
APPROVAL_REQUEST: Waterfall[Question, Awaitable[Verdict]] = Waterfall("approval/request")
