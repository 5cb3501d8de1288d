"""Reads the events of a Responses stream."""

from tackroom.runtime import JsonObject

from ..json_lines import parse_line
from .blocks import Draft, Kind, ReplyReader, count, usage_of
from .failures import stream_error

_KINDS: dict[str, Kind] = {
    "message": "text",
    "reasoning": "reasoning",
    "function_call": "tool-call",
}
# The fields of an item that go back with it, and that its block does not hold.
_MARKS = {
    "text": ("id", "phase"),
    "reasoning": ("id", "summary", "content", "encrypted_content"),
    "tool-call": ("id",),
}


class ResponsesReader(ReplyReader):
    stop_reasons = {"max_output_tokens": "max-tokens"}

    def __init__(self, sent: bytes) -> None:
        super().__init__(sent)
        self._blocks: dict[object, Draft] = {}  # By the place of the item in the output.
        self._marks: dict[int, JsonObject] = {}  # By the index of the block.

    def read(self, data: str) -> bool:
        if data == "[DONE]":  # Some gateways add it, but it does not say how the reply ended.
            return False
        event = parse_line(data)
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._write(_place(event), "text", event["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self._write(_place(event), "reasoning", event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self._write(_place(event), "reasoning", "\n\n")
            case "response.function_call_arguments.delta":
                self.extend(self._blocks[_place(event)], event["delta"])
            case "response.output_item.added":
                self._start(_place(event), event["item"])
            case "response.output_item.done":
                self._finish(_place(event), event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(event["type"], event["response"])
                return True
            case "error":
                raise stream_error(event.get("error") or event)
            case None:
                raise stream_error(event["error"])
        return False

    def replay_state(self) -> JsonObject:
        items: dict[str, list[JsonObject]] = {}
        for draft in self.drafts:
            items.setdefault(draft.kind, []).append(self._marks.get(draft.index, {}))
        return {"items": items} if any(self._marks.values()) else {}

    def _start(self, place: object, item: JsonObject) -> None:
        """A message opens no block until it has text. Reasoning goes back even without any."""
        if place in self._blocks:
            return
        if item["type"] == "reasoning":
            self._blocks[place] = self.open("reasoning")
        elif item["type"] == "function_call":
            self._blocks[place] = self.open_call(item.get("call_id"))
            self.extend(self._blocks[place], "", item.get("name"))

    def _finish(self, place: object, item: JsonObject) -> None:
        """Take an item in its final form. A gateway may have streamed none of it."""
        kind = _KINDS.get(item["type"])
        if kind is None:
            return
        self._start(place, item)
        if place not in self._blocks or not any(self._blocks[place].parts):
            self._write(place, kind, _whole_text(item))
        if draft := self._blocks.get(place):
            self._marks[draft.index] = {key: item[key] for key in _MARKS[kind] if item.get(key)}

    def _write(self, place: object, kind: Kind, text: str) -> None:
        if text:
            if place not in self._blocks:
                self._blocks[place] = self.open(kind)
            self.extend(self._blocks[place], text)

    def _end(self, ending: str, response: JsonObject) -> None:
        if usage := response.get("usage"):
            self._read_usage(usage)
        if ending == "response.failed":
            raise stream_error(response.get("error") or "the provider gave no reason")
        if not self.drafts:
            for place, item in enumerate(response.get("output") or ()):
                self._finish(place, item)
        if ending == "response.incomplete" or response.get("status") == "incomplete":
            details = response.get("incomplete_details") or {}
            self.reason = str(details.get("reason") or "incomplete")

    def _read_usage(self, usage: JsonObject) -> None:
        details = usage.get("input_tokens_details")
        read, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
        fresh = count(usage, "input_tokens") - read - written
        thought = count(usage.get("output_tokens_details"), "reasoning_tokens")
        self.usage = usage_of(fresh, count(usage, "output_tokens"), read, written, thought)


def _place(event: JsonObject) -> object:
    """Which item an event is about. llama.cpp numbers none, and names them by their ids."""
    if "output_index" in event:
        return event["output_index"]
    item = event.get("item") or {}
    return event.get("item_id") or item.get("id") or item.get("call_id")


def _whole_text(item: JsonObject) -> str:
    if item["type"] == "function_call":
        return str(item.get("arguments") or "")
    parts = item.get("summary") or item.get("content") or ()
    texts = [part.get("text") or part.get("refusal") or "" for part in parts]
    return ("\n\n" if item["type"] == "reasoning" else "").join(texts)
