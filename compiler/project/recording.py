"""Writes a lock, and its generation."""

import contextlib
import errno
from pathlib import Path

from ..locking.history import History, State, locked_home
from ..sources.files import write_atomically
from ..sources.options import Options
from ..sources.places import LOCK

_UNWRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)


def record(root: Path, state: State, options: Options, *, write: bool) -> None:
    """Record a generation if the home can be written, and then `write` the lock."""
    history = History(root, options.home)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked_home(options.home))
            history.record_lock(state)
        except OSError as error:
            if error.errno not in _UNWRITABLE:
                raise
            options.listener.note(
                f"no generation is recorded, as {options.home} cannot be written"
                f" ({error.strerror}); to roll back later, set TACKROOM_HOME or make a pin"
            )
        if write:
            write_atomically(root / LOCK, state.lock_bytes)
    if len(history.numbers()) > 1:
        from .summaries import summarise_latest

        summarise_latest(history)
