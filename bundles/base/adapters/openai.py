"""The plugin `base/openai`, for OpenAI and for the servers that speak its protocol."""

import re
from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.models import Route, Stream
from tackroom.runtime.session import Request, RequestConfig

from .adapter import AdapterConfig
from .chat import ChatAdapter, ChatDialect, plain_effort
from .responses import ResponsesAdapter

_EFFORTS = ("off", "none", "minimal", "low", "medium", "high", "xhigh", "max")
_OWN_ADDRESS = re.compile(r"https://(\w+\.)?api\.openai\.com(:443)?/v1/*", re.IGNORECASE)
# The Responses API refuses these, so a row that sends one was written for chat completions.
_CHAT_FIELDS = frozenset(
    {
        "frequency_penalty",
        "presence_penalty",
        "logit_bias",
        "logprobs",
        "seed",
        "n",
        "stop",
        "max_tokens",
        "max_completion_tokens",
        "reasoning_effort",
        "response_format",
        "verbosity",
        "modalities",
        "prediction",
        "web_search_options",
    }
)
# Google's documented stand-in for the signature of a call that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def _template_switch(effort: str) -> JsonObject:
    """A chat template reads one of these two names, depending on the model."""
    on = effort not in ("off", "none")
    switch = {"chat_template_kwargs": {"enable_thinking": on, "thinking": on}}
    return {**switch, **plain_effort(effort)} if on else switch


def _router_effort(effort: str) -> JsonObject:
    return {"reasoning": {"effort": plain_effort(effort)["reasoning_effort"]}}


DIALECTS = {
    "openai": ChatDialect(
        plain_effort, _EFFORTS, needs_key=True, cap_field="max_completion_tokens", max_call_id=40
    ),
    "gemini": ChatDialect(
        plain_effort,
        ("off", "none", "minimal", "low", "medium", "high"),
        needs_key=True,
        unsigned_call=_UNSIGNED,
    ),
    "openrouter": ChatDialect(
        _router_effort, _EFFORTS, needs_key=True, caches_if_asked=("anthropic/", "~anthropic/")
    ),
    "ollama": ChatDialect(plain_effort, ("off", "none", "low", "medium", "high", "max")),
    "vllm": ChatDialect(_template_switch, _EFFORTS, alternates=True),
    "llama.cpp": ChatDialect(_template_switch, _EFFORTS, alternates=True),
    "generic": ChatDialect(),
}


@attrs.frozen(kw_only=True)
class Config(AdapterConfig):
    provider: str
    dialect: str
    api: str | None = None
    cache: bool = True
    headers: dict[str, str] | None = attrs.field(default=None, repr=False)
    extra_body: dict[str, Any] | None = None

    def api_for(self, request: RequestConfig) -> str:
        """Unless `api` is set, whatever needs chat completions goes on using it."""
        if self.api:
            return self.api
        needs_chat = request.get("stop") or not _CHAT_FIELDS.isdisjoint(self.extra_body or ())
        is_openai = _OWN_ADDRESS.fullmatch(self.base_url.strip())
        return "responses" if is_openai and not needs_chat else "chat"


class EitherApi:
    """Hands each request to the adapter of the API that suits it."""

    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, dialect = config, DIALECTS[config.dialect]
        if not config.cache:
            dialect = dialect._replace(caches_if_asked=())
        given = config, scope, config.provider, dialect, config.extra_body or {}
        self._adapters = {"chat": ChatAdapter(*given), "responses": ResponsesAdapter(*given)}
        for adapter in self._adapters.values():
            adapter.extra_headers = config.headers or {}

    def route(self, config: RequestConfig) -> Route:
        return self._adapters[self._config.api_for(config)].route(config)

    def stream(self, request: Request) -> Stream:
        return self._adapters[self._config.api_for(request.config)].stream(request)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("adapter", EitherApi(config, scope))
