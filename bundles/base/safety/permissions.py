"""The service `permissions`: each session's sandbox mode and approval policy."""

from typing import Literal, cast

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.seams.agents import AGENT_SETUP, Agent
from tackroom.runtime.seams.approval import Mode
from tackroom.runtime.seams.prompt import Prompt
from tackroom.runtime.session import Session

Policy = Literal["ask", "never"]

# The permission presets, from the narrowest to the widest. Each is named for its mode.
PERMISSION_PRESETS: dict[Mode, Policy] = {
    "read-only": "ask",
    "workspace-write": "ask",
    "danger-full-access": "never",
}
MODE_FACTS = {
    "read-only": "Tools and commands cannot write files.",
    "workspace-write": "Tools and commands can write only in the workspace and the temporary "
    "folder ($TMPDIR).",
    "danger-full-access": "Nothing confines tools and commands.",
}
POLICY_FACTS = {
    "ask": "The user is asked about a call that needs approval.",
    "never": "A call that needs approval is rejected, so do not set sandbox_permissions.",
}


def wider(mode: Mode, than: Mode) -> bool:
    return [*PERMISSION_PRESETS].index(mode) > [*PERMISSION_PRESETS].index(than)


@attrs.frozen(kw_only=True)
class Config:
    preset: Mode


@attrs.frozen
class LoggedPermissions:
    _default: Mode
    _scope: Scope

    def mode(self, session: Session) -> Mode:
        event = session.latest("sandbox/mode")
        mode = event.data["mode"] if event else self._default
        return cast(Mode, mode) if mode in PERMISSION_PRESETS else "read-only"

    def policy(self, session: Session) -> Policy:
        event = session.latest("approval/policy")
        policy = event.data["policy"] if event else PERMISSION_PRESETS[self._default]
        return "ask" if policy == "ask" else "never"

    def preset(self, session: Session) -> str:
        mode = self.mode(session)
        return mode if PERMISSION_PRESETS[mode] == self.policy(session) else "custom"

    def select(self, session: Session, preset: Mode) -> None:
        if preset not in PERMISSION_PRESETS:
            message = f"there is no permission preset {preset!r}"
            raise TackroomError(
                "UNKNOWN_PRESET", message, f"choose one of {', '.join(PERMISSION_PRESETS)}"
            )
        if field := self._forbidding(preset):
            message = f"the policy fixes {field}, so the preset cannot become {preset}"
            raise TackroomError("POLICY_VIOLATION", message, "use a profile without that policy")
        self._log(session, preset)

    async def set_up(self, agent: Agent) -> None:
        """Log whichever facts the session lacks, so that a later default leaves it alone."""
        session = agent.session
        if wider(self.mode(session), self._default) and self._forbidding(self.mode(session)):
            # Resuming a session from a laxer profile is no way round this one's policy.
            self._log(session, self._default)
        if not session.latest("permission/preset"):
            session.append("permission/preset", {"preset": self.preset(session)})
        if not session.latest("sandbox/mode"):
            session.append("sandbox/mode", {"mode": self.mode(session)})
        if not session.latest("approval/policy"):
            session.append("approval/policy", {"policy": self.policy(session)})

    def describe(self, agent: Agent) -> str:
        mode, policy = self.mode(agent.session), self.policy(agent.session)
        return (
            f"Sandbox mode: {mode}. {MODE_FACTS[mode]}\n"
            f"Approval policy: {policy}. {POLICY_FACTS[policy]}"
        )

    def _log(self, session: Session, preset: Mode) -> None:
        session.append("permission/preset", {"preset": preset})
        session.append("sandbox/mode", {"mode": preset})
        session.append("approval/policy", {"policy": PERMISSION_PRESETS[preset]})

    def _forbidding(self, preset: Mode) -> str | None:
        return self._scope.policy.forbids(self._scope.row, "preset", preset)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    permissions = LoggedPermissions(config.preset, scope)
    scope.provide("permissions", permissions)
    scope.on(AGENT_SETUP, permissions.set_up)
    scope.get("prompt", Prompt).fact(scope, "permissions", permissions.describe)
