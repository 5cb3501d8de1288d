"""Folds a session's events into what the terminal shows. It has no other source."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from tackroom.runtime import JsonObject
from tackroom.runtime.session import Event, Message, Session, text_of

from . import cards
from .frontend import Config
from .markdown import Piece, Stream

ENDINGS = {
    "aborted": "Cancelled.",
    "blocked": "A plugin rejected the message.",
    "interrupted": "The process ended during this turn.",
    "max-tokens": "The reply was cut short; raise model.config.max_tokens.",
}


class Transcript:
    """Finished things go to `show`, once. `unfinished` and `facts` give what still changes."""

    def __init__(self, config: Config, session: Session, show: Callable[[Piece], None]) -> None:
        self._config, self._session, self._show = config, session, show
        self._stream, self._kind, self._streamed = Stream(), "", False
        self._calls: dict[str, JsonObject] = {}
        self._inbox: dict[str, list[Message]] = {"next-step": [], "next-turn": []}
        self._turn_usage: Counter[str] = Counter()
        self._started = self._context = 0
        self._doing = "Working"
        self.usage: Counter[str] = Counter()

    def replay(self) -> None:
        """Catch up with the log, and show its last turns."""
        hidden, show = self._session.turns - self._config.replay_turns, self._show
        if hidden > 0:
            self._note(f"For the first {hidden} turns: tackroom session show {self._session.id}")
            self._show = lambda piece: None
        for event in self._session.events:
            if event.type == "turn/start" and event.data["turn"] > hidden:
                self._show = show
            if event.type != "assistant/chunk":
                self.take(event)

    def take(self, event: Event) -> None:
        data = event.data
        if event.surface_op not in (None, "append"):  # Compaction rewrites only the model's view.
            return
        match event.type:
            case "assistant/chunk":
                self._chunk(data["chunk"])
            case "assistant/message":
                self._reply(data)
            case "request/sent":
                self._end_block()
                self._streamed, self._doing = False, "Waiting for the model"
            case "user/message" if data["source"]["kind"] == "user":
                self._show(Piece(cards.said(text_of(data["content"]))))
            case "agent/inbox/spliced" if event.seq >= self._session.header.get("seedLength", 0):
                self._splice(data)
            case "tool/call":
                self._calls[data["callId"]], self._doing = data, "Running"
            case "tool/result":
                if call := self._calls.pop(data["message"]["content"][0]["toolCallId"], None):
                    self._show(Piece(cards.outcome(call, data, self._config.result_lines)))
            case "approval/decided":
                self._note(f"Approval: {data['outcome'].replace('-', ' ')}")
            case "llm/retry":
                self._retry(data)
            case "compaction/start":
                self._started = self._started if data["turn"] else event.time
                self._doing = "Compacting"
            case "compaction/end" | "session/end-seed":
                self._doing = "Working"
                if "error" in data:
                    self._note(f"Compaction failed: {data['error']}", "yellow")
            case "compaction/summary":
                self._count(data.get("usage", {}))
                self._context = 0
                self._note(f"Compacted about {data['shadowedTokenCount']:,} tokens of history.")
            case "turn/start":
                self._started, self._turn_usage, self._doing = event.time, Counter(), "Working"
            case "turn/end":
                self._end_turn(data["reason"], event.time)

    def unfinished(self) -> Iterator[Piece]:
        """The block that is streaming, the calls that run, and the messages that wait."""
        if preview := self._stream.preview():
            yield preview
        for index, call in enumerate(self._calls.values()):
            yield Piece(cards.call_line(call, "dim"), index > 0)
        for message in (*self._inbox["next-step"], *self._inbox["next-turn"]):
            if message["source"]["kind"] == "user":
                yield Piece(
                    cards.plain(f"queued: {cards.clip(text_of(message['content']))}", "dim")
                )

    def activity(self) -> str | None:
        """What the open turn or compaction is doing, and how long it has run."""
        if not self._session.open_turn and self._doing != "Compacting":
            return None
        return f"{self._doing} · {max(0, time.time() - self._started / 1000):.0f} s"

    def facts(self) -> Iterator[str]:
        latest = self._session.latest
        if route := latest("request/context"):
            yield route.data["model"]
        if preset := latest("permission/preset"):
            yield preset.data["preset"]
        if route and self._context and (window := route.data.get("contextWindow")):
            yield f"context {self._context / window:.0%}"
        if self.usage:
            yield spent(self.usage)
        if title := latest("session/title"):
            yield title.data["title"]

    def _chunk(self, chunk: JsonObject) -> None:
        if chunk["type"] in ("text-delta", "reasoning-delta"):
            self._streamed = True
            self._write(chunk["type"].removesuffix("-delta"), chunk["text"])
        elif chunk["type"] == "tool-call-delta":
            self._doing = "Writing a tool call"

    def _reply(self, data: JsonObject) -> None:
        for block in () if self._streamed else data["message"]["content"]:
            if block["type"] in ("text", "reasoning"):
                self._write(block["type"], block["text"])
        self._end_block()
        if usage := data.get("usage"):
            self._count(usage)
            self._context = _sent(usage) + usage.get("outputTokens", 0)

    def _write(self, kind: str, text: str) -> None:
        if kind != self._kind:
            self._end_block()
            self._stream, self._kind = Stream("none" if kind == "text" else "dim italic"), kind
        self._doing = "Writing" if kind == "text" else "Thinking"
        if kind == "text" or self._config.show_reasoning:
            for piece in self._stream.feed(text):
                self._show(piece)

    def _end_block(self) -> None:
        for piece in self._stream.close():
            self._show(piece)
        self._kind = ""

    def _splice(self, data: JsonObject) -> None:
        queue = self._inbox[data["target"]]
        span = slice(data["start"], data["start"] + data.get("removedCount", 0))
        for message in queue[span] if data.get("outcome") == "canceled" else ():
            if message["source"]["kind"] == "user":
                self._end_block()
                self._note(f"Not sent: {cards.clip(text_of(message['content']))}")
        queue[span] = data["inserted"]

    def _retry(self, data: JsonObject) -> None:
        self._end_block()
        failure, self._doing = data["failure"], "Waiting to retry"
        void = " The reply above is discarded." if self._streamed else ""
        when = f"Retry {data['retry']} of {data['maxRetries']} in {data['delayMs'] / 1000:.1f} s"
        self._note(
            f"{when}, after {failure['code']}: {cards.clip(failure['message'])}.{void}", "yellow"
        )

    def _end_turn(self, reason: JsonObject, now: int) -> None:
        self._end_block()
        if failure := reason.get("failure"):
            self._show(Piece(cards.failed(failure["code"], failure["message"])))
        elif ending := ENDINGS.get(reason["kind"]):
            self._note(ending, "yellow")
        else:
            usage = f" · {spent(self._turn_usage)}" if self._turn_usage else ""
            self._note(f"Done in {max(0, now - self._started) / 1000:.1f} s{usage}")

    def _count(self, usage: Mapping[str, int]) -> None:
        self.usage.update(usage)
        self._turn_usage.update(usage)

    def _note(self, text: str, style: str = "dim") -> None:
        self._show(Piece(cards.plain(text, style)))


def spent(usage: Mapping[str, int]) -> str:
    cached = f" ({count:,} cached)" if (count := usage.get("cacheReadTokens")) else ""
    return f"{_sent(usage):,} tokens in{cached}, {usage.get('outputTokens', 0):,} out"


def _sent(usage: Mapping[str, int]) -> int:
    return sum(usage.get(f"{kind}Tokens", 0) for kind in ("input", "cacheRead", "cacheWrite"))
