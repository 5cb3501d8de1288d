"""Reads the arguments, takes a port, prints the launch address and serves until cancelled."""

import argparse
import asyncio
import contextlib
import os
import secrets
import socket
import sys
from collections.abc import Sequence
from urllib.parse import urlencode

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.session import user_message

from .desk import Desk
from .logs import Logs


@attrs.frozen(kw_only=True)
class Config:
    port: int


@attrs.define
class Web:
    _config: Config
    _scope: Scope
    _port: int = 0

    def handover(self) -> Sequence[str]:
        return [] if self._port == self._config.port else ["--port", str(self._port)]

    async def run(self, arguments: Sequence[str]) -> int:
        try:
            options = _parse(arguments, self._scope.manifest.name, self._config.port)
        except SystemExit as usage:
            return int(usage.code or 0)
        # Only here, so that a boot which never serves does not pay for starlette and uvicorn.
        from .app import application
        from .server import open_browser, serve

        scope, token = self._scope, secrets.token_urlsafe(32)
        async with contextlib.AsyncExitStack() as stack:
            listener = stack.enter_context(_listen(options.port))
            port = self._port = listener.getsockname()[1]
            logs = Logs(scope)
            stack.enter_context(logs.watch())
            desk = Desk(scope, logs)
            stack.push_async_callback(desk.close)
            fragment = urlencode({"token": token, **await _first_session(desk, options)})
            address = f"http://127.0.0.1:{port}/#{fragment}"
            app = application(scope, desk, logs, port, token)
            print(f"{scope.manifest.name} is at this address. Ctrl-C stops it.", file=sys.stderr)
            print(address, flush=True)
            if options.open:
                await stack.enter_async_context(open_browser(address))
            serving = scope.spawn(serve(app, listener, before_exit=desk.close))
            try:
                await serving
            except asyncio.CancelledError:
                if (task := asyncio.current_task()) and task.cancelling():
                    raise
        return 0  # The row was unloaded.


async def _first_session(desk: Desk, options: argparse.Namespace) -> dict[str, str]:
    """Start the session that the arguments ask for, if any, and name it for the address."""
    if not (options.resume or options.task or options.preset):
        return {}
    agent = await (desk.resume(options.resume) if options.resume else desk.create(options.preset))
    if task := " ".join(options.task).strip():
        agent.follow_up(user_message(task))
    return {"session": agent.session.id}


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        message = f"cannot listen on 127.0.0.1:{port}: {os.strerror(error.errno or 0)}"
        raise TackroomError("PORT_UNAVAILABLE", message, "--port 0 takes a free port") from None


def _parse(arguments: Sequence[str], name: str, port: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(name, description="Serve this agent as a local web page.")
    parser.add_argument("task", nargs="*", help="a first message")
    parser.add_argument("--resume", metavar="ID", help="continue a stored session")
    parser.add_argument("--preset", help="the group of rows that a new session gets")
    parser.add_argument("--port", type=int, default=port, help="0 takes a free one")
    parser.add_argument("--open", action="store_true", help="open the page in a browser")
    options = parser.parse_intermixed_args(arguments)
    if not 0 <= options.port <= 65535:
        parser.error("--port takes a number from 0 to 65535")
    return options


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("frontend", Web(config, scope))
