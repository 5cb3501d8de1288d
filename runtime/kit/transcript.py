"""Folds a session's events into the entries of a conversation, for whatever shows one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

import attrs

from ..seams.tools import CallTitle
from ..session import Event, Failure, ToolCallBlock, text_of
from ..values import JsonObject
from .call_titles import title_of
from .usage import total_usage

__all__ = [
    "CallEnded",
    "CallStarted",
    "Entry",
    "Input",
    "ModelText",
    "Replied",
    "Retrying",
    "Transcript",
    "TurnEnded",
]

_DELTA_KINDS: dict[str, Literal["text", "reasoning"]] = {
    "text-delta": "text",
    "reasoning-delta": "reasoning",
}


@attrs.frozen(kw_only=True)
class Input:
    """A message for the model. `plugin` names who added it, and is None if the user did."""

    event: Event
    text: str
    plugin: str | None


@attrs.frozen(kw_only=True)
class ModelText:
    """A piece of a reply: a delta as it streams, or a whole block of one that did not stream."""

    event: Event
    kind: Literal["text", "reasoning"]
    text: str


@attrs.frozen(kw_only=True)
class Replied:
    """The end of a reply, whose `text` has already come as `ModelText`.

    `calls` are those that the model asked for. `usage` is empty if none was reported.
    """

    event: Event
    text: str
    calls: Sequence[ToolCallBlock]
    usage: Mapping[str, int]


@attrs.frozen(kw_only=True)
class CallStarted:
    """`arguments` are as the model wrote them, so they need not be JSON."""

    event: Event
    id: str
    name: str
    arguments: str
    title: CallTitle


@attrs.frozen(kw_only=True)
class CallEnded:
    """A call's result. `error` is a code, and `call` is None if the call never started."""

    event: Event
    call: CallStarted | None
    text: str
    error: str | None
    meta: JsonObject


@attrs.frozen(kw_only=True)
class Retrying:
    """A request failed, and is sent again after `delay_seconds`. `retry` counts from 1.

    `discards_text` says that the failed attempt gave `ModelText`, which is no part of the reply.
    """

    event: Event
    failure: Failure
    retry: int
    max_retries: int
    delay_seconds: float
    discards_text: bool


@attrs.frozen(kw_only=True)
class TurnEnded:
    """`kind` is `completed`, `max-tokens`, `blocked`, `aborted`, `interrupted` or `error`.

    Only `error` has a `failure`. `usage` and `seconds` are those of this turn alone.
    """

    event: Event
    kind: str
    failure: Failure | None
    usage: Mapping[str, int]
    seconds: float


Entry = Input | ModelText | Replied | CallStarted | CallEnded | Retrying | TurnEnded | Event


class Transcript:
    """The conversation as people saw it happen: history that compaction hid stays in it.

    Give it one session's events in order. An event with no entry of its own, such as
    `turn/start` or a plugin's, comes back as it is, for the caller to show or to pass over.
    """

    def __init__(self) -> None:
        self._running: dict[str, CallStarted] = {}
        self._streamed = False
        self._turn_start: Event | None = None
        self._usage: dict[str, int] = {}
        self._turn_usage: dict[str, int] = {}

    @property
    def running(self) -> Sequence[CallStarted]:
        """The calls that have started and have no result yet, oldest first."""
        return list(self._running.values())

    @property
    def usage(self) -> Mapping[str, int]:
        """`total_usage` of the events so far."""
        return self._usage

    def replay(self, events: Iterable[Event]) -> Iterator[Entry]:
        """Take past events. Each reply comes whole, and the text of failed attempts not at all."""
        for event in events:
            if event.type != "assistant/chunk":
                yield from self.take(event)

    def take(self, event: Event) -> Sequence[Entry]:
        """Take the next event of a live session, and give its entries."""
        if event.surface_op not in (None, "append"):  # Compaction rewrites only the model's view.
            return []
        match event.type:
            case "assistant/chunk":
                return [self._chunk(event)]
            case "assistant/message":
                return self._reply(event)
            case "user/message":
                return [_input(event)]
            case "tool/call":
                return [self._start_call(event)]
            case "tool/result":
                return [self._end_call(event)]
            case "llm/retry":
                return [self._retry(event)]
            case "turn/end":
                return [self._end_turn(event)]
            case "turn/start":
                self._turn_start, self._turn_usage = event, {}
            case "request/sent":
                self._streamed = False
            case "compaction/summary":
                self._count(event)
        return [event]

    def _chunk(self, event: Event) -> Entry:
        chunk = event.data["chunk"]
        if chunk["type"] not in _DELTA_KINDS:
            return event
        self._streamed = True
        return ModelText(event=event, kind=_DELTA_KINDS[chunk["type"]], text=chunk["text"])

    def _reply(self, event: Event) -> list[Entry]:
        blocks = event.data["message"]["content"]
        entries: list[Entry] = []
        if not self._streamed:
            entries += [
                ModelText(event=event, kind=block["type"], text=block["text"])
                for block in blocks
                if block["type"] in ("text", "reasoning")
            ]
        self._streamed = False
        self._count(event)
        calls = [block for block in blocks if block["type"] == "tool-call"]
        usage = event.data.get("usage", {})
        return [*entries, Replied(event=event, text=text_of(blocks), calls=calls, usage=usage)]

    def _start_call(self, event: Event) -> CallStarted:
        data = event.data
        call = CallStarted(
            event=event,
            id=data["callId"],
            name=data["name"],
            arguments=data["arguments"],
            title=title_of(data),
        )
        self._running[call.id] = call
        return call

    def _end_call(self, event: Event) -> CallEnded:
        [block] = event.data["message"]["content"]
        error = event.data.get("error", {}).get("code")
        if error is None and block.get("isError"):
            error = "TOOL_FAILED"
        return CallEnded(
            event=event,
            call=self._running.pop(block["toolCallId"], None),
            text=text_of([block]),
            error=error,
            meta=event.data.get("meta", {}),
        )

    def _retry(self, event: Event) -> Retrying:
        data = event.data
        return Retrying(
            event=event,
            failure=data["failure"],
            retry=data["retry"],
            max_retries=data["maxRetries"],
            delay_seconds=data["delayMs"] / 1000,
            discards_text=self._streamed,
        )

    def _end_turn(self, event: Event) -> TurnEnded:
        reason, start = event.data["reason"], self._turn_start or event
        return TurnEnded(
            event=event,
            kind=reason["kind"],
            failure=reason.get("failure"),
            usage=dict(self._turn_usage),
            seconds=max(0, event.time - start.time) / 1000,
        )

    def _count(self, event: Event) -> None:
        for key, tokens in total_usage([event]).items():
            self._usage[key] = self._usage.get(key, 0) + tokens
            self._turn_usage[key] = self._turn_usage.get(key, 0) + tokens


def _input(event: Event) -> Input:
    source = event.data["source"]
    plugin = None if source["kind"] == "user" else source.get("plugin", source["kind"])
    return Input(event=event, text=text_of(event.data["content"]), plugin=plugin)
