"""The agent loop: wakes on input, runs turns, and goes idle."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, finish, plugin
from tackroom.runtime.seams.agents import (
    AGENT_ERROR,
    AGENT_SETUP,
    AGENT_STATUS,
    PRE_STEP,
    TURN_STOPPING,
    Agent,
    CancelReason,
    Step,
)
from tackroom.runtime.seams.models import LLM_STREAM, ModelCall, Stream
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.seams.tools import Tools
from tackroom.runtime.session import Failure, Message, Session, close_calls

from .asking import Asker, ModelError
from .budget import Budget
from .inbox import Inbox


@attrs.frozen(kw_only=True)
class Config:
    max_steps: int
    max_tokens_total: int | None = None
    max_seconds: float | None = None


class LoopAgent:
    def __init__(self, loop: "Loop", scope: Scope, session: Session) -> None:
        self.scope, self.session = scope, session
        self._loop = loop
        self._inbox = Inbox(session)
        self._asker = Asker(loop.scope, self)
        self._driver: asyncio.Task[None] | None = None
        self._work: asyncio.Task[str] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._cancelled: CancelReason | None = None
        self._woken = self._published = self._is_late = False
        self.budget: Budget | None = None  # Of the running turn, or else of the last one.
        self.releases: list[Callable[[], object]] = []

    @property
    def status(self) -> Literal["idle", "running"]:
        return "running" if self._driver else "idle"

    def follow_up(self, message: Message) -> None:
        self._need_open()
        self._inbox.add("next-turn", message)
        self._wake()

    def steer(self, message: Message) -> None:
        self.inject(message)
        self._wake()

    def inject(self, message: Message) -> None:
        self._need_open()
        self._inbox.add("next-step", message)

    def waiting(self) -> list[Message]:
        return self._inbox.waiting()

    def withdraw(self, message_id: str) -> None:
        self._inbox.withdraw(message_id)

    def cancel(self, reason: CancelReason = "user", *, keep_inbox: bool = False) -> None:
        if not keep_inbox:
            self._inbox.clear()
        self._woken = False
        if self._work and not self._cancelled:  # A second cancel would cut the clean-up short.
            self._cancelled = reason
            self._work.cancel()

    async def idle(self) -> None:
        while self._driver:
            await asyncio.wait([self._driver])

    async def close(self) -> None:
        if not self._closing:
            self.cancel("disposed", keep_inbox=True)
            self._closing = asyncio.create_task(self._tear_down())
        await finish(self._closing)

    def publish(self) -> None:
        """End setup. Input that arrived during it may start a turn now."""
        self._published = True
        if self._woken:
            self._wake()

    def _need_open(self) -> None:
        if self._closing and not self._driver:
            raise TackroomError("AGENT_CLOSED", f"the agent of {self.session.id} is closed")

    def _wake(self) -> None:
        if self._closing or (self._work and not self._work.done() and not self._cancelled):
            return  # A running turn finds the input by itself.
        self._woken = True
        if self._published and not self._driver:
            self._driver = asyncio.create_task(self._drive())
            AGENT_STATUS.run(self.scope, self)

    async def _drive(self) -> None:
        try:
            while self._woken:
                self._woken = False
                turn = self.session.turns + 1
                self.session.append("turn/start", {"turn": turn})
                reason = await self._run_turn(turn)
                self.session.append("turn/end", {"turn": turn, "reason": reason})
                if reason["kind"] in ("completed", "max-tokens") and not self._cancelled:
                    self._woken |= self._inbox.holds("next-turn")
                self._cancelled = None
        finally:
            self._driver = None
            AGENT_STATUS.run(self.scope, self)

    async def _run_turn(self, turn: int) -> JsonObject:
        """Run a turn's steps as a task that `cancel` can stop, and say why they ended."""
        budget = self.budget = self._loop.budget_for(self.session)
        self._work = asyncio.create_task(self._run_steps(turn, budget))
        alarm = None
        if budget.deadline is not None:
            alarm = asyncio.get_running_loop().call_at(budget.deadline, self._stop_late_turn)
        try:
            return {"kind": await self._work}
        except asyncio.CancelledError:
            if self._is_late:
                self._woken = False  # What ended with the turn must not start one with new time.
                return self._failed(budget.out_of_time())
            return {"kind": "aborted", "reason": {"kind": self._cancelled or "hook"}}
        except Exception as error:
            return self._failed(error)
        finally:
            self._work, self._is_late = None, False
            if alarm:
                alarm.cancel()

    def _stop_late_turn(self) -> None:
        if self._work and not self._work.done() and not self._cancelled:
            self._is_late = True
            self.cancel("hook", keep_inbox=True)

    def _failed(self, error: Exception) -> JsonObject:
        failure = _describe(error)
        failure = {**failure, "message": self.scope.redact(failure["message"])}
        AGENT_ERROR.run(self.scope, self, failure)
        return {"kind": "error", "failure": failure}

    async def _run_steps(self, turn: int, budget: Budget) -> str:
        """Ask and act until the model calls no tool, and no input waits."""
        outcome = "completed"
        for step in range(1, self._loop.max_steps + 1):
            if self._cancelled:  # A listener swallowed the cancellation.
                raise asyncio.CancelledError
            budget.check()
            await self.scope.settled()
            claimed = self._inbox.claim("next-step")
            if step == 1:
                claimed += self._inbox.claim("next-turn", 1)
            messages = await PRE_STEP.run(self.scope, Step(self, turn, step, claimed), _as_claimed)
            if messages is None:
                return "blocked"
            if step == 1 and not messages:
                return outcome
            self.session.append("step/start", {"turn": turn, "step": step})
            try:
                for message in messages:
                    self.session.append("user/message", message, surface_op="append")
                calls, cut_short = await self._asker.ask()
                finished = not calls or await self._loop.tools.run(self, calls)
            finally:
                for closer in close_calls(self.session):
                    self.session.append(
                        closer.type, closer.data, surface_op="append", sources=closer.sources
                    )
                self.session.append("step/end", {"turn": turn, "step": step})
            outcome = "max-tokens" if cut_short else outcome
            if finished and not self._inbox.holds("next-step"):
                await TURN_STOPPING.run(self.scope, self)
                if not self._inbox.holds("next-step"):
                    return outcome
        why = f"the turn needs more than {self._loop.max_steps} steps"
        hint = f"raise {self._loop.scope.row.id}.config.max_steps"
        raise TackroomError("STEP_LIMIT", why, hint)

    async def _tear_down(self) -> None:
        try:
            await self.idle()
            await self.scope.dispose()
            await self._loop.sessions.close(self.session)
        finally:
            for release in self.releases:
                release()


class Loop:
    def __init__(self, config: Config, scope: Scope) -> None:
        self.scope, self.max_steps = scope, config.max_steps
        self.tools = scope.get("tools", Tools)
        self.sessions = scope.get("sessions", Sessions)
        self._config = config
        self._live: dict[str, LoopAgent] = {}
        if config.max_tokens_total is not None:
            scope.on(LLM_STREAM, self._charge)

    async def start(
        self,
        owner: Scope,
        session: Session,
        *,
        setup: Callable[[Agent], Awaitable[None]] | None = None,
    ) -> Agent:
        agent = None
        try:
            await self.scope.settled()
            agent = LoopAgent(self, owner.child(group=self._group_of(session)), session)
            self._live[session.id] = agent
            agent.releases += [owner.defer(agent.close), self.scope.defer(agent.close)]
            agent.releases.append(lambda: self._live.pop(session.id, None))
            session.scope = agent.scope
            if setup:
                await setup(agent)
            await AGENT_SETUP.run(agent.scope, agent)
        except BaseException:
            await (agent.close() if agent else self.sessions.close(session))
            raise
        agent.publish()
        return agent

    def budget_for(self, session: Session) -> Budget:
        """For a turn that starts now. A subagent draws on its parent's, also in the background."""
        parent = self._parent_of(session)
        if parent and parent.budget:
            return parent.budget
        return Budget(self.scope.row.id, self._config.max_tokens_total, self._config.max_seconds)

    def _charge(self, call: ModelCall, proceed: Callable[[ModelCall], Stream]) -> Stream:
        agent = self._live.get(call.session.id)
        if agent and agent.budget:
            return agent.budget.charge(call.request, proceed(call))
        return proceed(call)

    def _parent_of(self, session: Session) -> LoopAgent | None:
        is_child = session.header.get("origin") == "subagent"
        return self._live.get(session.header.get("parentSession", "")) if is_child else None

    def _group_of(self, session: Session) -> Scope | str | None:
        """The session's agent preset. A subagent shares its parent's instance of that group."""
        parent = self._parent_of(session)
        if parent and parent.session.preset == session.preset:
            return parent.scope
        return session.preset


async def _as_claimed(step: Step) -> list[Message]:
    return list(step.messages)


def _describe(error: Exception) -> Failure:
    if isinstance(error, ModelError):
        return error.failure
    if isinstance(error, TackroomError):
        return {"code": error.code, "message": str(error)}
    return {"code": "UNKNOWN", "message": f"{type(error).__name__}: {error}"}


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("agents", Loop(config, scope))
