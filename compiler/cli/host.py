"""What every command that boots has in common: signals and logging."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..reports.text import paint
from .output import show

T = TypeVar("T")


def host(work: Callable[[], Awaitable[T]]) -> T:
    """Run async work. A signal cancels it, and exits with 128 plus its number once it has ended."""
    received: list[int] = []

    async def main() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()

        def interrupt(number: int) -> None:
            received.append(number)
            if len(received) > 2:  # The user has asked three times, so clean-up is stuck.
                os._exit(128 + number)
            if task and len(received) == 1:
                task.cancel()

        for number in _signals():
            loop.add_signal_handler(number, interrupt, number)
        return await work()

    logging.captureWarnings(True)  # As log records, Python's own warnings are redacted too.
    for logger in map(logging.getLogger, ("tackroom", "py.warnings")):
        logger.handlers, logger.propagate = [_Warnings()], False
    try:
        result = asyncio.run(main())
    except asyncio.CancelledError:
        if not received:
            raise
    if received:
        sys.exit(128 + received[0])
    return result


def _signals() -> list[int]:
    if os.name != "posix":
        return []
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


class _Warnings(logging.Handler):
    """One line for each record. TACKROOM_DEBUG=1 adds the traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        cause = f": {type(error).__name__}: {error}" if error else ""
        with contextlib.suppress(OSError):  # A closed stderr is no reason to disturb a turn.
            show([f"{paint('warning', 'warning')}: {paint(record.getMessage() + cause)}"], err=True)
            if error and os.environ.get("TACKROOM_DEBUG"):
                traceback.print_exception(error)
