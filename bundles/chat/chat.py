"""The conversation: joins the screen to one agent at a time."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any

import attrs
from rich.console import RenderableType
from rich.text import Text

from tackroom.runtime import Scope, TackroomError, printable, stop
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.agents import Agent, Agents
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Question, Verdict
from tackroom.runtime.seams.commands import Command, list_commands
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import SESSION_EVENT, Event, Session, user_message

from . import cards
from .config import Config
from .display import Display
from .markdown import Piece
from .screen import Screen

log = logging.getLogger("tackroom")
ABOUT_WIDTH = 80
Obey = Callable[["Chat", str], Coroutine[Any, Any, None]]


class Chat:
    """There is no session until one is needed, so looking in and leaving stores nothing."""

    def __init__(
        self, config: Config, scope: Scope, agent_preset: str | None, commands: Mapping[str, str]
    ) -> None:
        self.scope, self.sessions = scope, scope.get("sessions", Sessions)
        self.screen = Screen(self, config.history_file, self._command_names)
        self._own_commands = commands
        self.agent: Agent | None = None
        self.display: Display | None = None
        self._config, self._agent_preset = config, agent_preset
        self._handling: asyncio.Task[None] | None = None
        self._one_question = asyncio.Lock()

    async def run(self, resume: str | None, task: str, obey: Obey) -> None:
        """Talk until the user leaves. `obey` handles each line that they send."""
        manifest = self.scope.manifest
        self.say(
            Text.assemble(
                cards.plain(manifest.name, "bold"), cards.plain(f" in {self.scope.cwd}", "dim")
            )
        )
        if resume:
            await self.open(await self.sessions.resume(resume), "Resumed")
        elif self._agent_preset:
            await self.need_agent()
        if task.strip():
            await self.send(task)
        reader = self.scope.spawn(self._read(obey))
        try:
            await self.screen.run()
        finally:
            await stop(reader)
            try:
                await self.close()
            finally:
                with contextlib.suppress(OSError):  # The terminal may have hung up.
                    self.screen.flush()

    def say(self, content: RenderableType) -> None:
        self.screen.show(
            Piece(cards.plain(content, "dim") if isinstance(content, str) else content)
        )

    async def send(self, text: str) -> None:
        agent = await self.need_agent()
        (agent.steer if agent.status == "running" else agent.follow_up)(user_message(text))

    async def offered_commands(self) -> dict[str, Command]:
        """Plugins' commands by `/name`, fit to be shown. The chat's own come first."""
        offered = {}
        for command in await list_commands(self.scope, self.agent):
            name = f"/{command.name}"
            if name.isprintable() and name not in self._own_commands:
                about = printable(one_line(command.description, ABOUT_WIDTH))
                hint = printable(one_line(command.hint, ABOUT_WIDTH))
                offered[name] = attrs.evolve(command, description=about, hint=hint)
        return offered

    async def _command_names(self) -> dict[str, str]:
        offered = await self.offered_commands()
        return {**self._own_commands, **{name: each.description for name, each in offered.items()}}

    async def need_agent(self) -> Agent:
        return self.agent or await self.open(await self.sessions.create(preset=self._agent_preset))

    async def open(self, session: Session, verb: str | None = None) -> Agent:
        """Go on in a live session. If its agent cannot start, the present one stays."""
        agent = await self.scope.get("agents", Agents).start(self.scope, session)
        try:
            await self.close()
        finally:
            self._adopt(agent, verb)
        return agent

    def _adopt(self, agent: Agent, verb: str | None) -> None:
        session = agent.session
        display = Display(self._config, session, self.screen.show)

        def draw(source: Session, event: Event) -> None:
            if source is session:
                display.take(event)
                self.screen.refresh()

        self.agent, self.display = agent, display
        display.replay()
        if verb:
            self.say(f"{verb} session {session.id}, in {session.cwd}.")
        agent.scope.on(SESSION_EVENT, draw)
        agent.scope.on(APPROVAL_REQUEST, self._approve)

    async def close(self) -> None:
        agent, self.agent, self.display = self.agent, None, None
        if agent:
            if agent.status == "running":
                agent.cancel("user")
            await agent.close()
            self.say(f"To continue that session: --resume {agent.session.id}")

    def unfinished(self) -> Iterable[Piece]:
        return self.display.unfinished() if self.display else ()

    def facts(self) -> Iterable[str]:
        return self.display.facts() if self.display else ()

    def activity(self) -> str | None:
        return self.display.activity() if self.display else None

    def interrupt(self) -> bool:
        if self.agent and self.agent.status == "running":
            self.agent.cancel("user")
            return True
        return bool(self._handling and self._handling.cancel())

    async def _read(self, obey: Obey) -> None:
        """Handle lines in order, each as a task that Ctrl-C can cancel."""
        while True:
            line = await self.screen.lines.get()
            task = self._handling = asyncio.create_task(obey(self, line))
            try:
                await asyncio.wait([task])
            finally:
                await stop(task)
            if not task.cancelled() and (error := task.exception()):
                if isinstance(error, TackroomError):
                    self.say(cards.failed(error.code, str(error)))
                else:
                    log.error("handling that line failed", exc_info=error)
            self.screen.refresh()

    async def _approve(
        self, question: Question, proceed: Callable[[Question], Awaitable[Verdict]]
    ) -> Verdict:
        events = reversed(question.call.agent.session.events)
        asked = next(
            e.data for e in events if e.type == "approval/asked" and e.data["id"] == question.id
        )
        async with self._one_question:
            card = Piece(cards.question(asked))
            allowed = await self.screen.confirm(card, f"Allow {asked['toolName']}?")
        return "allowed-once" if allowed else "rejected"
