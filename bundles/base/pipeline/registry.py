"""The service `tools`: which tools an agent has, and how their calls reach the log."""

import contextlib
import difflib
import itertools
import json
import os
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import attrs

from tackroom.runtime import Effect, JsonObject, Placed, Registry, Scope, TackroomError, plugin
from tackroom.runtime.kit.call_titles import title_fields
from tackroom.runtime.seams.agents import AGENT_SETUP, Agent
from tackroom.runtime.seams.approval import Approval
from tackroom.runtime.seams.tools import TOOL_RESULT, Call, Dispatch, Result, Tool, ToolCallBlock

from .reconcile import reconcile_on_resume
from .scheduler import PendingCall, Scheduler
from .stages import admit, parse_arguments


@attrs.frozen(kw_only=True)
class Config:
    max_parallel: int


class ToolRegistry:
    def __init__(self, limit: int, scope: Scope) -> None:
        self._limit, self._scope = limit, scope
        self._tools: Registry[Tool] = Registry("tool")
        self._gateways: Registry[str] = Registry("gateway")
        self._guards: Registry[Callable[[Call], str | None]] = Registry("guard")
        self._filters: Registry[Callable[[str], bool]] = Registry("filter")
        self._names = map("{:09}".format, itertools.count())  # Guards and filters never shadow.

    def register(self, scope: Scope, tool: Tool) -> Effect:
        return self._tools.add(scope, tool.name, tool)

    def guard(self, scope: Scope, check: Callable[[Call], str | None]) -> Effect:
        return self._guards.add(scope, next(self._names), check)

    def hide(self, scope: Scope, hidden: Callable[[str], bool]) -> Effect:
        return self._filters.add(scope, next(self._names), hidden)

    def route_through(self, scope: Scope, name: str) -> Effect:
        return self._gateways.add(scope, "for the model", name)

    def available(self, scope: Scope) -> dict[str, Placed[Tool]]:
        filters = [placed.value for placed in self._filters.visible(scope).values()]
        visible = self._tools.visible(scope).items()
        return {name: tool for name, tool in visible if not any(hides(name) for hides in filters)}

    def offered(self, scope: Scope) -> dict[str, Placed[Tool]]:
        available = self.available(scope)
        for gateway in self._gateways.visible(scope).values():
            if gateway.value in available:
                return {gateway.value: available[gateway.value]}
        return available

    async def run(self, agent: Agent, calls: Sequence[ToolCallBlock]) -> bool:
        queued = [PendingCall(call["id"], call["name"], call["arguments"]) for call in calls]
        async with Scheduler(_ModelCalls(self, agent, None), self._limit) as scheduler:
            for pending in queued:
                scheduler.submit(pending)
            results = [await scheduler.result(pending) for pending in queued]
        return any(result.concludes for result in results)

    @contextlib.asynccontextmanager
    async def nested(self, parent: Call) -> AsyncIterator[Dispatch]:
        numbers = itertools.count(1)
        async with Scheduler(_InnerCalls(self, parent.agent, parent), self._limit) as scheduler:

            async def dispatch(name: str, arguments: JsonObject) -> Result:
                pending = PendingCall(
                    f"{parent.id}:code:{next(numbers)}", name, json.dumps(arguments)
                )
                scheduler.submit(pending)
                return await scheduler.result(pending)

            yield dispatch

    async def admit(self, call: Call) -> Result | None:
        await self._scope.settled()  # In mid-reload, a guard or the approval row may be away.
        guards = [placed.value for placed in self._guards.visible(call.agent.scope).values()]
        return await admit(call, self._scope.find("approval", Approval), guards)


class _ModelCalls:
    """Serves the calls that the model makes."""

    def __init__(self, registry: ToolRegistry, agent: Agent, parent: Call | None) -> None:
        self._registry, self._agent, self._parent = registry, agent, parent
        self._session = agent.session
        self.admit = registry.admit

    async def resolve(self, pending: PendingCall) -> Call:
        await self._agent.scope.settled()  # In mid-reload, tools and their filters may be away.
        available = self._registry.available(self._agent.scope)
        reachable = available if self._parent else self._registry.offered(self._agent.scope)
        if not (placed := reachable.get(pending.name)):
            names = difflib.get_close_matches(pending.name, reachable) or list(reachable)
            hint = "call it from " if pending.name in available else "choose from "
            message = f"there is no tool {pending.name!r} here"
            raise TackroomError("UNKNOWN_TOOL", message, hint + ", ".join(names) if names else None)
        return Call(
            id=pending.id,
            tool=placed.value,
            row=placed.scope.row,
            arguments=parse_arguments(placed.value, pending.arguments),
            agent=self._agent,
            parent=self._parent,
        )

    def record_start(self, pending: PendingCall) -> None:
        called = {"callId": pending.id, "name": pending.name, "arguments": pending.arguments}
        step = self._session.open_step or {}
        self._session.append("tool/call", {**step, **called, **_title_fields(pending)})

    def record_result(self, pending: PendingCall, result: Result) -> None:
        if pending.call:
            TOOL_RESULT.run(self._agent.scope, pending.call, result)
        self._log(pending, result, [{"type": "text", "text": result.text}])
        for message in pending.call.context if pending.call else ():
            if self._parent:
                self._parent.context.append(message)
            else:
                self._agent.inject(message)

    def _log(self, pending: PendingCall, result: Result, content: list[JsonObject]) -> None:
        block: dict[str, Any] = {
            "type": "tool-result",
            "toolCallId": pending.id,
            "content": content,
        }
        source = {"kind": "tool", "callId": pending.id}
        message = {"id": os.urandom(8).hex(), "role": "user", "content": [block], "source": source}
        data = {**(self._session.open_step or {}), "message": message}
        if result.error:
            block["isError"], data["error"] = True, {"name": "ToolError", "code": result.error}
        if result.meta:
            data["meta"] = dict(result.meta)
        cited = [self._session.unanswered[pending.id] or 0]
        self._session.append("tool/result", data, surface_op="append", sources=cited)


class _InnerCalls(_ModelCalls):
    """Serves the calls that another call makes. They are logged, but the model sees none."""

    def record_start(self, pending: PendingCall) -> None:
        self._session.append(
            "tool/code-dispatch-start", {**self._fields(pending), **_title_fields(pending)}
        )

    def _log(self, pending: PendingCall, result: Result, content: list[JsonObject]) -> None:
        ending: dict[str, Any] = {"isError": bool(result.error), "content": content}
        if result.meta:
            ending["meta"] = result.meta
        self._session.append("tool/code-dispatch", self._fields(pending) | ending)

    def _fields(self, pending: PendingCall) -> dict[str, Any]:
        return {
            "rootCallId": pending.id.partition(":code:")[0],
            "parentCallId": pending.id.rpartition(":code:")[0],
            "subCallId": pending.id,
            "name": pending.name,
            "arguments": json.loads(pending.arguments),
        }


def _title_fields(pending: PendingCall) -> JsonObject:
    """A call of an unknown tool, or with bad arguments, has no title."""
    return title_fields(pending.call) if pending.call else {}


@plugin
async def apply(config: Config, scope: Scope) -> None:
    registry = ToolRegistry(config.max_parallel, scope)
    scope.on(AGENT_SETUP, lambda agent: reconcile_on_resume(registry, agent))
    scope.provide("tools", registry)
