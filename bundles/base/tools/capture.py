"""Holds a command's output in bounded memory, with the whole of it in a spill file."""

import asyncio
import contextlib
import os
from typing import BinaryIO

from tackroom.runtime import finish
from tackroom.runtime.kit.output import BoundedBytes, cut_middle
from tackroom.runtime.seams.spill import Spill

from .spill import saved_notice

DEFAULT_BYTES = 50_000
# A command such as `yes` would otherwise fill the disk before its time ran out.
MAX_SAVED_BYTES = 2**30


class Capture:
    """`reserve` is how much of a result's size to leave for whatever follows the output."""

    def __init__(self, spill: Spill | None, reserve: int) -> None:
        self.path: str | None = None
        self._spill = spill
        self._cap = (spill.max_bytes if spill else DEFAULT_BYTES) - reserve
        self._output = BoundedBytes(head=self._cap, tail=self._cap)
        self._unsaved = b""  # Output goes to a file only once it is too long to show.
        self._saved = 0
        self._file: BinaryIO | None = None

    async def drain(self, stream: asyncio.StreamReader) -> None:
        """Read to the end."""
        try:
            while chunk := await stream.read(2**20):
                self._output.add(chunk)
                if self._spill and self._saved < MAX_SAVED_BYTES:
                    self._unsaved += chunk
                    if self._file or not self._fits(self._unsaved):
                        await finish(asyncio.to_thread(self._save, self._spill))
        finally:
            if self._file:
                with contextlib.suppress(OSError):
                    self._file.close()

    def text(self) -> str:
        size = self._output.size
        if not self.path:
            notice = f"The middle of {size} bytes is left out, and was not saved."
        elif self._saved == size:
            notice = saved_notice(size, self.path)
        else:
            notice = f"Of {size} bytes, the first {self._saved} are in {self.path}."
        # Each end is as long as the cap, so the cut covers the place where they are joined.
        return cut_middle(self._output.excerpt().join(), self._cap, f"\n[{notice}]\n")

    def _fits(self, data: bytes) -> bool:
        """Bytes that are not UTF-8 grow when they are replaced, so the size is taken after that."""
        return len(data) <= self._cap and len(data.decode(errors="replace").encode()) <= self._cap

    def _save(self, spill: Spill) -> None:
        data, self._unsaved = self._unsaved, b""
        try:
            if not self._file:
                self._file = spill.create()
                self.path = os.fspath(self._file.name)
            self._file.write(data)
            self._file.flush()
            self._saved += len(data)
        except OSError:
            self._spill = None
