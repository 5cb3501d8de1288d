"""One server: keeps its tools, its commands and its instructions registered."""

import difflib
import functools
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from mcp import types

from tackroom.runtime import Effect, Scope, TackroomError, freeze
from tackroom.runtime.seams.agents import PRE_STEP, Agent, Batch, Step
from tackroom.runtime.seams.commands import COMMANDS_CHANGED, Command, offer_commands
from tackroom.runtime.seams.prompt import Prompt
from tackroom.runtime.seams.tools import Call, Result, Tool, Tools

from .config import ServerConfig
from .connection import Connection, Route
from .convert import OUTPUT, result_of
from .listing import Listing
from .names import tool_name
from .prompts import command_of
from .resources import resource_tools

log = logging.getLogger("tackroom")

MAX_INSTRUCTIONS = 8000
INSTRUCTIONS_ORDER = 200  # After the profile's own sections.


class Server:
    def __init__(
        self,
        config: ServerConfig,
        scope: Scope,
        routes: Sequence[Route],
        secrets: Iterable[str] = (),
    ) -> None:
        self._config, self._scope = config, scope
        self._connection = Connection(config, scope, routes, self._adopt, secrets)
        self._name = self._connection.name
        self._registry = scope.get("tools", Tools)
        self._tools: list[Tool] = []
        self._effects: list[Effect] = []
        self._commands: list[Command] = []
        self._instructions = ""
        self._is_filter_checked = False

    async def mount(self) -> None:
        """Start connecting. Servers start side by side, and the first step waits for them all."""
        scope = self._scope
        scope.on(PRE_STEP, self._hold_step, prepend=True)
        offer_commands(scope, self._list_commands)
        if prompt := scope.find("prompt", Prompt):
            section = f"{scope.row.id}:{self._name}"
            prompt.section(scope, section, self._instructions_for, order=INSTRUCTIONS_ORDER)
        await self._connection.start()

    async def _hold_step(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        await self._connection.started.wait()
        return await proceed(step)

    async def _list_commands(self, agent: Agent | None) -> list[Command]:
        return self._commands

    def _instructions_for(self, agent: Agent) -> str:
        """An agent that is left none of a server's tools is not told how to use them."""
        if not self._instructions:
            return ""
        available = self._registry.available(agent.scope).values()
        if not any(placed.scope is self._scope for placed in available):
            return ""
        text = self._instructions[:MAX_INSTRUCTIONS]
        if text != self._instructions:
            text += "\n[The rest is cut.]"
        return f"The MCP server {self._name} says this about the use of its tools:\n\n{text}"

    def _adopt(self, listing: Listing) -> None:
        connection, timeout = self._connection, self._config.timeout_seconds
        tools = resource_tools(connection, timeout) if listing.has_resources else {}
        tools |= {listed.name: self._tool(listed) for listed in listing.tools}
        self._register(self._filtered(tools))
        said = connection.redact(listing.instructions).strip()
        self._instructions = said if said and self._scope.may_show("instructions", said) else ""
        self._commands = [command_of(prompt, connection, timeout) for prompt in listing.prompts]
        COMMANDS_CHANGED.run(self._scope)

    def _filtered(self, tools: Mapping[str, Tool]) -> list[Tool]:
        """A pattern may spell a tool as its server does, or as the model sees it."""

        def matching(*patterns: str) -> set[str]:
            return {
                name
                for name, tool in tools.items()
                for pattern in patterns
                if fnmatchcase(name, pattern)
                or (pattern.startswith("mcp__") and fnmatchcase(tool.name, pattern))
            }

        wanted = self._config.tools
        if tools and not self._is_filter_checked:
            self._is_filter_checked = True
            for key, patterns in (("allow", wanted.allow), ("deny", wanted.deny)):
                for pattern in patterns:
                    if not matching(pattern):
                        self._warn_unmatched(key, pattern, sorted(tools))
        kept = matching(*wanted.allow) - matching(*wanted.deny)
        return [tool for name, tool in tools.items() if name in kept]

    def _warn_unmatched(self, key: str, pattern: str, names: list[str]) -> None:
        nearest = difflib.get_close_matches(pattern, names, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"it has {', '.join(names)}"
        log.warning(
            "%s.config.tools.%s lists %r, which matches no tool of the server; %s",
            *(self._scope.row.id, key, pattern, hint),
            extra={"code": "UNKNOWN_TOOL"},
        )

    def _tool(self, listed: types.Tool) -> Tool:
        return Tool(
            name=tool_name(self._name, listed.name),
            description=listed.description or listed.title or listed.name,
            parameters=freeze({"properties": {}, **listed.input_schema}),
            output=OUTPUT,
            run=functools.partial(self._call, listed.name),
            timeout=self._config.timeout_seconds,
            check_arguments=False,
        )

    def _register(self, tools: list[Tool]) -> None:
        """Put these in the place of the present tools: all of them or, on a clash, none."""
        while self._effects:
            self._effects.pop().undo()
        try:
            for tool in tools:
                self._effects.append(self._registry.register(self._scope, tool))
        except TackroomError as error:
            self._register(self._tools if error.code == "DUPLICATE_NAME" else [])
            raise
        self._tools = tools

    async def _call(self, name: str, call: Call) -> Result:
        arguments = dict(call.arguments)
        answer = await self._connection.request(lambda client: client.call_tool(name, arguments))
        return result_of(answer, self._connection.redact)
