"""The service `subagent`, which hands a task to a child agent and waits for its outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, NamedTuple

import attrs

from ..errors import TackroomError
from ..kernel.hooks import Broadcast
from ..kernel.scope import Scope, stop
from ..values import JsonObject
from .agents import Agent

__all__ = [
    "SUBAGENT_END",
    "SUBAGENT_START",
    "ChildOutcome",
    "Outcome",
    "Started",
    "StopReason",
    "Subagents",
    "Task",
    "ToolFilter",
]

StopReason = Literal["completed", "aborted", "error", "max-tokens", "refusal"]


@attrs.frozen(kw_only=True)
class ToolFilter:
    """Hides tools by name, with `*` as a wildcard. It is no limit on the child's authority.

    With `inherit_deny`, what `deny` hides is hidden from the child's descendants too.
    """

    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    inherit_deny: bool | None = None


@attrs.frozen(kw_only=True)
class Task:
    """What a child is asked to do. Each field after `label` needs the feature of its name.

    `model` is a model of the parent's provider. `depth_limit` is the deepest that the child may
    be, where the user's own agent is at 0. With `continuation` the child takes later tasks from
    the same parent, which name it in `child`.
    """

    parent: Agent
    prompt: str
    label: str | None = None
    persona: str | None = None
    model: str | None = None
    output_schema: JsonObject | None = None
    tool_filter: ToolFilter | None = None
    depth_limit: int | None = None
    continuation: bool = False
    child: str | None = None

    @property
    def features(self) -> frozenset[str]:
        """What a provider must offer to run this task."""
        optional = ("persona", "model", "output_schema", "tool_filter", "depth_limit")
        asked = {name for name in optional if getattr(self, name) is not None}
        return frozenset(asked | {"continuation"} if self.continuation or self.child else asked)


class ChildOutcome(NamedTuple):
    """Only `completed` is success. `output` is the child's last message, even after a failure.

    `structured` fits the task's `output_schema`. `diagnostic` says what went wrong.
    """

    stop_reason: StopReason
    output: str = ""
    structured: Any = None
    diagnostic: str | None = None


Outcome = ChildOutcome  # Its name in 0.1.0.

# Called with the child's id as soon as there is a child. A local child has its session's id.
Started = Callable[[str], None]


class Subagents:
    """The service. A provider calls `scope.provide("subagent", Subagents(scope, work))`.

    `work` makes a child, calls `started`, and returns once nothing of the child runs any more,
    also when it is cancelled. The features are those that `bundle.yml` lists by name.
    """

    def __init__(
        self, scope: Scope, work: Callable[[Task, Started], Awaitable[ChildOutcome]]
    ) -> None:
        self._scope, self._work = scope, work
        declared = scope.row.declaration["provides"]["subagent"].get("features", ())
        self.features = frozenset(name for name in declared if isinstance(name, str))

    def check(self, task: Task) -> None:
        """Raise `UNSUPPORTED_CAPABILITY` if the task asks for a feature that is not offered."""
        if lacking := ", ".join(sorted(task.features - self.features)):
            message = f"the subagent provider {self._scope.row.id!r} does not offer {lacking}"
            hint = "ask for less, or bind another provider"
            raise TackroomError("UNSUPPORTED_CAPABILITY", message, hint)

    async def run(self, task: Task, started: Started | None = None) -> ChildOutcome:
        """Run a child to its end. Cancelling this stops the child, and waits for that.

        It raises only if no child came to exist. From `started` on, a failure is an outcome,
        and so is the end of the parent or of the provider.
        """
        self.check(task)
        child: str | None = None
        outcome = ChildOutcome("aborted", diagnostic="the child was stopped")

        def announce(child_id: str) -> None:
            nonlocal child
            child = child_id
            SUBAGENT_START.run(task.parent.scope, task, child_id)
            if started:
                started(child_id)

        work = asyncio.ensure_future(self._work(task, announce))
        releases: list[Callable[[], None]] = []
        try:
            for owner in (self._scope, task.parent.scope):
                releases.append(owner.defer(lambda: stop(work)))
            outcome = await work
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
        except Exception as error:
            if child is None:
                raise
            outcome = ChildOutcome("error", diagnostic=str(error) or type(error).__name__)
        finally:
            work.cancel()  # It is unfinished only if an owner was already unloading.
            for release in releases:
                release()
            if child is not None:
                SUBAGENT_END.run(task.parent.scope, task, child, outcome)
        return outcome


# Both are raised in the parent's scope, with the child's id, once for each task.
SUBAGENT_START: Broadcast[Task, str] = Broadcast("subagent/start")
SUBAGENT_END: Broadcast[Task, str, ChildOutcome] = Broadcast("subagent/end")
