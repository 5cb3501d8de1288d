"""A server that is a child process. The SDK's own transport would let it outlive a kill."""

import contextlib
from collections.abc import AsyncIterator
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

from .server import Server, ServerConfig

MAX_MESSAGE_BYTES = 2**25
STDERR_BYTES = 1500
EXIT_SECONDS = 1

Incoming = SessionMessage | Exception
Streams = tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]


@attrs.frozen(kw_only=True)
class Config(ServerConfig):
    command: str
    args: tuple[str, ...]
    env: dict[str, str]
    cwd: Path | None = None


class Pipes:
    """Carries messages as lines of JSON, and keeps the end of stderr to explain an exit."""

    def __init__(self, process: Process) -> None:
        self._process, self._stderr = process, BoundedBytes(tail=STDERR_BYTES)
        self._stderr_closed = anyio.Event()

    async def read(self, incoming: MemoryObjectSendStream[Incoming]) -> None:
        try:
            async for line in self._process.stdout:
                if message := _parse(line):
                    await incoming.send(message)
        except ValueError:
            raise ConnectionError("it sent a message of over 32 MiB") from None
        except anyio.BrokenResourceError:
            return  # The client is closing.
        ended = f"it {describe_exit(await self._process.stop())}"
        with anyio.move_on_after(EXIT_SECONDS):
            await self._stderr_closed.wait()
        said = self._end_of_stderr()
        raise ConnectionError(f"{ended}, and its stderr ends: {said}" if said else ended)

    async def write(self, outgoing: MemoryObjectReceiveStream[SessionMessage]) -> None:
        async for item in outgoing:
            line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            with contextlib.suppress(ConnectionError):  # `read` finds out why.
                self._process.stdin.write(f"{line}\n".encode())
                await self._process.stdin.drain()

    async def read_stderr(self) -> None:
        await read_into(self._process.stderr, self._stderr.add)
        self._stderr_closed.set()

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
async def connect(config: Config, sandbox: Sandbox) -> AsyncIterator[Streams]:
    argv, env = [config.command, *config.args], sandbox.environment() | config.env
    async with sandbox.spawn(
        None, argv, cwd=config.cwd, env=env, limit=MAX_MESSAGE_BYTES
    ) as process:
        pipes = Pipes(process)
        incoming, received = anyio.create_memory_object_stream[Incoming]()
        sent, outgoing = anyio.create_memory_object_stream[SessionMessage]()
        try:
            async with incoming, received, sent, outgoing, anyio.create_task_group() as tasks:
                tasks.start_soon(pipes.read, incoming)
                tasks.start_soon(pipes.write, outgoing)
                tasks.start_soon(pipes.read_stderr)
                yield received, sent
                tasks.cancel_scope.cancel()
        finally:
            process.stdin.close()  # The protocol's way to ask for an exit. Signals come after.
            with anyio.move_on_after(EXIT_SECONDS):
                await process.wait()


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = scope.get("sandbox", Sandbox)
    await Server(config, scope, lambda: connect(config, sandbox)).mount()
