"""Reads the arguments, takes a port, prints the launch address and serves until cancelled."""

import argparse
import asyncio
import contextlib
import ipaddress
import os
import re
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
    host: str
    allowed_hosts: list[str]
    token: str | None = attrs.field(default=None, repr=False)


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
        from .guard import Gate
        from .server import open_browser, serve

        scope, config = self._scope, self._config
        token = (config.token or secrets.token_urlsafe(32)).strip()
        async with contextlib.AsyncExitStack() as stack:
            listener = stack.enter_context(_listen(config.host, options.port))
            port = self._port = listener.getsockname()[1]
            logs = Logs(scope)
            stack.enter_context(logs.watch())
            desk = Desk(scope, logs)
            stack.push_async_callback(desk.close)
            first, own = await _first_session(desk, options), _own_name(listener)
            page = f"http://{own}:{port}/"
            address = f"{page}#{urlencode({'token': token, **first})}"
            names = dict.fromkeys(["127.0.0.1", "localhost", own])
            if _is_loopback(config.host):
                hosts = [f"{name}:{port}" for name in names]
            else:  # A forwarded port need not keep its number.
                hosts = list(names)
            gate = Gate((*hosts, *config.allowed_hosts), token, is_configured=bool(config.token))
            app = application(scope, desk, logs, gate)
            print(f"{scope.manifest.name} is at this address. Ctrl-C stops it.", file=sys.stderr)
            if config.token:  # It would stay in the service's log.
                print(f"{page}#{urlencode(first)}" if first else page, flush=True)
            else:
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


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        hint = "--port 0 takes a free port, and `host` must be an address of this machine"
        message = f"cannot listen on {host}:{port}: {why}"
        raise TackroomError("PORT_UNAVAILABLE", message, hint) from None


def _own_name(listener: socket.socket) -> str:
    """The name by which this machine reaches a socket, as a URL has it."""
    name = str(listener.getsockname()[0])
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(name, name)
    return f"[{name}]" if ":" in name else name


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _check(config: Config) -> None:
    """The schema cannot see what a reference gives."""
    hint = "set `token: !env NAME` or `token: !file PATH`; `openssl rand -hex 32` makes one"
    if config.token is None and not _is_loopback(config.host):
        message = f"{config.host} is beyond loopback, and no `token` is configured"
        raise TackroomError("INVALID_CONFIG", message, hint)
    if config.token is not None and not re.fullmatch("[!-~]{16,}", config.token.strip()):
        message = "`token` must be at least 16 ASCII characters, with no space"
        raise TackroomError("INVALID_CONFIG", message, hint)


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
    _check(config)
    scope.provide("frontend", Web(config, scope))
