"""Servers that refuse what OpenAI's and Google's do, and speak in the types of OpenAI's SDK."""

import copy
import itertools
import re

from openai.types import responses
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from tackroom.compiler.testing.mock_server import transcript_error

from .sdk_types import misfits
from .servers import Strict, data, digest, halves, refuse, typed

UNSIGNED = "skip_thought_signature_validator"
REFUSED_AT_ROOT = {"oneOf", "anyOf", "allOf", "enum", "not"}


def invalid(message, param=None, code=None, status=400):
    error = {"message": message, "type": "invalid_request_error", "param": param, "code": code}
    return refuse(status, {"error": error})


class StrictOpenAI(Strict):
    """Serves both APIs. `gpt-4.1` does not reason, and `gpt-6` cannot stop.

    Encrypted reasoning is bound to the API key. `is_verified` says whether it may be summarised.
    """

    is_verified = True

    def refusal(self, seen):
        self._key = seen.headers.get("authorization")
        if not self._key:
            return invalid("You didn't provide an API key.", status=401)
        if seen.path.endswith("/responses"):
            return next(self._responses_faults(seen.body), None)
        return next(_chat_faults(seen.body), None)

    def events(self, body, reply, number):
        if "messages" in body:
            return _chat_events(body, reply, number)
        return _response_events(self._output(body, reply, number))

    def _responses_faults(self, body):
        yield from map(invalid, misfits(body, ResponseCreateParamsStreaming))
        yield from _tool_faults(body.get("tools", ()))
        model, reasoning = body["model"], body.get("reasoning", {})
        if body.get("max_output_tokens", 16) < 16:
            yield invalid("Expected a value >= 16", "max_output_tokens")
        if model == "gpt-4.1" and body.get("include"):
            yield invalid("Encrypted content is not supported with this model.", "include")
        if model == "gpt-4.1" and reasoning:
            param = f"reasoning.{'effort' if 'effort' in reasoning else 'summary'}"
            yield invalid(f"Unsupported parameter: '{param}' is not supported.", param)
        if model.startswith("gpt-6") and reasoning.get("effort") == "none":
            message = f"Unsupported value: 'none' is not supported with the '{model}' model."
            yield invalid(message, "reasoning.effort")
        if "summary" in reasoning and not self.is_verified:
            message = "Your organization must be verified to generate reasoning summaries."
            yield invalid(message, "reasoning.summary")
        yield from self._input_faults(body["input"])

    def _input_faults(self, items):
        """An item's id is KIND_REPLY_PLACE. REPLY ends in `r` if that reply had reasoning."""
        ids = [item.get("id", "") for item in items]
        for item, following in zip(items, [*ids[1:], ""], strict=True):
            reply = "".join(item.get("id", "").split("_")[1:2])
            if item["type"] == "reasoning":
                if "encrypted_content" not in item:
                    yield invalid(f"Item with id '{item['id']}' not found.", "input", status=404)
                if item["encrypted_content"] != digest([item["id"], self._key]):
                    message = "The encrypted content could not be verified."
                    yield invalid(message, code="invalid_encrypted_content")
                if f"_{reply}_" not in following:
                    yield invalid("An item was provided without its required following item.")
            elif reply.endswith("r") and f"rs_{reply}_0" not in ids:
                yield invalid("An item was provided without its required reasoning item.")
        made = [item["call_id"] for item in items if item["type"] == "function_call"]
        if made != [item["call_id"] for item in items if item["type"] == "function_call_output"]:
            yield invalid("No tool output found for a function call.", "input")
        if any(len(call_id) > 64 for call_id in made):
            yield invalid("Invalid 'call_id': string too long.")

    def _output(self, body, reply, number):
        name, items = f"{number}{'r' if reply.reasoning else ''}", []
        if reply.reasoning:
            texts = reply.reasoning.split("\n\n") if "summary" in body.get("reasoning", ()) else []
            summary = [{"type": "summary_text", "text": text} for text in texts]
            items.append({"type": "reasoning", "id": f"rs_{name}_0", "summary": summary})
            if "reasoning.encrypted_content" in body.get("include", ()):
                items[0]["encrypted_content"] = digest([items[0]["id"], self._key])
        if reply.text:
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            phase = "commentary" if reply.tool_calls else "final_answer"
            fields = {"role": "assistant", "status": "completed", "phase": phase}
            items.append({"type": "message", "id": f"msg_{name}_0", "content": content, **fields})
        for place, (tool, arguments) in enumerate(reply.calls(number)):
            ids = {"id": f"fc_{name}_{place}", "call_id": f"call_{number}_{place}"}
            items.append({"type": "function_call", "name": tool, "arguments": arguments, **ids})
        return items


def response(output=(), **fields):
    usage = responses.ResponseUsage(
        input_tokens=100,
        input_tokens_details={"cached_tokens": 60, "cache_write_tokens": 30},
        output_tokens=20,
        output_tokens_details={"reasoning_tokens": 5},
        total_tokens=120,
    )
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    identity = {"id": "resp_1", "object": "response", "created_at": 0, "model": "m"}
    return responses.Response(output=list(output), usage=usage, **identity, **settings, **fields)


def _response_events(output):
    numbers = itertools.count()

    def event(model, kind, **fields):
        return typed(model, f"response.{kind}", sequence_number=next(numbers), **fields)

    yield event(responses.ResponseCreatedEvent, "created", response=response())
    for index, item in enumerate(output):
        empty = {"summary": [], "encrypted_content": "unfinished", "content": [], "arguments": ""}
        start = item | {key: value for key, value in empty.items() if key in item}
        added = responses.ResponseOutputItemAddedEvent
        yield event(added, "output_item.added", output_index=index, item=start)
        for model, kind, fields in _item_deltas(item):
            yield event(model, kind, output_index=index, item_id=item["id"], **fields)
        done = responses.ResponseOutputItemDoneEvent
        yield event(done, "output_item.done", output_index=index, item=item)
    whole = response(output, status="completed")
    yield event(responses.ResponseCompletedEvent, "completed", response=whole)


def _item_deltas(item):
    for index, part in enumerate(item.get("summary", ())):
        opened = {"summary_index": index, "part": part | {"text": ""}}
        yield (
            responses.ResponseReasoningSummaryPartAddedEvent,
            "reasoning_summary_part.added",
            opened,
        )
        for half in halves(part["text"]):
            model = responses.ResponseReasoningSummaryTextDeltaEvent
            yield model, "reasoning_summary_text.delta", {"summary_index": index, "delta": half}
    for index, part in enumerate(item.get("content", ())):
        for half in halves(part["text"]):
            fields = {"content_index": index, "delta": half, "logprobs": []}
            yield responses.ResponseTextDeltaEvent, "output_text.delta", fields
    for half in halves(item["arguments"]) if "arguments" in item else ():
        model = responses.ResponseFunctionCallArgumentsDeltaEvent
        yield model, "function_call_arguments.delta", {"delta": half}


def _tool_faults(functions):
    if len(functions) > 128:
        message = "Invalid 'tools': array too long. Expected an array with maximum length 128."
        yield invalid(message, "tools", "array_above_max_length")
    for function in functions:
        schema = function["parameters"]
        if schema.get("type") != "object" or schema.keys() & REFUSED_AT_ROOT:
            yield invalid("schema must have type 'object' and not have 'oneOf' at the top level")
        if "properties" not in schema:
            yield invalid("object schema missing properties")
        if _lacks_items(schema):
            yield invalid("array schema missing items")


def _lacks_items(value):
    if isinstance(value, dict):
        is_bare = "array" in value.get("type", ()) and "items" not in value
        return is_bare or _lacks_items(list(value.values()))
    return isinstance(value, list) and any(map(_lacks_items, value))


def _chat_faults(body):
    yield from map(invalid, misfits(body, CompletionCreateParamsStreaming))
    yield from _tool_faults([tool["function"] for tool in body.get("tools", ())])
    if why := transcript_error(body["messages"]):
        yield invalid(why)
    if any(len(message.get("tool_call_id", "")) > 40 for message in body["messages"]):
        yield invalid("Invalid 'tool_call_id': string too long. Expected a maximum length of 40.")
    if body["model"].startswith("gpt-6") and body.get("tools"):
        message = (
            f"Function tools with reasoning_effort are not supported for {body['model']} in"
            " /v1/chat/completions. Please use /v1/responses instead."
        )
        yield invalid(message, "reasoning_effort")


def _chunk(delta=None, finish=None, usage=None):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
    identity = {"id": "c1", "object": "chat.completion.chunk", "created": 0, "model": "m"}
    return ChatCompletionChunk(choices=choices, usage=usage, **identity).to_dict()


def _chat_events(body, reply, number):
    yield data(_chunk({"role": "assistant", "content": ""}))
    for half in halves(reply.text):
        yield data(_chunk({"content": half}))
    for index, (name, arguments) in enumerate(reply.calls(number)):
        head = {"id": f"call_{number}_{index}", "type": "function", "function": {"name": name}}
        for fields in (head, *({"function": {"arguments": half}} for half in halves(arguments))):
            yield data(_chunk({"tool_calls": [{"index": index, **fields}]}))
    yield data(_chunk({}, "tool_calls" if reply.tool_calls else "stop"))
    yield data(_chunk(usage={"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}))
    yield b"data: [DONE]\n\n"


def google_error(status, message, *details):
    return refuse(status, [{"error": {"code": status, "message": message, "details": details}}])


class StrictGemini(Strict):
    """Google's compatible endpoint, with a Gemini 3 model. It signs the first call of a reply."""

    def refusal(self, seen):
        why = next(self._faults(copy.deepcopy(seen.body), seen.headers), None)
        return why and google_error(400, why)

    def events(self, body, reply, number):
        """Calls come whole and with no index, and the reply ends with `stop` all the same."""
        for half in ("", *halves(reply.text)):
            yield data(_chunk({"role": "assistant", "content": half}))
        for index, (name, arguments) in enumerate(reply.calls(number)):
            call_id = f"function-call-{number:08}-0000-0000-0000-{index:012}"
            call = {"id": call_id, "function": {"name": name, "arguments": arguments}}
            if index == 0:
                call["extra_content"] = _signed(digest([call_id, body["model"]]))
            chunk = _chunk({"tool_calls": [{"index": 0, "type": "function", **call}]})
            del chunk["choices"][0]["delta"]["tool_calls"][0]["index"]
            yield data(chunk)
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 170}
        yield data(_chunk({}, "stop", usage))
        yield b"data: [DONE]\n\n"

    def _faults(self, body, headers):
        if not re.fullmatch(r"Bearer \S{8,}", headers.get("authorization", "")):
            yield "API key not valid. Please pass a valid API key."
        if body.get("reasoning_effort") == "none":
            yield "Budget 0 is invalid. This model only works in thinking mode."
        for message in body["messages"]:
            for index, call in enumerate(message.get("tool_calls", ())):
                given = call.pop("extra_content", None)
                if index == 0 and not given:
                    yield "Function call is missing a thought_signature in functionCall parts."
                valid = [_signed(UNSIGNED), _signed(digest([call["id"], body["model"]])), None]
                if given not in valid:
                    yield "Corrupted thought signature."
        yield from misfits(body, CompletionCreateParamsStreaming)
        if why := transcript_error(body["messages"]):
            yield why


def _signed(signature):
    return {"google": {"thought_signature": signature}}
