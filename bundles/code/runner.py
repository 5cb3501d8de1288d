"""The service `code-runner`: each program gets a fresh process in the session's sandbox."""

import asyncio
import contextlib
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple

import attrs

from tackroom.runtime import Scope, TackroomError, finish, freeze, plugin, stop
from tackroom.runtime.kit.output import BoundedBytes
from tackroom.runtime.kit.process import describe_exit, read_into, stop_and_drain
from tackroom.runtime.seams.sandbox import Process, Sandbox
from tackroom.runtime.seams.tools import Result
from tackroom.runtime.session import Session

# The worker comes on stdin, which leaves the program with no input.
INTERPRETER_FLAGS = ("-I", "-S", "-B", "-u", "-X", "utf8", "-")
WORKER_FAILURES = ("syntax", "exception", "invalid-output")

Answer = Callable[[Any], Awaitable[Any]]


@attrs.frozen(kw_only=True)
class Config:
    cpu_seconds: int
    max_bytes: int


class Program(NamedTuple):
    """The body of an async function, which may take `wall_seconds`.

    `prelude` is the source of a module whose `names(request, given)` gives the body's globals.
    """

    source: str
    prelude: bytes
    wall_seconds: float
    given: Any = None


class ProgramOutcome(NamedTuple):
    """What a program printed, and what it returned or why it failed.

    A failure's code is `syntax`, `exception`, `timeout`, `abort`, `worker-exit`,
    `invalid-output` or `output-limit`, or else whatever the host's `Answer` raised.
    """

    output: str
    value: Any = None
    failure: TackroomError | None = None

    @property
    def text(self) -> str:
        """The output, and then the value."""
        parts = [self.output.removesuffix("\n")] if self.output else []
        if self.value is not None:
            plain = isinstance(self.value, str)
            parts.append(self.value if plain else json.dumps(self.value, ensure_ascii=False))
        return "\n".join(parts)


def failed(outcome: ProgramOutcome, codes: Mapping[str, str] = {}) -> Result | None:
    """A failure as a tool's result. It is `CODE_RUN_FAILED`, unless `codes` has its own."""
    if not (failure := outcome.failure):
        return None
    message = f"{failure}\nOutput so far:\n{outcome.text}" if outcome.output else str(failure)
    if failure.code in codes:
        return Result.failure(codes[failure.code], message)
    kind = "exception" if failure.code == "syntax" else failure.code
    return Result.failure("CODE_RUN_FAILED", f"{kind}: {message}")._replace(meta={"kind": kind})


def malformed() -> TackroomError:
    return TackroomError("invalid-output", "the program sent a malformed message on its channel")


class Runner:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._sandbox = scope.get("sandbox", Sandbox)

    async def run(
        self,
        owner: Scope,
        session: Session,
        program: Program,
        host: AbstractAsyncContextManager[Answer],
    ) -> ProgramOutcome:
        """Run a program to its end, with `host` open to answer its requests, which may overlap.

        An answer that raises `TackroomError` ends the run. Cancelling this, or unloading `owner`,
        gives the failure `abort`. By the time it returns, the host is closed and the process gone.
        """
        forget = owner.defer(lambda: stop(task))
        task = asyncio.create_task(self._run(session, program, host))
        try:
            return await task
        finally:
            forget()

    async def _run(
        self, session: Session, program: Program, host: AbstractAsyncContextManager[Answer]
    ) -> ProgramOutcome:
        output = BoundedBytes(head=self._config.max_bytes)
        value, failure = None, None
        try:
            async with self._start(session, output) as worker:
                try:
                    async with host as answer:
                        value = await worker.converse(program, answer)
                except TackroomError as error:
                    failure = error
            # The last of the output may be read only after the value has come.
            if output.size > self._config.max_bytes:
                failure = failure or worker.too_large("the output")
        except asyncio.CancelledError:
            failure = TackroomError("abort", "the run was cancelled")
        return ProgramOutcome(output.excerpt().head, None if failure else value, failure)

    @contextlib.asynccontextmanager
    async def _start(self, session: Session, output: BoundedBytes) -> AsyncIterator["_Worker"]:
        # Not a virtual environment's link, which a confined command may be able to repoint.
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        loader = {k: v for k, v in os.environ.items() if k.endswith("LD_LIBRARY_PATH")}
        ours, theirs = socket.socketpair()
        with ours, theirs:
            argv = [python, *INTERPRETER_FLAGS, str(theirs.fileno())]
            async with self._sandbox.spawn(
                session, argv, env=loader, pass_fds=[theirs.fileno()], merge_stderr=True
            ) as process:
                theirs.close()
                process.stdin.write(self._scope.files["guest/worker.py"])
                process.stdin.close()
                channel = await asyncio.open_connection(sock=ours, limit=self._config.max_bytes)
                worker = _Worker(self._config, process, *channel, output)
                try:
                    yield worker
                finally:
                    await finish(worker.close())


class _Worker:
    """This side of one process. Nothing that it sends is trusted."""

    def __init__(
        self,
        config: Config,
        process: Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        output: BoundedBytes,
    ) -> None:
        self._config, self._process, self._reader, self._writer = config, process, reader, writer
        self._ended: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()
        self._output = output
        self._capturing = asyncio.create_task(read_into(process.stdout, self._capture))

    async def converse(self, program: Program, answer: Answer) -> Any:
        """Give the program's value, or raise its failure."""
        plan = {"source": program.source, "prelude": program.prelude.decode()}
        self._send({**plan, "given": program.given, "cpuSeconds": self._config.cpu_seconds})
        self._alongside(self._listen, answer)
        try:
            async with asyncio.timeout(program.wall_seconds):
                return await self._ended
        except TimeoutError:
            message = f"the program ran for over {program.wall_seconds:g} s"
            raise TackroomError("timeout", message) from None
        finally:
            for task in self._tasks:
                task.cancel()
            await finish(asyncio.gather(*self._tasks, return_exceptions=True))

    async def close(self) -> None:
        await stop_and_drain(self._process, self._capturing)
        self._writer.transport.abort()

    def too_large(self, what: str) -> TackroomError:
        return TackroomError("output-limit", f"{what} is over {self._config.max_bytes} bytes")

    def _alongside(self, work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
        async def run() -> None:
            try:
                if not self._ended.done():
                    await work(*arguments)
            except Exception as error:
                self._fail(error)

        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)

    def _fail(self, error: Exception) -> None:
        if not self._ended.done():
            self._ended.set_exception(error)

    def _capture(self, data: bytes) -> None:
        self._output.add(data)
        if self._output.size > self._config.max_bytes:
            self._fail(self.too_large("the output"))

    async def _listen(self, answer: Answer) -> None:
        while not self._ended.done():
            match await self._hear():
                case {"id": int(number), "request": request}:
                    self._alongside(self._reply, answer, number, request)
                    await asyncio.sleep(0)  # Lets the request begin, and a flood starve nothing.
                case {"value": value}:
                    self._ended.set_result(value)
                case {"failure": kind, "message": str(message)} if kind in WORKER_FAILURES:
                    raise TackroomError(kind, message)
                case _:
                    raise malformed()

    async def _hear(self) -> Any:
        try:
            line = await self._reader.readuntil()
        except asyncio.LimitOverrunError:
            raise self.too_large("a value from the program") from None
        except (asyncio.IncompleteReadError, ConnectionError):
            raise await self._death() from None
        try:
            return freeze(json.loads(line))
        except (ValueError, RecursionError):
            raise malformed() from None

    async def _death(self) -> TackroomError:
        ended = await self._process.wait()
        if ended.signal == "SIGXCPU":
            message = f"the program used over {self._config.cpu_seconds} s of CPU time"
            return TackroomError("timeout", message)
        message = f"the process {describe_exit(ended)} before the program returned"
        return TackroomError("worker-exit", message)

    async def _reply(self, answer: Answer, number: int, request: Any) -> None:
        self._send({"id": number, "reply": await answer(request)}, self._config.max_bytes)

    def _send(self, frame: object, limit: int | None = None) -> None:
        line = json.dumps(frame, ensure_ascii=False).encode(errors="replace")
        if limit and len(line) > limit:
            raise self.too_large("a value for the program")
        if not self._writer.is_closing():
            self._writer.write(line + b"\n")


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("code-runner", Runner(config, scope))
