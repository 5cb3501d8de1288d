"""The lines that tell the user what a turn is doing, drawn from its events alone."""

from collections.abc import Sequence

from tackroom.runtime import JsonObject
from tackroom.runtime.session import Event, text_of


def progress_of(event: Event) -> str | None:
    data = event.data
    match event.type:
        case "tool/call":
            return _clip(f"> {data['name']} {data['arguments']}", 120)
        case "tool/result" if "error" in data and event.surface_op == "append":
            return "  " + _clip(text_of(data["message"]["content"]), 400)
        case "llm/retry":
            failure, count = data["failure"], f"{data['retry']} of {data['maxRetries']}"
            why = _clip(f"{failure['code']}: {failure['message']}", 200)
            return f"retrying in {data['delayMs'] / 1000:.1f} s ({count}) after {why}"
        case "compaction/end":
            return f"compaction failed: {data['error']}" if "error" in data else "compacted history"
    return None


def ending_of(reason: JsonObject) -> str:
    match reason["kind"]:
        case "error":
            return f"error[{reason['failure']['code']}]: {reason['failure']['message']}"
        case "max-tokens":
            return "error: the reply was cut short; raise model.config.max_tokens"
        case "blocked":
            return "error: a plugin rejected the task"
    return "the turn was cancelled; continue it with --resume"


def usage_of(replies: Sequence[JsonObject]) -> str:
    reported = [reply["usage"] for reply in replies if "usage" in reply]
    if not reported:
        return ""
    fresh, cached, written, out = (
        sum(usage.get(f"{kind}Tokens", 0) for usage in reported)
        for kind in ("input", "cacheRead", "cacheWrite", "output")
    )
    return f": {fresh + cached + written:,} tokens in ({cached:,} cached), {out:,} out"


def _clip(text: str, width: int) -> str:
    line = " ".join(text[: width * 2].split())
    return line if len(line) <= width else line[: width - 3] + "..."
