"""The service `mcp`, which starts the MCP servers that a front end's client brings along."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import attrs

from .agents import Agent

__all__ = ["McpServers", "StdioServer"]


@attrs.frozen(kw_only=True)
class StdioServer:
    name: str
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)


class McpServers(Protocol):
    async def attach(self, agent: Agent, servers: Sequence[StdioServer]) -> None:
        """Give one agent these servers in place of any attached before, until it closes.

        They connect in the background. One that is refused or fails costs only a warning.
        """
