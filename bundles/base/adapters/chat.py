"""The chat-completions request, and how each server's dialect of it differs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tackroom.runtime import JsonObject, Scope
from tackroom.runtime.seams.models import Route
from tackroom.runtime.session import Message, Request, RequestConfig, text_of

from .adapter import AdapterConfig, HttpAdapter
from .chat_reply import ChatReader
from .wire import Part, WireCache, call_arguments, document, dumps, identifier, result_text

_RESERVED = ("messages", "tools", "functions")


def plain_effort(effort: str) -> JsonObject:
    return {"reasoning_effort": "none" if effort == "off" else effort}


class ChatDialect(NamedTuple):
    thinking: Callable[[str], JsonObject] = plain_effort  # The fields that ask for an effort.
    efforts: Sequence[str] | None = None
    needs_key: bool = False
    cap_field: str = "max_tokens"
    route: Route = Route()
    wants_reasoning: bool = False  # Every assistant message carries `reasoning_content`.
    alternates: bool = False  # Its chat templates may refuse two user messages in a row.


class ChatAdapter(HttpAdapter):
    path = "/chat/completions"
    reader = ChatReader

    def __init__(
        self,
        config: AdapterConfig,
        scope: Scope,
        provider: str,
        dialect: ChatDialect,
        extra: JsonObject,
    ) -> None:
        super().__init__(config, scope)
        self.efforts, self.needs_key = dialect.efforts, dialect.needs_key
        self._provider, self._dialect = provider, dialect
        self._extra = {key: value for key, value in extra.items() if key not in _RESERVED}
        self._wire = WireCache(self._encode)

    def route(self, config: RequestConfig) -> Route:
        return self._dialect.route

    def body(self, request: Request, effort: str | None) -> bytes:
        config = request.config
        logged = {
            "model": config["model"],
            "stream": True,
            "tools": [{"type": "function", "function": tool} for tool in request.tools] or None,
            self._dialect.cap_field: config.get("maxTokens"),
            "temperature": config.get("temperature"),
            "stop": config.get("stop") or None,
            **(self._dialect.thinking(effort) if effort else {}),
        }
        fields = {"stream_options": {"include_usage": True}, **self._extra}
        for key, value in logged.items():
            if isinstance(value, dict) and isinstance(fields.get(key), dict):
                fields[key] = {**fields[key], **value}
            elif value is not None:
                fields[key] = value
        system = [dumps({"role": "system", "content": request.system})] if request.system else []
        parts = self._wire.parts(request.messages, config["model"])
        messages = _alternating(parts) if self._dialect.alternates else [p.data for p in parts]
        return document(fields, [*system, *messages])

    def _encode(self, message: Message, model: str) -> Part:
        wire: dict[str, Any] = {"role": message["role"], "content": text_of(message["content"])}
        for block in message["content"]:
            if block["type"] == "tool-result":
                text = result_text(block["content"])
                wire = {"role": "tool", "tool_call_id": block["toolCallId"], "content": text}
            elif block["type"] == "tool-call":
                arguments, _ = call_arguments(block["arguments"])
                function = {"name": identifier(block["name"]), "arguments": arguments}
                call = {"id": block["id"], "type": "function", "function": function}
                wire.setdefault("tool_calls", []).append(call)
        if message["role"] == "assistant":
            wire |= self._reasoning(message, model)
            if not any(value for key, value in wire.items() if key != "role"):
                return Part("assistant", b"")
        return Part(wire["role"], dumps(wire))

    def _reasoning(self, message: Message, model: str) -> JsonObject:
        """The fields that give a model its own reasoning back."""
        source = message["source"]
        text = "".join(b["text"] for b in message["content"] if b["type"] == "reasoning")
        if self._dialect.wants_reasoning:
            return {"reasoning_content": text}
        if source.get("provider") != self._provider:
            return {}
        state = source.get("replayState", {})
        fields = {state["reasoningField"]: text} if "reasoningField" in state else {}
        if "reasoningDetails" in state and source.get("model") == model:  # They may be signed.
            fields["reasoning_details"] = state["reasoningDetails"]
        return fields


def _alternating(parts: Sequence[Part]) -> Iterator[bytes]:
    """Join each run of user messages into one, by splicing their JSON strings."""
    head, tail = b'{"role":"user","content":"', b'"}'
    for role, run in itertools.groupby(parts, lambda part: part.role):
        if role == "user":
            yield head + rb"\n\n".join(p.data[len(head) : -len(tail)] for p in run) + tail
        else:
            yield from (part.data for part in run)
