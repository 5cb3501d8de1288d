"""After a crash, asks tools whether the calls with an unknown outcome took effect."""

import asyncio
from collections.abc import Awaitable, Callable

from tackroom.runtime.seams.agents import PRE_STEP, Agent, Batch, Step
from tackroom.runtime.seams.tools import Call, Tools
from tackroom.runtime.session import Event, Message, Session, user_message

from .stages import parse_arguments

_PATIENCE = 30.0
_ANSWERS = {
    True: ("happened", "It took effect. Do not repeat it."),
    False: ("did-not-happen", "It did not take effect. You may call it again."),
    None: ("unknown", "The tool cannot tell whether it took effect."),
}


async def reconcile_on_resume(tools: Tools, agent: Agent) -> None:
    """Arrange for the answers to be logged before the agent's next request."""

    async def add_answers(step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        if not (messages := await proceed(step)):
            return messages
        answers = [await _ask(tools, agent, call) for call in _in_doubt(agent.session)]
        listening.undo()
        return [*filter(None, answers), *messages]

    if _in_doubt(agent.session):
        listening = agent.scope.on(PRE_STEP, add_answers)


def _in_doubt(session: Session) -> list[Event]:
    """The `tool/call` events whose outcome is unknown, and that nobody has been asked about."""
    calls = {}
    for event in session.events:
        if event.type == "tool/result" and event.sources and event.surface_op == "append":
            if event.data.get("error", {}).get("code") == "TOOL_OUTCOME_UNKNOWN":
                call = session.events[event.sources[0]]
                calls[call.data["callId"]] = call
        elif event.type == "user/message" and event.data["source"].get("plugin") == "reconcile":
            calls.pop(event.data["source"].get("callId"), None)
    return list(calls.values())


async def _ask(tools: Tools, agent: Agent, logged: Event) -> Message | None:
    call_id, name = logged.data["callId"], logged.data["name"]
    placed = tools.available(agent.scope).get(name)
    if not placed or not (reconcile := placed.value.reconcile):
        return None
    tool, row = placed.value, placed.scope.row
    try:
        arguments = parse_arguments(tool, logged.data["arguments"])
        async with asyncio.timeout(tool.timeout or _PATIENCE):
            call = Call(id=call_id, tool=tool, row=row, arguments=arguments, agent=agent)
            outcome, advice = _ANSWERS[await reconcile(call)]
    except Exception:
        outcome, advice = _ANSWERS[None]
    text = f"The interrupted call {call_id} of {name} was checked. {advice}"
    return user_message(text, plugin="reconcile", callId=call_id, outcome=outcome)
