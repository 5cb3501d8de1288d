"""The tool that hands a task to a subagent. Each row is one tool, bound to one provider."""

import json
import re
from collections.abc import Callable
from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.jobs import JobEnd, Jobs
from tackroom.runtime.seams.subagents import Subagents, Task, ToolFilter
from tackroom.runtime.seams.tools import Call, CallTitle, Result, Tool, Tools

from .structured import check_schema

ARGUMENTS = {
    "prompt": {"type": "string", "pattern": r"\S", "description": "The whole task."},
    "description": {"type": "string", "description": "A few words for the user on the task."},
    "output_schema": {
        "type": "object",
        "description": "Only if you need JSON back: a JSON Schema that the answer must fit.",
    },
    "child_id": {
        "type": "string",
        "minLength": 1,
        "description": "Give the task to this earlier child, which remembers its work.",
    },
    "run_in_background": {
        "type": "boolean",
        "description": "Return a job's id at once. You are told when the child is done.",
    },
}
OUTPUT = {
    "type": "object",
    "properties": {
        "output": {"type": "string"},
        "structured": {},
        "stopReason": {"type": "string"},
        "childId": {"type": "string"},
        "jobId": {"type": "string"},
    },
}


@attrs.frozen(kw_only=True)
class Config:
    description: str
    continuation: bool
    name: str | None = None
    persona: str | None = None
    model: str | None = None
    output_schema: JsonObject | None = None
    tool_filter: ToolFilter | None = None
    depth_limit: int | None = None


@plugin
async def apply(config: Config, scope: Scope) -> None:
    subagents, jobs = scope.get("subagent", Subagents), scope.find("jobs", Jobs)
    if config.output_schema:
        check_schema(config.output_schema)

    async def run(call: Call) -> Result:
        task = _task(config, call)
        if not (jobs and call.arguments.get("run_in_background")):
            notes: list[str] = []
            result = await _delegate(subagents, task, notes.append)
            return result._replace(text="\n".join([result.text, *notes]))

        async def work(emit: Callable[[str], None]) -> JobEnd:
            # The id comes first, so that the parent can follow up while the child works.
            result = await _delegate(subagents, task, lambda note: emit(f"{note}\n"))
            emit(result.text)
            return JobEnd("failed" if result.error else "completed")

        subagents.check(task)
        job = jobs.start(call, "subagent", task.label or task.prompt, work)
        return Result(f"Started the job {job}.", {"jobId": job})

    left_out = {
        "output_schema": bool(config.output_schema),
        "child_id": not config.continuation,
        "run_in_background": not jobs,
    }
    tool = Tool(
        name=config.name or re.sub(r"[^A-Za-z0-9_-]", "_", scope.row.id)[:64],
        description=config.description,
        parameters={
            "type": "object",
            "required": ["prompt"],
            "properties": {key: rule for key, rule in ARGUMENTS.items() if not left_out.get(key)},
            "additionalProperties": False,
        },
        output=OUTPUT,
        run=run,
        parallel=lambda _: True,
        title=_title,
    )
    scope.get("tools", Tools).register(scope, tool)


def _title(arguments: JsonObject) -> CallTitle:
    return CallTitle(subject=arguments.get("description") or arguments["prompt"])


def _task(config: Config, call: Call) -> Task:
    """An empty value asks for nothing, as it does for the compiler."""
    return Task(
        parent=call.agent,
        prompt=call.arguments["prompt"],
        label=call.arguments.get("description"),
        persona=config.persona or None,
        model=config.model or None,
        output_schema=config.output_schema or call.arguments.get("output_schema") or None,
        tool_filter=None if config.tool_filter == ToolFilter() else config.tool_filter,
        depth_limit=config.depth_limit,
        continuation=config.continuation,
        child=call.arguments.get("child_id"),
    )


async def _delegate(subagents: Subagents, task: Task, say: Callable[[str], None]) -> Result:
    """If the child is continuable, `say` is given its id as soon as it has one."""
    meta: dict[str, Any] = {}

    def started(child_id: str) -> None:
        meta["childId"] = child_id
        if task.continuation:
            say(f"[child_id: {child_id}]")

    outcome = await subagents.run(task, started)
    meta["stopReason"] = outcome.stop_reason
    value, text = {"output": outcome.output, **meta}, outcome.output or "[no answer]"
    if outcome.stop_reason != "completed":
        code = f"SUBAGENT_{outcome.stop_reason.upper().replace('-', '_')}"
        why = outcome.diagnostic or "the child did not finish"
        partial = f"\nIts last message:\n{outcome.output}" if outcome.output else ""
        return Result.failure(code, why + partial)._replace(meta=meta)
    if task.output_schema:
        value["structured"] = outcome.structured
        text = json.dumps(outcome.structured, ensure_ascii=False)
    return Result(text, value, meta=meta)
