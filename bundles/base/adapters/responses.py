"""The request of OpenAI's Responses API. Each one carries the whole conversation."""

import functools
from collections.abc import Collection, Iterator

from tackroom.runtime import JsonObject, Scope
from tackroom.runtime.seams.models import Route
from tackroom.runtime.session import Block, Message, Request, RequestConfig

from .adapter import AdapterConfig, Extra, HttpAdapter
from .chat import NO_CACHING, ChatDialect
from .failures import CallFailed
from .responses_reply import ResponsesReader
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

MIN_TOKENS = 16
MAX_CALL_ID = 64
# Each of these would show the model something that the log does not have.
_RESERVED = ("input", "instructions", "tools", "previous_response_id", "conversation", "prompt")


class ResponsesAdapter(HttpAdapter):
    path = "/responses"
    reader = ResponsesReader
    extras = {
        # Only the organisation that got encrypted reasoning can send it back.
        "earlier reasoning": Extra(
            r"invalid_encrypted_content|encrypted content.{0,200} could not be|'rs_\w+'",
            is_lasting=False,
        ),
        "encrypted reasoning": Extra(r"encrypted content is not supported|param\w*\W+include\b"),
        # An organisation must be verified to get them, and a model must be one that reasons.
        "summaries": Extra(r"reasoning[. ]summar|param\w*\W+reasoning\b"),
        "caching": NO_CACHING,
    }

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
        self._wire = WireCache(functools.partial(self._encode, with_reasoning=True))
        self._bare_wire = WireCache(functools.partial(self._encode, with_reasoning=False))

    def route(self, config: RequestConfig) -> Route:
        return self._dialect.route

    def body(self, request: Request, effort: str | None, without: Collection[str]) -> bytes:
        config = request.config
        if config.get("stop"):
            message = f"row {self._row!r} uses the Responses API, which has no stop sequences"
            raise CallFailed("INVALID_CONFIG", f"{message}; unset model.config.stop, or its `api`")
        effort = "none" if effort == "off" else effort
        wants_summary = effort != "none" and "summaries" not in without
        wants_encrypted = "encrypted reasoning" not in without
        cap = config.get("maxTokens")
        # Unless `strict` is off, the provider makes every optional argument a required one.
        tools = [{"type": "function", **t, "strict": False} for t in plain_tools(request.tools)]
        defaults = {
            "store": False,
            "include": ["reasoning.encrypted_content"] if wants_encrypted else None,
            "reasoning": {"summary": "auto"} if wants_summary else None,
            **self._dialect.caching(config["model"], without),
        }
        logged = {
            "model": config["model"],
            "stream": True,
            "instructions": request.system or None,
            "tools": tools or None,
            "max_output_tokens": max(cap, MIN_TOKENS) if cap else None,
            "temperature": config.get("temperature"),
            "reasoning": {"effort": effort} if effort else None,
        }
        wire = self._bare_wire if "earlier reasoning" in without else self._wire
        items = [part.data for part in wire.parts(request.messages, config["model"])]
        return document(laid_over(defaults | self._extra_body, logged), items, key="input")

    def _encode(self, message: Message, model: str, *, with_reasoning: bool) -> Part:
        source = message["source"]
        is_own = source.get("provider") == self._provider
        marks = source.get("replayState", {}).get("items", {}) if is_own else {}
        with_ids = with_reasoning and source.get("model") == model and _can_replay(marks)
        items = list(_items(message, marks, with_ids))
        while items and items[-1]["type"] == "reasoning":  # What it led to was cut off.
            items.pop()
        return Part(message["role"], b",".join(map(dumps, items)))


def _can_replay(marks: JsonObject) -> bool:
    """With nothing stored, a reasoning item that is only an id names nothing, and is refused."""
    thoughts = marks.get("reasoning", ())
    return all("encrypted_content" in item or "content" in item for item in thoughts)


def _items(message: Message, marks: JsonObject, with_ids: bool) -> Iterator[JsonObject]:
    """A message's items. `marks` are the fields of each that its block does not hold, by kind.

    The provider ties a reply's items together by their ids, so either all ids go back or none.
    """
    remaining = {kind: iter(listed) for kind, listed in marks.items()}
    for block in message["content"]:
        mark: JsonObject = next(remaining.get(block["type"], iter(())), {})
        if not with_ids:
            mark = {"phase": mark["phase"]} if "phase" in mark else {}
        if item := _item(message["role"], block, mark):
            yield item


def _item(role: str, block: Block, mark: JsonObject) -> JsonObject | None:
    if block["type"] == "tool-call":
        return {
            "type": "function_call",
            **mark,
            "call_id": call_id(block["id"], MAX_CALL_ID),
            "name": identifier(block["name"]),
            "arguments": call_arguments(block["arguments"])[0],
        }
    if block["type"] == "tool-result":
        return {
            "type": "function_call_output",
            "call_id": call_id(block["toolCallId"], MAX_CALL_ID),
            "output": result_text(block["content"]),
        }
    if block["type"] == "reasoning":
        return {"type": "reasoning", "summary": [], **mark} if mark else None
    if "id" in mark:
        content = [{"type": "output_text", "text": block["text"], "annotations": []}]
        return {"type": "message", "role": role, **mark, "status": "completed", "content": content}
    if block["text"] or role == "user":
        return {"type": "message", "role": role, **mark, "content": block["text"]}
    return None
