"""The service `approval`, and the rule for which calls need it."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from fnmatch import fnmatchcase
from typing import get_args

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Permissions, Question, Verdict
from tackroom.runtime.seams.tools import PRE_EXECUTE, Call, Decision

log = logging.getLogger("tackroom")


@attrs.frozen(kw_only=True)
class Config:
    allow: tuple[str, ...]
    ask: tuple[str, ...]
    deny: tuple[str, ...]


@attrs.frozen
class LoggedApproval:
    _permissions: Permissions

    async def request(self, call: Call, reason: str) -> Verdict:
        session, question = call.agent.session, Question(os.urandom(8).hex(), call, reason)
        about = {"toolName": call.tool.name, "callId": call.id, "arguments": call.arguments}
        session.append("approval/asked", {"id": question.id, **about, "reason": reason})
        verdict: Verdict = "cancelled"
        try:
            never = self._permissions.policy(session) == "never"
            verdict = "rejected" if never else await _answer(question)
        finally:
            session.append("approval/decided", {"id": question.id, "outcome": verdict})
        if verdict == "allowed-once":
            await session.flush()  # After a crash, a question without an answer means "never ran".
        return verdict


async def _answer(question: Question) -> Verdict:
    async def nobody(question: Question) -> Verdict:
        return "unavailable"

    agent = question.call.agent
    try:
        agent.scope.spawn(agent.session.flush())  # Meanwhile, so that front ends ask at once.
        verdict = await APPROVAL_REQUEST.run(agent.scope, question, nobody)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        return "cancelled"  # The front end dropped its question, and the turn goes on.
    except Exception:
        log.exception("asking for approval of %s failed", question.call.tool.name)
        return "unavailable"
    return verdict if verdict in get_args(Verdict) else "unavailable"


@plugin
async def apply(config: Config, scope: Scope) -> None:
    async def decide(call: Call, proceed: Callable[[Call], Awaitable[Decision]]) -> Decision:
        name, row = call.tool.name, scope.row.id

        def listed(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in patterns)

        if listed(config.deny):
            return Decision("deny", f"the profile lists {name} in {row}.config.deny")
        if (decision := await proceed(call)).kind != "allow":
            return decision
        if listed(config.ask):
            return Decision("ask", f"the profile lists {name} in {row}.config.ask")
        if (
            call.row.access
            and not listed(config.allow)
            and not call.tool.preapproved(call.arguments)
        ):
            entry = f"- {{id: {row}, append: {{allow: [{name}]}}}}"
            reason = (
                f"{name} has access outside the sandbox ({', '.join(call.row.access)}); "
                f"to allow it without asking, add `{entry}` to patch.yml"
            )
            return Decision("ask", reason)
        return decision

    scope.provide("approval", LoggedApproval(scope.get("permissions", Permissions)))
    # Outermost, so that a listener which ends the chain with "allow" does not skip these rules.
    scope.on(PRE_EXECUTE, decide, prepend=True)
