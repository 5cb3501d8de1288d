"""What the stores ask of the file system: safe names, durable private files and locks."""

import asyncio
import contextlib
import errno
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote

from tackroom.runtime import TackroomError, finish
from tackroom.runtime.kit import store_faults

T = TypeVar("T")
# Capitals are escaped too, because macOS would take two ids for one.
_UNSAFE = re.compile(rb"[^a-z0-9_-]")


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
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    """Write all of `data`, and wait for the disk."""
    view, done = memoryview(data), 0
    while done < len(data):
        done += os.pwrite(descriptor, view[done:], offset + done)
    os.fsync(descriptor)


def publish(path: Path, data: bytes) -> None:
    """Make a file appear whole and durable, or not at all. Raises `FileExistsError`."""
    make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        write_at(descriptor, data, 0)
        os.link(draft, path)
    finally:
        os.close(descriptor)
        draft.unlink()
    try:
        sync_folder(path.parent)
    except OSError:
        path.unlink()
        raise


class Lock:
    """The right to write one session. The system takes it back when its process dies."""

    def __init__(self, folder: Path, session_id: str) -> None:
        self._path, self._session_id = folder / escape(session_id), session_id
        self._descriptor: int | None = None

    def acquire(self) -> None:
        """Take the lock at once, or raise `SESSION_LOCKED` naming the holder."""
        import fcntl

        make_folder(self._path.parent)
        while self._descriptor is None:
            with open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0) as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    holder = file.read(200).decode(errors="replace").partition("\n")[0]
                    raise store_faults.locked(
                        self._session_id, holder or "another process"
                    ) from None
                # The last holder removes the file, perhaps after we have opened it.
                with contextlib.suppress(FileNotFoundError):
                    if os.path.samestat(os.fstat(file.fileno()), self._path.stat()):
                        self._descriptor = os.dup(file.fileno())
        holder = f"process {os.getpid()} on {os.uname().nodename}\n"
        with contextlib.suppress(OSError):  # On a full disk, deleting a session must still work.
            os.pwrite(self._descriptor, holder.encode(), 0)

    def check(self) -> None:
        if self._descriptor is None:
            raise store_faults.writer_closed(self._session_id)

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with contextlib.suppress(OSError):
                self._path.unlink()
            os.close(descriptor)


async def reserve(place: Path, lock: Lock, session_id: str, find: Callable[[str], object]) -> None:
    """Take the lock of a new session, unless `find` sees one with that id."""

    def take() -> None:
        if not find(session_id):
            lock.acquire()
        if find(session_id):
            raise store_faults.already_exists(session_id)

    await off_loop(place, take, lock.release)
