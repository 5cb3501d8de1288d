"""Turns a session's transcript into what the terminal shows. It has no other source."""

import time
from collections.abc import Callable, Iterator, Mapping

from tackroom.runtime import JsonObject
from tackroom.runtime.kit.output import one_line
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
from tackroom.runtime.kit.usage import context_tokens, describe_usage
from tackroom.runtime.session import Event, Message, Session, text_of

from . import cards
from .config import Config
from .markdown import Piece, Stream

ENDINGS = {
    "aborted": "Cancelled.",
    "blocked": "A plugin rejected the message.",
    "interrupted": "The process ended during this turn.",
    "max-tokens": "The reply was cut short; raise model.config.max_tokens.",
}


class Display:
    """Finished things go to `show`, once. `unfinished` and `facts` give what still changes."""

    def __init__(self, config: Config, session: Session, show: Callable[[Piece], None]) -> None:
        self._config, self._session, self._show = config, session, show
        self._transcript = Transcript()
        self._stream, self._kind = Stream(), ""
        self._inbox: dict[str, list[Message]] = {"next-step": [], "next-turn": []}
        self._started = self._context = 0
        self._doing = "Working"

    @property
    def usage(self) -> Mapping[str, int]:
        return self._transcript.usage

    def replay(self) -> None:
        """Catch up with the log, and show its last turns."""
        hidden, show = self._session.turns - self._config.replay_turns, self._show
        if hidden > 0:
            self._note(f"For the first {hidden} turns: tackroom session show {self._session.id}")
            self._show = lambda piece: None
        for entry in self._transcript.replay(self._session.events):
            match entry:
                case Event(type="turn/start") if entry.data["turn"] > hidden:
                    self._show = show
            self._draw(entry)
        self._show = show

    def take(self, event: Event) -> None:
        for entry in self._transcript.take(event):
            self._draw(entry)

    def _draw(self, entry: Entry) -> None:
        match entry:
            case ModelText():
                self._write(entry.kind, entry.text)
            case Replied():
                self._end_block()
                if entry.usage:
                    self._context = context_tokens(entry.usage)
            case Input(plugin=None):
                self._show(Piece(cards.said(entry.text)))
            case CallStarted():
                self._doing = "Running"
            case CallEnded(call=CallStarted() as call):
                self._show(Piece(cards.finished_call(call, entry, self._config.result_lines)))
            case Retrying():
                self._retry(entry)
            case TurnEnded():
                self._end_turn(entry)
            case Event():
                self._draw_event(entry)

    def _draw_event(self, event: Event) -> None:
        data = event.data
        match event.type:
            case "assistant/chunk" if data["chunk"]["type"] == "tool-call-delta":
                self._doing = "Writing a tool call"
            case "request/sent":
                self._end_block()
                self._doing = "Waiting for the model"
            case "agent/inbox/spliced" if event.seq >= self._session.header.get("seedLength", 0):
                self._splice(data)
            case "approval/decided":
                self._note(f"Approval: {data['outcome'].replace('-', ' ')}")
            case "compaction/start":
                if not data["turn"]:
                    self._started = event.time
                self._doing = "Compacting"
            case "compaction/end" | "session/end-seed":
                self._doing = "Working"
                if "error" in data:
                    self._note(f"Compaction failed: {data['error']}", "yellow")
            case "compaction/summary":
                self._context = 0
                self._note(f"Compacted about {data['shadowedTokenCount']:,} tokens of history.")
            case "turn/start":
                self._started, self._doing = event.time, "Working"

    def unfinished(self) -> Iterator[Piece]:
        """The block that is streaming, the calls that run, and the messages that wait."""
        if preview := self._stream.preview():
            yield preview
        for index, call in enumerate(self._transcript.running):
            yield Piece(cards.call_line(call, "dim"), index > 0)
        for message in (*self._inbox["next-step"], *self._inbox["next-turn"]):
            if message["source"]["kind"] == "user":
                yield Piece(cards.plain(f"queued: {_start_of(message)}", "dim"))

    def activity(self) -> str | None:
        """What the open turn or compaction is doing, and how long it has run."""
        if not self._session.open_turn and self._doing != "Compacting":
            return None
        return f"{self._doing} · {max(0, time.time() - self._started / 1000):.0f} s"

    def facts(self) -> Iterator[str]:
        latest = self._session.latest
        if route := latest("request/context"):
            yield route.data["model"]
        if permissions := latest("permission/preset"):
            yield permissions.data["preset"]
        if route and self._context and (window := route.data.get("contextWindow")):
            yield f"context {self._context / window:.0%}"
        if self.usage:
            yield describe_usage(self.usage)
        if title := latest("session/title"):
            yield title.data["title"]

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
                self._note(f"Not sent: {_start_of(message)}")
        queue[span] = data["inserted"]

    def _retry(self, retrying: Retrying) -> None:
        self._end_block()
        self._doing = "Waiting to retry"
        when = f"Retry {retrying.retry} of {retrying.max_retries} in {retrying.delay_seconds:.1f} s"
        why = (
            f"{retrying.failure['code']}: {one_line(retrying.failure['message'], cards.LINE_WIDTH)}"
        )
        void = " The reply above is discarded." if retrying.discards_text else ""
        self._note(f"{when}, after {why}.{void}", "yellow")

    def _end_turn(self, ended: TurnEnded) -> None:
        self._end_block()
        if ended.failure:
            self._show(Piece(cards.failed(ended.failure["code"], ended.failure["message"])))
        elif ended.kind in ENDINGS:
            self._note(ENDINGS[ended.kind], "yellow")
        else:
            usage = f" · {describe_usage(ended.usage)}" if ended.usage else ""
            self._note(f"Done in {ended.seconds:.1f} s{usage}")

    def _note(self, text: str, style: str = "dim") -> None:
        self._show(Piece(cards.plain(text, style)))


def _start_of(message: Message) -> str:
    return one_line(text_of(message["content"]), cards.LINE_WIDTH)
