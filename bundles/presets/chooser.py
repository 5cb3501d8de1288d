"""The service `presets`, for front ends."""

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import Session


class Chooser:
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._described: dict[str, str] = {}

    def list(self) -> dict[str, str]:
        """The groups that hold a `presets/preset` row: each one's description, by its id."""
        return dict(self._described)

    def describe(self, scope: Scope, group: str, description: str) -> None:
        """List a group for the life of `scope`."""
        scope.effect(lambda: self._described.pop(group, None))
        self._described[group] = description

    async def switch(self, agent: Agent, preset: str) -> Session:
        """Close an agent, and give its session back live under another preset, for a new agent.

        `UNKNOWN_PRESET` and `PRESET_LOCKED` are raised before anything has changed.
        """
        session = agent.session
        if preset not in (known := self._described):
            hint = f"choose one of {', '.join(known)}" if known else "this profile has none"
            raise TackroomError("UNKNOWN_PRESET", f"there is no preset {preset!r}", hint)
        if session.turns or agent.status == "running":
            message = f"session {session.id} has begun, so it keeps its preset"
            raise TackroomError("PRESET_LOCKED", message, f"start a new session with {preset}")
        session.append("agent-preset/selected", {"agentPreset": preset})
        await agent.close()
        return await self._sessions.resume(session.id)


@plugin
async def apply(config: object, scope: Scope) -> None:
    scope.provide("presets", Chooser(scope.get("sessions", Sessions)))
