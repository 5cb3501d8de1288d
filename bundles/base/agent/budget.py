"""The tokens and the time that one turn may use, together with its subagents."""

import asyncio
import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import cast

from tackroom.runtime import TackroomError
from tackroom.runtime.kit.usage import context_tokens
from tackroom.runtime.seams.models import Stream
from tackroom.runtime.session import Block, Request, Usage

from ..context.compaction_size import CHARACTERS_PER_TOKEN, estimate, estimate_blocks


class Budget:
    """Its clock starts when it is made. `row` is the row whose config holds the limits."""

    def __init__(self, row: str, max_tokens: int | None, max_seconds: float | None) -> None:
        self._row, self._max_tokens, self._max_seconds = row, max_tokens, max_seconds
        self._tokens = 0
        self.deadline = None
        if max_seconds is not None:
            self.deadline = asyncio.get_running_loop().time() + max_seconds

    def check(self) -> None:
        """Raise if no further step may start."""
        if self.deadline is not None and asyncio.get_running_loop().time() >= self.deadline:
            raise self.out_of_time()
        if self._max_tokens is not None and self._tokens >= self._max_tokens:
            why = f"the turn has used {self._tokens:,} tokens, and may use {self._max_tokens:,}"
            raise TackroomError("TOKEN_LIMIT", why, self._way_out("max_tokens_total"))

    def out_of_time(self) -> TackroomError:
        why = f"the turn has used its {self._max_seconds:g} s"
        return TackroomError("TIME_LIMIT", why, self._way_out("max_seconds"))

    async def charge(self, request: Request, stream: Stream) -> Stream:
        """Pass a reply on, and count its tokens, also if it fails or is abandoned half way."""
        usage: Usage | None = None
        blocks: list[Block] = []
        try:
            async with contextlib.aclosing(stream):
                async for chunk in stream:
                    if chunk["type"] == "usage":
                        usage = chunk["usage"]
                    elif chunk["type"] == "block-end":
                        blocks.append(chunk["block"])
                    yield chunk
        finally:
            self._tokens += _cost(request, usage, blocks)

    def _way_out(self, key: str) -> str:
        return f"continue the session in a new turn, or raise {self._row}.config.{key}"


def _cost(request: Request, usage: Usage | None, reply: Sequence[Block]) -> int:
    """Some servers report no usage. Without an estimate, the limit would not bind there."""
    reported = context_tokens(cast(Mapping[str, int], usage or {}))
    if reported or not reply:
        return reported
    header = json.dumps([request.system, request.tools], ensure_ascii=False)
    return len(header) // CHARACTERS_PER_TOKEN + estimate(request.messages) + estimate_blocks(reply)
