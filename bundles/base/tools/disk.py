"""Writes to a resolved path, following no link that has appeared on the way since."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path


def create(path: Path, data: bytes) -> None:
    """Make a file, and its folders. Raises `FileExistsError` rather than replace one."""
    with _folder(path.parent) as folder:
        _write(folder, path.name, data, None)


def replace(path: Path, data: bytes) -> None:
    """Change a file in one step, keeping its mode and, where that is allowed, its owner."""
    with _folder(path.parent) as folder:
        if not os.access(path.name, os.W_OK, dir_fd=folder):
            raise PermissionError(errno.EACCES, "the file is read-only")
        temporary = f".tackroom-{os.urandom(8).hex()}"
        _write(folder, temporary, data, os.stat(path.name, dir_fd=folder))
        try:
            os.replace(temporary, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(temporary, dir_fd=folder)
            raise


def _write(folder: int, name: str, data: bytes, like: os.stat_result | None) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(name, flags, 0o600 if like else 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if like:
                with contextlib.suppress(OSError):
                    os.fchown(descriptor, like.st_uid, like.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
            os.fsync(descriptor)
    except OSError:
        os.unlink(name, dir_fd=folder)
        raise


@contextlib.contextmanager
def _folder(path: Path) -> Iterator[int]:
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open(path.anchor, flags)
    try:
        for name in path.parts[1:]:
            try:
                below = os.open(name, flags, dir_fd=folder)
            except FileNotFoundError:
                os.mkdir(name, dir_fd=folder)
                below = os.open(name, flags, dir_fd=folder)
            os.close(folder)
            folder = below
        yield folder
    finally:
        os.close(folder)
