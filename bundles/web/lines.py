"""The user's lines that no turn has taken yet.

Those that a turn leaves behind, as when it fails, are held: they leave the agent's queues for a
`web/held` event, so that only the user can start them.
"""

from collections.abc import Sequence

from tackroom.runtime import JsonObject
from tackroom.runtime.seams.agents import Agent, Queueing
from tackroom.runtime.session import Session, text_of

HELD = "web/held"


def hold(agent: Agent) -> None:
    if queued := _unqueue(agent):
        agent.session.append(HELD, {"lines": [*_held(agent.session), *queued]})


def withdraw(agent: Agent, line_id: str | None) -> list[str]:
    """Take back one line, held or queued, or else all that are queued. Gives their texts."""
    held = _held(agent.session)
    if taken := [line for line in held if line["id"] == line_id]:
        agent.session.append(HELD, {"lines": [line for line in held if line not in taken]})
    return [line["text"] for line in taken or _unqueue(agent, line_id)]


def _held(session: Session) -> Sequence[JsonObject]:
    """What was held in the session that this one was forked from stays with that session."""
    event = session.latest(HELD)
    is_own = event and event.seq >= session.header.get("seedLength", 0)
    return event.data["lines"] if event and is_own else ()


def _unqueue(agent: Agent, line_id: str | None = None) -> list[JsonObject]:
    if not isinstance(agent, Queueing):
        return []
    lines: list[JsonObject] = []
    for message in agent.waiting():
        if message["source"]["kind"] == "user" and line_id in (None, message["id"]):
            agent.withdraw(message["id"])
            lines.append({"id": message["id"], "text": text_of(message["content"])})
    return lines
