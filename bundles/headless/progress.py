"""The lines that tell the user what a turn is doing, drawn from its transcript alone."""

from tackroom.runtime.kit.output import one_line
from tackroom.runtime.kit.transcript import CallEnded, CallStarted, Entry, Retrying, TurnEnded
from tackroom.runtime.session import Event


def progress_of(entry: Entry) -> str | None:
    match entry:
        case CallStarted():
            return one_line(f"> {entry.name} {entry.title.subject}", 120)
        case CallEnded(error=str()):
            return "  " + one_line(entry.text, 400)
        case Retrying(failure=failure):
            count = f"{entry.retry} of {entry.max_retries}"
            why = one_line(f"{failure['code']}: {failure['message']}", 200)
            return f"retrying in {entry.delay_seconds:.1f} s ({count}) after {why}"
        case Event(type="compaction/end", data=data):
            return f"compaction failed: {data['error']}" if "error" in data else "compacted history"
    return None


def why_unfinished(ending: TurnEnded | None) -> str:
    """`ending` is None if the run was cancelled before its turn began."""
    match ending:
        case TurnEnded(failure=failure) if failure:
            return f"error[{failure['code']}]: {failure['message']}"
        case TurnEnded(kind="max-tokens"):
            return "error: the reply was cut short; raise model.config.max_tokens"
        case TurnEnded(kind="blocked"):
            return "error: a plugin rejected the task"
    return "the turn was cancelled; continue it with --resume"
