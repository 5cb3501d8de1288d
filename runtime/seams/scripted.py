"""The fake that ships beside the model seam: replies from a script, with no network."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import TackroomError
from ..session import Block, Failure, Request, RequestConfig
from ..values import JsonObject
from .models import Chunk, ModelCall, Route, Stream, stand_in

__all__ = ["Reply", "Script", "scripted_model"]

PROVIDER = "scripted"  # The name under which a profile's row offers a script.
SIDE_REPLY = "Short answer"
_STATUS_CODES = {400: "INVALID_REQUEST", 401: "AUTH", 402: "QUOTA", 403: "AUTH", 429: "RATE_LIMIT"}
_FAULT_CODES = {
    "cut": "STREAM_CLOSED",
    "stall": "TIMEOUT",
    "bad_json": "MALFORMED_RESPONSE",
    "empty": "EMPTY_RESPONSE",
}
_KINDS: Mapping[str, tuple[tuple[type, ...], str]] = {
    "text": ((str,), "a string"),
    "reasoning": ((str,), "a string"),
    "tool_calls": ((list, tuple), "a list of {name, arguments}"),
    "chunks": ((int,), "a whole number"),
    "repeat": ((int,), "a whole number"),
    "status": ((int,), "an HTTP status"),
    "retry_after": ((int, float), "a number of seconds"),
    "fault": ((str,), "a string"),
}


class Reply(NamedTuple):
    """One entry of a script. In a call's `arguments`, `{n}` becomes the request's number."""

    text: str = ""
    reasoning: str = ""
    tool_calls: Sequence[JsonObject] = ()  # `arguments` is an object, or text sent verbatim.
    chunks: int = 2
    repeat: int = 1
    status: int = 200
    retry_after: int | None = None
    fault: str | None = None

    def calls(self, number: int) -> Iterator[tuple[str, str]]:
        """Each call's name and argument text."""
        for call in self.tool_calls:
            given = call.get("arguments", {})
            text = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
            yield call["name"], text.replace("{n}", str(number))


def _parse(fields: JsonObject, number: int) -> Reply:
    def mistake(what: str, hint: str) -> TackroomError:
        return TackroomError("INVALID_VALUE", f"scripted reply {number} {what}", hint)

    if not isinstance(fields, Mapping):
        raise mistake("is not a mapping", 'give a list such as [{"text": "Hello."}]')
    for key, value in fields.items():
        if key not in _KINDS:
            raise mistake(f"has the unknown key {key!r}", f"use {', '.join(_KINDS)}")
        kinds, words = _KINDS[key]
        is_unset = value is None and key in ("text", "reasoning", "retry_after", "fault")
        if not is_unset and not isinstance(value, kinds):
            raise mistake(f"has {value!r} as its `{key}`", f"give {words}")
    reply = Reply(**fields)
    if reply.fault and reply.fault not in _FAULT_CODES:
        raise mistake(f"has the unknown fault {reply.fault!r}", f"use {', '.join(_FAULT_CODES)}")
    for call in reply.tool_calls:
        if not isinstance(call, Mapping) or "name" not in call:
            raise mistake("has a call without a name", "`tool_calls` lists {name, arguments}")
    return reply


def split(text: str, parts: int) -> list[str]:
    parts = min(parts, len(text))
    return [text[len(text) * i // parts : len(text) * (i + 1) // parts] for i in range(parts)]


class Script:
    """An adapter that plays replies in order, and fails once they run out."""

    def __init__(self, replies: Iterable[JsonObject]) -> None:
        parsed = [_parse(reply, number) for number, reply in enumerate(replies, 1)]
        self._replies = (reply for reply in parsed for _ in range(reply.repeat))
        self._numbers = itertools.count(1)

    def take(self) -> tuple[int, Reply | None]:
        """The next request's number, from 1, and its reply."""
        return next(self._numbers), next(self._replies, None)

    def route(self, config: RequestConfig) -> Route:
        return Route()

    async def stream(self, request: Request) -> Stream:
        number, reply = self.take()
        if failure := _failure(reply):
            yield {"type": "finish", "reason": {"kind": "error", "failure": failure}}
        elif reply:
            for chunk in _chunks(reply, number, len(request.messages)):
                yield chunk


def scripted_model(replies: Iterable[JsonObject]) -> Callable[[ModelCall, object], Stream]:
    """An `llm/stream` listener that plays replies. Summaries and titles use none of them up."""
    script = Script(replies)

    def answer(call: ModelCall) -> Stream:
        return (Script([{"text": SIDE_REPLY}]) if call.purpose else script).stream(call.request)

    return stand_in(answer)


def _failure(reply: Reply | None) -> Failure | None:
    if reply is None:
        return {"code": "INVALID_REQUEST", "message": "the script has no more replies"}
    if reply.fault:
        return {"code": _FAULT_CODES[reply.fault], "message": "scripted fault"}
    if reply.status == 200:
        return None
    other = "SERVER" if reply.status >= 500 else f"HTTP_{reply.status}"
    code = _STATUS_CODES.get(reply.status, other)
    failure: Failure = {"code": code, "message": "scripted error", "status": reply.status}
    if reply.retry_after:
        failure["providerRetryAfterMs"] = reply.retry_after * 1000
    return failure


def _chunks(reply: Reply, number: int, depth: int) -> Iterator[Chunk]:
    blocks: list[Block] = []
    if reply.reasoning:
        blocks.append({"type": "reasoning", "text": reply.reasoning})
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for position, (name, arguments) in enumerate(reply.calls(number)):
        call_id = f"call_{depth}_{number}_{position}"
        blocks.append({"type": "tool-call", "id": call_id, "name": name, "arguments": arguments})
    for index, block in enumerate(blocks):
        if block["type"] == "tool-call":
            yield {"type": "block-start", "index": index, "blockType": "tool-call"}
            yield {
                "type": "tool-call-delta",
                "index": index,
                "id": block["id"],
                "name": block["name"],
                "argumentsDelta": block["arguments"],
            }
        elif block["type"] != "tool-result":
            yield {"type": "block-start", "index": index, "blockType": block["type"]}
            for part in split(block["text"], reply.chunks):
                if block["type"] == "text":
                    yield {"type": "text-delta", "index": index, "text": part}
                else:
                    yield {"type": "reasoning-delta", "index": index, "text": part}
        yield {"type": "block-end", "index": index, "block": block}
    yield {"type": "finish", "reason": {"kind": "tool-calls" if reply.tool_calls else "stop"}}
