"""Slash commands: plugins offer them, front ends list them, and a user's message invokes one."""

import re
from collections.abc import Awaitable, Callable, Iterable

import attrs

from ..errors import TackroomError
from ..kernel.hooks import Broadcast
from ..kernel.scope import Effect, Hook, Scope, log
from ..session import Message, text_of, user_message
from .agents import PRE_STEP, Agent, Batch, Step

__all__ = ["COMMANDS_CHANGED", "Command", "CommandSource", "list_commands", "offer_commands"]

_INVOCATION = re.compile(r"\s*/(\S+)(.*)", re.DOTALL)


@attrs.frozen(kw_only=True)
class Command:
    """What a user asks for by starting a message with `/name`.

    `run` gets the rest of that message, and gives a message that the model sees after it. It
    raises `TackroomError` to refuse. `hint` tells the user what to write after the name.
    """

    name: str = attrs.field(validator=attrs.validators.matches_re(r"[^\s/]+"))
    description: str
    run: Callable[[Agent, str], Awaitable[Message]]
    hint: str = ""


# Gives an agent's commands or, for None, those of a session that would start in `scope.cwd`.
# It is asked while the user types, so it should not wait for a server.
CommandSource = Callable[[Agent | None], Awaitable[Iterable[Command]]]

# A source raises this in its scope, so that a front end which has sent a list sends it again.
COMMANDS_CHANGED: Broadcast[()] = Broadcast("commands/changed")

_SOURCES: Hook[CommandSource] = Hook("commands/sources")


def offer_commands(scope: Scope, source: CommandSource) -> Effect:
    """Offer commands to the agents that see `scope`. Of two with one name, the later wins."""

    async def expand(step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        messages = await proceed(step)
        if not messages:
            return messages
        added = [await _invoke(source, step, message) for message in messages]
        return [*messages, *filter(None, added)]

    offered, listening = scope.on(_SOURCES, source), scope.on(PRE_STEP, expand, prepend=True)

    def withdraw() -> None:
        listening.undo()
        offered.undo()

    return scope.effect(withdraw)


async def list_commands(scope: Scope, agent: Agent | None = None) -> list[Command]:
    """An agent's commands by name. Before there is an agent, those that `scope` sees."""
    await scope.settled()
    offers = await _offers(agent.scope if agent else scope, agent)
    return [command for _, (_, command) in sorted(offers.items())]


async def _offers(scope: Scope, agent: Agent | None) -> dict[str, tuple[CommandSource, Command]]:
    offers: dict[str, tuple[CommandSource, Command]] = {}
    for source in scope.listeners(_SOURCES):
        try:
            offers |= {command.name: (source, command) for command in await source(agent)}
        except Exception:
            log.exception("a plugin failed to list its commands")
    return offers


async def _invoke(source: CommandSource, step: Step, message: Message) -> Message | None:
    """Run the command that a message starts with, if it is this source's."""
    is_typed = message["source"]["kind"] == "user"
    found = _INVOCATION.match(text_of(message["content"])) if is_typed else None
    if not found:
        return None
    offer = (await _offers(step.agent.scope, step.agent)).get(found[1])
    if not offer or offer[0] is not source:
        return None
    try:
        return await offer[1].run(step.agent, found[2].strip())
    except TackroomError as error:
        if step.step == 1 and len(step.messages) == 1:
            raise
        # To end the turn here would lose its other messages.
        said = step.agent.scope.redact(f"The command /{found[1]} failed: {error}")
        return user_message(said, plugin="commands")
