"""One server: keeps its connection up, and its tools registered."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NoReturn

import anyio
import attrs
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types
from mcp.client import Transport
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from tackroom.runtime import Effect, Scope, TackroomError, freeze
from tackroom.runtime.seams.agents import PRE_STEP, Batch, Step
from tackroom.runtime.seams.tools import Call, Result, Tool, Tools

from .convert import OUTPUT, cause_of, result_of, tool_name
from .copied import advice_on_copy

log = logging.getLogger("tackroom")

SDK_LOGGERS = ("mcp", "client")
_GONE = {"code": "MCP_UNAVAILABLE"}  # A warning with a code fails `tackroom test`.


@attrs.frozen(kw_only=True)
class ServerConfig:
    """The keys that both transports have."""

    startup_seconds: float
    fail_on_startup_error: bool
    timeout_seconds: float
    reconnect_seconds: float
    max_reconnect_seconds: float
    max_reconnects: int
    server: str | None = None


class Server:
    """`connect` gives a transport, whose block raises when the connection is lost."""

    def __init__(
        self,
        config: ServerConfig,
        scope: Scope,
        connect: Callable[[], Transport],
    ) -> None:
        self._config, self._scope, self._connect = config, scope, connect
        self._name = config.server or scope.row.id
        self._registry = scope.get("tools", Tools)
        self._tools: list[Tool] = []
        self._effects: list[Effect] = []
        self._client: Client | None = None
        self._connected_at: float | None = None
        self._cause = "it was unloaded"
        self._started = asyncio.Event()  # The first attempt is over.
        self._settled = asyncio.Event()  # There is a client, or there never will be.
        self._stale = asyncio.Event()  # The list has changed, or a call found the connection dead.

    async def mount(self) -> None:
        """Start connecting. Servers start side by side, and the first step waits for them all."""
        for name in SDK_LOGGERS:  # With no handler, Python prints their tracebacks.
            logger, quiet = logging.getLogger(name), logging.NullHandler()
            logger.addHandler(quiet)
            self._scope.effect(functools.partial(logger.removeHandler, quiet))
        self._scope.on(PRE_STEP, self._hold_step, prepend=True)
        self._scope.spawn(self._supervise())
        if self._config.fail_on_startup_error:
            await self._started.wait()
            if self._settled.is_set() and not self._client:
                hint = "mend the server, or turn off fail_on_startup_error to go on without it"
                raise TackroomError("MCP_UNAVAILABLE", self._about("did not start"), hint)

    async def _hold_step(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        await self._started.wait()
        return await proceed(step)

    async def _supervise(self) -> None:
        config = self._config
        try:
            await self._attempt()
            if not self._started.is_set():
                if not config.fail_on_startup_error:
                    log.warning("%s", self._about("did not start, so it has no tools"), extra=_GONE)
                return
            log.warning("%s", self._about("was lost"))
            failures, delay = 0, config.reconnect_seconds
            while failures < config.max_reconnects:
                await asyncio.sleep(min(delay, config.max_reconnect_seconds))
                failures, delay = failures + 1, delay * 2
                if await self._attempt() >= config.max_reconnect_seconds:
                    failures, delay = 0, config.reconnect_seconds
            log.warning("%s", self._about("keeps failing, so its tools are removed"), extra=_GONE)
        finally:
            self._register([])
            self._settled.set()
            self._started.set()

    async def _attempt(self) -> float:
        """Connect, and serve until that fails. Returns for how many seconds it was up."""
        self._connected_at, deadline = None, asyncio.timeout(self._config.startup_seconds)
        try:
            async with deadline:
                await self._serve(deadline)
        except Exception as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None  # A fault while closing took its place.
            late = f"it gave no list of tools within {self._config.startup_seconds:g} s"
            self._cause = late if deadline.expired() else cause_of(error)
            if not self._started.is_set():
                self._cause += advice_on_copy(self._scope.row.config)
        return 0 if self._connected_at is None else time.monotonic() - self._connected_at

    async def _serve(self, deadline: asyncio.Timeout) -> NoReturn:
        async def hear(message: object) -> None:
            if isinstance(message, types.ToolListChangedNotification):
                self._stale.set()

        self._stale.clear()
        manifest = self._scope.manifest
        identity = types.Implementation(name=manifest.name, version=manifest.document["version"])
        client = Client(self._connect(), client_info=identity, message_handler=hear, cache=None)
        async with client, anyio.create_task_group() as tasks:
            self._register(await self._list(client))
            deadline.reschedule(None)
            tasks.start_soon(self._subscribe, client)
            self._client, self._connected_at = client, time.monotonic()
            self._settled.set()
            self._started.set()
            try:
                while True:
                    await self._stale.wait()
                    self._stale.clear()
                    if self._client is not client:
                        raise ConnectionError("the connection closed")
                    await self._refresh(client)
            finally:
                self._drop(client)
        raise ConnectionError("the connection closed")

    def _drop(self, client: Client) -> None:
        """Make calls wait for the next connection."""
        if self._client is client:
            self._client = None
            self._settled.clear()
            self._stale.set()

    async def _subscribe(self, client: Client) -> None:
        """From protocol 2026-07-28 on, a server tells of changes only on a stream opened for it."""
        offered = client.server_capabilities.tools
        with contextlib.suppress(ListenNotSupportedError, MCPError):
            while offered and offered.list_changed:
                with contextlib.suppress(SubscriptionLost, ConnectionClosedError):
                    async with client.listen(tools_list_changed=True) as changes:
                        if not changes.honored.tools_list_changed:
                            return
                        self._stale.set()  # Nothing is replayed, so a change may have been missed.
                        async for _ in changes:
                            self._stale.set()
                await asyncio.sleep(1)

    async def _refresh(self, client: Client) -> None:
        try:
            with anyio.fail_after(self._config.startup_seconds):
                self._register(await self._list(client))
        except (ConnectionClosedError, SessionNotFoundError):
            raise
        except (MCPError, TackroomError, ValueError, TimeoutError) as error:
            log.warning("%s", self._about("keeps its earlier list of tools", error))

    async def _list(self, client: Client) -> list[Tool]:
        tools: dict[str, Tool] = {}
        cursors: list[str | None] = [None]
        while client.server_capabilities.tools:
            page = await client.list_tools(cursor=cursors[-1])
            for listed in page.tools:
                if listed.name in tools:
                    raise ValueError(f"it lists the tool {listed.name!r} twice")
                tools[listed.name] = self._tool(listed)
            if not page.next_cursor:
                break
            if page.next_cursor in cursors:
                raise ValueError("the pages of its list of tools go round in a circle")
            cursors.append(page.next_cursor)
        return [*tools.values()]

    def _tool(self, listed: types.Tool) -> Tool:
        return Tool(
            name=tool_name(self._name, listed.name),
            description=listed.description or listed.title or listed.name,
            parameters=freeze({"properties": {}, **listed.input_schema}),
            output=OUTPUT,
            run=functools.partial(self._call, listed.name),
            timeout=self._config.timeout_seconds,
            check_arguments=False,
        )

    def _register(self, tools: list[Tool]) -> None:
        """Put these in the place of the present tools: all of them or, on a clash, none."""
        while self._effects:
            self._effects.pop().undo()
        try:
            for tool in tools:
                self._effects.append(self._registry.register(self._scope, tool))
        except TackroomError as error:
            self._register(self._tools if error.code == "DUPLICATE_NAME" else [])
            raise
        self._tools = tools

    async def _call(self, name: str, call: Call, *, again: bool = True) -> Result:
        while not self._settled.is_set():
            await self._settled.wait()
        if not (client := self._client):
            raise TackroomError("MCP_UNAVAILABLE", self._about("is not connected"))
        try:
            return result_of(await client.call_tool(name, dict(call.arguments)), self._scope)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._drop(client)
            if again and isinstance(error, SessionNotFoundError):  # So the call never ran.
                return await self._call(name, call, again=False)
            hint = "the call may have taken effect, so check before you repeat it"
            message = self._about("went away during the call", error)
            raise TackroomError("MCP_CONNECTION_LOST", message, hint) from None
        except (MCPError, RuntimeError, ValueError) as error:
            raise TackroomError("MCP_ERROR", self._about("failed the call", error)) from None

    def _about(self, what: str, error: Exception | None = None) -> str:
        cause = self._scope.redact(cause_of(error) if error else self._cause)
        return f"the MCP server {self._name!r} {what}: {cause[:2000]}"
