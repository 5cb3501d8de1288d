"""Closes what a crash left open. The same log always gets the same closers."""

from collections.abc import Iterator

from .events import Event
from .log import Session

_ADVICE = {
    "TOOL_NOT_STARTED": "The run was interrupted before this call started. Nothing ran, so you "
    "may call it again.",
    "TOOL_OUTCOME_UNKNOWN": "The run was interrupted during this call, and it may have taken "
    "effect. Repeat it only if it is read-only or idempotent. Otherwise check the system that it "
    "acts on, or ask the user.",
}


def awaited_approval(session: Session, call_id: str, since: int) -> bool:
    """Say whether the last question about a call, from event `since` on, got no answer."""
    question, is_open = None, False
    for event in session.events[since:]:
        if event.type == "approval/asked" and event.data.get("callId") == call_id:
            question = event.data["id"]
            is_open = True
        elif event.type == "approval/decided" and event.data["id"] == question:
            is_open = event.data["outcome"] == "cancelled"
    return is_open


def close_calls(session: Session) -> Iterator[Event]:
    """The error results that answer each unanswered call, in model order."""
    step, last = session.open_step or {}, session.events[-1]
    for offset, (call_id, started) in enumerate(list(session.unanswered.items()), 1):
        never_ran = started is None or awaited_approval(session, call_id, started)
        code = "TOOL_NOT_STARTED" if never_ran else "TOOL_OUTCOME_UNKNOWN"
        text = [{"type": "text", "text": f"{code}: {_ADVICE[code]}"}]
        message = {
            "id": f"repair-{last.seq + offset}",
            "role": "user",
            "content": [
                {"type": "tool-result", "toolCallId": call_id, "content": text, "isError": True}
            ],
            "source": {"kind": "tool", "callId": call_id},
        }
        data = {**step, "message": message, "error": {"name": "Interrupted", "code": code}}
        cited = None if started is None else [started]
        yield Event("tool/result", last.seq + offset, last.time, data, "append", cited)


def close_turn(session: Session) -> None:
    """End the open turn, if there is one, as `interrupted`. It deletes and reruns nothing."""
    if (turn := session.open_turn) is None:
        return
    time = session.events[-1].time
    for result in close_calls(session):
        session.load(result)
    if step := session.open_step:
        session.load(Event("step/end", len(session.events), time, step))
    ending = {"turn": turn, "reason": {"kind": "interrupted"}}
    session.load(Event("turn/end", len(session.events), time, ending))
