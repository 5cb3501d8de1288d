"""The plugin `base/deepseek`."""

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.models import Route

from .adapter import AdapterConfig
from .chat import ChatAdapter, ChatDialect


def _thinking(effort: str) -> JsonObject:
    if effort == "off":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": effort}


DEEPSEEK = ChatDialect(
    _thinking,
    ("off", "low", "high", "max"),
    needs_key=True,
    route=Route({"maxTokens": 256_000, "reasoningEffort": "high"}, 1_000_000),
    wants_reasoning=True,
)


@plugin
async def apply(config: AdapterConfig, scope: Scope) -> None:
    scope.provide("adapter", ChatAdapter(config, scope, "deepseek", DEEPSEEK, {}))
