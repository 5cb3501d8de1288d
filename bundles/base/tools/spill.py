"""The service `spill`, and the listener that shortens oversized results."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import BinaryIO

import attrs

from tackroom.runtime import Scope, finish, plugin
from tackroom.runtime.kit.output import cut_middle
from tackroom.runtime.seams.tools import POST_EXECUTE, Call, Result

log = logging.getLogger("tackroom")


@attrs.frozen(kw_only=True)
class Config:
    max_bytes: int
    root: Path | None = None


def saved_notice(size: int, path: str) -> str:
    return f"The middle is left out. All {size} bytes are in {path}; use grep or read on it."


@attrs.define
class SpillFolder:
    root: Path
    max_bytes: int

    def create(self) -> BinaryIO:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = str(self.root / f"{os.urandom(12).hex()}.txt")
        return open(path, "xb", opener=lambda path, flags: os.open(path, flags, 0o600))

    async def shorten(self, text: str) -> str:
        data = text.encode(errors="replace")
        if len(data) <= self.max_bytes:
            return text
        try:
            path = await finish(asyncio.to_thread(self._save, data))
        except OSError as error:
            log.warning("a long tool result stays inline, as it could not be saved: %s", error)
            return text
        return cut_middle(text, self.max_bytes, f"\n[{saved_notice(len(data), path)}]\n")

    def _save(self, data: bytes) -> str:
        file = self.create()
        try:
            with file:
                file.write(data)
        except OSError:
            os.unlink(file.name)
            raise
        return file.name


@plugin
async def apply(config: Config, scope: Scope) -> None:
    spill = SpillFolder(
        scope.cwd / (config.root or scope.home.absolute() / "spill"), config.max_bytes
    )

    async def shorten(
        ended: tuple[Call, Result], proceed: Callable[[tuple[Call, Result]], Awaitable[Result]]
    ) -> Result:
        result = await proceed(ended)
        if not ended[0].tool.spill:
            return result
        return result._replace(text=await spill.shorten(result.text))

    scope.provide("spill", spill)
    # Outermost, so that what is saved is what other listeners have already redacted.
    scope.on(POST_EXECUTE, shorten, prepend=True)
