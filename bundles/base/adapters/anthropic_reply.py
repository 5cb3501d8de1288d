"""Reads the events of an Anthropic Messages stream."""

import json
from typing import Any

from tackroom.runtime import JsonObject

from ..json_lines import parse_line
from .blocks import Draft, ReplyReader, count, usage_of
from .failures import stream_error


class MessagesReader(ReplyReader):
    stop_reasons = {
        "end_turn": "stop",
        "stop_sequence": "stop",
        "tool_use": "tool-calls",
        "max_tokens": "max-tokens",
        "model_context_window_exceeded": "max-tokens",
    }

    def __init__(self, sent: bytes) -> None:
        super().__init__(sent)
        self._blocks: dict[int, Draft] = {}
        self._seals: dict[int, dict[str, str]] = {}  # One for each reasoning block, in order.
        self._inputs: dict[int, JsonObject] = {}
        self._counts: dict[str, Any] = {}

    def read(self, data: str) -> bool:
        event = parse_line(data)
        match event["type"]:
            case "content_block_delta":
                self._read_delta(event["index"], event["delta"])
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_stop":
                self._stop(event["index"])
            case "message_start":
                self._read_usage(event["message"].get("usage"))
            case "message_delta":
                self.reason = str(event["delta"].get("stop_reason") or self.reason or "")
                self._read_stop_details(event["delta"].get("stop_details"))
                self._read_usage(event.get("usage"))
            case "message_stop":
                return True
            case "error":
                raise stream_error(event["error"])
        return False

    def replay_state(self) -> JsonObject:
        return {"seals": list(self._seals.values())} if self._seals else {}

    def _start(self, index: int, block: JsonObject) -> None:
        match block["type"]:
            case "text":
                self._write_text(index, block.get("text"))
            case "thinking":
                self._blocks[index] = self.open("reasoning")
                self._seals[index] = {"signature": str(block.get("signature") or "")}
                if text := block.get("thinking"):
                    self.extend(self._blocks[index], text)
            case "redacted_thinking":
                self._blocks[index] = self.open("reasoning")
                self._seals[index] = {"data": str(block["data"])}
            case "tool_use":
                self._blocks[index] = self.open_call(block.get("id"))
                self._inputs[index] = block.get("input") or {}
                self.extend(self._blocks[index], "", block["name"])

    def _read_delta(self, index: int, delta: JsonObject) -> None:
        match delta["type"]:
            case "text_delta":
                self._write_text(index, delta["text"])
            case "thinking_delta" if delta["thinking"]:
                self.extend(self._blocks[index], delta["thinking"])
            case "signature_delta":
                self._seals[index]["signature"] += delta["signature"]
            case "input_json_delta" if index in self._inputs:  # Else its block's type is unknown.
                self.extend(self._blocks[index], delta["partial_json"])

    def _stop(self, index: int) -> None:
        """A gateway may give a call's whole input at its start, and no fragments."""
        if self._inputs.get(index) and not any(self._blocks[index].parts):
            self.extend(self._blocks[index], json.dumps(self._inputs[index], ensure_ascii=False))

    def _write_text(self, index: int, text: str | None) -> None:
        if text:
            if index not in self._blocks:
                self._blocks[index] = self.open("text")
            self.extend(self._blocks[index], text)

    def _read_stop_details(self, details: JsonObject | None) -> None:
        if details:
            category = details.get("category") and f"(category: {details['category']})"
            self.explanation = " ".join(filter(None, [details.get("explanation"), category]))

    def _read_usage(self, usage: JsonObject | None) -> None:
        if not usage:
            return
        self._counts |= {key: value for key, value in usage.items() if value is not None}
        self.usage = usage_of(
            fresh=count(self._counts, "input_tokens"),
            output=count(self._counts, "output_tokens"),
            read=count(self._counts, "cache_read_input_tokens"),
            written=count(self._counts, "cache_creation_input_tokens"),
            thought=count(self._counts.get("output_tokens_details"), "thinking_tokens"),
        )
