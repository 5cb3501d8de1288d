"""A Messages server that refuses what Anthropic's does, and speaks in the types of its SDK."""

import re

from anthropic import types
from anthropic.types.beta import message_create_params as beta_params
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from .sdk_types import misfits
from .servers import Answer, Strict, digest, event, halves, problem, refuse, typed

BLOCK_EVENT = types.RawContentBlockDeltaEvent


class StrictAnthropic(Strict):
    """An answer may also be a list of content blocks.

    A signature covers its thinking, and the system text, tools and messages before it. As in the
    real service, Claude 5 shows no thinking unless asked to, and Claude 4.5 has no adaptive kind.
    """

    always_thinks = False
    events_before_a_fault = 4

    def refusal(self, seen):
        if not seen.headers.get("x-api-key"):
            return refuse(401, problem("authentication_error", "x-api-key header is required"))
        why = next(self._faults(seen), None)
        return why and refuse(400, problem("invalid_request_error", why))

    def answer(self, seen):
        blocks = super().answer(seen)
        return blocks if isinstance(blocks, Answer) else Answer(self._events(seen.body, blocks))

    def events(self, body, reply, number):
        blocks = []
        if reply.reasoning:
            blocks.append({"type": "thinking", "thinking": reply.reasoning})
        if reply.text:
            blocks.append({"type": "text", "text": reply.text})
        for index, (name, arguments) in enumerate(reply.calls(number)):
            call_id = f"toolu_{number}_{index}"
            blocks.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
        return self._events(body, blocks)

    def _faults(self, seen):
        body, thinking = dict(seen.body), seen.body.get("thinking", {})
        if seen.path != "/v1/messages" or seen.headers.get("anthropic-version") != "2023-06-01":
            yield "wrong path or version"
        body.pop("temperature", None)  # This version has it. The SDK's types are of a later one.
        is_beta = "thinking-binding-controls" in seen.headers.get("anthropic-beta", "")
        stable, beta = MessageCreateParamsStreaming, beta_params.MessageCreateParamsStreaming
        yield from misfits(body, beta if is_beta else stable)
        if not 1024 <= thinking.get("budget_tokens", 1024) < max(body["max_tokens"], 1025):
            yield "budget_tokens must be at least 1024, and below max_tokens"
        if self.always_thinks and thinking.get("type") == "disabled":
            yield '"thinking.type.disabled" is not supported for this model.'
        if body["model"].endswith("-4-5") and thinking.get("type") == "adaptive":
            yield "adaptive thinking is not supported on this model"
        for tool in body.get("tools", ()):
            if tool["input_schema"].keys() & {"oneOf", "allOf", "anyOf"}:
                yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
            if tool["input_schema"].get("type") != "object":
                yield "input_schema.type: Input should be 'object'"
        yield from self._transcript_faults(body, thinking)

    def _transcript_faults(self, body, thinking):
        roles = [message["role"] for message in body["messages"]]
        if roles != ["user", "assistant"] * (len(roles) // 2) + ["user"]:
            yield "roles must alternate, and start and end with the user"
        waiting, used = [], set()
        for position, message in enumerate(body["messages"]):
            blocks = message["content"]
            answered = [block.get("tool_use_id") for block in blocks]
            if answered[: len(waiting)] != waiting or any(answered[len(waiting) :]):
                yield "each tool_use needs its tool_result first in the next message"
            if not blocks or "thinking" in blocks[-1]["type"]:
                yield "a message cannot be empty or end in thinking"
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for block in blocks:
                if block["type"] == "text" and not block["text"].strip():
                    yield "text content blocks must be non-empty"
                if block["type"] == "tool_use":
                    if not re.fullmatch(r"[\w-]+", block["id"]) or block["id"] in used:
                        yield "tool_use ids must be plain and unique"
                    if not isinstance(block["input"], dict):
                        yield "input must be an object"
                    used.add(block["id"])
                if block["type"] == "thinking":
                    text, _, prefix = block["signature"].partition(".")
                    if text != digest(block["thinking"]):
                        yield "Invalid `signature` in `thinking` block"
                    if prefix != _prefix(body, position) and "block_binding" not in thinking:
                        yield "The block is bound to a different conversation"

    def _events(self, body, blocks):
        usage = types.Usage(
            input_tokens=10,
            output_tokens=1,
            cache_read_input_tokens=200,
            cache_creation_input_tokens=30,
        )
        message = types.Message(
            type="message", id="msg_1", role="assistant", model="m", content=[], usage=usage
        )
        yield typed(types.RawMessageStartEvent, "message_start", message=message)
        yield event("ping")
        for index, block in enumerate(blocks):
            start, deltas = _streamed(body, block)
            opening = types.RawContentBlockStartEvent
            yield typed(opening, "content_block_start", index=index, content_block=start)
            for delta in deltas:
                yield typed(BLOCK_EVENT, "content_block_delta", index=index, delta=delta)
            yield typed(types.RawContentBlockStopEvent, "content_block_stop", index=index)
        reason = "tool_use" if any(b["type"] == "tool_use" for b in blocks) else "end_turn"
        yield from last_events(reason)


def last_events(reason, stop_details=None):
    usage = {
        "input_tokens": None,
        "output_tokens": 7,
        "output_tokens_details": {"thinking_tokens": 3},
    }
    delta = {"stop_reason": reason, "stop_details": stop_details}
    yield typed(types.RawMessageDeltaEvent, "message_delta", delta=delta, usage=usage)
    yield typed(types.RawMessageStopEvent, "message_stop")


def _streamed(body, block):
    """A block as it starts, and its deltas."""

    def deltas(kind, key, text):
        return [{"type": kind, key: part} for part in halves(text)]

    if block["type"] == "text":
        return block | {"text": ""}, deltas("text_delta", "text", block["text"])
    if block["type"] == "tool_use":
        return block | {"input": {}}, deltas("input_json_delta", "partial_json", block["input"])
    if block["type"] != "thinking":
        return block, []
    is_current = re.match(r"claude-[a-z]+-5", body["model"])
    is_omitted = is_current and body.get("thinking", {}).get("display") != "summarized"
    text = "" if is_omitted else block["thinking"]
    signature = f"{digest(text)}.{_prefix(body, len(body['messages']))}"
    signed = {"type": "signature_delta", "signature": signature}
    start = block | {"thinking": "", "signature": ""}
    return start, [*deltas("thinking_delta", "thinking", text), signed]


def _prefix(body, length):
    return digest([body.get("system"), body.get("tools"), body["messages"][:length]])
