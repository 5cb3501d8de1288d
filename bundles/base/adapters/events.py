"""The events of a reply, with limits on how much and how long a server may send without one."""

import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING

from .compression import inflated
from .failures import CallFailed

if TYPE_CHECKING:
    import httpx
    from httpx_sse import ServerSentEvent

MAX_EVENT_MIB = 16
# A provider that queues a request sends keep-alives meanwhile, DeepSeek for up to ten minutes.
KEEP_ALIVE_FACTOR = 3


async def bounded_events(
    response: "httpx.Response", idle_seconds: float
) -> AsyncGenerator["ServerSentEvent", None]:
    """Give the events that carry data. Comments, pings and empty events are keep-alives."""
    import httpx
    from httpx_sse import EventSource

    patience = KEEP_ALIVE_FACTOR * idle_seconds
    size, since = 0, time.monotonic()  # Both count from the last event.

    async def metered() -> AsyncIterator[bytes]:
        nonlocal size
        async for data in inflated(response):
            size += len(data)
            if size > MAX_EVENT_MIB * 2**20:
                message = f"an event of the reply is over the limit of {MAX_EVENT_MIB} MiB"
                raise CallFailed("MALFORMED_RESPONSE", message)
            if time.monotonic() - since > patience:
                message = f"the server sent nothing but keep-alives for {patience:g} s"
                raise CallFailed("TIMEOUT", message)
            yield data

    kind = {"content-type": "text/event-stream"}
    limited = httpx.Response(response.status_code, headers=kind, content=metered())
    limited.encoding = "utf-8-sig"  # All that the standard allows an event stream.
    async with contextlib.aclosing(EventSource(limited).aiter_sse()) as events:
        async for event in events:
            if event.data and event.event != "ping":
                yield event
                size, since = 0, time.monotonic()
