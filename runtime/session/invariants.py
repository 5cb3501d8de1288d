"""The rules that every log obeys, checked before each append and on each load."""

from collections.abc import Sequence
from typing import Any

from ..values import JsonObject
from .events import REQUIRED_FIELDS, SURFACE_TYPES, Event

# Events that come in pairs: the closing type, then the opening type and the key that they share.
_CLOSERS = {
    "approval/decided": ("approval/asked", "id"),
    "tool/code-dispatch": ("tool/code-dispatch-start", "subCallId"),
    "compaction/end": ("compaction/start", "compactionId"),
}
_NOTHING: frozenset[str] = frozenset()
_OPENERS = dict(_CLOSERS.values())  # From an opening type to that key.
_IN_STEP = frozenset({"assistant/chunk", "assistant/message", "tool/call", "request/sent"})
_BLOCK_FIELDS = {
    "text": ("text",),
    "reasoning": ("text",),
    "tool-call": ("id", "name", "arguments"),
    "tool-result": ("toolCallId",),
}


class UnknownKind(ValueError):
    """A block or an operation that a later release may have defined."""


def _need(condition: object, rule: str) -> None:
    if not condition:
        raise ValueError(rule)


def message_of(event: Event) -> Any:
    return event.data if event.type == "user/message" else event.data["message"]


class Progress:
    """Where a log stands: its open turn and step, its unanswered calls and its surface."""

    def __init__(self) -> None:
        self.turn, self.step = 0, 0
        self.in_turn, self.in_step = False, False
        self.unanswered: dict[str, int | None] = {}  # To the seq of its `tool/call`, if any.
        self.surface: list[int] = []
        self._pairs: set[tuple[str, str]] = set()

    def advance(self, event: Event, earlier: Sequence[Event]) -> None:
        """Take one more event, or raise `ValueError` and change nothing."""
        kind, data = event.type, event.data
        # Written out rather than through `_need`, since every chunk of a reply comes this way.
        if event.seq != len(earlier) or not isinstance(data, dict):
            raise ValueError("seq must equal the event's position, and data must be an object")
        required = REQUIRED_FIELDS.get(kind, _NOTHING)
        if not data.keys() >= required:
            raise ValueError(f"data lacks {', '.join(sorted(required - data.keys()))}")
        if kind in _IN_STEP:
            self._need_step(data)
        if kind in SURFACE_TYPES:
            self._advance_surface(event, earlier)
        elif event.surface_op is not None or event.sources is not None:
            raise ValueError("only messages cite events")
        elif kind != "assistant/chunk":
            self._advance_structure(event)

    def _need_step(self, data: JsonObject) -> None:
        if not self.in_step or data["turn"] != self.turn or data["step"] != self.step:
            raise ValueError("it must name the open step")

    def _advance_structure(self, event: Event) -> None:
        kind, data = event.type, event.data
        if kind.startswith("request/") or kind in ("approval/asked", "approval/decided"):
            _need(self.in_turn, "it needs an open turn")
        match kind:
            case "turn/start":
                _need(not self.in_turn and data["turn"] == self.turn + 1, "turns count up from 1")
                self.turn, self.step, self.in_turn = self.turn + 1, 0, True
            case "turn/end":
                _need(self.in_turn and data["turn"] == self.turn, "it must name the open turn")
                _need(not self.in_step, "the open step must end first")
                self.in_turn = False
            case "step/start":
                _need(self.in_turn and data["turn"] == self.turn, "it must name the open turn")
                _need(not self.in_step and data["step"] == self.step + 1, "steps count up from 1")
                self.step, self.in_step = self.step + 1, True
            case "step/end":
                self._need_step(data)
                _need(not self.unanswered, "every tool call needs a result first")
                self.in_step = False
            case "tool/call":
                call_id = data["callId"]
                is_waiting = call_id in self.unanswered and self.unanswered[call_id] is None
                _need(is_waiting, "no such call is waiting")
                self.unanswered[call_id] = event.seq
            case "request/header":
                config = data["header"]["config"]
                _need(config["provider"] and config["model"], "it needs a provider and a model")
            case "session/end-seed":
                self._pairs.clear()
            case _ if kind in _OPENERS:
                pair = kind, data[_OPENERS[kind]]
                _need(pair not in self._pairs, "that id is already open")
                self._pairs.add(pair)
            case _ if kind in _CLOSERS:
                opener, key = _CLOSERS[kind]
                _need((opener, data[key]) in self._pairs, f"no {opener} with that id is open")
                self._pairs.remove((opener, data[key]))

    def _advance_surface(self, event: Event, earlier: Sequence[Event]) -> None:
        message, cited = message_of(event), event.sources
        _check_message(message, event.type)
        if cited is not None:
            _need(cited or event.type == "assistant/message", "it cites an empty list")
            _need(len(set(cited)) == len(cited), "cited seqs must be distinct")
            _need(all(0 <= seq < event.seq for seq in cited), "cited seqs must be earlier")
        if event.surface_op != "append":
            self._replace(event, earlier)
            return
        if event.type == "tool/result":
            self._need_step(event.data)
            call_id = message["content"][0]["toolCallId"]
            _need(call_id == next(iter(self.unanswered), None), "results come in model order")
            never_ran = event.data.get("error", {}).get("code") == "TOOL_NOT_STARTED"
            _need(never_ran or self.unanswered[call_id] is not None, "its tool/call comes first")
            del self.unanswered[call_id]
        else:
            _need(not self.unanswered, "no message may part tool calls from their results")
            calls = [block["id"] for block in message["content"] if block["type"] == "tool-call"]
            _need(len(set(calls)) == len(calls), "tool call ids must be distinct")
            self.unanswered = dict.fromkeys(calls)
        self.surface.append(event.seq)

    def _replace(self, event: Event, earlier: Sequence[Event]) -> None:
        op: Any = event.surface_op
        if isinstance(op, dict) and isinstance(op["op"], str) and op["op"] != "replace":
            raise UnknownKind(f"it has the unknown surfaceOp {op['op']!r}")
        _need(isinstance(op, dict) and op["op"] == "replace", "it needs a surfaceOp")
        _need(op["start"] in self.surface and op["end"] in self.surface, "both ends must be nodes")
        start, end = self.surface.index(op["start"]), self.surface.index(op["end"]) + 1
        hidden = self.surface[start:end]
        _need(hidden and set(hidden) <= set(event.sources or ()), "it must cite all that it hides")
        if event.type == "tool/result":
            _need(self.in_turn, "it needs an open turn")
            old = earlier[hidden[0]]
            _need(len(hidden) == 1 and old.type == event.type, "it must target one result")
            _need(_without_content(old) == _without_content(event), "only the content may change")
        else:
            edges = [hidden[0], *self.surface[end : end + 1]]
            cuts_at_result = any(earlier[seq].type == "tool/result" for seq in edges)
            hides_open_calls = bool(self.unanswered) and end == len(self.surface)
            rule = "a span may not part tool calls from their results"
            _need(not cuts_at_result and not hides_open_calls, rule)
            blocks = message_of(event)["content"]
            _need(all(block["type"] != "tool-call" for block in blocks), "it may not call tools")
        self.surface[start:end] = [event.seq]


def _check_message(message: JsonObject, kind: str) -> None:
    role = "assistant" if kind == "assistant/message" else "user"
    _need(message["role"] == role, f"its role must be {role}")
    _need(isinstance(message["id"], str) and message["source"]["kind"], "it needs id and source")
    types = [block["type"] for block in message["content"]]
    for block in message["content"]:
        if isinstance(block["type"], str) and block["type"] not in _BLOCK_FIELDS:
            raise UnknownKind(f"it has a block of the unknown type {block['type']!r}")
        fields = _BLOCK_FIELDS[block["type"]]
        _need(all(isinstance(block[name], str) for name in fields), "a block is malformed")
    if kind == "tool/result":
        _need(types == ["tool-result"], "it must hold one tool-result block")
    else:
        _need("tool-result" not in types, "only a tool/result holds a result")
        _need(role == "assistant" or "tool-call" not in types, "only the model calls tools")


def _without_content(event: Event) -> JsonObject:
    message = event.data["message"]
    block = {**message["content"][0], "content": None}
    return {**event.data, "message": {**message, "content": block}}
