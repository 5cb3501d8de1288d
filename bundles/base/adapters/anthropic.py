"""The plugin `base/anthropic`, and the request of the Messages API."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.models import Route
from tackroom.runtime.session import Message, Request, RequestConfig

from .adapter import AdapterConfig, Extra, HttpAdapter
from .anthropic_reply import MessagesReader
from .tool_schemas import plain_tools
from .wire import Part, WireCache, call_arguments, call_id, document, dumps, identifier, result_text

VERSION = "2023-06-01"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
# What every model from Claude 4 on allows.
MAX_TOKENS = 32_000
WINDOW = 200_000
MIN_BUDGET = 1024
MAX_CALL_ID = 64
_THINKING = ("thinking", "redacted_thinking")
# From Claude 5 on, models think unasked. Asking an earlier one to would raise its cost.
_THINKS_UNASKED = re.compile(r"claude-(mythos|[a-z]+-([5-9]|[1-9]\d)\b)")


@attrs.frozen(kw_only=True)
class Config(AdapterConfig):
    cache: bool
    drop_stale_thinking: bool
    thinking_budget: int | None = None


class MessagesAdapter(HttpAdapter):
    path = "/v1/messages"
    reader = MessagesReader
    efforts = ("off", "low", "medium", "high", "xhigh", "max")
    extras = {
        "summaries": Extra(r"thinking\.(\w+\.)?display"),
        "unasked thinking": Extra(r"adaptive"),
    }

    def __init__(self, config: Config, scope: Scope) -> None:
        base_url = config.base_url.rstrip("/").removesuffix("/v1")
        super().__init__(attrs.evolve(config, base_url=base_url), scope)
        self._config = config
        self._wire = WireCache(_encode)

    def route(self, config: RequestConfig) -> Route:
        budget = self._config.thinking_budget or 0
        return Route({"maxTokens": max(MAX_TOKENS, budget + 8192)}, WINDOW)

    def headers(self, key: str) -> dict[str, str]:
        headers = {"anthropic-version": VERSION}
        if self._config.drop_stale_thinking:
            headers["anthropic-beta"] = BINDING_BETA
        if key:
            headers["x-api-key"] = key
        return headers

    def body(self, request: Request, effort: str | None, without: Collection[str]) -> bytes:
        config = request.config
        parts = self._wire.parts(request.messages, config["model"])
        cap = config.get("maxTokens") or self.route(config).defaults["maxTokens"]
        thinks = bool(_THINKS_UNASKED.search(config["model"])) or any(p.signed for p in parts)
        thinking = self._thinking(effort, cap, thinks and "unasked thinking" not in without)
        if thinking and thinking["type"] != "disabled" and "summaries" not in without:
            thinking["display"] = "summarized"  # By default, current models send no text of it.
        adaptive = thinking is not None and thinking["type"] == "adaptive"
        tools = [
            {"name": t["name"], "description": t["description"], "input_schema": t["parameters"]}
            for t in plain_tools(request.tools)
        ]
        fields = {
            "model": config["model"],
            "max_tokens": cap,
            "stream": True,
            "system": request.system if request.system.strip() else None,
            "tools": tools or None,
            "temperature": config.get("temperature"),
            "stop_sequences": config.get("stop") or None,
            "cache_control": {"type": "ephemeral"} if self._config.cache else None,
            "thinking": thinking,
            "output_config": {"effort": effort} if effort and adaptive else None,
        }
        return document(fields, list(_merged(parts)))

    def _thinking(self, effort: str | None, cap: int, thinks: bool) -> dict[str, Any] | None:
        """`thinks` says that the model does so even if the request is silent about it."""
        budget, drop = self._config.thinking_budget, self._config.drop_stale_thinking
        if budget and budget >= cap:  # A side call has a small cap, and must have room to answer.
            budget = cap // 2
        thinking: dict[str, Any]
        if effort == "off" or (budget is not None and budget < MIN_BUDGET):
            return {"type": "disabled"}
        if budget:
            thinking = {"type": "enabled", "budget_tokens": budget}
        elif effort or thinks:
            thinking = {"type": "adaptive"}
        else:
            return None
        if drop:
            thinking["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
        return thinking


def _encode(message: Message, model: str) -> Part:
    blocks = list(_blocks(message))
    while blocks and blocks[-1]["type"] in _THINKING:  # It was cut off, and may not end a message.
        blocks.pop()
    if not blocks and message["role"] == "user":
        blocks = [{"type": "text", "text": "(empty)"}]
    thought = any(block["type"] in _THINKING for block in blocks)
    signed = thought and message["source"].get("model") == model
    without_brackets = dumps(blocks)[1:-1]  # So that `_merged` can join messages of one role.
    return Part(message["role"], without_brackets, signed)


def _blocks(message: Message) -> Iterator[JsonObject]:
    source = message["source"]
    state = source.get("replayState", {}) if source.get("provider") == "anthropic" else {}
    seals = iter(state.get("seals", ()))
    for block in message["content"]:
        if block["type"] == "tool-call":
            name, use_id = identifier(block["name"]), call_id(block["id"], MAX_CALL_ID)
            _, given = call_arguments(block["arguments"])
            yield {"type": "tool_use", "id": use_id, "name": name, "input": given}
        elif block["type"] == "tool-result":
            yield {
                "type": "tool_result",
                "tool_use_id": call_id(block["toolCallId"], MAX_CALL_ID),
                "content": result_text(block["content"]),
                **({"is_error": True} if block.get("isError") else {}),
            }
        elif block["type"] == "reasoning":
            seal: JsonObject = next(seals, {})
            if "data" in seal:
                yield {"type": "redacted_thinking", **seal}
            elif seal.get("signature"):
                yield {"type": "thinking", "thinking": block["text"], **seal}
        elif block["text"].strip():
            yield {"type": "text", "text": block["text"]}


def _merged(parts: Sequence[Part]) -> Iterator[bytes]:
    """One message for each run of a role. The log already puts results ahead of other text."""
    for role, run in itertools.groupby(parts, lambda part: part.role):
        content = b",".join([part.data for part in run])
        yield b'{"role":"%b","content":[%b]}' % (role.encode(), content)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("adapter", MessagesAdapter(config, scope))
