"""A server that is reached over streamable HTTP."""

import contextlib
import re
from collections.abc import AsyncIterator
from typing import Any

import attrs
import httpx2
from mcp.client.streamable_http import streamable_http_client

from tackroom.runtime import Scope, TackroomError, plugin

from .server import Server, ServerConfig

DIRECT = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))  # Never by proxy.


@attrs.frozen(kw_only=True)
class Config(ServerConfig):
    url: str
    headers: dict[str, str]
    bearer_token: str | None = None


async def _check_login(response: httpx2.Response) -> None:
    """The SDK would report these without their status."""
    if response.status_code in (401, 403) and response.request.method == "POST":
        raise ConnectionError(f"it answered {response.status_code}; check bearer_token and headers")


@contextlib.asynccontextmanager
async def connect(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    # Reads have no limit of their own: calls have theirs, and a stream of changes may be silent.
    timeout, hooks = httpx2.Timeout(30, read=None), {"response": [_check_login]}
    http = httpx2.AsyncClient(headers=headers, timeout=timeout, mounts=DIRECT, event_hooks=hooks)
    async with http, streamable_http_client(url, http_client=http) as streams:
        yield streams


@plugin
async def apply(config: Config, scope: Scope) -> None:
    headers = {name: value.strip() for name, value in config.headers.items()}
    if config.bearer_token:
        headers["Authorization"] = f"Bearer {config.bearer_token.strip()}"
    for name, value in headers.items():
        if re.search(r"[^\t -~]", value):  # The client's own error would quote the value.
            message = f"the header {name} holds a line break or a character outside ASCII"
            raise TackroomError("INVALID_CONFIG", message, "correct its value")
    await Server(config, scope, lambda: connect(config.url, headers)).mount()
