"""One bash process, which reads commands from a pipe and marks the end of each in its output."""

import asyncio
import contextlib
import os
import shlex
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime import finish
from tackroom.runtime.kit.output import BoundedBytes
from tackroom.runtime.kit.process import Ending, stop_and_drain
from tackroom.runtime.seams.sandbox import Exit, Process

ARGV = ("bash", "--noprofile", "--norc", "-s")
# Reports go to a copy of stdout that commands do not have, so `exec >file` cannot divert them.
PRELUDE = "exec 199>&1\n"
# The report has a line of its own, because some errors make bash skip the rest of a line. The
# blank line resets a parser that an unclosed quote has confused. Left on, -e and -u would end
# the shell in a later command that never asked for them.
SCRIPT = """\
\\builtin eval -- {command} </dev/null 199>&-

{{ \\builtin printf '\\0%s%d %s\\0' {token} "$?" "${{PWD-}}" >&199; \\builtin set +eu; }} 2>&-
"""


class Ran(NamedTuple):
    """How one command went. If `shell_ended`, then `ending` is that of the shell itself."""

    output: str
    ending: Ending
    shell_ended: bool = False


class Bash:
    """`cwd` is where the last finished command left it."""

    def __init__(
        self, process: Process, held: contextlib.AsyncExitStack, cwd: Path, limit: int
    ) -> None:
        self.cwd = cwd
        self._process, self._held = process, held
        self._output = BoundedBytes(head=limit // 2, tail=limit // 2)
        self._token = os.urandom(12).hex()
        self._report: asyncio.Future[tuple[str, int]] | None = None
        self._closing: asyncio.Task[None] | None = None
        self._exited = asyncio.ensure_future(process.wait())
        self._reading = asyncio.create_task(self._read())
        process.stdin.write(PRELUDE.encode())

    @classmethod
    async def start(
        cls, spawn: AbstractAsyncContextManager[Process], cwd: Path, limit: int
    ) -> "Bash":
        held = contextlib.AsyncExitStack()
        return cls(await held.enter_async_context(spawn), held, cwd, limit)

    @property
    def alive(self) -> bool:
        return not (self._closing or self._exited.done())

    async def run(self, command: str, seconds: float) -> Ran:
        """With no terminal to interrupt a command, a time-out or a cancel ends the shell."""
        report = self._report = asyncio.get_running_loop().create_future()
        script = SCRIPT.format(command=shlex.quote(command), token=self._token)
        self._process.stdin.write(script.encode(errors="replace"))
        try:
            done, _ = await asyncio.wait(
                [report, self._exited], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        except asyncio.CancelledError:
            await self.close()
            raise
        if report in done:
            output, code = report.result()
            return Ran(output, Ending(exit=Exit(code)))
        self._report = None
        await self.close()
        ending = Ending(exit=self._exited.result(), timed_out=not done)
        return Ran(self._take_output(), ending, shell_ended=True)

    async def close(self) -> None:
        """End the shell and all that it has started. Every caller awaits the same end."""
        self._closing = self._closing or asyncio.create_task(self._close())
        await finish(self._closing)

    async def _close(self) -> None:
        async with self._held:
            await stop_and_drain(self._process, self._reading)
            await self._exited

    def _take_output(self) -> str:
        """The head and the tail of what has come since the last command ended."""
        excerpt = self._output.excerpt()
        self._output.clear()
        return excerpt.join(f"\n[{excerpt.omitted} bytes are left out]\n")

    async def _read(self) -> None:
        """Read between commands too, or a background process would block on a full pipe."""
        stream, marker = self._process.stdout, b"\0" + self._token.encode()
        while True:
            try:
                self._output.add((await stream.readuntil(marker)).removesuffix(marker))
                code, _, cwd = (await stream.readuntil(b"\0"))[:-1].partition(b" ")
            except asyncio.LimitOverrunError as full:
                self._output.add(await stream.readexactly(full.consumed))
            except asyncio.IncompleteReadError as end:
                self._output.add(end.partial)
                return
            else:
                self.cwd = Path(os.fsdecode(cwd)) if cwd.startswith(b"/") else self.cwd
                if report := self._report:
                    self._report = None
                    report.set_result((self._take_output(), int(code)))
