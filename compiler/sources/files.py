"""Writes that a crash cannot leave half done, and folders that other processes must leave alone."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from .places import names_in

# The drafts of a lock, a profile's sources, a generation, a journal, a pin and a build.
_DRAFT = re.compile(r"\..+\.(lock|ya?ml|json|tar\.zst|whl)\.[0-9a-f]{8}\.tmp")


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Replace a file in one step. It keeps its permissions, and a link to it stays a link."""
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        hint = "name a regular file, or redirect stdout"
        raise TackroomError("IO_ERROR", f"{path} is a folder, a device or a pipe", hint)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    with using(path.parent):
        descriptor = os.open(draft, flags, mode or 0o666)
        try:
            with open(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if mode is None and path.exists():
                draft.chmod(path.stat().st_mode)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Remove what a killed `write_atomically` left, unless another is at work in the folder."""
    with contextlib.suppress(OSError):
        if drafts := [name for name in names_in(folder) if _DRAFT.fullmatch(name)]:
            with unused(folder) as is_unused:
                for name in drafts if is_unused else ():
                    (folder / name).unlink()


def using(folder: Path) -> contextlib.AbstractContextManager[bool]:
    """Mark a folder as in use. Any number of processes may, and a mark dies with its process."""
    return _flock(folder, alone=False)


def unused(folder: Path) -> contextlib.AbstractContextManager[bool]:
    """Gives whether nobody is `using` a folder. If so, nobody starts to until the block ends."""
    return _flock(folder, alone=True)


@contextlib.contextmanager
def _flock(folder: Path, *, alone: bool) -> Iterator[bool]:
    """Where a folder cannot be locked, as on Windows, it counts as unused."""
    with contextlib.ExitStack() as stack:
        is_free = True
        try:
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            is_free = False
        except (OSError, ImportError):
            pass
        yield is_free
