"""The agent seam: the service `agents`, which the loop provides, and the loop's hooks."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from ..kernel.hooks import Broadcast, Serial, Waterfall
from ..kernel.scope import Scope
from ..session import Failure, Message, RequestConfig, Session

__all__ = [
    "AGENT_ERROR",
    "AGENT_SETUP",
    "AGENT_STATUS",
    "PRE_STEP",
    "REQUEST",
    "REQUEST_ERROR",
    "TURN_STOPPING",
    "Agent",
    "Agents",
    "Batch",
    "CancelReason",
    "Compaction",
    "FailedAttempt",
    "Queueing",
    "RequestChoice",
    "Step",
]

CancelReason = Literal["user", "parent", "hook", "disposed"]

# What a `PRE_STEP` listener gives: the messages that the step adds, or None to reject the step.
Batch = Sequence[Message] | None


class Agent(Protocol):
    """One loop over one session. Everything it does shows as events of that session."""

    session: Session
    scope: Scope

    @property
    def status(self) -> Literal["idle", "running"]: ...

    def follow_up(self, message: Message) -> None:
        """Queue a message for a turn of its own, and wake the agent."""

    def steer(self, message: Message) -> None:
        """Add a message at the next step boundary, and wake the agent."""

    def inject(self, message: Message) -> None:
        """Add context at the next step boundary, without waking the agent."""

    def cancel(self, reason: CancelReason = "user", *, keep_inbox: bool = False) -> None:
        """End the running turn as `aborted`. `idle` returns once it is closed in the log."""

    async def idle(self) -> None:
        """Wait until no turn runs. How the last one went is in its `turn/end`."""

    async def close(self) -> None:
        """Cancel and drain the loop, unwind the scope, and close the session."""


@runtime_checkable
class Queueing(Protocol):
    """An agent from which a message can be taken back, until a step has claimed it."""

    def waiting(self) -> Sequence[Message]:
        """The messages that no step has claimed, in the order in which they would be."""

    def withdraw(self, message_id: str) -> None:
        """Drop a message, if it still waits."""


class Agents(Protocol):
    async def start(
        self,
        owner: Scope,
        session: Session,
        *,
        setup: Callable[[Agent], Awaitable[None]] | None = None,
    ) -> Agent:
        """Give a live session an idle agent, which ends with `owner` at the latest.

        `setup` runs before the `agent/setup` listeners. If any fails, the session is closed.
        """


class Compaction(Protocol):
    """The service `compaction`."""

    async def compact(self, agent: Agent) -> bool:
        """Shorten what an idle agent's model sees, and say whether anything changed."""


class Step(NamedTuple):
    """A step about to start, and the messages that it would add."""

    agent: Agent
    turn: int
    step: int
    messages: Sequence[Message]


class RequestChoice(NamedTuple):
    agent: Agent
    config: RequestConfig


class FailedAttempt(NamedTuple):
    """`attempt` counts from 1 within the open step."""

    agent: Agent
    failure: Failure
    attempt: int


AGENT_SETUP: Serial[Agent] = Serial("agent/setup")
AGENT_STATUS: Broadcast[Agent] = Broadcast("agent/status")
AGENT_ERROR: Broadcast[Agent, Failure] = Broadcast("agent/error")
TURN_STOPPING: Serial[Agent] = Serial("agent/turn-stopping")
REQUEST: Waterfall[RequestChoice, Awaitable[RequestConfig]] = Waterfall("agent/request")

# If a turn's first step has no messages, a listener must add none: the turn then ends unasked.
PRE_STEP: Waterfall[Step, Awaitable[Batch]] = Waterfall("agent/pre-step")

# Gives True to try again within the same step.
REQUEST_ERROR: Waterfall[FailedAttempt, Awaitable[bool]] = Waterfall("agent/request-error")
