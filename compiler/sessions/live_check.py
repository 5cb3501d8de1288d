"""One tiny tool round trip with a profile's real model. No session is stored, and no tool runs."""

import contextlib
import os
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, cast

from tackroom.runtime import App, Distribution, boot
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams import scripted
from tackroom.runtime.seams.models import Model
from tackroom.runtime.session import (
    Block,
    Failure,
    Header,
    Message,
    Request,
    RequestConfig,
    Session,
    ToolSchema,
    text_of,
    user_message,
)

from .checks import Check

_TOOL: ToolSchema = {
    "name": "read_note",
    "description": "Read the note.",
    "parameters": {"type": "object", "properties": {}},
}
_TASK = "Call read_note once. Then reply with the number in the note, and nothing else."
_QUOTED = 80
_NO_CALL = "choose a model that can call tools; a local server may need a flag to parse its calls"
_REMEDIES = {
    "AUTH": "check that the key is this provider's, and may use this model",
    "HTTP_404": "check model.config.model, and the base_url of the provider's row",
    "MAX_TOKENS": "raise model.config.max_tokens, or lower model.config.reasoning_effort",
    "QUOTA": "add credit, or raise the account's limit",
    "RATE_LIMIT": "wait, and try again",
    "SERVER": "try again later",
    "TIMEOUT": "check the base_url of the provider's row, and HTTPS_PROXY",
    "TRANSPORT": "check that the server is up, the base_url of its row, and HTTPS_PROXY",
}


class _Reply(NamedTuple):
    message: Message
    failure: Failure | None
    seconds: float


async def check_model(distribution: Distribution, home: Path) -> list[Check]:
    """Boot only the model, and give each step's outcome. Nothing is retried after a failure."""
    return [check async for check in _steps(distribution, home)]


async def _steps(distribution: Distribution, home: Path) -> AsyncIterator[Check]:
    async with boot(distribution, home=home, only=["model"]) as app:
        model, session = app.get("model", Model), _unstored_session(app)
        config = cast(RequestConfig, {**model.route(model.config).defaults, **model.config})
        if config["provider"] == scripted.PROVIDER:
            detail = f"{config['model']} plays a script, so there is no provider to try"
            remedy = "give -p a profile with a real model, such as headless"
            yield Check("model", "warning", detail, "SCRIPTED_MODEL", remedy)
            return
        yield Check("model", "passed", f"{config['model']} from {config['provider']}")

        request = Request(config, "You are being tested.", [_TOOL], [user_message(_TASK)])
        first = await _ask(model, session, request)
        yield (called := _judge_call(first))
        if called.status == "failed":
            return

        number = str(100_000 + int.from_bytes(os.urandom(2)))
        results = [_result(call_id, f"The number is {number}.") for call_id in _calls(first)]
        request = request._replace(messages=[*request.messages, first.message, *results])
        yield _judge_answer(await _ask(model, session, request), number)


def _judge_call(reply: _Reply) -> Check:
    if reply.failure:
        return _failed("tool call", reply.failure)
    if _TOOL["name"] not in _calls(reply).values():
        detail = f"the model did not call {_TOOL['name']}, but {_what_it_did(reply)}"
        return Check("tool call", "failed", detail, "NO_TOOL_CALL", _NO_CALL)
    return Check("tool call", "passed", f"the model called the tool, in {reply.seconds:.1f} s")


def _judge_answer(reply: _Reply, number: str) -> Check:
    if reply.failure:
        return _failed("tool result", reply.failure)
    if number not in text_of(reply.message["content"]).replace(",", ""):
        detail = f"the provider took it; the model did not repeat it, but {_what_it_did(reply)}"
        remedy = "if the server is local, check that its chat template shows tool results"
        return Check("tool result", "warning", detail, "RESULT_IGNORED", remedy)
    return Check("tool result", "passed", f"the model repeated it, in {reply.seconds:.1f} s")


def _failed(name: str, failure: Failure) -> Check:
    marks = [f"HTTP {failure['status']}"] if "status" in failure else []
    if "requestId" in failure:
        marks.append(f"request {failure['requestId']}")
    detail = f"{failure['message']} ({', '.join(marks)})" if marks else failure["message"]
    return Check(name, "failed", detail, failure["code"], _REMEDIES.get(failure["code"]))


def _what_it_did(reply: _Reply) -> str:
    if names := list(_calls(reply).values()):
        return f"called {one_line(', '.join(names), _QUOTED)}"
    return f"said {one_line(text_of(reply.message['content']), _QUOTED)!r}"


def _calls(reply: _Reply) -> dict[str, str]:
    """The name of each tool that was called, by the id of the call."""
    blocks = reply.message["content"]
    return {block["id"]: block["name"] for block in blocks if block["type"] == "tool-call"}


async def _ask(model: Model, session: Session, request: Request) -> _Reply:
    """The reply keeps its `replayState`, since a provider may refuse a call without signatures."""
    started, config = time.monotonic(), request.config
    source: dict[str, object] = {
        "kind": "model",
        "provider": config["provider"],
        "model": config["model"],
    }
    blocks: dict[int, Block] = {}
    failure: Failure | None = {"code": "STREAM_CLOSED", "message": "the reply had no finish"}
    async with contextlib.aclosing(model.stream(session, request, purpose="doctor")) as chunks:
        async for chunk in chunks:
            if chunk["type"] == "block-end":
                blocks[chunk["index"]] = chunk["block"]
            elif chunk["type"] == "finish":
                source["replayState"] = chunk.get("replayState", {})
                failure = chunk["reason"].get("failure")
                if chunk["reason"]["kind"] == "max-tokens":
                    failure = {"code": "MAX_TOKENS", "message": "the reply was cut off"}
    message = _message("assistant", [blocks[index] for index in sorted(blocks)], source)
    return _Reply(message, failure, time.monotonic() - started)


def _result(call_id: str, text: str) -> Message:
    block: Block = {
        "type": "tool-result",
        "toolCallId": call_id,
        "content": [{"type": "text", "text": text}],
    }
    return _message("user", [block], {"kind": "tool"})


def _message(
    role: Literal["user", "assistant"], content: Sequence[Block], source: dict[str, object]
) -> Message:
    return {"id": os.urandom(8).hex(), "role": role, "content": content, "source": source}


def _unstored_session(app: App) -> Session:
    session = Session(cast(Header, {"version": 1, "id": "doctor", "cwd": str(app.scope.cwd)}))
    session.scope = app.scope
    return session
