"""Writes that a crash cannot leave half done."""

import contextlib
import os
import re
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from .places import names_in

# The drafts of a lock, a profile's sources, a generation, a journal, a pin and a build.
_DRAFT = re.compile(r"\..+\.(lock|ya?ml|json|tar\.zst|whl|pex|tar|sig)\.[0-9a-f]{8}\.tmp")


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Replace a file in one step. It keeps its permissions, and a link to it stays a link."""
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        hint = "name a regular file, or redirect stdout"
        raise TackroomError("IO_ERROR", f"{path} is a folder, a device or a pipe", hint)
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
        try:
            _write_draft(draft, data, mode or 0o666)
            # `remove_drafts` may have come just before the draft was locked, or just after.
            with contextlib.suppress(FileNotFoundError):
                if mode is None and path.exists():
                    draft.chmod(path.stat().st_mode)
                os.replace(draft, path)
                return
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def _write_draft(draft: Path, data: bytes, mode: int) -> None:
    from filelock import lock_descriptor

    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        with contextlib.suppress(OSError):  # Some file systems have no locks.
            lock_descriptor(file.fileno())
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def remove_drafts(folder: Path) -> None:
    """Remove what a killed `write_atomically` left."""
    with contextlib.suppress(OSError):
        for name in filter(_DRAFT.fullmatch, names_in(folder)):
            if (folder / name).is_file() and not is_locked(folder / name):
                (folder / name).unlink()


def is_locked(path: Path) -> bool:
    """Say whether a living process holds a file. One that cannot be locked is held by none."""
    from filelock import lock_descriptor

    try:
        with path.open("r+b") as file:
            return not lock_descriptor(file.fileno(), blocking=False)
    except OSError:
        return False
