"""Marks stored content as in use. Any number of processes may, and a mark dies with its process.

A mark is a locked file `running/NAME.RANDOM` in the home, where NAME is the content's folder.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from .files import is_locked

own_marks: set[Path] = set()  # For a process that is replaced, and so cannot remove them itself.


@contextlib.contextmanager
def using(home: Path, name: str) -> Iterator[None]:
    """In a home that cannot be written there is no mark, and no `gc` either."""
    from filelock import lock_descriptor

    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError), _alone_with_marks(home) as folder:
            mark = folder / f"{name}.{os.urandom(8).hex()}"
            own_marks.add(mark)
            held.callback(_remove, mark)
            lock_descriptor(held.enter_context(mark.open("xb")).fileno())
        yield


@contextlib.contextmanager
def names_in_use(home: Path) -> Iterator[set[str]]:
    """Gives the names that some process is `using`. None starts to until the block ends."""
    with _alone_with_marks(home) as folder:
        names = set()
        for mark in folder.glob("[!.]*"):
            if is_locked(mark):
                names.add(mark.stem)
            else:
                _remove(mark)
        yield names


@contextlib.contextmanager
def _alone_with_marks(home: Path) -> Iterator[Path]:
    from filelock import FileLock

    folder = home.absolute() / "running"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        yield folder


def _remove(mark: Path) -> None:
    own_marks.discard(mark)
    with contextlib.suppress(OSError):
        mark.unlink()
