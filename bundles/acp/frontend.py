"""The plugin `acp/frontend`: gives stdin and stdout to the protocol."""

import argparse
import asyncio
import contextlib
import os
import stat
import sys
from collections.abc import Sequence
from typing import TextIO, cast

import attrs

from tackroom.runtime import Scope, TackroomError, finish, plugin


@attrs.frozen
class Frontend:
    _scope: Scope

    async def run(self, arguments: Sequence[str]) -> int:
        about = "Serve an Agent Client Protocol client, which creates and loads the sessions."
        parser = argparse.ArgumentParser(self._scope.manifest.name, description=about)
        parser.add_argument("--preset", help="the group of rows that a new session gets")
        try:
            options = parser.parse_args(arguments)
        except SystemExit as usage:
            return int(usage.code or 0)
        if not (_is_pipe(0) and _is_pipe(1)):
            message = "acp talks to an editor, so its stdin and stdout must be pipes"
            hint = "give this command to the editor as its agent, or use `-p chat` to talk yourself"
            raise TackroomError("NO_CLIENT", message, hint)
        with _take_stdout() as wire:
            await self._serve(wire, options.preset)
        return 0

    async def _serve(self, wire: TextIO, agent_preset: str | None) -> None:
        import acp  # Slow to import.

        from .server import Server

        with contextlib.redirect_stdout(wire):  # Where the SDK looks for it.
            reader, writer = await acp.stdio_streams()
        server = Server(self._scope, agent_preset)
        try:
            await acp.run_agent(cast(acp.Agent, server), writer, reader, observers=[server.observe])
        finally:
            writer.close()
            await finish(server.close())
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # The SDK's loop swallows it.


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _take_stdout() -> TextIO:
    """Give the real stdout, and point everyone else's at stderr.

    It is never given back, because plugins may print while they unload, too.
    """
    wire = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout.flush()
    sys.stdout = sys.stderr
    return wire


@plugin
async def apply(config: object, scope: Scope) -> None:
    scope.provide("frontend", Frontend(scope))
