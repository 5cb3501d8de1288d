"""Keeps the connection to one server up, and tells of each list that it gives."""

import asyncio
import contextlib
import functools
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Literal, NoReturn, TypeVar

import anyio
import attrs
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types
from mcp.client import Transport
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost

from tackroom.runtime import Scope, TackroomError

from .config import ServerConfig
from .convert import cause_of, first_of, login_hint
from .copied import advice_on_copy
from .listing import Listing, complete_schemas, read_listing

T = TypeVar("T")
log = logging.getLogger("tackroom")

SDK_LOGGERS = ("mcp", "client")
SUBSCRIBE_SECONDS = 5
MAX_CAUSE = 4000
CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)
_GONE = {"code": "MCP_UNAVAILABLE"}  # A warning with a code fails `tackroom test`.


@attrs.frozen(kw_only=True)
class Route:
    """One way to reach a server. `open` gives a transport, whose block raises once it is lost.

    If the handshake fails with one of `gives_way_on`, the next route is tried at once.
    """

    label: str
    open: Callable[[], Transport]
    mode: Literal["auto", "legacy"] = "auto"
    gives_way_on: tuple[type[Exception], ...] = ()


class Connection:
    """`adopt` gets each new listing, and raises to refuse it. `secrets` are in no config."""

    def __init__(
        self,
        config: ServerConfig,
        scope: Scope,
        routes: Sequence[Route],
        adopt: Callable[[Listing], None],
        secrets: Iterable[str],
    ) -> None:
        self.name = config.server or scope.row.id
        self.started = asyncio.Event()  # The first attempt is over.
        self._config, self._scope, self._routes = config, scope, routes
        self._adopt, self._secrets = adopt, secrets
        self._client: Client | None = None
        self._has_shaken_hands = False
        self._connected_at: float | None = None
        self._cause = "it was unloaded"
        self._settled = asyncio.Event()  # There is a client, or there never will be.
        self._stale = asyncio.Event()  # A list has changed, or a call found the connection dead.

    async def start(self) -> None:
        """Connect in the background, unless the row's boot depends on the outcome."""
        for name in SDK_LOGGERS:  # With no handler, Python prints their tracebacks.
            logger, quiet = logging.getLogger(name), logging.NullHandler()
            logger.addHandler(quiet)
            self._scope.effect(functools.partial(logger.removeHandler, quiet))
        self._scope.spawn(self._supervise())
        if self._config.must_start or self._scope.policy.awaits_tools:
            await self.started.wait()
        if self._config.must_start and self._settled.is_set() and not self._client:
            hint = "mend the server, or disable its row"
            if self._config.fail_on_startup_error:
                hint = "mend the server, or turn off fail_on_startup_error to go on without it"
            raise TackroomError("MCP_UNAVAILABLE", self._about("did not start"), hint)

    async def request(self, send: Callable[[Client], Awaitable[T]], *, again: bool = True) -> T:
        """Make a request, once any reconnection is over. Each fault becomes a `TackroomError`."""
        while not self._settled.is_set():
            await self._settled.wait()
        if not (client := self._client):
            raise TackroomError("MCP_UNAVAILABLE", self._about("is not connected"))
        try:
            return await send(client)
        except (ConnectionClosedError, SessionNotFoundError) as error:
            self._drop(client)
            if again and isinstance(error, SessionNotFoundError):  # So the call never ran.
                return await self.request(send, again=False)
            hint = "the call may have taken effect, so check before you repeat it"
            message = self._about("went away during the call", error)
            raise TackroomError("MCP_CONNECTION_LOST", message, hint) from None
        except AuthorizationRequiredError as error:
            raise TackroomError(
                "MCP_LOGIN_NEEDED", self._about("refused the call", error)
            ) from None
        except (MCPError, OAuthError, RuntimeError, ValueError) as error:
            raise TackroomError("MCP_ERROR", self._about("failed the call", error)) from None

    def redact(self, text: str, *, is_data: bool = True) -> str:
        return self._scope.redact(text, also=self._secrets, is_data=is_data)

    async def _supervise(self) -> None:
        config = self._config
        try:
            await self._attempt()
            if not self.started.is_set():
                if not config.must_start:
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
            self._adopt(Listing())
            self._settled.set()
            self.started.set()

    async def _attempt(self) -> float:
        """Connect, and serve until that fails. Returns for how many seconds it was up."""
        self._connected_at, earlier = None, ""
        for route in self._routes:
            self._has_shaken_hands = False
            deadline = asyncio.timeout(self._config.startup_seconds)
            try:
                async with deadline:
                    await self._serve(route, deadline)
            except Exception as error:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError from None  # A fault while closing took its place.
                late = f"it gave no list of tools within {self._config.startup_seconds:g} s"
                self._cause = late if deadline.expired() else self._cause_of(error)
                if self._has_shaken_hands:
                    self._routes = [route]
                    break
                if earlier not in ("", self._cause):
                    self._cause = f"{earlier}; and {route.label}: {self._cause}"
                if not isinstance(first_of(error), route.gives_way_on):
                    break
                earlier = self._cause
        if not self.started.is_set():
            self._cause += advice_on_copy(self._scope.row.config)
        return 0 if self._connected_at is None else time.monotonic() - self._connected_at

    async def _serve(self, route: Route, deadline: asyncio.Timeout) -> NoReturn:
        async def hear(message: object) -> None:
            if isinstance(message, CHANGES):
                self._stale.set()

        manifest = self._scope.manifest
        identity = types.Implementation(name=manifest.name, version=manifest.document["version"])
        client = Client(
            route.open(),
            mode=route.mode,
            client_info=identity,
            message_handler=hear,
            middleware=[complete_schemas],
            cache=None,
        )
        async with client, anyio.create_task_group() as tasks:
            self._has_shaken_hands = True
            # Listening comes first, so that one reading of the lists misses no change.
            listening = asyncio.Event()
            tasks.start_soon(self._subscribe, client, listening)
            with anyio.move_on_after(min(SUBSCRIBE_SECONDS, self._config.startup_seconds / 4)):
                await listening.wait()
            self._stale.clear()
            self._adopt(await read_listing(client, self._warn))
            deadline.reschedule(None)
            self._client, self._connected_at = client, time.monotonic()
            self._settled.set()
            self.started.set()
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

    async def _subscribe(self, client: Client, listening: asyncio.Event) -> None:
        """From protocol 2026-07-28 on, a server tells of changes only on a stream opened for it."""
        offered = client.server_capabilities
        tools, prompts, resources = (
            bool(kind and kind.list_changed)
            for kind in (offered.tools, offered.prompts, offered.resources)
        )
        with contextlib.suppress(ListenNotSupportedError, MCPError, OAuthError):
            while tools or prompts or resources:
                with contextlib.suppress(SubscriptionLost, ConnectionClosedError):
                    async with client.listen(
                        tools_list_changed=tools,
                        prompts_list_changed=prompts,
                        resources_list_changed=resources,
                    ) as changes:
                        if not any(changes.honored.model_dump().values()):
                            break
                        self._stale.set()  # Nothing is replayed, so a change may have been missed.
                        listening.set()
                        async for _ in changes:
                            self._stale.set()
                await asyncio.sleep(1)
        listening.set()

    async def _refresh(self, client: Client) -> None:
        try:
            with anyio.fail_after(self._config.startup_seconds):
                self._adopt(await read_listing(client, self._warn))
        except (ConnectionClosedError, SessionNotFoundError):
            raise
        except (MCPError, OAuthError, TackroomError, ValueError, TimeoutError) as error:
            self._warn("keeps its earlier list of tools", error)

    def _warn(self, what: str, error: Exception) -> None:
        log.warning("%s", self._about(what, error))

    def _about(self, what: str, error: Exception | None = None) -> str:
        cause = self.redact(self._cause_of(error) if error else self._cause, is_data=False)
        return f"the MCP server {self.name!r} {what}: {cause[:MAX_CAUSE]}"

    def _cause_of(self, error: Exception) -> str:
        if isinstance(first_of(error), AuthorizationRequiredError):
            return f"{cause_of(error)}; {login_hint(self._scope)}"
        return cause_of(error)
