"""What the stores ask of the file system: safe names, durable private files and locks."""

import asyncio
import contextlib
import errno
import os
import re
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, TypeVar
from urllib.parse import unquote

from tackroom.runtime import TackroomError, finish
from tackroom.runtime.kit import store_faults

T = TypeVar("T")
# Capitals are escaped too, because macOS would take two ids for one.
_UNSAFE = re.compile(rb"[^a-z0-9_-]")
# Where a lock file names its holder. Windows lets no other process read the first byte, the lock.
_HOLDER_AT = 1 if sys.platform == "win32" else 0


def escape(name: str) -> str:
    """Spell any text as one file name, which never holds a dot or a slash."""
    raw = name.encode(errors="surrogatepass")
    return _UNSAFE.sub(lambda found: b"%%%02X" % found[0][0], raw).decode() or "%"


def unescape(name: str) -> str:
    return "" if name == "%" else unquote(name, errors="surrogatepass")


async def off_loop(
    place: Path, work: Callable[[], T], undo: Callable[[], object] = lambda: None
) -> T:
    """Run `work` in a thread, to its end. If it fails or the caller is cancelled, call `undo`."""
    try:
        return await finish(asyncio.get_running_loop().run_in_executor(None, work))
    except OSError as error:
        undo()
        fault = store_faults.failed(place, error.strerror or str(error))
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
            hint = (
                "give sessions a place that can be written: set TACKROOM_HOME, or the store's path"
            )
            fault = TackroomError(fault.code, fault.message, hint)
        raise fault from None
    except BaseException:
        undo()
        raise


def exists(path: Path) -> bool:
    """Say whether a file is there. Not being allowed to look is an error, not a no."""
    try:
        os.stat(path)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            return False
        raise
    return True


def make_folder(path: Path) -> None:
    """Create a folder and its parents, each durable and for the owner only."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(0o700, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    if sys.platform == "win32":  # It cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_private(path: Path, flags: int) -> BinaryIO:
    """Open a file to read and write, with no buffer. A new one is for the owner only."""
    return open(path, "r+b", 0, opener=lambda name, usual: os.open(name, usual | flags, 0o600))


def write_at(file: BinaryIO, data: bytes, offset: int) -> None:
    """Write all of `data` to a file that has no buffer, and wait for the disk."""
    view, done = memoryview(data), 0
    file.seek(offset)
    while done < len(data):
        done += file.write(view[done:])
    os.fsync(file.fileno())


def publish(path: Path, data: bytes) -> None:
    """Make a file appear whole and durable, or not at all. Raises `FileExistsError`."""
    make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    file = open_private(draft, os.O_CREAT | os.O_EXCL)
    try:
        with file:
            write_at(file, data, 0)
        os.link(draft, path)
    finally:
        draft.unlink()
    try:
        sync_folder(path.parent)
    except OSError:
        path.unlink()
        raise


class Lock:
    """The right to write one session. The system takes it back when its process dies.

    On Unix it is a `flock` on the same file as in 0.1.0, so the releases exclude each other.
    """

    def __init__(self, folder: Path, session_id: str) -> None:
        self._path, self._session_id = folder / escape(session_id), session_id
        self._file: BinaryIO | None = None

    def acquire(self) -> None:
        """Take the lock at once, or raise `SESSION_LOCKED` naming the holder."""
        from filelock import lock_descriptor  # Slow to import, and of no use to a reader.

        make_folder(self._path.parent)
        while self._file is None:
            with contextlib.ExitStack() as unless_held:
                file = unless_held.enter_context(open_private(self._path, os.O_CREAT))
                is_free = lock_descriptor(file.fileno(), blocking=False)
                file.seek(_HOLDER_AT)
                if not is_free:
                    holder = file.read(200).decode(errors="replace").partition("\n")[0]
                    raise store_faults.locked(self._session_id, holder or "another process")
                # The last holder removes the file, perhaps after we have opened it.
                with contextlib.suppress(FileNotFoundError):
                    if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):
                        self._file = file
                        unless_held.pop_all()
        holder = f"process {os.getpid()} on {socket.gethostname()}\n"
        with contextlib.suppress(OSError):  # On a full disk, deleting a session must still work.
            self._file.write(holder.encode())

    def check(self) -> None:
        if self._file is None:
            raise store_faults.writer_closed(self._session_id)

    def release(self) -> None:
        file, self._file = self._file, None
        if file is None:
            return
        with file, contextlib.suppress(OSError):
            if sys.platform == "win32":  # It removes only a file that nobody has open.
                file.close()
            self._path.unlink()


async def reserve(place: Path, lock: Lock, session_id: str, find: Callable[[str], object]) -> None:
    """Take the lock of a new session, unless `find` sees one with that id."""

    def take() -> None:
        if not find(session_id):
            lock.acquire()
        if find(session_id):
            raise store_faults.already_exists(session_id)

    await off_loop(place, take, lock.release)
