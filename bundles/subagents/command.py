"""The provider whose child is a command: the task goes to its stdin, the answer is its stdout."""

import asyncio
import os

import attrs

from tackroom.runtime import Scope, plugin, stop
from tackroom.runtime.seams.sandbox import Process, Sandbox
from tackroom.runtime.seams.subagents import ChildOutcome, Started, Subagents, Task

STDERR_BYTES = 2000


@attrs.frozen(kw_only=True)
class Config:
    command: tuple[str, ...]
    env: dict[str, str]
    timeout_seconds: float
    max_bytes: int


class Tail:
    """The end of a stream, in bounded memory."""

    def __init__(self, stream: asyncio.StreamReader, limit: int) -> None:
        self._kept, self._dropped = bytearray(), 0
        self.reading = asyncio.create_task(self._read(stream, limit))

    def text(self) -> str:
        notice = f"[the first {self._dropped} bytes are left out]\n" if self._dropped else ""
        return notice + self._kept.decode(errors="replace").strip()

    async def _read(self, stream: asyncio.StreamReader, limit: int) -> None:
        while chunk := await stream.read(2**16):
            self._kept += chunk
            self._dropped += max(0, len(self._kept) - limit)
            del self._kept[:-limit]


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = scope.get("sandbox", Sandbox)

    def without_credentials(text: str) -> str:
        """The command is trusted with a key. The log is not."""
        for name in scope.manifest.credential_variables:
            if (value := os.environ.get(name)) and value in config.env.values():
                text = text.replace(value, f"[{name}]")
        return text

    async def work(task: Task, started: Started) -> ChildOutcome:
        env = sandbox.environment() | config.env
        async with sandbox.spawn(task.parent.session, config.command, env=env) as process:
            started(f"{scope.row.id}-{os.urandom(4).hex()}")
            stdout = Tail(process.stdout, config.max_bytes)
            stderr = Tail(process.stderr, STDERR_BYTES)
            try:
                fault = await _ask(process, task.prompt, config.timeout_seconds)
                # Bounded, since a process that is not ours to end may have been handed a pipe.
                await asyncio.wait([stdout.reading, stderr.reading], timeout=5)
            finally:
                await asyncio.gather(stop(stdout.reading), stop(stderr.reading))
        output = without_credentials(stdout.text())
        if not fault:
            return ChildOutcome("completed", output)
        diagnostic = f"{config.command[0]} {fault}\n{stderr.text()}".strip()
        return ChildOutcome("error", output, diagnostic=without_credentials(diagnostic))

    scope.provide("subagent", Subagents(scope, work))


async def _ask(process: Process, prompt: str, seconds: float) -> str | None:
    """Hand over the prompt and wait for the end. Say what went wrong, if anything did."""
    process.stdin.write(prompt.encode(errors="replace"))
    process.stdin.close()
    try:
        async with asyncio.timeout(seconds):
            code, signal = await process.wait()
    except TimeoutError:
        await process.stop()
        return f"timed out after {seconds:g} s"
    if signal:
        return f"was ended by {signal}"
    return f"exited with code {code}" if code else None
