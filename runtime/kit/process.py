"""Reads a sandboxed process's output, waits for its end, and leaves no reader behind."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import attrs

from ..kernel.scope import finish
from ..seams.sandbox import Exit, Process

__all__ = ["Ending", "describe_exit", "read_into", "run_to_end", "stop_and_drain"]

# A pipe may have been handed to a process that is not ours to end, and then it never closes.
_DRAIN_SECONDS = 5.0


@attrs.frozen(kw_only=True)
class Ending:
    """How a process ended. `timed_out` says that it was stopped for taking too long."""

    exit: Exit
    timed_out: bool = False


async def read_into(stream: asyncio.StreamReader, add: Callable[[bytes], object]) -> None:
    """Hand each piece of a stream to `add`, such as `BoundedBytes.add`, until the stream ends."""
    while data := await stream.read(2**16):
        add(data)


async def run_to_end(
    process: Process, *readers: Coroutine[Any, Any, None], seconds: float | None
) -> Ending:
    """Run `readers` while a process runs, and stop it if that takes over `seconds`.

    When this returns, the readers have had the process's last output. If it is cancelled they
    are cancelled too, and the process is left to the `async with` that started it.
    """
    tasks = [asyncio.create_task(reader) for reader in readers]
    timed_out = False
    try:
        try:
            async with asyncio.timeout(seconds):
                await process.wait()
        except TimeoutError:
            timed_out = True
        return Ending(exit=await stop_and_drain(process, *tasks), timed_out=timed_out)
    finally:
        await _stop_all(tasks)


async def stop_and_drain(process: Process, *readers: asyncio.Task[None]) -> Exit:
    """Stop a process unless it has ended, and let the tasks that read its output finish.

    A reader that is still waiting 5 seconds later is cancelled. If one failed, that is raised.
    """
    try:
        ended = await process.stop()
        if readers:
            await asyncio.wait(readers, timeout=_DRAIN_SECONDS)
    finally:
        await _stop_all(readers)
    for reader in readers:
        if not reader.cancelled():
            reader.result()
    return ended


def describe_exit(ended: Exit) -> str:
    """The end of a sentence about a process: "exited with code 2", or "was ended by SIGKILL"."""
    return f"was ended by {ended.signal}" if ended.signal else f"exited with code {ended.code}"


async def _stop_all(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await finish(asyncio.wait(tasks))
