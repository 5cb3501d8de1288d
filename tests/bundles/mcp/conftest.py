import asyncio
import contextlib
import json
import runpy
import socket
import threading
from pathlib import Path

import pytest

from support import ask, calls, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.seams.tools import Tools


class Host:
    """Serves notes.py over HTTP, from a thread. Its port stays ours while it is down."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/mcp"
        self.old, self.status, self.headers, self._running = False, None, [], None

    def start(self):
        import uvicorn

        self.stop()
        self.notes = runpy.run_path(str(Path(__file__).with_name("notes.py")))["Notes"]()
        self._app = self.notes.server.streamable_http_app()
        options = {"interface": "asgi3", "log_config": None, "timeout_graceful_shutdown": 0}
        server = uvicorn.Server(uvicorn.Config(self._serve, ws="none", **options))
        self._running = server, threading.Thread(target=server.run, args=([self.socket.dup()],))
        self._running[1].start()

    def stop(self):
        if self._running:
            server, thread = self._running
            server.should_exit, self._running = True, None
            thread.join()

    async def _serve(self, scope, receive, send):
        """With `old`, it refuses the 2026 protocol as an earlier server would."""
        headers = dict(scope.get("headers", ()))
        self.headers += [headers] if headers else []
        unknown = self.old and headers.get(b"mcp-protocol-version", b"") > b"2026"
        if headers and (status := self.status or (unknown and 400)):
            await send({"type": "http.response.start", "status": status})
            await send({"type": "http.response.body"})
        else:
            await self._app(scope, receive, send)


@pytest.fixture
def host():
    host = Host()
    with host.socket:
        host.start()
        yield host
        host.stop()


class User:
    """Boots a profile with the row `notes`, and checks what is left of it afterwards."""

    def __init__(self, project):
        self.project = project
        project.profile("base", "headless", "mcp")

    def configure(self, plugin, allow=("mcp__notes__*",), more=(), **config):
        row = {"id": "notes", "name": f"mcp/{plugin}", "config": {"reconnect_seconds": 0, **config}}
        patch = [{"insert": [row, *more]}, {"id": "approval", "append": {"allow": allow}}]
        self.project.patch(json.dumps(patch))

    @contextlib.asynccontextmanager
    async def session(self):
        tasks = asyncio.all_tasks()
        async with self.project.boot() as self.app:
            self._tools, self.agent = self.app.get("tools", Tools), await start_agent(self.app)
            yield
        assert not self.tools and not any(self.app._host.listeners.values())
        assert asyncio.all_tasks() == tasks
        assert verify(Stored(self.agent.session.header, self.agent.session.events))

    @property
    def tools(self):
        return [name for name in self._tools.available(self.app.scope) if name.startswith("mcp")]

    async def turn(self, *made):
        """Run a turn that makes these calls, and give their results."""
        script = Script([calls(*made), {"text": "Done."}] if made else [{"text": "Done."}])
        before = len(results(self.agent.session))
        with self.app.scope.on(LLM_STREAM, stand_in(lambda call: script.stream(call.request))):
            assert await ask(self.agent) == {"kind": "completed"}
        return results(self.agent.session)[before:]

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)


@pytest.fixture
def user(project):
    return User(project)
