"""Runs one program, and talks to tackroom in lines of JSON over an inherited socket.

It first hears `{source, prelude, given, cpuSeconds}`. It then says `{id, request}` and hears
`{id, reply}` any number of times, and at last says `{value}` or `{failure, message}`.
"""

import ast
import asyncio
import contextlib
import gc
import io
import itertools
import json
import linecache
import os
import resource
import socket
import sys
import threading
import traceback
from concurrent.futures import Future, InvalidStateError
from typing import Any

PROGRAM, PRELUDE = "<program>", "<prelude>"


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._socket.set_inheritable(False)
        self._lines = self._socket.makefile("rb")
        self._sending = threading.Lock()
        self._numbers = itertools.count(1)
        self._waiting: dict[int, Future[Any]] = {}

    def hear(self) -> Any:
        if not (line := self._lines.readline()):
            os._exit(1)
        return json.loads(line)

    def say(self, frame: object) -> None:
        """Raises `TypeError`, `ValueError` or `RecursionError` for what JSON cannot hold."""
        text = json.dumps(frame, ensure_ascii=False, allow_nan=False, default=_as_path)
        with self._sending:
            self._socket.sendall(text.encode(errors="replace") + b"\n")

    async def request(self, request: object) -> Any:
        number = next(self._numbers)
        reply = self._waiting[number] = Future()
        self.say({"id": number, "request": request})
        return await asyncio.wrap_future(reply)

    def deliver(self) -> None:
        """Hand out replies, from a thread, so that a busy program never blocks tackroom."""
        while frame := self.hear():
            with contextlib.suppress(KeyError, InvalidStateError):  # Nobody waits any more.
                self._waiting.pop(frame["id"]).set_result(frame["reply"])


def _as_path(value: object) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def define(source: str, names: dict[str, Any]) -> Any:
    """Make an async function of a body. Wrapping its tree keeps its lines and strings intact."""
    linecache.cache[PROGRAM] = (len(source), None, source.splitlines(keepends=True), PROGRAM)
    module: Any = ast.parse("async def program(): pass")
    module.body[0].body = ast.parse(source, PROGRAM).body or module.body[0].body
    exec(compile(module, PROGRAM, "exec"), names)
    return names.pop("program")


def explain(error: BaseException) -> str:
    """A traceback with the program's own frames only."""
    report = traceback.TracebackException.from_exception(error)
    parts: list[traceback.TracebackException | None] = [report]
    while parts:
        if part := parts.pop():
            part.stack[:] = [frame for frame in part.stack if frame.filename == PROGRAM]
            parts += [part.__cause__, part.__context__, *(part.exceptions or ())]
    return "".join(report.format()).rstrip()


def run(channel: Channel, plan: Any) -> dict[str, Any]:
    prelude: dict[str, Any] = {"__name__": "__main__"}
    exec(compile(plan["prelude"], PRELUDE, "exec"), prelude)
    names = {"__name__": "__main__", "asyncio": asyncio, "json": json}
    names |= prelude["names"](channel.request, plan["given"])
    try:
        program = define(plan["source"], names)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"failure": "syntax", "message": explain(error)}
    try:
        # Not `asyncio.run`, which would wait for whatever the program leaves running.
        return {"value": asyncio.new_event_loop().run_until_complete(program())}
    except BaseException as error:
        return {"failure": "exception", "message": explain(error)}


def flush_files() -> None:
    """Write out what the program left open, since this process ends without cleaning up."""
    for held in gc.get_objects():
        if type(held) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):
                held.flush()


def main() -> None:
    os.environ.clear()  # Python itself may have needed, or set, a variable or two.
    channel = Channel(int(sys.argv.pop()))
    plan = channel.hear()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_CPU, (plan["cpuSeconds"], plan["cpuSeconds"] + 1))
    threading.Thread(target=channel.deliver, daemon=True).start()
    ending = run(channel, plan)
    flush_files()
    try:
        channel.say(ending)
    except (TypeError, ValueError, RecursionError) as error:
        channel.say({"failure": "invalid-output", "message": f"cannot return that: {error}"})
    os._exit(0)


if __name__ == "__main__":
    main()
