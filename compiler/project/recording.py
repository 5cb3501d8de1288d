"""Writes a lock and its generation, or those of many profiles."""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.manifest.content import Content

from ..locking.batch import Batch
from ..locking.history import History, State, locked_home, note_seen
from ..sources.files import write_atomically
from ..sources.options import Options
from ..sources.places import TOOLS
from .drift import Drift
from .summaries import Summary, keep_summaries, summaries_in

_UNWRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)


def record(drift: Drift, options: Options) -> None:
    """Record a generation if the home can be written, and then write the lock if it changed."""
    history = History(drift.path.parent, options.home)
    state = State(drift.text.encode(), drift.compiled.inputs.sources, drift.compiled.contents)
    with contextlib.ExitStack() as stack:
        with _if_writable(options):
            stack.enter_context(locked_home(options.home))
            history.record_lock(state)
        for path, data in _changed_files(drift).items():
            write_atomically(path, data)
    note_seen(drift.path, options.home)
    keep_summaries(history, summaries_in(drift))


def _changed_files(drift: Drift) -> dict[Path, bytes]:
    """The record of tools, after a probe; and then the lock."""
    inputs, files = drift.compiled.inputs, {}
    if inputs.options.tools is not None:
        files[drift.path.with_name(TOOLS)] = inputs.sources[TOOLS]
    if drift.changed:
        files[drift.path] = drift.text.encode()
    return files


class Recordings:
    """Keeps only what is to be written of each compile, and shared content once."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._contents: dict[str, Content] = {}
        self._states: dict[Path, State] = {}
        self._summaries: dict[Path, dict[str, Summary]] = {}
        self._changed: dict[Path, bytes] = {}

    def add(self, drift: Drift) -> None:
        contents = {
            digest: self._contents.setdefault(digest, content)
            for digest, content in drift.compiled.contents.items()
        }
        sources = drift.compiled.inputs.sources
        self._states[drift.path] = State(drift.text.encode(), sources, contents)
        self._summaries[drift.path] = summaries_in(drift)
        self._changed |= _changed_files(drift)

    def write(self) -> None:
        """Write them all, or none."""
        listener = self._options.listener
        with contextlib.ExitStack() as stack:
            stack.callback(listener.status, "")
            batch = Batch(None)
            with _if_writable(self._options):
                stack.enter_context(locked_home(self._options.home))
                batch = self._generations()
            for path, data in self._changed.items():
                batch.add(path, data)
            listener.status("Writing the locks")
            batch.commit()
        for path, summaries in self._summaries.items():
            note_seen(path, self._options.home)
            keep_summaries(History(path.parent, self._options.home), summaries)

    def _generations(self) -> Batch:
        home = self._options.home
        batch = Batch(home)
        for number, (path, state) in enumerate(self._states.items(), 1):
            self._options.listener.status(f"Recording {number:,}/{len(self._states):,}")
            History(path.parent, home).record_lock(state, batch.add)
        return batch


@contextlib.contextmanager
def _if_writable(options: Options) -> Iterator[None]:
    """Go on without the history if the home is read-only."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNWRITABLE:
            raise
        options.listener.note(
            f"no generation is recorded, as {options.home} cannot be written"
            f" ({error.strerror}); to roll back later, set TACKROOM_HOME or make a pin"
        )
