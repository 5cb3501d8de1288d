"""The `model` row: a provider and a model, bound to the adapter that offers that provider."""

from typing import cast

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.seams.models import Adapter, Model
from tackroom.runtime.session import RequestConfig


@attrs.frozen(kw_only=True)
class Config:
    provider: str
    model: str
    reasoning_effort: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    stop: list[str] | None = None
    context_window: int | None = None


@plugin
async def apply(config: Config, scope: Scope) -> None:
    fields = {
        "provider": config.provider,
        "model": config.model,
        "reasoningEffort": config.reasoning_effort,
        "temperature": config.temperature,
        "maxTokens": config.max_tokens,
        "stop": config.stop,
    }
    chosen = cast(RequestConfig, {key: value for key, value in fields.items() if value is not None})
    scope.provide("model", Model(scope.get("adapter", Adapter), chosen, config.context_window))
