"""Drives the installed command with the client of the protocol's SDK."""

import asyncio
import contextlib
import os

import acp
from acp import schema
from conversation import LAST, PARTIAL, TASKS

from support import TACKROOM
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.sessions import Sessions, Stored


class Editor:
    """Keeps what the agent sends. It answers with an option of the kind `choice`, or never."""

    def __init__(self, project):
        self.updates, self.questions, self.choice = [], [], "allow_once"
        self.cwd, self.log = str(project.workspace), project.root.parent / "acp.stderr"
        self._news = asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self._news.set()

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        self._news.set()
        if not self.choice:
            await asyncio.Future()
        [chosen] = [option.option_id for option in options if option.kind == self.choice]
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def new(self, **options):
        return (await self.agent.new_session(self.cwd, **options)).session_id

    async def ask(self, session_id, text):
        return (
            await self.agent.prompt(session_id, [schema.TextContentBlock(text=text)])
        ).stop_reason

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                self._news.clear()
                await self._news.wait()

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def said(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))


@contextlib.asynccontextmanager
async def connect(project):
    editor = Editor(project)
    with editor.log.open("w") as log:
        async with acp.spawn_agent_process(
            editor,
            *(TACKROOM, "run", "-p", str(project.root)),
            env=os.environ | project.env,
            cwd=project.root,
            transport_kwargs={"stderr": log, "shutdown_timeout": 30},
        ) as (editor.agent, process):
            editor.hello = await editor.agent.initialize(acp.PROTOCOL_VERSION)
            yield editor
    assert "Traceback" not in editor.log.read_text(), editor.log.read_text()
    assert process.returncode == 0, editor.log.read_text()


async def stored(project, session_id):
    """A stored session, which must verify."""
    async with project.boot(only=["sessions"]) as app:
        session = await app.get("sessions", Sessions).inspect(session_id)
    verify(Stored(session.header, session.events))
    return session


async def _play(project):
    async with connect(project) as editor:
        session = await editor.new()
        assert await editor.ask(session, TASKS[0]) == "end_turn"
        second = asyncio.create_task(editor.ask(session, TASKS[1]))
        await editor.until(lambda: PARTIAL in editor.said())
        await editor.agent.cancel(session)
        assert await second == "cancelled"
        assert await editor.ask(session, TASKS[2]) == "end_turn"
        assert len(editor.questions) == 1
        assert editor.said().endswith(LAST)


def play(project):
    project.profile("base", "acp")
    asyncio.run(_play(project))
