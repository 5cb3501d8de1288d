"""A server's prompts, as slash commands."""

import asyncio
import re
from collections.abc import Sequence

from mcp import types

from tackroom.runtime import TackroomError
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.commands import Command
from tackroom.runtime.session import Message, user_message

from .connection import Connection
from .convert import block_text

# A word or a quoted text, with or without `name=`. An apostrophe quotes nothing.
_VALUE = re.compile(
    r'(?:(?P<name>[^\s="]+)=)?(?:["\u201c](?P<quoted>[^"\u201d]*)["\u201d]|(?P<word>\S+))\s*'
)


def command_of(prompt: types.Prompt, connection: Connection, timeout: float) -> Command:
    name = re.sub(r"[\s/]", "_", f"{connection.name}:{prompt.name}")
    declared = prompt.arguments or []
    hint = " ".join(f"<{each.name}>" if each.required else f"[{each.name}]" for each in declared)

    async def run(agent: Agent, typed: str) -> Message:
        arguments = _arguments(typed, [each.name for each in declared])
        missing = [each.name for each in declared if each.required and each.name not in arguments]
        if missing:
            message = f"/{name} needs {' and '.join(missing)}"
            raise TackroomError("INVALID_ARGS", message, f"write it as /{name} {hint}")
        try:
            async with asyncio.timeout(timeout):
                answer = await connection.request(lambda to: to.get_prompt(prompt.name, arguments))
        except TimeoutError:
            message = f"the MCP server {connection.name!r} gave no prompt within {timeout:g} s"
            raise TackroomError("MCP_ERROR", message) from None
        text = f"The user's command /{name} stands for this prompt.\n\n{_joined(answer.messages)}"
        return user_message(connection.redact(text), plugin="mcp", command=name)

    description = connection.redact(prompt.description or prompt.title or prompt.name)
    return Command(name=name, description=description, hint=hint, run=run)


def _arguments(typed: str, names: Sequence[str]) -> dict[str, str]:
    """Values go by name or in order. The last that is open takes the rest of the text."""
    given: dict[str, str] = {}
    while found := _VALUE.match(typed):
        unset = [name for name in names if name not in given]
        if not unset:
            break
        rest = typed[found.end() :]
        is_named = found["name"] in unset
        name = found["name"] if is_named else unset[0]
        if len(unset) == 1 and rest:
            given[name] = typed.removeprefix(f"{name}=")
        elif found["name"] and not is_named:  # The `=` is a part of the value, as in a URL.
            given[name] = found[0].rstrip()
        else:
            given[name] = found["word"] or found["quoted"]
        typed = rest
    return given


def _joined(messages: Sequence[types.PromptMessage]) -> str:
    """One text, since only the model itself speaks as the assistant in a log."""
    if all(message.role == "user" for message in messages):
        return "\n\n".join(block_text(message.content) for message in messages)
    return "\n\n".join(f"[{message.role}]\n{block_text(message.content)}" for message in messages)
