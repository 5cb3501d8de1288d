"""Turns a session's transcript into `session/update` notifications. They have no other source."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from acp import schema

from tackroom.runtime.kit.transcript import (
    CallEnded,
    CallStarted,
    Entry,
    Input,
    ModelText,
    Replied,
    Retrying,
    Transcript,
    TurnEnded,
)
from tackroom.runtime.kit.usage import context_tokens
from tackroom.runtime.session import Event, Session

from .content import describe, result_content

# The codes of a reply that its provider has filtered or refused. Each is that provider's own word.
REFUSED = {"CONTENT_FILTER", "REFUSAL", "SAFETY", "PROHIBITED_CONTENT", "BLOCKLIST", "RECITATION"}
# The stop reason for each limit on a turn. The protocol has none for time, and `cancelled` is the
# answer to the client's own cancel.
LIMITS: dict[str, schema.StopReason] = {
    "STEP_LIMIT": "max_turn_requests",
    "TOKEN_LIMIT": "max_tokens",
    "TIME_LIMIT": "max_turn_requests",
}


class Updates:
    def __init__(self, session: Session) -> None:
        self._session, self._transcript = session, Transcript()
        self._attempt = 0

    def history(self) -> Iterator[Any]:
        """The conversation so far, with what compaction hides and without failed attempts."""
        self._transcript = Transcript()
        for entry in self._transcript.replay(list(self._session.events)):
            match entry:
                case Input(plugin=None):
                    text = schema.TextContentBlock(text=entry.text)
                    yield schema.UserMessageChunk(content=text, message_id=entry.event.data["id"])
                case Retrying() | Event(type="permission/preset"):
                    pass
                case _:
                    yield from self._of(entry)

    def live(self, events: Iterable[Event]) -> Iterator[Any]:
        """Updates for new events. Pieces of text that waited together go out as one."""
        entries = (entry for event in events for entry in self._transcript.take(event))
        for kind, group in itertools.groupby(entries, _text_kind):
            if kind:
                pieces = (entry.text for entry in group if isinstance(entry, ModelText))
                yield self._said(kind, "".join(pieces))
            else:
                for entry in group:
                    yield from self._of(entry)

    def _of(self, entry: Entry) -> Iterator[Any]:
        match entry:
            case ModelText():
                yield self._said(entry.kind, entry.text)
            case Replied(usage=usage) if usage:
                route = self._session.latest("request/context")
                if route and (size := route.data.get("contextWindow")):
                    yield schema.UsageUpdate(used=context_tokens(usage), size=size)
            case CallStarted():
                fields = describe(entry.name, entry.title, entry.arguments, self._session.cwd)
                yield schema.ToolCallStart(tool_call_id=entry.id, status="in_progress", **fields)
            case CallEnded(call=CallStarted() as call):
                yield schema.ToolCallProgress(
                    tool_call_id=call.id,
                    status="failed" if entry.error else "completed",
                    content=result_content(entry),
                )
            case Retrying(failure=failure):
                # The protocol cannot take back what a failed attempt has streamed.
                void = " The reply above is discarded." if entry.discards_text else ""
                why = f"{failure['code']}: {failure['message']}"
                yield self._said("reasoning", f"\n\nRetrying after {why}.{void}\n\n")
            case TurnEnded(failure=ending) if ending and ending["code"] in REFUSED:
                # The answer to the prompt has no place for the reason.
                why = f"{ending['code']}: {ending['message']}"
                yield self._said("reasoning", f"\n\nThis turn was refused. {why}\n\n")
            case TurnEnded(failure=ending) if ending and ending["code"] in LIMITS:
                why = f"{ending['code']}: {ending['message']}"
                yield self._said("reasoning", f"\n\nThis turn met a limit. {why}\n\n")
            case Event(type="request/sent"):
                self._attempt = entry.seq
            case Event(type="permission/preset"):
                yield schema.CurrentModeUpdate(current_mode_id=entry.data["preset"])
            case Event(type="session/title"):
                yield schema.SessionInfoUpdate(title=entry.data["title"])

    def _said(self, kind: str, text: str) -> Any:
        chunk = schema.AgentMessageChunk if kind == "text" else schema.AgentThoughtChunk
        return chunk(
            content=schema.TextContentBlock(text=text), message_id=f"{kind}-{self._attempt}"
        )


def _text_kind(entry: Entry) -> str | None:
    return entry.kind if isinstance(entry, ModelText) else None
