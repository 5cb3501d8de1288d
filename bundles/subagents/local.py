"""The providers `spawn` and `fork`, whose children are agents in this process."""

import asyncio
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit.transcript import Replied, Transcript, TurnEnded
from tackroom.runtime.seams.agents import Agent, Agents
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.seams.subagents import ChildOutcome, Started, StopReason, Subagents, Task
from tackroom.runtime.session import Event, Session, user_message

from .equipment import DESCRIPTOR, as_described, describe, equip
from .structured import StructuredOutput

Seed = Callable[[Session], Sequence[Event]]

ENDINGS: dict[str, tuple[StopReason, str | None]] = {
    "completed": ("completed", None),
    "max-tokens": ("max-tokens", "the child's reply was cut off at the token limit"),
    "blocked": ("refusal", "a policy rejected the child's step"),
    "aborted": ("aborted", "the child was stopped"),
}


@attrs.frozen(kw_only=True)
class Config:
    max_depth: int


class LocalChildren:
    """A child is live only while it works. A later task resumes it from its log."""

    def __init__(self, config: Config, scope: Scope, seed: Seed) -> None:
        self._config, self._scope, self._seed = config, scope, seed
        self._sessions = scope.get("sessions", Sessions)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def work(self, task: Task, started: Started) -> ChildOutcome:
        parent = task.parent.session
        self._check_depth(task)
        answer = None if task.output_schema is None else StructuredOutput(task.output_schema)
        if task.child:
            task = as_described(task, await self._descriptor(parent, task.child))
            async with self._turn_of(str(task.child)):
                session = await self._sessions.resume(str(task.child))
                return await self._run(task, session, answer, started)
        session = await self._sessions.create(parent=parent, seed=self._seed(parent))
        async with self._turn_of(session.id):
            return await self._run(task, session, answer, started)

    async def _run(
        self, task: Task, session: Session, answer: StructuredOutput | None, started: Started
    ) -> ChildOutcome:
        async def setup(child: Agent) -> None:
            if not task.child:
                session.append(DESCRIPTOR, describe(task, self._scope.row.id))
            equip(self._scope, child, task, answer)

        first = len(session.events)
        child = await self._scope.get("agents", Agents).start(self._scope, session, setup=setup)
        try:
            started(session.id)
            prompt = f"{task.prompt}\n\n{answer.INSTRUCTION}" if answer else task.prompt
            child.follow_up(user_message(prompt, plugin="subagent"))
            await child.idle()
        finally:
            child.cancel("parent")
            await child.close()
        outcome = _outcome(session.events[first:])
        return answer.complete(outcome) if answer else outcome

    def _turn_of(self, child_id: str) -> asyncio.Lock:
        """Tasks for one child run one at a time, in order."""
        return self._turns.setdefault(child_id, asyncio.Lock())

    def _check_depth(self, task: Task) -> None:
        limit = self._config.max_depth
        limit = limit if task.depth_limit is None else min(limit, task.depth_limit)
        if task.parent.session.header["delegationDepth"] >= limit:
            message = f"a child here would pass the depth limit of {limit}"
            raise TackroomError("DEPTH_LIMIT", message, "do the task yourself")

    async def _descriptor(self, parent: Session, child_id: str) -> Event:
        """Another session's child is refused in the same words as one that does not exist."""
        try:
            child = await self._sessions.inspect(child_id)
        except TackroomError as error:
            if error.code != "SESSION_NOT_FOUND":
                raise
        else:
            header, descriptor = child.header, child.latest(DESCRIPTOR)
            ours = header.get("origin") == "subagent" and header.get("parentSession") == parent.id
            if ours and descriptor and descriptor.data["mode"] == "continuable":
                return descriptor
        message = f"this session has no child {child_id!r} that takes further tasks"
        raise TackroomError("SUBAGENT_NOT_FOUND", message, "start a new child")


def _outcome(events: Sequence[Event]) -> ChildOutcome:
    """How the last turn among some events ended, and the last thing that the child said."""
    output, kind, failure = "", "aborted", None
    for entry in Transcript().replay(events):
        match entry:
            case Replied(text=text) if text.strip():
                output = text
            case TurnEnded():
                kind, failure = entry.kind, entry.failure
    if failure:
        return ChildOutcome("error", output, diagnostic=f"{failure['code']}: {failure['message']}")
    stop_reason, diagnostic = ENDINGS.get(kind, ("error", kind))
    return ChildOutcome(stop_reason, output, diagnostic=diagnostic)


def _finished_turns(parent: Session) -> Sequence[Event]:
    end = parent.latest("turn/end")
    return parent.events[: end.seq + 1] if end else ()


@plugin
async def spawn(config: Config, scope: Scope) -> None:
    scope.provide("subagent", Subagents(scope, LocalChildren(config, scope, lambda _: ()).work))


@plugin
async def fork(config: Config, scope: Scope) -> None:
    scope.provide("subagent", Subagents(scope, LocalChildren(config, scope, _finished_turns).work))
