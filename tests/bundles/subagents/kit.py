"""Boots a profile with a model that the test directs, and checks what every run leaves behind."""

import asyncio
import contextlib
import os
import weakref

from support import ask, call, calls, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.kernel.scope import Key
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.seams.tools import TOOL_RESULT
from tackroom.runtime.session import SESSION_EVENT

HANG = {"text": "A reply that never comes."}


class Stage:
    """The user's agents take `replies`, children `child_replies`, and side calls `side_replies`.

    A reply may be a future, which holds the request back until the test resolves it.
    """

    def __init__(self, app):
        self.app, self.agent, self.value = app, None, None
        self.replies, self.child_replies, self.side_replies = [], [], []
        self.requests, self.sessions = [], []
        app.scope.on(LLM_STREAM, stand_in(self._answer))
        app.scope.on(SESSION_EVENT, self._note)
        app.scope.on(TOOL_RESULT, lambda _, result: setattr(self, "value", result.value))

    @property
    def session(self):
        return self.agent.session

    @property
    def children(self):
        return [s for s in self.sessions if s.header.get("origin") == "subagent"]

    async def use(self, name, /, by=None, **arguments):
        """Have an agent make one call, and give (error code or None, text)."""
        agent = by or self.agent
        self.replies.append(calls(call(name, **arguments)))
        await ask(agent)
        return results(agent.session)[-1]

    def begin(self, name, /, **arguments):
        return asyncio.create_task(self.use(name, **arguments))

    async def unload(self, *rows):
        """Unload rows while agents live on. Name dependents first."""
        for row in rows:
            await self.app._host.mounted.unmount({Key(row)})

    def _note(self, session, event):
        if session not in self.sessions:
            self.sessions.append(session)

    async def _answer(self, made):
        self.requests.append(made)
        waiting = self.child_replies if made.session in self.children else self.replies
        waiting = self.side_replies if made.purpose else waiting
        reply = waiting.pop(0) if waiting else {"text": "Done."}
        if reply is HANG:
            await asyncio.Event().wait()
        if isinstance(reply, asyncio.Future):
            reply = await reply
        async for chunk in Script([reply]).stream(made.request):
            yield chunk


@contextlib.asynccontextmanager
async def staged(project, resume=None):
    """Afterwards no task or listener is left, and every log verifies."""
    before = asyncio.all_tasks()
    async with project.boot() as app:
        stage = Stage(app)
        stage.agent = await start_agent(app, resume)
        yield stage
    assert asyncio.all_tasks() <= before
    assert not any(app._host.listeners.values())
    for session in stage.sessions:
        assert session.scope is None
        verify(Stored(session.header, session.events))


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


class Lifeline:
    """A named pipe that a command holds open, which shows its life from outside any sandbox."""

    command = "(echo up; exec sleep 600) > lifeline"

    def __init__(self, project):
        os.mkfifo(path := project.workspace / "lifeline")
        self._pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self._pipe)

    async def held(self):
        await until(self._read)

    def released(self):
        return self._read() == b""

    def _read(self):
        with contextlib.suppress(BlockingIOError):
            return os.read(self._pipe, 100)
