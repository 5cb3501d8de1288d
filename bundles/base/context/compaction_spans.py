"""Which part of the surface to shorten, and the shortening that needs no model."""

from collections.abc import Sequence

from tackroom.runtime import JsonObject
from tackroom.runtime.session import Session, text_of

from .compaction_size import estimate_nodes, message_of


def oldest_span(session: Session, seqs: Sequence[int], keep_tokens: int) -> list[int]:
    """The start of `seqs`, leaving the fewest whole rounds that hold `keep_tokens`.

    A round is a message, with the results of its tool calls. The last one always stays, and
    context that a plugin added after it does not count as one.
    """
    kept, spoken = 0, False
    for position in reversed(range(len(seqs))):
        event = session.events[seqs[position]]
        kept += estimate_nodes(session, [event.seq])
        spoken |= message_of(event)["source"]["kind"] != "plugin"
        if spoken and kept >= keep_tokens and event.type != "tool/result":
            return list(seqs[:position])
    return []


def shadowed(session: Session, span: Sequence[int]) -> JsonObject:
    """The fields by which an event names the span that the next one hides."""
    return {
        "shadowedRange": {"start": span[0], "end": span[-1]},
        "shadowedSeqs": span,
        "shadowedTokenCount": estimate_nodes(session, span),
    }


def replacing(span: Sequence[int]) -> JsonObject:
    return {"op": "replace", "start": span[0], "end": span[-1]}


def prune(session: Session, over: int, head: int, tail: int) -> bool:
    """Cut the middle out of each long tool result, and say whether there was one."""
    changed = False
    for seq in list(session.surface):
        event = session.events[seq]
        if event.type != "tool/result" or event.surface_op != "append":
            continue
        message = event.data["message"]
        text = text_of(message["content"])
        if len(text) <= over:
            continue
        marker = f"\n\n[{len(text) - head - tail} characters were pruned here to save context]\n\n"
        short = text[:head] + marker + text[max(0, len(text) - tail) :]
        if len(short) >= len(text):
            continue
        block = {**message["content"][0], "content": [{"type": "text", "text": short}]}
        data = {**event.data, "message": {**message, "content": [block]}}
        session.append("compaction/prune", shadowed(session, [seq]))
        session.append("tool/result", data, surface_op=replacing([seq]), sources=[seq])
        changed = True
    return changed
