"""One step's exchange with the model: log the header, project, flush, stream, and retry."""

import asyncio
import collections
import contextlib
import itertools
import os
from collections.abc import Sequence
from typing import Any, cast

from tackroom.runtime import JsonObject, Scope
from tackroom.runtime.seams.agents import (
    REQUEST,
    REQUEST_ERROR,
    Agent,
    FailedAttempt,
    RequestChoice,
)
from tackroom.runtime.seams.models import Model
from tackroom.runtime.seams.prompt import Prompt
from tackroom.runtime.seams.tools import ToolCallBlock, Tools
from tackroom.runtime.session import Event, Failure, RequestConfig

_ROWS_NAMED = 5
_UNFINISHED: Failure = {"code": "STREAM_CLOSED", "message": "the reply ended without a finish"}


class ModelError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Asker:
    def __init__(self, services: Scope, agent: Agent) -> None:
        self._services, self._agent, self._session = services, agent, agent.session
        self._header: JsonObject | None = None

    async def ask(self) -> tuple[list[ToolCallBlock], bool]:
        """Log the model's reply. Give its tool calls, and whether it was cut short."""
        attempts = itertools.count(1)
        while True:
            chunks = await self._attempt()
            last = chunks[-1].data["chunk"] if chunks else {}
            reason = last.get("reason", {"kind": "error"})
            if reason["kind"] not in ("error", "aborted"):
                break
            failed = FailedAttempt(self._agent, reason.get("failure", _UNFINISHED), next(attempts))
            if not await REQUEST_ERROR.run(self._agent.scope, failed, _give_up):
                raise ModelError(self._explained(failed.failure))
        cut_short = reason["kind"] == "max-tokens"
        ends = sorted(_of_type(chunks, "block-end"), key=lambda end: end["index"])
        blocks = [e["block"] for e in ends if not (cut_short and e["block"]["type"] == "tool-call")]
        self._log_reply(chunks, blocks, last.get("replayState"))
        return [block for block in blocks if block["type"] == "tool-call"], cut_short

    async def _attempt(self) -> list[Event]:
        session, step = self._session, self._session.open_step or {}
        await self._services.settled()
        model = self._services.get("model", Model)
        choice = RequestChoice(self._agent, model.config.copy())
        self._log_header(model, await REQUEST.run(self._agent.scope, choice, _as_chosen))
        request = session.request()
        session.append("request/sent", {**step, "digest": session.request_digest()})
        await session.flush()
        chunks: list[Event] = []
        try:
            async with contextlib.aclosing(model.stream(session, request)) as stream:
                async for chunk in stream:
                    chunks.append(session.append("assistant/chunk", {**step, "chunk": chunk}))
        except asyncio.CancelledError:
            if blocks := _streamed_text(chunks):
                self._log_reply(chunks, blocks, None, interrupted=True)
            raise
        return chunks

    def _explained(self, failure: Failure) -> Failure:
        """An adapter sees only the names of tools. Which rows brought them is known here."""
        if failure["code"] != "TOO_MANY_TOOLS":
            return failure
        tools = cast(JsonObject, self._header)["rows"]["tools"]
        largest = collections.Counter(tool["row"] for tool in tools).most_common(_ROWS_NAMED)
        shares = ", ".join(f"{count} from row {row!r}" for row, count in largest)
        way_out = "disable a row, or give an MCP row a filter such as `tools: {allow: [NAME]}`"
        said = failure["message"].rstrip(".")
        message = f"{said}; of the {len(tools)} tools, there are {shares}; {way_out}"
        return {**failure, "message": message}

    def _log_header(self, model: Model, config: RequestConfig) -> None:
        route, session = model.route(config), self._session
        defaults = {key: value for key, value in route.defaults.items() if key not in config}
        sections = self._services.get("prompt", Prompt).assemble(self._agent)
        tools = self._services.get("tools", Tools).offered(self._agent.scope)
        parts = {
            "config": {**config, **defaults},
            "adapterDefaults": dict.fromkeys(defaults, True),
            "system": "\n\n".join(section.text for section in sections),
            "tools": [
                {"name": name, "description": t.value.description, "parameters": t.value.parameters}
                for name, t in tools.items()
            ],
        }
        rows = {
            "sections": [{"name": section.name, "row": section.row} for section in sections],
            "tools": [{"name": name, "row": tool.scope.row.id} for name, tool in tools.items()],
        }
        header: dict[str, Any] = {
            "header": {key: part for key, part in parts.items() if part},
            "rows": rows,
            "sectionLengths": [len(section.text) for section in sections],
        }
        if header != self._header:
            later = "change" if self._header else "resume"
            reason = later if session.latest("request/header") else "initial"
            session.append("request/header", {**header, "reason": reason})
            self._header = header
        context: dict[str, Any] = {"provider": config["provider"], "model": config["model"]}
        if route.context_window:
            context["contextWindow"] = route.context_window
        if not (latest := session.latest("request/context")) or latest.data != context:
            session.append("request/context", context)

    def _log_reply(
        self, chunks: Sequence[Event], blocks: Sequence[Any], replay_state: object, **flags: bool
    ) -> None:
        config = cast(JsonObject, self._header)["header"]["config"]
        source = {"kind": "model", "provider": config["provider"], "model": config["model"]}
        if replay_state:
            source["replayState"] = replay_state
        message = {"id": os.urandom(8).hex(), "role": "assistant", "content": blocks}
        data = {**(self._session.open_step or {}), "message": {**message, "source": source}}
        if usage := _of_type(chunks, "usage"):
            data["usage"] = usage[-1]["usage"]
        cited = [chunk.seq for chunk in chunks]
        self._session.append("assistant/message", data | flags, surface_op="append", sources=cited)


def _of_type(chunks: Sequence[Event], *kinds: str) -> list[Any]:
    return [event.data["chunk"] for event in chunks if event.data["chunk"]["type"] in kinds]


def _streamed_text(chunks: Sequence[Event]) -> list[JsonObject]:
    parts: dict[tuple[int, str], list[str]] = {}
    for delta in _of_type(chunks, "text-delta", "reasoning-delta"):
        kind = delta["type"].removesuffix("-delta")
        parts.setdefault((delta["index"], kind), []).append(delta["text"])
    return [{"type": kind, "text": "".join(texts)} for (_, kind), texts in sorted(parts.items())]


async def _as_chosen(choice: RequestChoice) -> RequestConfig:
    return choice.config


async def _give_up(failed: FailedAttempt) -> bool:
    return False
