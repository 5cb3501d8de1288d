"""Writes that a crash cannot leave half done."""

import os
from pathlib import Path

from tackroom.runtime.errors import TackroomError


def write_atomically(path: Path, data: bytes, *, mode: int | None = None) -> None:
    """Replace a file in one step. It keeps its permissions, and a link to it stays a link."""
    path = Path(os.path.realpath(path))
    if path.exists() and not path.is_file():
        hint = "name a regular file, or redirect stdout"
        raise TackroomError("IO_ERROR", f"{path} is a folder, a device or a pipe", hint)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with open(os.open(draft, flags, mode or 0o666), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode is None and path.exists():
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
