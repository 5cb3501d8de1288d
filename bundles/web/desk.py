"""The agents that the page drives, and the questions that wait for its answer."""

import asyncio
from collections.abc import Awaitable, Callable

from tackroom.runtime import JsonObject, Scope, TackroomError, finish
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.agents import AGENT_STATUS, Agent, Agents
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Mode, Permissions, Question, Verdict
from tackroom.runtime.seams.jobs import Jobs
from tackroom.runtime.seams.sessions import Sessions, Store
from tackroom.runtime.seams.titles import Titles
from tackroom.runtime.session import Session, user_message

from . import lines
from .logs import Logs

_TITLE = "session/title"
_TITLE_WIDTH = 80


class Desk:
    """Agents outlive the tabs that started them. Each holds its session's lock until released."""

    def __init__(self, scope: Scope, logs: Logs) -> None:
        self._scope, self._logs = scope, logs
        self._sessions = scope.get("sessions", Sessions)
        self._agents: dict[str, Agent] = {}
        self._questions: dict[tuple[str, str], asyncio.Future[Verdict]] = {}
        self._changing = asyncio.Lock()

    async def create(self, agent_preset: str | None, permissions: Mode | None = None) -> Agent:
        agent = await self._start(await self._sessions.create(preset=agent_preset))
        try:
            if permissions:
                self.permit(agent, permissions)
        except TackroomError:
            await self.delete(agent.session.id)
            raise
        return agent

    async def fork(self, session_id: str, boundary: int | None) -> Agent:
        title = (await self._logs.read(session_id)).latest(_TITLE)
        session = await self._sessions.fork(session_id, boundary)
        if title and title != session.latest(_TITLE):  # It was given after the boundary.
            session.append(_TITLE, {**title.data, "messageSeqs": []})
        return await self._start(session)

    async def resume(self, session_id: str) -> Agent:
        """The session's agent, which is started if it has none."""
        async with self._changing:  # Two tabs may resume at once.
            if agent := self._agents.get(session_id):
                return agent
            return await self._start(await self._sessions.resume(session_id))

    def agent_of(self, session_id: str) -> Agent | None:
        return self._agents.get(session_id)

    def describe(self, session: Session) -> JsonObject:
        """What the page must know of a session, and no event says."""
        jobs = self._scope.find("jobs", Jobs)
        listed = jobs.list(session) if jobs else ()
        return {
            "live": session.scope is not None,
            "driven": session.id in self._agents,
            "jobs": [
                {"id": job.id, "label": job.label} for job in listed if job.state == "running"
            ],
            "runningDigest": self._scope.manifest.digest,
        }

    def permit(self, agent: Agent, permissions: Mode) -> None:
        self._scope.get("permissions", Permissions).select(agent.session, permissions)

    def cancel(self, session_id: str) -> None:
        self._driving(session_id).cancel("user")

    async def stop_job(self, session_id: str, job_id: str) -> None:
        agent = self._driving(session_id)
        if not (jobs := self._scope.find("jobs", Jobs)):
            raise TackroomError("NOT_FOUND", "this profile runs no background jobs")
        status = await jobs.kill(agent.session, job_id)
        text = f"The user asked to stop the background job {job_id}. Its state is {status.state}."
        agent.inject(user_message(text, plugin="web"))

    async def rename(self, session_id: str, title: str) -> None:
        if not title.strip():
            raise TackroomError("BAD_REQUEST", "the title is empty", "give a few words")
        session = (await self.resume(session_id)).session
        if titles := self._scope.find("titles", Titles):
            await titles.rename(session, title)
        else:
            named = {"title": one_line(title, _TITLE_WIDTH), "source": {"kind": "user"}}
            session.append(_TITLE, {**named, "messageSeqs": []})

    async def delete(self, session_id: str) -> None:
        await self.release(session_id)
        await self._scope.get("store", Store).delete(session_id)
        self._logs.forget(session_id)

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
                    lines.hold(agent)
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

    def _driving(self, session_id: str) -> Agent:
        if not (agent := self._agents.get(session_id)):
            raise TackroomError("NOT_RUNNING", f"this page does not drive session {session_id}")
        return agent

    async def _start(self, session: Session) -> Agent:
        def hold_when_idle(agent: Agent) -> None:
            if agent.session is session and agent.status == "idle":
                lines.hold(agent)

        async def listen(agent: Agent) -> None:
            agent.scope.on(APPROVAL_REQUEST, self._ask)
            agent.scope.on(AGENT_STATUS, hold_when_idle)
            lines.hold(agent)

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
