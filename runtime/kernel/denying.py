"""Holds the service `tools` to the policy's `deny.tools`, whichever plugin provides it."""

from typing import Any

from .scope import Effect, Scope, log

TOOLS = "tools"


class DenyingTools:
    """Stands before the service, and lets no denied tool be registered with it."""

    def __init__(self, tools: Any) -> None:
        self._tools = tools

    def register(self, scope: Scope, tool: Any) -> Effect:
        if not scope.policy.denies_tool(scope.row, tool.name):
            registered: Effect = self._tools.register(scope, tool)
            return registered
        log.info("the policy denies the tool %s of row %r", tool.name, scope.row.id)
        return scope.effect(lambda: None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tools, name)
