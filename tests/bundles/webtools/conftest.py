import contextlib
import http.server
import json
import socket
import threading

import pytest

from support import ask, call, calls, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.approval import APPROVAL_REQUEST
from tackroom.runtime.seams.sessions import Stored


class Site(http.server.ThreadingHTTPServer):
    """A loopback server that gives the pages it was told of, and keeps each request."""

    def __init__(self):
        self.pages, self.requests, self.closed = {}, [], threading.Event()
        super().__init__(("127.0.0.1", 0), Handler)

    def server_bind(self):
        self.socket.bind(self.server_address)  # The inherited one looks the address up.
        self.port = self.socket.getsockname()[1]

    def url(self, path, host="docs.test"):
        return f"http://{host}:{self.port}{path}"

    def page(self, path, body=b"", kind="text/plain", status=200, **headers):
        """`body` is text, bytes, or an iterator of bytes. Returns the page's URL."""
        self.pages[path] = status, {"Content-Type": kind, **headers}, body
        return self.url(path)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, headers, body = self.server.pages[self.path.partition("?")[0]]
        body = body.encode() if isinstance(body, str) else body
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closed.set()
        server.shutdown()


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """No name reaches a real resolver: those under .test are this machine, and no other exists."""
    asked = []

    def resolve(host, port, *_, **__):
        asked.append(host)
        if host != "127.0.0.1" and not host.endswith(".test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port or 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


class Web:
    """Makes calls through a booted profile. `answer` is what the user says when asked."""

    def __init__(self, project):
        self.project, self.questions, self.answer = project, [], "rejected"
        project.profile("base", "webtools")
        self.configure()

    def configure(self, *entries, **config):
        config = {"allow_domains": ["docs.test"], "allow_addresses": ["127.0.0.1"], **config}
        self.project.patch(json.dumps([{"id": "tool-web", "merge": config}, *entries]))

    async def fetch(self, *urls):
        return await self.run(*(call("web_fetch", url=url) for url in urls))

    async def run(self, *made):
        async def answer(question, proceed):
            self.questions.append(question.call.arguments)
            return self.answer

        async with self.project.boot([calls(*made), {"text": "Done."}]) as self.app:
            self.app.scope.on(APPROVAL_REQUEST, answer)
            agent = await start_agent(self.app)
            await ask(agent)
        assert verify(Stored(agent.session.header, agent.session.events)) == 2
        return results(agent.session)


@pytest.fixture
def web(project):
    return Web(project)
