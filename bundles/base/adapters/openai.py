"""The plugin `base/openai`, for OpenAI and for the servers that speak its protocol."""

from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, plugin

from .adapter import AdapterConfig
from .chat import ChatAdapter, ChatDialect, plain_effort

_EFFORTS = ("off", "none", "minimal", "low", "medium", "high", "xhigh", "max")


def _template_switch(effort: str) -> JsonObject:
    """A chat template reads one of these two names, depending on the model."""
    on = effort not in ("off", "none")
    switch = {"chat_template_kwargs": {"enable_thinking": on, "thinking": on}}
    return {**switch, **plain_effort(effort)} if on else switch


def _router_effort(effort: str) -> JsonObject:
    return {"reasoning": {"effort": plain_effort(effort)["reasoning_effort"]}}


DIALECTS = {
    "openai": ChatDialect(
        plain_effort, _EFFORTS, needs_key=True, cap_field="max_completion_tokens"
    ),
    "openrouter": ChatDialect(_router_effort, _EFFORTS, needs_key=True),
    "ollama": ChatDialect(plain_effort, ("off", "none", "low", "medium", "high", "max")),
    "vllm": ChatDialect(_template_switch, _EFFORTS, alternates=True),
    "llama.cpp": ChatDialect(_template_switch, _EFFORTS, alternates=True),
    "generic": ChatDialect(),
}


@attrs.frozen(kw_only=True)
class Config(AdapterConfig):
    provider: str
    dialect: str
    headers: dict[str, str] | None = attrs.field(default=None, repr=False)
    extra_body: dict[str, Any] | None = None


@plugin
async def apply(config: Config, scope: Scope) -> None:
    dialect = DIALECTS[config.dialect]
    adapter = ChatAdapter(config, scope, config.provider, dialect, config.extra_body or {})
    adapter.extra_headers = config.headers or {}
    scope.provide("adapter", adapter)
