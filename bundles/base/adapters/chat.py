"""The chat-completions request, and how each server's dialect of it differs."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from tackroom.runtime import JsonObject, Scope
from tackroom.runtime.seams.models import Route
from tackroom.runtime.session import Failure, Message, Request, RequestConfig, text_of

from .adapter import AdapterConfig, Extra, HttpAdapter
from .chat_reply import ChatReader
from .tool_schemas import plain_tools
from .wire import (
    Part,
    WireCache,
    call_arguments,
    call_id,
    document,
    dumps,
    identifier,
    laid_over,
    result_text,
)

_RESERVED = ("messages", "tools", "functions")
# OpenRouter finds no endpoint for some Claude models once it is asked to cache.
NO_CACHING = Extra(r"automatic caching|cache[ _]control")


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
    caches_if_asked: tuple[str, ...] = ()  # The starts of the names of such models.
    max_call_id: int | None = None
    unsigned_call: JsonObject | None = None  # The `extra_content` of a call that it did not make.

    def caching(self, model: str, without: Collection[str]) -> JsonObject:
        """The field that asks to cache a request up to its end, for a model that needs asking."""
        needs_asking = model.startswith(self.caches_if_asked) and "caching" not in without
        return {"cache_control": {"type": "ephemeral"}} if needs_asking else {}


class ChatAdapter(HttpAdapter):
    path = "/chat/completions"
    reader = ChatReader
    extras = {"caching": NO_CACHING}

    def __init__(
        self,
        config: AdapterConfig,
        scope: Scope,
        provider: str,
        dialect: ChatDialect,
        extra_body: JsonObject,
    ) -> None:
        super().__init__(config, scope)
        self.efforts, self.needs_key = dialect.efforts, dialect.needs_key
        self._provider, self._dialect = provider, dialect
        self._extra_body = {key: item for key, item in extra_body.items() if key not in _RESERVED}
        self._wire = WireCache(self._encode)

    def route(self, config: RequestConfig) -> Route:
        return self._dialect.route

    def body(self, request: Request, effort: str | None, without: Collection[str]) -> bytes:
        config = request.config
        tools = [{"type": "function", "function": tool} for tool in plain_tools(request.tools)]
        logged = {
            "model": config["model"],
            "stream": True,
            "tools": tools or None,
            self._dialect.cap_field: config.get("maxTokens"),
            "temperature": config.get("temperature"),
            "stop": config.get("stop") or None,
            **(self._dialect.thinking(effort) if effort else {}),
        }
        defaults = {
            "stream_options": {"include_usage": True},
            **self._dialect.caching(config["model"], without),
        }
        fields = laid_over(defaults | self._extra_body, logged)
        system = [dumps({"role": "system", "content": request.system})] if request.system else []
        parts = self._wire.parts(request.messages, config["model"])
        messages = _alternating(parts) if self._dialect.alternates else [p.data for p in parts]
        return document(fields, [*system, *messages])

    def way_out(self, failure: Failure) -> str | None:
        if "v1/responses" in failure["message"]:
            return f"patch the row with `{{id: {self._row}, merge: {{api: responses}}}}`"
        return super().way_out(failure)

    def _encode(self, message: Message, model: str) -> Part:
        wire: dict[str, Any] = {"role": message["role"], "content": text_of(message["content"])}
        signatures = self._signatures(message, model)
        for block in message["content"]:
            if block["type"] == "tool-result":
                text = result_text(block["content"])
                answered = self._call_id(block["toolCallId"])
                wire = {"role": "tool", "tool_call_id": answered, "content": text}
            elif block["type"] == "tool-call":
                arguments, _ = call_arguments(block["arguments"])
                function = {"name": identifier(block["name"]), "arguments": arguments}
                call: dict[str, Any] = {
                    "id": self._call_id(block["id"]),
                    "type": "function",
                    "function": function,
                }
                if signature := signatures.get(block["id"]):
                    call["extra_content"] = signature
                wire.setdefault("tool_calls", []).append(call)
        if message["role"] == "assistant":
            wire |= self._reasoning(message, model)
            if not any(value for key, value in wire.items() if key != "role"):
                return Part("assistant", b"")
        return Part(wire["role"], dumps(wire))

    def _call_id(self, logged: str) -> str:
        limit = self._dialect.max_call_id
        return call_id(logged, limit) if limit else logged

    def _signatures(self, message: Message, model: str) -> JsonObject:
        """The `extra_content` of a message's calls, by id. Gemini demands one on the first."""
        source = message["source"]
        if (source.get("provider"), source.get("model")) == (self._provider, model):
            own: JsonObject = source.get("replayState", {}).get("extraContent", {})
            if own:
                return own
        ids = [block["id"] for block in message["content"] if block["type"] == "tool-call"]
        return {ids[0]: self._dialect.unsigned_call} if ids else {}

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
