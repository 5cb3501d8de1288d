"""A session's shell over time: started on first use, and replaced once it has ended."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from tackroom.runtime import TackroomError
from tackroom.runtime.kit.command import UNATTENDED
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.seams.approval import Mode
from tackroom.runtime.seams.sandbox import Sandbox
from tackroom.runtime.session import Session

from .bash import ARGV, Bash, Ran

STARTED = "shell/started"
LOST = "its variables and background processes are gone"

Say = Callable[[str], None]


class SessionShell:
    """Whatever the model must know beside a command's output goes to `say`."""

    def __init__(self, sandbox: Sandbox, session: Session, limit: int) -> None:
        self._sandbox, self._session, self._limit = sandbox, session, limit
        self._bash: Bash | None = None
        self._aside: Bash | None = None
        self._mode: Mode | None = None
        self._hidden = Hidden(())
        self._closed = False
        # Why the last shell ended, for as long as the model has not been told.
        self._why = "belonged to an earlier run" if session.latest(STARTED) else None

    @property
    def cwd(self) -> Path:
        return self._bash.cwd if self._bash and self._bash.cwd.is_dir() else self._session.cwd

    async def run(self, command: str, mode: Mode, seconds: float, say: Say) -> Ran:
        await self.confine(mode)
        if not self._bash or not self._bash.alive:
            await self._stop()
            self._bash, self._mode = await self._start(mode), mode
            self._session.append(STARTED, {"mode": mode})
            if self._why:
                say(f"the last shell {self._why}, so {LOST}; this one began in {self.cwd}")
        self._why = "has ended"
        try:
            ran = await self._bash.run(command, seconds)
        except asyncio.CancelledError:
            self._why = "was cancelled"
            raise
        if ran.shell_ended:
            say(f"the shell {self._why}, so {LOST}; the next one begins in {self.cwd}")
            self._why = None
        return ran

    async def run_aside(self, command: str, mode: Mode, seconds: float, say: Say) -> Ran:
        """A grant covers one call, so the lasting shell never gets its wider mode."""
        say(f"this ran in a shell of its own, in {self.cwd}, without the usual one's variables")
        aside = self._aside = await self._start(mode)
        try:
            return await aside.run(command, seconds)
        finally:
            await aside.close()

    async def confine(self, mode: Mode) -> None:
        """End a shell that runs under another mode: a process keeps the sandbox it began in."""
        if self._bash and self._bash.alive and mode != self._mode:
            self._why = f"ended when the sandbox mode became {mode}"
            await self._bash.close()

    async def hide(self, hidden: Hidden) -> None:
        """End a shell that began before some hidden file was there, since it could read that."""
        if self._bash and hidden.has_more_than(self._hidden):
            self._why = "ended when a hidden path was made or replaced"
            await self._bash.close()
        self._hidden = hidden

    async def close(self) -> None:
        self._closed = True
        await self._stop()

    async def _stop(self) -> None:
        for bash in filter(None, (self._bash, self._aside)):
            await bash.close()

    async def _start(self, mode: Mode) -> Bash:
        cwd = self.cwd
        env = {**self._sandbox.environment(), **UNATTENDED, "PWD": str(cwd)}
        spawn = self._sandbox.spawn(
            self._session, ARGV, mode=mode, cwd=cwd, env=env, merge_stderr=True
        )
        bash = await Bash.start(spawn, cwd, self._limit)
        if self._closed:
            await bash.close()
            raise TackroomError("ABORTED", "the shell was unloaded as it started", "call it again")
        return bash
