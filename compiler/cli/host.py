"""What every command that boots has in common: signals, logging and the distribution to boot."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import TypeVar

from tackroom.runtime import App, Distribution, TackroomError
from tackroom.runtime.seams.sessions import Sessions

from ..diagnostics import suggest
from ..inspector import Inspector
from ..locking.locked import is_archive, open_locked
from ..reports.text import paint
from ..sources.places import dsh_only, is_dsh_profile
from .options import Chosen
from .output import show

T = TypeVar("T")


def open_distribution(chosen: Chosen, *, locked: bool = False) -> tuple[Distribution, Inspector]:
    """Compile the sources; or open the lock, if asked to or if that is all there is to boot."""
    if is_dsh_profile(place := chosen.place()):
        raise dsh_only("run")
    if not (locked or chosen.lock_only() or (is_archive(place) and not chosen.has_layers)):
        compiled = chosen.compile()
        return compiled.distribution, Inspector(compiled.manifest, compiled.outcome)
    if chosen.has_layers:
        hint = "leave those out, or lock with them first"
        raise TackroomError(
            "USAGE", "a lock boots as it is, with no --patch, --set or --policy", hint
        )
    distribution = open_locked(place, chosen.options)
    return distribution, Inspector(distribution.manifest)


async def find_session(app: App, name: str) -> str:
    """Take a whole id, a unique start or end of one, or `last`, which is never a subagent's."""
    headers = await app.get("sessions", Sessions).list()
    ids = [header["id"] for header in headers]
    if name == "last" and name not in ids:
        return next((h["id"] for h in headers if h.get("origin") != "subagent"), name)
    found = [] if name in ids else [i for i in ids if i.startswith(name) or i.endswith(name)]
    if len(found) > 1:
        message = f"{len(found)} sessions match {name!r}"
        raise TackroomError("SESSION_NOT_FOUND", message, suggest("", found))
    return found[0] if found else name  # One whose header is damaged is not listed.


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

        for name in ("SIGINT", "SIGTERM", "SIGHUP") if os.name == "posix" else ():
            if (
                signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN
                or name != "SIGHUP"
            ):
                loop.add_signal_handler(number, interrupt, number)
        return await work()

    logger = logging.getLogger("tackroom")
    logger.handlers, logger.propagate = [_Warnings()], False
    try:
        result = asyncio.run(main())
    except asyncio.CancelledError:
        if not received:
            raise
    if received:
        sys.exit(128 + received[0])
    return result


class _Warnings(logging.Handler):
    """One line for each record. TACKROOM_DEBUG=1 adds the traceback."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        cause = f": {type(error).__name__}: {error}" if error else ""
        with contextlib.suppress(OSError):  # A closed stderr is no reason to disturb a turn.
            show([f"{paint('warning', 'warning')}: {paint(record.getMessage() + cause)}"], err=True)
            if error and os.environ.get("TACKROOM_DEBUG"):
                traceback.print_exception(error)
