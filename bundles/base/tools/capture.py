"""Holds a command's output in bounded memory, with the whole of it in a spill file."""

import asyncio
import contextlib
import os
from typing import BinaryIO

from tackroom.runtime import finish
from tackroom.runtime.seams.spill import Spill

from .excerpt import excerpt, saved_notice

DEFAULT_BYTES = 50_000
# A command such as `yes` would otherwise fill the disk before its time ran out.
MAX_SAVED_BYTES = 2**30


class Capture:
    """`reserve` is how much of a result's size to leave for whatever follows the output."""

    def __init__(self, spill: Spill | None, reserve: int) -> None:
        self.path: str | None = None
        self._spill = spill
        self._cap = (spill.max_bytes if spill else DEFAULT_BYTES) - reserve
        self._head = self._tail = b""
        self._size = self._saved = 0
        self._file: BinaryIO | None = None

    async def drain(self, stream: asyncio.StreamReader) -> None:
        """Read to the end."""
        try:
            while chunk := await stream.read(2**20):
                self._size += len(chunk)
                if self._spill and self._saved < MAX_SAVED_BYTES and not self._fits(chunk):
                    await finish(asyncio.to_thread(self._save, self._spill, chunk))
                self._head += chunk[: self._cap - len(self._head)]
                self._tail = (self._tail + chunk[-self._cap :])[-self._cap :]
        finally:
            if self._file:
                with contextlib.suppress(OSError):
                    self._file.close()

    def text(self) -> str:
        if self._fits():
            return self._head.decode(errors="replace")
        notice = f"The middle of {self._size} bytes is left out, and was not saved."
        if self.path and self._saved == self._size:
            notice = saved_notice(self._size, self.path)
        elif self.path:
            notice = f"Of {self._size} bytes, the first {self._saved} are in {self.path}."
        return excerpt(self._head, self._tail, notice, self._cap)

    def _fits(self, more: bytes = b"") -> bool:
        if self._file or self._size > self._cap:
            return False
        return len((self._head + more).decode(errors="replace").encode()) <= self._cap

    def _save(self, spill: Spill, chunk: bytes) -> None:
        try:
            if not self._file:
                self._file, chunk = spill.create(), self._head + chunk
                self.path = os.fspath(self._file.name)
            self._file.write(chunk)
            self._file.flush()
            self._saved += len(chunk)
        except OSError:
            self._spill = None
