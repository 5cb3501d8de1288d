"""The tools `job_output`, `job_list` and `job_kill`. Jobs outlive a reload of this row."""

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.jobs import Jobs, JobStatus
from tackroom.runtime.seams.tools import Call, CallTitle, Result, Tool, Tools

from .job import line_of

TEXT = {"type": "string"}
STATUS = dict.fromkeys(JobStatus._fields, TEXT)


@attrs.frozen(kw_only=True)
class Config:
    wait_ms: int
    max_wait_ms: int


def _object(required: JsonObject, **optional: JsonObject) -> JsonObject:
    return {
        "type": "object",
        "required": [*required],
        "properties": {**required, **optional},
        "additionalProperties": False,
    }


def _title(arguments: JsonObject) -> CallTitle:
    return CallTitle(subject=arguments["job_id"])


@plugin
async def apply(config: Config, scope: Scope) -> None:
    jobs = scope.get("jobs", Jobs)

    async def output(call: Call) -> Result:
        arguments = call.arguments
        waits = arguments.get("wait", "timeout_ms" in arguments)
        limit = min(arguments.get("timeout_ms", config.wait_ms), config.max_wait_ms) if waits else 0
        status, text = await jobs.read(call.agent.session, arguments["job_id"], limit / 1000)
        shown = text.removesuffix("\n") or "[no new output]"
        return Result(f"{shown}\n[{line_of(status)}]", {**status._asdict(), "output": text})

    async def listing(call: Call) -> Result:
        found = jobs.list(call.agent.session)
        text = "\n".join(f"{line_of(status)} ({status.label})" for status in found)
        return Result(text or "There are no jobs.", [status._asdict() for status in found])

    async def kill(call: Call) -> Result:
        status = await jobs.kill(call.agent.session, call.arguments["job_id"])
        return Result(line_of(status), status._asdict())

    limits = f"The longest wait. By default {config.wait_ms}, and at most {config.max_wait_ms}."
    offered = (
        Tool(
            name="job_output",
            description="Get a background job's state, and what it wrote since you last asked. "
            "You are told when a job ends, so there is no need to poll.",
            parameters=_object(
                {"job_id": TEXT},
                wait={"type": "boolean", "description": "First wait for the job to end."},
                timeout_ms={"type": "integer", "minimum": 1, "description": limits},
            ),
            output=_object({**STATUS, "output": TEXT}),
            run=output,
            title=_title,
        ),
        Tool(
            name="job_list",
            description="List your background jobs and their states.",
            parameters=_object({}),
            output={"type": "array", "items": _object(STATUS)},
            run=listing,
            parallel=lambda _: True,
        ),
        Tool(
            name="job_kill",
            description="Stop a background job. Its output can still be read.",
            parameters=_object({"job_id": TEXT}),
            output=_object(STATUS),
            run=kill,
            title=_title,
        ),
    )
    for tool in offered:
        scope.get("tools", Tools).register(scope, tool)
