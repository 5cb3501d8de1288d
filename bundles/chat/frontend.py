"""The plugin `chat/frontend`: reads the arguments, and starts the conversation on a terminal."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from tackroom.runtime import Scope, TackroomError, plugin

from .config import Config

if TYPE_CHECKING:
    from .chat import Chat


@attrs.define
class Frontend:
    _config: Config
    _scope: Scope
    _chat: "Chat | None" = None

    def handover(self) -> Sequence[str]:
        agent = self._chat and self._chat.agent
        return ["--resume", agent.session.id] if agent else []

    async def run(self, arguments: Sequence[str]) -> int:
        parser = argparse.ArgumentParser(self._scope.manifest.name, description="Talk to an agent.")
        parser.add_argument("task", nargs="*", help="the first message")
        parser.add_argument("--resume", metavar="ID", help="continue a stored session")
        parser.add_argument("--preset", help="the group of rows that a new session gets")
        try:
            options = parser.parse_intermixed_args(arguments)
        except SystemExit as usage:
            return int(usage.code or 0)
        _need_terminal()

        from .chat import Chat  # prompt_toolkit and rich are slow to import.
        from .commands import NAMES, obey

        chat = self._chat = Chat(self._config, self._scope, options.preset, NAMES)
        await chat.run(options.resume, " ".join(options.task), obey)
        return 0


def _need_terminal() -> None:
    hint = 'for scripts and pipes, use `tackroom run -p headless "TASK"`'
    if sys.platform == "win32":
        way_out = 'run it inside WSL, or use `tackroom run -p headless "TASK"`'
        raise TackroomError("NO_TERMINAL", "chat cannot draw on a Windows console", way_out)
    for name, descriptor in (("stdin", 0), ("stdout", 1)):
        if not getattr(sys, name) or not os.isatty(descriptor):
            raise TackroomError("NO_TERMINAL", f"chat needs a terminal, and {name} is none", hint)
    if os.environ.get("TERM") == "dumb":
        raise TackroomError("NO_TERMINAL", "chat cannot draw on a terminal with TERM=dumb", hint)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("frontend", Frontend(config, scope))
