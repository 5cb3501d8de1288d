"""The service `mcp`: the servers that an editor sends, each for one session alone."""

import functools
import logging
from collections.abc import Collection, Sequence

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.kit.environment import credentials_among
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.commands import COMMANDS_CHANGED
from tackroom.runtime.seams.mcp import StdioServer
from tackroom.runtime.seams.sandbox import Sandbox

from .config import Patience, ServerConfig, ToolFilter
from .names import tool_prefix

log = logging.getLogger("tackroom")


class EditorServers:
    def __init__(self, config: Patience, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._bundle = str(scope.row.plugin).partition("/")[0]
        self._attached: dict[str, Scope] = {}

    async def attach(self, agent: Agent, servers: Sequence[StdioServer]) -> None:
        session_id = agent.session.id
        if earlier := self._attached.get(session_id):
            await earlier.dispose()
            COMMANDS_CHANGED.run(agent.scope)
        owner = self._attached[session_id] = self._scope.within(agent.scope)
        owner.effect(lambda: self._attached.pop(session_id))
        started: list[str] = []
        for server in servers:
            if why := self._objection(server.name, started):
                log.warning("the editor's MCP server %r is not started: %s", server.name, why)
            else:
                started.append(server.name)
                await self._start(server, agent, self._scope.within(owner))

    def _objection(self, name: str, started: Collection[str]) -> str | None:
        policy, row, prefix = self._scope.policy, self._scope.row, tool_prefix(name)
        # Whoever forbids a profile its own stdio servers does not mean to let an editor's in.
        if policy.denies_plugin(row, f"{self._bundle}/stdio"):
            return f"the policy denies the plugin {self._bundle}/stdio"
        if policy.denies_tool(row, f"{prefix}*"):
            return "the policy denies all of its tools"
        if policy.is_pinned or policy.recorded_tools is not None:
            return "this run is held to what the lock records"
        if not name:
            return "it has no name"
        if name in started:
            return "the editor sent another of that name"
        # Its tools would take the place of that row's, and the approvals that those have.
        for other in self._scope.manifest.rows.values():
            is_server = str(other.plugin).startswith(f"{self._bundle}/") and other.id != row.id
            if is_server and prefix.startswith(tool_prefix(other.config.get("server", other.id))):
                return f"the profile's row {other.id!r} has a server of that name"
        return None

    async def _start(self, server: StdioServer, agent: Agent, scope: Scope) -> None:
        from .server import Server  # The SDK is slow to import, and most editors send no server.
        from .stdio import routes_to

        sandbox = scope.get("sandbox", Sandbox)
        # Given a session, the sandbox holds to a closed network and hidden paths in every mode.
        spawn = functools.partial(
            sandbox.spawn,
            agent.session,
            [server.command, *server.args],
            mode="danger-full-access",
            env={**sandbox.environment(), **server.env},
        )
        config = ServerConfig(
            **attrs.asdict(self._config),
            fail_on_startup_error=False,
            tools=ToolFilter(),
            server=server.name,
        )
        await Server(config, scope, routes_to(spawn), credentials_among(server.env)).mount()


@plugin
async def apply(config: Patience, scope: Scope) -> None:
    scope.provide("mcp", EditorServers(config, scope))
