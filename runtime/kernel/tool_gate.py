"""Holds the service `tools` to `deny.tools` and to the recorded tools, whoever provides it."""

import json
from typing import Any

from ..errors import TackroomError
from ..manifest.policy import Policy
from ..manifest.recorded import text_key, title_of_recorded
from ..values import JsonObject, first_difference
from .scope import Effect, Scope, log

TOOLS = "tools"
_CODE, _REVIEW = "TOOL_CHANGED", "review the change with `tackroom lock --probe`"


class Censor:
    """Compares what rows would show to the model with what a probe recorded of them."""

    def __init__(self) -> None:
        self._withheld: list[str] = []

    def admits(self, scope: Scope, name: str, definition: JsonObject) -> bool:
        """What is made for one agent alone, such as its form of answer, is in no record."""
        if scope is not scope._row_scope or scope.row.plugin is None:
            return True
        definition = json.loads(json.dumps(definition))
        if witness := scope.policy.witness:
            witness(scope.row, name, definition)
        if not (change := _change(scope, name, definition)):
            return True
        said = f"the {title_of_recorded(name)} of row {scope.row.id!r} {change}"
        if said not in self._withheld:
            self._withheld.append(said)
            log.warning("%s, so it is withheld; %s", said, _REVIEW, extra={"code": _CODE})
        return False

    def admits_text(self, scope: Scope, name: str, text: str) -> bool:
        return self.admits(scope, text_key(name), {"description": text, "parameters": {}})

    def check_boot(self, policy: Policy) -> None:
        """Under `pinned`, whatever had to be withheld ends the boot."""
        if self._withheld and policy.is_pinned:
            message = f"the policy says `pinned`, and {self._withheld[0]}"
            raise TackroomError(_CODE, message, _REVIEW)


class ToolGate:
    """Stands before the service, and lets only some tools be registered with it."""

    def __init__(self, tools: Any, censor: Censor) -> None:
        self._tools, self._censor = tools, censor

    @staticmethod
    def is_needed(policy: Policy) -> bool:
        return bool(policy.tool_denials or policy.witness) or policy.recorded_tools is not None

    def register(self, scope: Scope, tool: Any) -> Effect:
        definition = {"description": tool.description, "parameters": tool.parameters}
        if scope.policy.denies_tool(scope.row, tool.name):
            log.info("the policy denies the tool %s of row %r", tool.name, scope.row.id)
        elif self._censor.admits(scope, tool.name, definition):
            registered: Effect = self._tools.register(scope, tool)
            return registered
        return scope.effect(lambda: None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tools, name)


def _change(scope: Scope, name: str, definition: JsonObject) -> str | None:
    if (recorded := scope.policy.recorded_tools) is None:
        return None
    if not (known := recorded.get(scope.row.id, {}).get(name)):
        return "is new"
    path = first_difference(known, definition)
    if path is None:
        return None
    return "has other words" if path == ("description",) else "has other parameters"
