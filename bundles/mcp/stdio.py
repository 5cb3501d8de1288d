"""A server that is a child process. The SDK's own transport would let it outlive a kill."""

import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio
import attrs
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from tackroom.runtime import Scope, plugin
from tackroom.runtime.kit.output import BoundedBytes
from tackroom.runtime.kit.process import describe_exit, read_into
from tackroom.runtime.seams.sandbox import Process, Sandbox

from .config import ServerConfig
from .connection import Route
from .server import Server

MAX_MESSAGE_BYTES = 2**25
STDERR_BYTES = 1500
EXIT_SECONDS = 1
PROBE = "server/discover"  # The newest protocol's first message.
PROBE_SECONDS = 0.25
COMPLAINT_SECONDS = 2
SECOND_PROBE = "second-probe"

Spawn = Callable[..., AbstractAsyncContextManager[Process]]  # `Sandbox.spawn`, with a command.
Incoming = SessionMessage | Exception
Streams = tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]


@attrs.frozen(kw_only=True)
class Config(ServerConfig):
    package: str | None = None
    command: str | None = None
    args: tuple[str, ...]
    env: dict[str, str]
    cwd: Path | None = None
    data: Path | None = None

    @property
    def must_start(self) -> bool:
        return self.fail_on_startup_error or self.package is not None


class ServerDied(ConnectionError):
    pass


class Pipes:
    """Carries messages as lines of JSON, and keeps the end of stderr to explain an exit."""

    def __init__(self, process: Process) -> None:
        self._process, self._stderr = process, BoundedBytes(tail=STDERR_BYTES)
        self._stderr_closed = anyio.Event()
        self._has_spoken = anyio.Event()
        self._is_probed = False
        self._has_complained = anyio.Event()  # Its stderr has named the probe.

    async def read(self, incoming: MemoryObjectSendStream[Incoming]) -> None:
        try:
            async for line in self._process.stdout:
                if message := _parse(line):
                    self._has_spoken.set()
                    if getattr(message.message, "id", None) != SECOND_PROBE:
                        await incoming.send(message)
        except ValueError:
            raise ConnectionError("it sent a message of over 32 MiB") from None
        except anyio.BrokenResourceError:
            return  # The client is closing.
        ended = f"it {describe_exit(await self._process.stop())}"
        with anyio.move_on_after(EXIT_SECONDS):
            await self._stderr_closed.wait()
        said = self._end_of_stderr()
        raise ServerDied(f"{ended}, and its stderr ends: {said}" if said else ended)

    async def write(self, outgoing: MemoryObjectReceiveStream[SessionMessage]) -> None:
        async for item in outgoing:
            if getattr(item.message, "method", None) == PROBE:
                await self._probe(item.message)
            else:
                await self._send(item.message)

    async def _probe(self, probe: types.JSONRPCMessage) -> None:
        """Some servers that crash on the probe, as `mcp` 1.6 does, exit only at their next line.

        That line is the probe once more. Any other could settle a newer server on the old protocol.
        """
        self._is_probed = True
        await self._send(probe)
        if not await self._speaks_within(PROBE_SECONDS):
            await self._send(probe.model_copy(update={"id": SECOND_PROBE}))

    async def watch_for_crash(self) -> None:
        """A thread can keep a crashed server from exiting. Its stderr then gives it away."""
        await self._has_complained.wait()
        if not await self._speaks_within(COMPLAINT_SECONDS):
            raise ServerDied(f"it complained of {PROBE}, and fell silent")

    async def _speaks_within(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            await self._has_spoken.wait()
        return self._has_spoken.is_set()

    async def _send(self, message: types.JSONRPCMessage) -> None:
        line = message.model_dump_json(by_alias=True, exclude_unset=True)
        with contextlib.suppress(ConnectionError):  # `read` finds out why.
            self._process.stdin.write(f"{line}\n".encode())
            await self._process.stdin.drain()

    async def read_stderr(self) -> None:
        await read_into(self._process.stderr, self._take_stderr)
        self._stderr_closed.set()

    def _take_stderr(self, data: bytes) -> None:
        self._stderr.add(data)
        if self._is_probed and PROBE.encode() in data:
            self._has_complained.set()

    def _end_of_stderr(self) -> str:
        excerpt = self._stderr.excerpt()
        if not excerpt.omitted:
            return excerpt.head.strip()
        # The first word may be the end of a secret, which redaction would not recognise.
        return "".join(excerpt.tail.split(maxsplit=1)[1:]).strip()


def _parse(line: bytes) -> SessionMessage | None:
    """None for anything but a message, since many servers print a banner."""
    try:
        text = line.decode(errors="replace")
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(text, by_name=False))
    except ValueError:
        return None


@contextlib.asynccontextmanager
async def _connect(spawn: Spawn) -> AsyncIterator[Streams]:
    async with spawn(limit=MAX_MESSAGE_BYTES) as process:
        pipes = Pipes(process)
        incoming, received = anyio.create_memory_object_stream[Incoming]()
        sent, outgoing = anyio.create_memory_object_stream[SessionMessage]()
        try:
            async with incoming, received, sent, outgoing, anyio.create_task_group() as tasks:
                tasks.start_soon(pipes.read, incoming)
                tasks.start_soon(pipes.write, outgoing)
                tasks.start_soon(pipes.read_stderr)
                tasks.start_soon(pipes.watch_for_crash)
                yield received, sent
                tasks.cancel_scope.cancel()
        finally:
            process.stdin.close()  # The protocol's way to ask for an exit. Signals come after.
            with anyio.move_on_after(EXIT_SECONDS):
                await process.wait()


def routes_to(spawn: Spawn) -> list[Route]:
    """A server that dies on the newest protocol's first message is started again without it."""
    connect = functools.partial(_connect, spawn)
    return [
        Route(label="with either handshake", open=connect, gives_way_on=(ServerDied,)),
        Route(label="with the old handshake", open=connect, mode="legacy"),
    ]


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = scope.get("sandbox", Sandbox)
    if config.data:
        config.data.mkdir(parents=True, exist_ok=True)
        if config.cwd and config.cwd.is_relative_to(config.data):
            config.cwd.mkdir(parents=True, exist_ok=True)
    if config.package:
        program = await scope.program(config.package, config.command)
    else:
        program = [str(config.command)]
    argv, env = [*program, *config.args], sandbox.environment() | config.env
    spawn = functools.partial(sandbox.spawn, None, argv, cwd=config.cwd, env=env)
    await Server(config, scope, routes_to(spawn)).mount()
