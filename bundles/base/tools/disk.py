"""Writes to a resolved path, following no link that has appeared on the way since."""

import contextlib
import errno
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path


def create(path: Path, data: bytes) -> None:
    """Make a file, and its folders. Raises `FileExistsError` rather than replace one."""
    with _reach(path) as (folder, name):
        _write(folder, name, data, None)


def replace(path: Path, data: bytes) -> None:
    """Change a file in one step, keeping its mode and, where that is allowed, its owner."""
    with _reach(path) as (folder, name):
        if not os.access(name, os.W_OK, dir_fd=folder):
            raise PermissionError(errno.EACCES, "the file is read-only")
        temporary = name.with_name(f".tackroom-{os.urandom(8).hex()}")
        _write(folder, temporary, data, os.stat(name, dir_fd=folder))
        try:
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            os.unlink(temporary, dir_fd=folder)
            raise


def _write(folder: int | None, name: Path, data: bytes, like: os.stat_result | None) -> None:
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(name, flags, 0o600 if like else 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if like and sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.fchown(descriptor, like.st_uid, like.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
            os.fsync(descriptor)
    except OSError:
        os.unlink(name, dir_fd=folder)
        raise


@contextlib.contextmanager
def _reach(path: Path) -> Iterator[tuple[int | None, Path]]:
    """Make a file's folder. Gives a `dir_fd`, and the file's name from there."""
    if sys.platform == "win32":
        # It cannot open a folder. Nor does the model run commands there, which could make a link.
        path.parent.mkdir(parents=True, exist_ok=True)
        yield None, path
    else:
        with _folder(path.parent) as folder:
            yield folder, Path(path.name)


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
