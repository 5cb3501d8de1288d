"""A server that is reached over streamable HTTP, or over the SSE transport of 2024."""

import contextlib
import re
from collections.abc import AsyncIterator, Callable
from typing import Any, Literal

import anyio
import attrs
import httpx2
from anyio.streams.memory import MemoryObjectSendStream
from mcp import MCPError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit.proxies import proxy_for
from tackroom.runtime.seams.login import Login

from .config import ServerConfig
from .connection import Route
from .convert import login_hint
from .oauth import OAuthAccount, OAuthConfig
from .server import Server

# Reads have no limit of their own: calls have theirs, and a stream of changes may be silent.
TIMEOUT = httpx2.Timeout(30, read=None)
REFUSALS = (401, 403)


@attrs.frozen(kw_only=True)
class Config(ServerConfig):
    url: str
    headers: dict[str, str]
    transport: Literal["auto", "streamable", "sse"]
    bearer_token: str | None = None
    oauth: OAuthConfig = attrs.Factory(OAuthConfig)


class _ByProxy(httpx2.AsyncBaseTransport):
    """Chooses the proxy for each request, since a login reaches other hosts than the server."""

    def __init__(self) -> None:
        self._transports: dict[str | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = proxy_for(str(request.url))
        if proxy not in self._transports:
            self._transports[proxy] = httpx2.AsyncHTTPTransport(proxy=proxy)
        return await self._transports[proxy].handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


class Endpoint:
    """`tokens` are those that a login has sent so far. A row with its own has no `account`."""

    def __init__(self, config: Config, scope: Scope) -> None:
        self._url, self._scope, self._headers = config.url, scope, _headers(config)
        self.tokens: set[str] = set()
        self.account = None
        if "authorization" not in map(str.lower, self._headers):
            self.account = OAuthAccount(config.url, config.oauth, scope, _client)

    @contextlib.asynccontextmanager
    async def streamable(self) -> AsyncIterator[Any]:
        def check(response: httpx2.Response) -> None:
            if response.status_code in REFUSALS and response.request.method == "POST":
                raise self._fault(response)  # The SDK would report it without its status.

        http = await self._client(check)
        async with http, streamable_http_client(self._url, http_client=http) as streams:
            yield streams

    @contextlib.asynccontextmanager
    async def sse(self) -> AsyncIterator[Any]:
        """The SDK only logs a failed post, and is silent when the stream ends. This raises."""

        async def fail(response: httpx2.Response) -> None:
            raise self._fault(response)

        def check(response: httpx2.Response) -> None:
            if response.is_error and response.request.method == "GET":
                raise self._fault(response)
            if response.is_error:
                tasks.start_soon(fail, response)

        async with anyio.create_task_group() as tasks:
            http = await self._client(check)
            transport = sse_client(self._url, httpx_client_factory=lambda *_, **__: http)
            relayed, received = anyio.create_memory_object_stream[Any]()
            async with relayed, received, transport as (incoming, sent):
                tasks.start_soon(_relay, incoming, relayed)
                yield received, sent
                tasks.cancel_scope.cancel()

    async def _client(self, check: Callable[[httpx2.Response], None]) -> httpx2.AsyncClient:
        auth = await self.account.stored() if self.account else None

        async def note_token(request: httpx2.Request) -> None:
            if auth:
                self.tokens.add(request.headers.get("authorization", "").removeprefix("Bearer "))

        async def check_status(response: httpx2.Response) -> None:
            if not (auth and response.status_code in REFUSALS):  # A login renews its token.
                check(response)

        hooks = {"request": [note_token], "response": [check_status]}
        return _client(headers=self._headers, auth=auth, event_hooks=hooks)

    def _fault(self, response: httpx2.Response) -> ConnectionError:
        said = f"it answered {response.status_code}"
        if response.status_code in REFUSALS:
            said += "; check bearer_token and headers"
            if self.account:
                said += f", or {login_hint(self._scope)}"
        return ConnectionError(said)


async def _relay(incoming: AsyncIterator[Any], relayed: MemoryObjectSendStream[Any]) -> None:
    # Either error means that the client is closing.
    with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
        async for message in incoming:
            await relayed.send(message)
        raise ConnectionError("its stream of events ended")


def _client(**options: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(timeout=TIMEOUT, transport=_ByProxy(), **options)


def _headers(config: Config) -> dict[str, str]:
    headers = {name: value.strip() for name, value in config.headers.items()}
    if config.bearer_token:
        headers["Authorization"] = f"Bearer {config.bearer_token.strip()}"
    for name, value in headers.items():
        if re.search(r"[^\t -~]", value):  # The client's own error would quote the value.
            message = f"the header {name} holds a line break or a character outside ASCII"
            raise TackroomError("INVALID_CONFIG", message, "correct its value")
    return headers


@plugin
async def apply(config: Config, scope: Scope) -> None:
    endpoint = Endpoint(config, scope)
    if login := scope.find("login", Login):
        if not endpoint.account:
            message = "it sends an Authorization header of its own, so a login would not be used"
            raise TackroomError("LOGIN_FAILED", message, "remove bearer_token, or that header")
        login.offer(scope, endpoint.account)
        return
    newer = Route(label="over streamable HTTP", open=endpoint.streamable, gives_way_on=(MCPError,))
    older = Route(label="over SSE", open=endpoint.sse, mode="legacy")
    routes = {"auto": [newer, older], "streamable": [newer], "sse": [older]}[config.transport]
    await Server(config, scope, routes, endpoint.tokens).mount()
