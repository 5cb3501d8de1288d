"""How many tokens a session's next request would take."""

import json
from collections.abc import Iterable
from typing import cast

from tackroom.runtime import JsonObject
from tackroom.runtime.kit.usage import context_tokens
from tackroom.runtime.session import Block, Event, Message, Session, text_of

CHARACTERS_PER_TOKEN = 4
FRAMING_TOKENS = 4  # What a provider adds around each message.


def message_of(event: Event) -> Message:
    data = event.data if event.type == "user/message" else event.data["message"]
    return cast(Message, data)


def estimate(messages: Iterable[Message]) -> int:
    return sum(estimate_blocks(message["content"]) for message in messages)


def estimate_blocks(content: Iterable[Block]) -> int:
    return FRAMING_TOKENS + sum(map(_characters, content)) // CHARACTERS_PER_TOKEN


def estimate_nodes(session: Session, seqs: Iterable[int]) -> int:
    return estimate(message_of(session.events[seq]) for seq in seqs)


def _characters(block: Block) -> int:
    if block["type"] == "tool-call":
        return len(block["name"]) + len(block["arguments"])
    return len(text_of(block["content"]) if block["type"] == "tool-result" else block["text"])


class Meter:
    """Follows one session, and reads each of its events once."""

    def __init__(self) -> None:
        self._read = 0
        self._header: JsonObject = {}
        self._nodes: dict[int, int] = {}
        self._surface = 0
        self._rest = 0  # The header's tokens, and however far the estimate is known to be off.

    def size(self, session: Session) -> int:
        """The last usage reported under the current header, plus an estimate of what changed."""
        for event in session.events[self._read :]:
            if event.surface_op is not None:
                self._take_message(event)
            elif event.type == "request/header" and event.data["header"] != self._header:
                self._header = event.data["header"]
                fixed = [self._header.get("system", ""), self._header.get("tools", [])]
                self._rest = len(json.dumps(fixed, ensure_ascii=False)) // CHARACTERS_PER_TOKEN
        self._read = len(session.events)
        return self._surface + self._rest

    def _take_message(self, event: Event) -> None:
        if event.surface_op != "append":
            self._surface -= sum(self._nodes.pop(seq, 0) for seq in event.sources or ())
        self._nodes[event.seq] = estimate([message_of(event)])
        self._surface += self._nodes[event.seq]
        usage = event.data.get("usage", {}) if event.type == "assistant/message" else {}
        if reported := context_tokens(usage):
            self._rest = reported - self._surface
