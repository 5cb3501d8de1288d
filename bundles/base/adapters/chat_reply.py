"""Reads the events of a chat-completions stream."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from tackroom.runtime import JsonObject

from ..json_lines import parse_line
from .blocks import Draft, Kind, ReplyReader, count, usage_of
from .failures import stream_error

_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}
_LATEST = object()  # Stands for the id in a fragment that has none, and so continues the last call.


class ChatReader(ReplyReader):
    stop_reasons = {
        "stop": "stop",
        "tool_calls": "tool-calls",
        "length": "max-tokens",
        # Together's and Mistral's own words.
        "eos": "stop",
        "function_call": "tool-calls",
        "model_length": "max-tokens",
        # What servers and gateways pass on from the model behind them.
        "eos_token": "stop",
        "end_turn": "stop",
        "stop_sequence": "stop",
        "tool_use": "tool-calls",
        "max_tokens": "max-tokens",
    }

    def __init__(self, sent: bytes) -> None:
        super().__init__(sent)
        self._texts: dict[Kind, Draft] = {}
        self._calls: dict[object, dict[object, Draft]] = {}  # By index, then by the id given.
        self._reasoning_field: str | None = None
        self._details: list[JsonObject] | None = None
        self._extra_content: dict[str, object] = {}  # By the id of the call.

    def read(self, data: str) -> bool:
        if data == "[DONE]":
            return True
        event = parse_line(data)
        if usage := event.get("usage"):
            self._read_usage(usage)
        if error := event.get("error"):
            raise stream_error(error)
        choices = event.get("choices")
        if not choices:
            if event.get("object") == "error":  # As older vLLM sends it.
                raise stream_error(event)
            return False
        choice = choices[0]
        if error := choice.get("error"):
            raise stream_error(error)
        if reason := choice.get("finish_reason"):
            self.reason = str(reason)
        if delta := choice.get("delta"):
            self._read_delta(delta)
        return False

    def end_early(self) -> None:
        if not self.reason:  # Some servers give a finish reason, and no `[DONE]` after it.
            super().end_early()

    def replay_state(self) -> JsonObject:
        state: dict[str, Any] = {}
        if self._extra_content:
            state["extraContent"] = self._extra_content
        if self._reasoning_field:
            state["reasoningField"] = self._reasoning_field
        if self._details is not None:
            state["reasoningDetails"] = list(_joined(self._details))
        return state

    def _read_delta(self, delta: JsonObject) -> None:
        for field in ("reasoning_content", "reasoning"):
            if text := delta.get(field):  # A server that sends both says the same in each.
                self._reasoning_field = self._reasoning_field or field
                self._write("reasoning", text)
                break
        details = delta.get("reasoning_details")
        if details is not None:
            self._details = self._details or []
            self._details += map(dict, details)
        if content := delta.get("content") or delta.get("refusal"):
            self._write("text", content)
        for fragment in delta.get("tool_calls") or ():
            self._read_call(fragment)

    def _write(self, kind: Kind, content: Any) -> None:
        """Mistral's content may be a list of parts. Those that hold no text are skipped."""
        if isinstance(content, list):
            for part in content:
                if isinstance(part, str):
                    self._write(kind, part)
                elif part.get("type") == "thinking":
                    self._write("reasoning", part.get("thinking"))
                else:
                    self._write(kind, part.get("text") or part.get("refusal"))
        elif content:
            if kind not in self._texts:
                self._texts[kind] = self.open(kind)
            self.extend(self._texts[kind], content)

    def _read_call(self, fragment: JsonObject) -> None:
        function, given = fragment.get("function") or {}, fragment.get("id")
        name, arguments = function.get("name"), function.get("arguments")
        if isinstance(arguments, dict):
            arguments = json.dumps(arguments, ensure_ascii=False)
        known = self._calls.setdefault(fragment.get("index"), {})
        latest, signature = known.get(_LATEST), fragment.get("extra_content")
        if not (given or name or arguments or (signature and latest)):
            return
        if given and latest and len(known) == 1 and not (name and latest.name):
            known[given] = latest  # The id came after the call's first fragment.
        label = given or _LATEST
        draft = known.get(label)
        if draft is None or (name and arguments and _is_whole(draft, arguments)):
            draft = self.open_call(given)
        known[label] = draft
        known[_LATEST] = draft
        self.extend(draft, arguments or "", name)
        if signature:
            self._extra_content[draft.id] = signature

    def _read_usage(self, usage: JsonObject) -> None:
        prompt = usage.get("prompt_tokens_details")
        read = count(prompt, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
        written = count(prompt, "cache_write_tokens")
        fresh = count(usage, "prompt_tokens") - read - written
        thought = count(usage.get("completion_tokens_details"), "reasoning_tokens")
        output = count(usage, "completion_tokens")
        # Gemini counts its thinking in the total alone.
        unlisted = count(usage, "total_tokens") - count(usage, "prompt_tokens") - output
        if unlisted > 0 and "prompt_tokens" in usage:
            output, thought = output + unlisted, thought or unlisted
        self.usage = usage_of(fresh, output, read, written, thought)


def _is_whole(draft: Draft, following: str) -> bool:
    """Say whether a call is complete, so that what follows must be another with the same label."""
    if not following.startswith("{"):
        return False
    try:
        json.loads("".join(draft.parts))
    except ValueError:
        return False
    return True


def _joined(details: list[JsonObject]) -> Iterator[JsonObject]:
    """Put streamed pieces of one reasoning detail together again: a signature covers the whole."""
    for (kind, _), run in itertools.groupby(details, lambda d: (d.get("type"), d.get("index"))):
        field = _DETAIL_TEXT.get(str(kind))
        if not field:
            yield from run
            continue
        whole: dict[str, Any] = {}
        texts = []
        for piece in run:
            whole |= {key: value for key, value in piece.items() if not whole.get(key)}
            texts.append(str(piece.get(field) or ""))
        yield whole | {field: "".join(texts)}
