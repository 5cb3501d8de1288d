"""The tool `shell`."""

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.kit.command import OUTPUT_FIELDS, Command, command_title
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.approval import Permissions
from tackroom.runtime.seams.sandbox import ESCALATION, Sandbox, hidden_paths
from tackroom.runtime.seams.spill import Spill
from tackroom.runtime.seams.tools import Call, Result, Tool, Tools
from tackroom.runtime.session import SESSION_EVENT, Event, Session

from .shells import SessionShell

DESCRIPTION = (
    "Run a command in your lasting bash shell. Its folder, variables, functions and background "
    "processes carry over between calls. It has no terminal and no input. Output and errors come "
    "back together. A time-out or `exit` ends the shell, and the next call starts a new one."
)
OUTPUT = {
    "type": "object",
    "required": ["output", "exitCode", "signal", "timedOut", "cwd"],
    "properties": {
        **OUTPUT_FIELDS,
        "cwd": {"type": "string"},
        "notes": {"type": "array", "items": {"type": "string"}},
    },
}
UNSPILLED_BYTES = 50_000


@attrs.frozen(kw_only=True)
class Config:
    timeout_ms: int
    max_timeout_ms: int
    max_bytes: int


class Shells:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._sandbox = scope.get("sandbox", Sandbox)
        self._permissions = scope.get("permissions", Permissions)
        self._shells: dict[Session, SessionShell] = {}

    async def run(self, call: Call) -> Result:
        config, session = self._config, call.agent.session
        command = await Command.grant(
            call, self._sandbox, timeout_ms=config.timeout_ms, max_timeout_ms=config.max_timeout_ms
        )
        shell = self._shell_of(call.agent)
        await shell.hide(Hidden(await hidden_paths(call.agent)))
        notes: list[str] = []
        run = shell.run if command.mode == self._permissions.mode(session) else shell.run_aside
        ran = await run(command.text, command.mode, command.timeout_ms / 1000, notes.append)
        await shell.confine(self._permissions.mode(session))  # It may have changed meanwhile.
        result = command.result(ran.output, ran.ending, facts={"cwd": str(shell.cwd)}, notes=notes)
        return result._replace(value={**result.value, "notes": notes})

    def on_event(self, session: Session, event: Event) -> None:
        """A narrower mode binds at once, not at the next call: background processes may write."""
        if event.type == "sandbox/mode" and (shell := self._shells.get(session)):
            self._scope.spawn(shell.confine(self._permissions.mode(session)))

    def _shell_of(self, agent: Agent) -> SessionShell:
        """The agent's shell, which ends with the agent or with this row."""
        session, limit = agent.session, self._config.max_bytes
        if session not in self._shells:
            limit = limit if self._scope.find("spill", Spill) else min(limit, UNSPILLED_BYTES)
            shell = SessionShell(self._sandbox, session, limit)

            async def close() -> None:
                self._shells.pop(session, None)
                await shell.close()
                for release in releases:
                    release()

            releases = [owner.defer(close) for owner in (self._scope, agent.scope)]
            self._shells[session] = shell
        return self._shells[session]


def _parameters(config: Config) -> JsonObject:
    limits = f"By default {config.timeout_ms}, and at most {config.max_timeout_ms}."
    properties = {
        "command": {"type": "string", "minLength": 1},
        "description": {"type": "string", "description": "What it does, in a few words."},
        "timeout_ms": {"type": "integer", "minimum": 1, "description": limits},
        **ESCALATION,
    }
    closed = {"type": "object", "required": ["command"], "additionalProperties": False}
    return {**closed, "properties": properties}


@plugin
async def apply(config: Config, scope: Scope) -> None:
    shells = Shells(config, scope)
    scope.on(SESSION_EVENT, shells.on_event)
    tool = Tool(
        name="shell",
        description=DESCRIPTION,
        parameters=_parameters(config),
        output=OUTPUT,
        run=shells.run,
        title=command_title,
    )
    scope.get("tools", Tools).register(scope, tool)
