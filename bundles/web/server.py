"""The processes around the page: uvicorn under the host's control, and the user's browser."""

import asyncio
import contextlib
import html
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from subprocess import DEVNULL

import uvicorn
from starlette.types import ASGIApp

from tackroom.runtime import finish


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the host."""
        yield


async def serve(
    app: ASGIApp, listener: socket.socket, *, before_exit: Callable[[], Awaitable[None]]
) -> None:
    """Serve until cancelled. `before_exit` has to end the endless responses."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    running = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(running)
    finally:
        try:
            await finish(before_exit())
        finally:
            server.should_exit = True
            await finish(running)


@contextlib.asynccontextmanager
async def open_browser(address: str) -> AsyncIterator[None]:
    """Open the address by way of a private file, since every user can read a command line."""
    with tempfile.NamedTemporaryFile("w", prefix="tackroom-", suffix=".html") as page:
        page.write(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
        page.flush()
        # In a process of its own, because `webbrowser` waits for some browsers to exit.
        opener = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-m", "webbrowser", "-t", Path(page.name).as_uri()),
            stdin=DEVNULL,
            stdout=DEVNULL,
            start_new_session=True,
        )
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                opener.kill()
            await finish(opener.wait())
