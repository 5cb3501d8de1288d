"""Starts a command under the keeper, and talks to that."""

import asyncio
import contextlib
import marshal
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from tackroom.runtime import TackroomError, finish
from tackroom.runtime.seams.sandbox import Exit

# The keeper and its plan come over the socket, which keeps both out of process listings.
LOADER = (
    "import marshal,sys;channel=int(sys.argv[1]);"
    "source,plan=marshal.load(open(channel,'rb',closefd=False));exec(source);keep(channel,*plan)"
)
# Not a virtual environment's link, which may lie where a confined command can repoint it.
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
# The keeper's own limit for ending everything is just over 6 seconds.
STOP_SECONDS = 8


class LandlockRules(NamedTuple):
    """Paths are bytes, since the keeper has no locale. With no `readable`, everything is."""

    writable: list[bytes]
    readable: list[bytes] | None = None
    close_ip: bool = False
    close_unix: bool = False


class Confinement(NamedTuple):
    """A program to run the keeper inside, and the rules for the keeper to give Landlock."""

    wrapper: Sequence[str] = ()
    landlock: LandlockRules | None = None


class RunnerError(Exception):
    """The confinement could not be set up, so the command never ran."""


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """asyncio's own `wait` also waits for the pipes, which never close if nobody reads them."""

    def __init__(self, limit: int) -> None:
        super().__init__(limit, asyncio.get_running_loop())
        self.exited = asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.exited.set()


class KeptProcess:
    def __init__(
        self, transport: asyncio.SubprocessTransport, pipes: _Pipes, channel: socket.socket
    ) -> None:
        self.stdin = cast(asyncio.StreamWriter, pipes.stdin)
        self.stdout = cast(asyncio.StreamReader, pipes.stdout)
        self.stderr = pipes.stderr or asyncio.StreamReader()
        if not pipes.stderr:
            self.stderr.feed_eof()
        self._transport, self._pipes, self._channel = transport, pipes, channel
        self._heard = b""

    async def wait(self) -> Exit:
        await self._pipes.exited.wait()
        with contextlib.suppress(OSError):
            self._heard += self._channel.recv(4096)
        _, reported, status = self._heard.rpartition(b"ended ")
        code = int(status) if reported else -signal.SIGKILL
        if code >= 0:
            return Exit(code)
        names = {number.value: number.name for number in signal.Signals}
        return Exit(None, names.get(-code, f"signal {-code}"))

    async def stop(self) -> Exit:
        with contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_WR)
        try:
            async with asyncio.timeout(STOP_SECONDS):
                return await self.wait()
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                self._transport.kill()
            return await self.wait()

    def remark(self, line: str) -> None:
        """Add a line to the command's errors, for whoever reads them."""
        is_merged = self._pipes.stderr is None
        pipe = self._transport.get_pipe_transport(1 if is_merged else 2)
        if pipe and not pipe.is_closing():
            (self.stdout if is_merged else self.stderr).feed_data(f"\n{line}\n".encode())

    async def begin(self, message: bytes, program: str) -> None:
        """Hand over the plan, and return once the command runs."""
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError):
            await loop.sock_sendall(self._channel, message)
            while b"\n" not in self._heard and (more := await loop.sock_recv(self._channel, 4096)):
                self._heard += more
        line, _, self._heard = self._heard.partition(b"\n")
        if line == b"started":
            return
        if not line:
            said = await self.stderr.read(4096) or await self.stdout.read(4096)
            raise RunnerError(said.decode(errors="replace").strip() or "it exited at once")
        _, blamed, why = line.decode(errors="replace").split(" ", 2)
        if blamed == "runner":
            raise RunnerError(why)
        raise TackroomError("SPAWN_FAILED", f"cannot start {program}: {why}")

    async def close(self) -> None:
        await self.stop()
        self._transport.close()


def loader_variables() -> dict[str, str]:
    """What `PYTHON` may need in order to start."""
    return {name: os.environ[name] for name in LOADER_VARIABLES if name in os.environ}


@contextlib.asynccontextmanager
async def launch(
    keeper: bytes,
    confinement: Confinement,
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    pass_fds: Sequence[int] = (),
    merge_stderr: bool = False,
    limit: int = 2**16,
) -> AsyncIterator[KeptProcess]:
    rules = tuple(confinement.landlock) if confinement.landlock else None
    plan = [*map(str, argv)], os.fsencode(cwd.absolute()), dict(env), rules, [*pass_fds]
    ours, theirs = socket.socketpair()
    ours.setblocking(False)

    async def spawn() -> KeptProcess:
        python = (PYTHON, "-I", "-S", "-c", LOADER, str(theirs.fileno()))
        try:
            transport, pipes = await asyncio.get_running_loop().subprocess_exec(
                lambda: _Pipes(limit),
                *confinement.wrapper,
                *python,
                stderr=asyncio.subprocess.STDOUT if merge_stderr else asyncio.subprocess.PIPE,
                cwd="/",
                env=loader_variables(),
                pass_fds=[theirs.fileno(), *pass_fds],
                start_new_session=True,
            )
        except OSError as error:
            raise RunnerError(str(error)) from None
        finally:
            theirs.close()
        process = KeptProcess(transport, pipes, ours)
        stack.push_async_callback(lambda: finish(process.close()))
        return process

    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(ours)
        process = await finish(spawn())
        await process.begin(marshal.dumps((keeper, plan)), argv[0])
        yield process
