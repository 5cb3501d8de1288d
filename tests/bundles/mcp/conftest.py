import asyncio
import contextlib
import json
import runpy
import socket
import threading
from pathlib import Path

import pytest

from support import ask, calls, logged, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.commands import list_commands
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.seams.tools import Tools
from tackroom.runtime.session import text_of


class Host:
    """Serves notes.py over HTTP, from a thread. Its port stays ours while it is down."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}/mcp"
        self.old, self.status, self.headers, self._running = False, None, [], None

    def start(self, *, is_rich=False, sse=False, **app_options):
        import uvicorn

        self.stop()
        self.notes = runpy.run_path(str(Path(__file__).with_name("notes.py")))["Notes"](is_rich)
        self._app = self._sse_app() if sse else self.notes.server.streamable_http_app(**app_options)
        options = {"interface": "asgi3", "log_config": None, "timeout_graceful_shutdown": 0}
        server = uvicorn.Server(uvicorn.Config(self._serve, ws="none", **options))
        self._running = server, threading.Thread(target=server.run, args=([self.socket.dup()],))
        self._running[1].start()

    def stop(self):
        if self._running:
            server, thread = self._running
            server.should_exit, self._running = True, None
            thread.join()

    def _sse_app(self):
        from mcp.server.sse import SseServerTransport
        from starlette.applications import Starlette
        from starlette.responses import Response
        from starlette.routing import Mount, Route

        transport, server = SseServerTransport("/messages/"), self.notes.server

        async def stream(request):
            async with transport.connect_sse(request.scope, request.receive, request._send) as ends:
                await server.run(*ends, server.create_initialization_options())
            return Response()

        return Starlette(
            routes=[Route("/mcp", stream), Mount("/messages", transport.handle_post_message)]
        )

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

    @property
    def system(self):
        return self.agent.session.latest("request/header").data["header"]["system"]

    async def commands(self):
        return {each.name: each for each in await list_commands(self.app.scope, self.agent)}

    async def type(self, text):
        """Send a message, and give the turn's end with the last thing that the model was told."""
        script = Script([{"text": "Done."}])
        with self.app.scope.on(LLM_STREAM, stand_in(lambda call: script.stream(call.request))):
            reason = await ask(self.agent, text)
        told = logged(self.agent.session, "user/message")
        return reason, text_of(told[-1]["content"]) if told else None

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


@pytest.fixture(params=["2026", "2025"])
def either_protocol(request, host):
    host.old = request.param == "2025"


@pytest.fixture
def user(project):
    return User(project)
