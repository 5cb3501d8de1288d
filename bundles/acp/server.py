"""The agent's side of the protocol. The SDK calls these methods by their names."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent

from tackroom.runtime import Scope, TackroomError
from tackroom.runtime.seams.agents import Agents
from tackroom.runtime.seams.approval import Mode, Permissions
from tackroom.runtime.seams.commands import COMMANDS_CHANGED
from tackroom.runtime.seams.mcp import McpServers, StdioServer
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import Session

from .content import prompt_text
from .link import Link

log = logging.getLogger("tackroom")

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002
ERROR_CODES = {
    "SESSION_NOT_FOUND": NOT_FOUND,
    "INVALID_CWD": INVALID_PARAMS,
    "INVALID_PROMPT": INVALID_PARAMS,
    "UNKNOWN_PRESET": INVALID_PARAMS,
    "POLICY_VIOLATION": INVALID_PARAMS,
}
NOT_STARTED = "the editor's MCP server %r is not started: %s"
NO_STARTER = (
    "the profile does not take an editor's servers; for that, add `mcp` to its bundles, "
    "and insert the row `{id: editor-servers, name: mcp/editor}`"
)
MODES: dict[Mode, str] = {
    "read-only": "Tools cannot write files without approval.",
    "workspace-write": "Tools can write in the session's folder.",
    "danger-full-access": "Nothing confines tools. A call that needs approval is rejected.",
}


class Server:
    def __init__(self, scope: Scope, agent_preset: str | None) -> None:
        self._scope, self._agent_preset = scope, agent_preset
        self._sessions = scope.get("sessions", Sessions)
        self._links: dict[str, Link] = {}
        self._loading: dict[str, object] = {}  # The session of each `session/load`, by request.
        scope.on(COMMANDS_CHANGED, self._review_commands)

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> None:
        """Introduce a session once the answer that opens it is on the wire."""
        message, request = event.message, repr(event.message.get("id"))
        if event.direction is StreamDirection.INCOMING:
            if message.get("method") == "session/load" and isinstance(message.get("params"), dict):
                self._loading[request] = message["params"].get("sessionId")
        elif "method" not in message:
            created = (message.get("result") or {}).get("sessionId")
            if link := self._links.get(str(self._loading.pop(request, created))):
                link.introduce()

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        manifest = self._scope.manifest
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(
                name=manifest.name, version=manifest.document["version"]
            ),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _answering():
            session = await self._sessions.create(cwd=_folder(cwd), preset=self._agent_preset)
            await self._attach(await self._open(session), mcp_servers or ())
        return schema.NewSessionResponse(session_id=session.id, modes=self._modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _answering():
            folder, link = _folder(cwd), self._links.get(session_id)
            session = link.agent.session if link else await self._sessions.resume(session_id)
            if session.cwd.resolve() != folder.resolve():
                if not link:
                    await self._sessions.close(session)
                message = f"session {session_id} belongs to {session.cwd}"
                raise TackroomError("INVALID_CWD", message, "load it with that cwd")
            link = link or await self._open(session)
            await self._attach(link, mcp_servers or ())
            await link.replay()
        return schema.LoadSessionResponse(modes=self._modes(session))

    async def close_session(self, session_id: str, **_: Any) -> None:
        with _answering():
            link = self._link(session_id)
            del self._links[session_id]
            await link.close()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _answering():
            session = self._link(session_id).agent.session
            self._scope.get("permissions", Permissions).select(session, cast(Mode, mode_id))

    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: Any
    ) -> schema.PromptResponse:
        with _answering():
            reason = await self._link(session_id).prompt(prompt_text(prompt))
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if link := self._links.get(session_id):
            link.cancel()

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            for link in self._links.values():
                stack.push_async_callback(link.close)

    async def _open(self, session: Session) -> Link:
        agent = await self._scope.get("agents", Agents).start(self._scope, session)
        link = self._links[session.id] = Link(agent, self._client)
        return link

    async def _attach(self, link: Link, sent: Sequence[Any]) -> None:
        """A row has to start them, so that the lock shows that power and a policy can refuse it."""
        starter, servers = self._scope.find("mcp", McpServers), []
        for server in sent:
            if not isinstance(server, schema.McpServerStdio):
                log.warning(NOT_STARTED, server.name, "only stdio servers are")
            elif not starter:
                log.warning(NOT_STARTED, server.name, NO_STARTER)
            else:
                env = {variable.name: variable.value for variable in server.env}
                servers.append(
                    StdioServer(name=server.name, command=server.command, args=server.args, env=env)
                )
        if starter:
            await starter.attach(link.agent, servers)

    def _review_commands(self) -> None:
        for link in self._links.values():
            link.review_commands()

    def _link(self, session_id: str) -> Link:
        if session_id not in self._links:
            message = f"session {session_id} is not open"
            raise TackroomError("SESSION_NOT_FOUND", message, "call session/new or session/load")
        return self._links[session_id]

    def _modes(self, session: Session) -> schema.SessionModeState | None:
        if not (permissions := self._scope.find("permissions", Permissions)):
            return None
        modes = [schema.SessionMode(id=m, name=m, description=about) for m, about in MODES.items()]
        current = permissions.preset(session)
        if current not in MODES:
            modes.append(schema.SessionMode(id=current, name=current))
        return schema.SessionModeState(current_mode_id=current, available_modes=modes)


@contextlib.contextmanager
def _answering() -> Iterator[None]:
    """Turn a fault into a JSON-RPC error that keeps its message, hint and code."""
    try:
        yield
    except TackroomError as error:
        code = ERROR_CODES.get(error.code, INTERNAL_ERROR)
        raise acp.RequestError(code, str(error), {"code": error.code}) from error


def _folder(cwd: str) -> Path:
    if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise TackroomError("INVALID_CWD", f"cwd {cwd!r} is not the absolute path of a folder")
    return Path(cwd)
