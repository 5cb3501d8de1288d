"""Builds the chunks of one reply from the fragments that a provider streams."""

import os
import re
from collections.abc import Iterator
from typing import Literal

from tackroom.runtime import JsonObject
from tackroom.runtime.seams.models import Chunk
from tackroom.runtime.session import Block, Usage

from .failures import CallFailed
from .wire import dumps

Kind = Literal["text", "reasoning", "tool-call"]
FinishKind = Literal["stop", "tool-calls", "max-tokens"]


class Draft:
    """A block that is still arriving."""

    def __init__(self, index: int, kind: Kind) -> None:
        self.index, self.kind = index, kind
        self.id, self.name = "", ""
        self.parts: list[str] = []

    def block(self) -> Block:
        text = "".join(self.parts)
        if self.kind == "tool-call":
            arguments = text or "{}"
            return {"type": "tool-call", "id": self.id, "name": self.name, "arguments": arguments}
        return {"type": self.kind, "text": text}


class ReplyReader:
    """Reads one reply. Each protocol's subclass takes its events, and `ready` holds the chunks."""

    stop_reasons: dict[str, FinishKind]  # The provider's words for a good end.

    def __init__(self, sent: bytes) -> None:
        self.ready: list[Chunk] = []
        self.usage: Usage | None = None
        self.reason: str | None = None
        self.explanation = ""  # What the provider says of a bad end.
        self.drafts: list[Draft] = []
        self._sent = sent

    def read(self, data: str) -> bool:
        """Take one event, and say whether it is the terminal one."""
        raise NotImplementedError

    def end_early(self) -> None:
        """Take the end of a stream that had no terminal event. Raises unless the reply is whole."""
        raise CallFailed("STREAM_CLOSED", "the reply broke off before its end")

    def replay_state(self) -> JsonObject:
        """What must go back with this reply, beside its blocks."""
        raise NotImplementedError

    def open(self, kind: Kind) -> Draft:
        draft = Draft(len(self.drafts), kind)
        self.drafts.append(draft)
        self.ready.append({"type": "block-start", "index": draft.index, "blockType": kind})
        return draft

    def open_call(self, given: object) -> Draft:
        """Open a tool call. An id that is missing, or used here or in the history, is replaced."""
        call_id = str(given or "")
        taken = any(draft.id == call_id for draft in self.drafts) or dumps(call_id) in self._sent
        draft = self.open("tool-call")
        draft.id = call_id if call_id and not taken else f"call_{os.urandom(12).hex()}"
        return draft

    def extend(self, draft: Draft, text: str, name: str | None = None) -> None:
        """Add to a block. The first name that a call is given stands."""
        if type(text) is not str:
            raise TypeError("a fragment is not text")
        draft.parts.append(text)
        if draft.kind == "text":
            self.ready.append({"type": "text-delta", "index": draft.index, "text": text})
        elif draft.kind == "reasoning":
            self.ready.append({"type": "reasoning-delta", "index": draft.index, "text": text})
        elif name and not draft.name:
            draft.name = str(name)
            self.ready.append(
                {
                    "type": "tool-call-delta",
                    "index": draft.index,
                    "id": draft.id,
                    "name": draft.name,
                    "argumentsDelta": text,
                }
            )
        elif text:
            self.ready.append(
                {
                    "type": "tool-call-delta",
                    "index": draft.index,
                    "id": draft.id,
                    "argumentsDelta": text,
                }
            )

    def stop_reason(self) -> FinishKind:
        """How a reply that reached its terminal event ended. Raises if that was badly."""
        stop_reason = self.stop_reasons.get(self.reason.lower()) if self.reason else "stop"
        if stop_reason is None:
            raise self._bad_end(str(self.reason))
        if not self.drafts and stop_reason != "max-tokens":
            raise CallFailed("EMPTY_RESPONSE", "the model's reply is empty")
        if stop_reason == "stop" and any(draft.kind == "tool-call" for draft in self.drafts):
            return "tool-calls"
        return stop_reason

    def _bad_end(self, reason: str) -> CallFailed:
        word = reason.partition(":")[0]  # Gemini adds a cause, as in "content_filter: RECITATION".
        if word == "error":
            code = "SERVER"
        elif re.fullmatch(r"[A-Za-z_]{1,40}", word):  # Codes are shown and never masked.
            code = word.upper()
        else:
            code = "MALFORMED_RESPONSE"
        message = f"the provider ended the reply with {reason!r}"
        return CallFailed(code, f"{message}: {self.explanation}" if self.explanation else message)

    def closing(self, stop_reason: FinishKind) -> Iterator[Chunk]:
        for draft in self.drafts:
            yield {"type": "block-end", "index": draft.index, "block": draft.block()}
        if self.usage:
            yield {"type": "usage", "usage": self.usage}
        if state := self.replay_state():
            yield {"type": "finish", "reason": {"kind": stop_reason}, "replayState": state}
        else:
            yield {"type": "finish", "reason": {"kind": stop_reason}}


def usage_of(fresh: int, output: int, read: int = 0, written: int = 0, thought: int = 0) -> Usage:
    usage: Usage = {"inputTokens": max(0, fresh), "outputTokens": output}
    if read:
        usage["cacheReadTokens"] = read
    if written:
        usage["cacheWriteTokens"] = written
    if thought:
        usage["reasoningTokens"] = thought
    return usage


def count(fields: JsonObject | None, key: str) -> int:
    """A token count that may be missing or null."""
    return int((fields or {}).get(key) or 0)
