"""Folds a session's events into `session/update` notifications. They have no other source."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from acp import schema

from tackroom.runtime import JsonObject
from tackroom.runtime.session import Event, Session, text_of

from .content import describe, result_content

DELTAS = {"text-delta": "text", "reasoning-delta": "reasoning"}


class Updates:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._attempt, self._streamed = 0, False

    def history(self) -> Iterator[Any]:
        """The conversation so far, with what compaction hides and without failed attempts."""
        for event in list(self._session.events):
            if event.type == "user/message" and event.data["source"]["kind"] == "user":
                text = schema.TextContentBlock(text=text_of(event.data["content"]))
                yield schema.UserMessageChunk(content=text, message_id=event.data["id"])
            elif event.type not in ("assistant/chunk", "llm/retry", "permission/preset"):
                yield from self._of(event)

    def live(self, events: Iterable[Event]) -> Iterator[Any]:
        """Updates for new events. Deltas that waited together go out as one."""
        for kind, group in itertools.groupby(events, _delta_kind):
            if kind:
                self._streamed = True
                yield self._said(kind, "".join(event.data["chunk"]["text"] for event in group))
            else:
                for event in group:
                    yield from self._of(event)

    def _of(self, event: Event) -> Iterator[Any]:
        data = event.data
        match event.type:
            case "request/sent":
                self._attempt, self._streamed = event.seq, False
            case "assistant/message":
                yield from self._reply(data)
            case "tool/call":
                call = describe(data["name"], data["arguments"], self._session.cwd)
                yield schema.ToolCallStart(
                    tool_call_id=data["callId"], status="in_progress", **call
                )
            case "tool/result" if event.surface_op == "append" and event.sources:
                yield schema.ToolCallProgress(
                    tool_call_id=data["message"]["content"][0]["toolCallId"],
                    status="failed" if "error" in data else "completed",
                    content=result_content(data),
                )
            case "llm/retry":
                # The protocol cannot take back what a failed attempt has streamed.
                void = " The reply above is discarded." if self._streamed else ""
                why = f"{data['failure']['code']}: {data['failure']['message']}"
                yield self._said("reasoning", f"\n\nRetrying after {why}.{void}\n\n")
            case "permission/preset":
                yield schema.CurrentModeUpdate(current_mode_id=data["preset"])
            case "session/title":
                yield schema.SessionInfoUpdate(title=data["title"])

    def _reply(self, data: JsonObject) -> Iterator[Any]:
        for block in () if self._streamed else data["message"]["content"]:
            if block["type"] in DELTAS.values():
                yield self._said(block["type"], block["text"])
        route, usage = self._session.latest("request/context"), data.get("usage")
        if usage and route and (size := route.data.get("contextWindow")):
            used = sum(count for kind, count in usage.items() if kind != "reasoningTokens")
            yield schema.UsageUpdate(used=used, size=size)

    def _said(self, kind: str, text: str) -> Any:
        chunk = schema.AgentMessageChunk if kind == "text" else schema.AgentThoughtChunk
        return chunk(
            content=schema.TextContentBlock(text=text), message_id=f"{kind}-{self._attempt}"
        )


def _delta_kind(event: Event) -> str | None:
    return DELTAS.get(event.data["chunk"]["type"]) if event.type == "assistant/chunk" else None
