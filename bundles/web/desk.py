"""The agents that the page drives, and the questions that wait for its answer."""

import asyncio
from collections.abc import Awaitable, Callable

from tackroom.runtime import Scope, TackroomError, finish
from tackroom.runtime.seams.agents import Agent, Agents
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Question, Verdict
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import Session

from .logs import Logs


class Desk:
    """Agents outlive the tabs that started them. Each holds its session's lock until released."""

    def __init__(self, scope: Scope, logs: Logs) -> None:
        self._scope, self._logs = scope, logs
        self._sessions = scope.get("sessions", Sessions)
        self._agents: dict[str, Agent] = {}
        self._questions: dict[tuple[str, str], asyncio.Future[Verdict]] = {}
        self._changing = asyncio.Lock()

    async def create(self, agent_preset: str | None) -> Agent:
        return await self._start(await self._sessions.create(preset=agent_preset))

    async def fork(self, session_id: str, boundary: int | None) -> Agent:
        return await self._start(await self._sessions.fork(session_id, boundary))

    async def resume(self, session_id: str) -> Agent:
        """The session's agent, which is started if it has none."""
        async with self._changing:  # Two tabs may resume at once.
            if agent := self._agents.get(session_id):
                return agent
            return await self._start(await self._sessions.resume(session_id))

    def agent_of(self, session_id: str) -> Agent | None:
        return self._agents.get(session_id)

    def cancel(self, session_id: str) -> None:
        if not (agent := self._agents.get(session_id)):
            raise TackroomError("NOT_RUNNING", f"this page does not drive session {session_id}")
        agent.cancel("user")

    def answer(self, session_id: str, question_id: str, verdict: Verdict) -> None:
        waiting = self._questions.get((session_id, question_id))
        if not waiting or waiting.done():
            raise TackroomError("NOT_ASKED", "that question no longer waits for an answer")
        waiting.set_result(verdict)

    async def release(self, session_id: str) -> None:
        """Stop a session's agent, so that another process may resume it."""
        async with self._changing:
            if agent := self._agents.pop(session_id, None):
                if agent.status == "running":
                    agent.cancel("user")
                try:
                    await agent.close()
                finally:
                    self._logs.changed(agent.session)

    async def close(self) -> None:
        """Release every session, and then end the streams, which so carry each turn's end."""
        try:
            for session_id in list(self._agents):
                await finish(self.release(session_id))
        finally:
            self._logs.close()

    async def _start(self, session: Session) -> Agent:
        async def listen(agent: Agent) -> None:
            agent.scope.on(APPROVAL_REQUEST, self._ask)

        agent = await self._scope.get("agents", Agents).start(self._scope, session, setup=listen)
        self._agents[session.id] = agent
        self._logs.changed(session)
        return agent

    async def _ask(
        self, question: Question, _: Callable[[Question], Awaitable[Verdict]]
    ) -> Verdict:
        key = question.call.agent.session.id, question.id
        self._questions[key] = asyncio.get_running_loop().create_future()
        try:
            return await self._questions[key]
        finally:
            del self._questions[key]
