"""The stages of one call. Whatever goes wrong in one of them becomes an error result."""

import asyncio
import json
from collections.abc import Callable, Iterable
from typing import Any

from tackroom.runtime import JsonObject, TackroomError, Validator, freeze
from tackroom.runtime.seams.approval import Approval
from tackroom.runtime.seams.tools import (
    EXECUTE,
    POST_EXECUTE,
    PRE_EXECUTE,
    Call,
    Decision,
    Result,
    Tool,
)
from tackroom.runtime.session import awaited_approval

NOT_DISPATCHED = Result.failure("ABORTED_BEFORE_DISPATCH", "cancelled before it started")
ABORTED = Result.failure("ABORTED", "cancelled while it ran; it may have had some effect")

_REFUSALS = {
    "rejected": "the call was not approved",
    "cancelled": "the question was withdrawn",
    "unavailable": "the call needs approval, and nobody can give it",
}


def failure_of(error: BaseException) -> Result:
    if isinstance(error, TackroomError):
        return Result.failure(error.code, str(error))
    return Result.failure("TOOL_FAILED", f"{type(error).__name__}: {error}")


def redacted(call: Call, result: Result) -> Result:
    """A failure without credentials. A good result is data, which the model may write back."""
    if not result.error or not isinstance(result.text, str):
        return result
    return result._replace(text=call.agent.scope.redact(result.text))


def parse_arguments(tool: Tool, text: str) -> JsonObject:
    try:
        arguments = freeze(json.loads(text.strip() or "{}"))
    except (ValueError, RecursionError) as error:
        raise TackroomError("INVALID_ARGS", f"the arguments are not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise TackroomError("INVALID_ARGS", "the arguments must be a JSON object")
    if tool.check_arguments:
        _validate("INVALID_ARGS", tool.parameters, arguments)
    return arguments


def _validate(code: str, schema: JsonObject, value: object) -> None:
    if faults := Validator(schema).faults(value):
        found = (f"{fault.json_path}: {fault.message[:300]}" for fault in faults[:5])
        raise TackroomError(code, "; ".join(found))


async def admit(
    call: Call, approval: Approval | None, guards: Iterable[Callable[[Call], str | None]]
) -> Result | None:
    """Apply policy, approval and guards. Give a denial, or None if the body may run."""
    decision = await PRE_EXECUTE.run(call.agent.scope, call, _allow)
    if decision.kind == "ask":
        verdict = await approval.request(call, decision.reason) if approval else "unavailable"
        if verdict != "allowed-once":
            why = f"{_REFUSALS[verdict]}. {decision.reason}".strip()
            return Result.failure(f"APPROVAL_{verdict.upper()}", why)
    elif decision.kind != "allow":
        return Result.failure("TOOL_DENIED", decision.reason or "a policy denies this call")
    for guard in guards:
        if (reason := guard(call)) is not None:
            return Result.failure("TOOL_DENIED", reason)
    return None


async def execute(call: Call) -> Result:
    """Store the intent, and then run the body inside its wrappers."""
    session = call.agent.session
    began, first = False, len(session.events)

    async def body(_: Call) -> Result:  # It ignores what a wrapper passes: arguments are fixed.
        nonlocal began
        began = True
        try:
            return await _run_body(call)
        except (Exception, SystemExit) as error:
            return failure_of(error)

    try:
        if call.parent is None:
            await session.flush()
        result = await EXECUTE.run(call.agent.scope, call, body)
    except asyncio.CancelledError:
        ran = began and not awaited_approval(session, call.id, first)
        return ABORTED if ran else NOT_DISPATCHED
    task = asyncio.current_task()
    return ABORTED if task and task.cancelling() and not result.error else result


async def _run_body(call: Call) -> Result:
    tool, deadline = call.tool, asyncio.timeout(call.tool.timeout)
    value: Any = None
    try:
        async with deadline:
            value = await tool.run(call)
    except TimeoutError:
        if not deadline.expired():
            raise
    if deadline.expired():
        return Result.failure("TOOL_TIMEOUT", f"{tool.name} took over {tool.timeout:g} s")
    whole = value if isinstance(value, Result) else None
    if whole and whole.error:
        return whole
    try:
        value = freeze(whole.value if whole else value)
    except ValueError as error:
        raise TackroomError("INVALID_OUTPUT", f"{tool.name} returned {error}") from None
    if tool.output:
        _validate("INVALID_OUTPUT", tool.output, value)
    return whole._replace(value=value) if whole else Result(tool.render(value), value)


async def review(call: Call, result: Result) -> Result:
    """Let listeners accept, replace or block a result, and make sure that it can be logged."""
    result = await POST_EXECUTE.run(call.agent.scope, (call, result), _accept)
    if not isinstance(result.text, str):
        raise TackroomError("INVALID_OUTPUT", f"the result of {call.tool.name} is not text")
    return result._replace(meta=freeze(result.meta))


async def _allow(call: Call) -> Decision:
    return Decision("allow")


async def _accept(outcome: tuple[Call, Result]) -> Result:
    return outcome[1]
