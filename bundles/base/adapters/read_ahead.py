"""Reads a stream in a task of its own, ahead of its consumer.

Every event passes through a dozen layers of httpx and then through the log. When many have arrived
at once, taking them all through the first half before the second needs a quarter less CPU time
than taking each through both. An event that arrives alone is not held back.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TypeVar

from tackroom.runtime import stop

T = TypeVar("T")

# With this many items waiting, reading pauses, so that a slow consumer slows the sender down.
MAX_WAITING = 1000


@contextlib.asynccontextmanager
async def read_ahead(
    source: AsyncGenerator[T, None], drain_seconds: float
) -> AsyncIterator[AsyncIterator[T]]:
    """Give the items of `source` in order, and then raise its error, if it had one.

    A consumer that leaves early without an error gives `source` `drain_seconds` to reach its end.
    """
    waiting: list[T] = []
    news, taken = asyncio.Event(), asyncio.Event()

    async def fill() -> Exception | None:
        try:
            async with contextlib.aclosing(source):
                async for item in source:
                    waiting.append(item)
                    news.set()
                    if len(waiting) >= MAX_WAITING:
                        taken.clear()
                        await taken.wait()
        except Exception as error:
            return error
        return None

    async def take() -> AsyncGenerator[T, None]:
        while waiting or not filling.done():
            await news.wait()
            news.clear()
            batch = waiting.copy()
            waiting.clear()
            taken.set()
            for item in batch:
                yield item
        if error := filling.result():
            raise error

    filling = asyncio.create_task(fill())
    filling.add_done_callback(lambda _: news.set())
    try:
        async with contextlib.aclosing(take()) as items:
            yield items
        await asyncio.wait([filling], timeout=drain_seconds)
    finally:
        await stop(filling)
