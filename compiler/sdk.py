"""Run an agent inside your own Python process."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime import JsonObject, boot
from tackroom.runtime.seams.agents import AGENT_STATUS, Agent, Agents
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Outcome, Question
from tackroom.runtime.seams.models import LLM_STREAM
from tackroom.runtime.seams.scripted import scripted_model
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import SESSION_EVENT, Event, text_of, user_message

from .project import Project
from .sources.options import Options
from .sources.places import default_home

__all__ = ["Conversation", "Turn", "open_agent"]


class Turn(NamedTuple):
    """`reason["kind"]` is `completed` if all went well. `text` is the last reply's."""

    text: str
    reason: JsonObject
    events: Sequence[Event]


class Conversation:
    """One session. `agent` is the seam itself, for steering and hooks."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.session = agent, agent.session

    async def stream(self, task: str) -> AsyncIterator[Event]:
        """Run a turn, and yield its events as they are logged. Closing this cancels the turn."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()
        await self.agent.idle()
        with (
            self.agent.scope.on(SESSION_EVENT, lambda _, event: queue.put_nowait(event)),
            self.agent.scope.on(AGENT_STATUS, lambda _: queue.put_nowait(None)),
        ):
            self.agent.follow_up(user_message(task))
            turn = self.session.turns + 1
            try:
                while not queue.empty() or self._is_running():
                    if event := await queue.get():
                        yield event
            finally:
                if self._is_running() and self.session.turns <= turn:
                    self.cancel()
                    await self.agent.idle()
        await self.session.flush()

    async def ask(self, task: str) -> Turn:
        """Run a turn to its end. A failed turn is a `reason`, not an exception."""
        events = [event async for event in self.stream(task)]
        replies = [e.data["message"] for e in events if e.type == "assistant/message"]
        endings = [e.data["reason"] for e in events if e.type == "turn/end"]
        text = text_of(replies[-1]["content"]) if replies else ""
        return Turn(text, endings[-1] if endings else {"kind": "aborted"}, events)

    def cancel(self) -> None:
        self.agent.cancel("user")

    def _is_running(self) -> bool:
        return self.agent.status == "running"


@contextlib.asynccontextmanager
async def open_agent(
    profile: str | os.PathLike[str] = ".",
    *,
    locked: bool = False,
    sets: Sequence[str] = (),
    home: str | os.PathLike[str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    resume: str | None = None,
    preset: str | None = None,
    approve: Callable[[Question], Awaitable[bool]] | None = None,
    replies: Sequence[JsonObject] | None = None,
) -> AsyncIterator[Conversation]:
    """Boot a profile, lock or archive without its front end, and start or resume a session.

    Without `approve`, calls that need approval are refused. `replies` stand in for the model,
    as `mock-llm` takes them. Raises `TackroomError` if the profile does not compile or boot.
    """
    if isinstance(sets, str):
        raise TypeError("give `sets` a list of strings, not one string")
    if locked and sets:
        raise ValueError("a locked profile boots as it is, and takes no `sets`")
    options = Options(Path(home or default_home()), sets=sets)
    project = Project.open(profile, options)
    distribution, inspector = project.distribution(locked=locked)
    project.require_packages(distribution)

    async def answer(question: Question, _others: object) -> Outcome:
        return "allowed-once" if approve and await approve(question) else "rejected"

    async with boot(
        distribution,
        home=options.home,
        cwd=Path(cwd or "."),
        services={"inspector": inspector},
        without=["frontend"],
    ) as app:
        if approve:
            app.scope.on(APPROVAL_REQUEST, answer)
        if replies is not None:
            app.scope.on(LLM_STREAM, scripted_model(replies))
        sessions = app.get("sessions", Sessions)
        session = await (sessions.resume(resume) if resume else sessions.create(preset=preset))
        agent = await app.get("agents", Agents).start(app.scope, session)
        try:
            yield Conversation(agent)
        finally:
            await agent.close()
