"""The tool `workflow`, whose script hands work to many subagents."""

import asyncio
import contextlib
import re
from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, Validator, freeze, plugin
from tackroom.runtime.seams.spill import Spill
from tackroom.runtime.seams.subagents import ChildOutcome, Subagents, Task
from tackroom.runtime.seams.tools import Call, CallTitle, Result, Tool, Tools

from .runner import Program, Runner, failed, malformed

DESCRIPTION = """\
Run a Python script that spreads a large task over subagents, and wait for it to end. Each \
subagent costs as much as a conversation, so use this only for work with many separate parts.

`script` is the body of an async function. It returns JSON data, and has these names:
- await agent(prompt, label=None, phase=None, schema=None, model=None): one subagent's answer, or \
None if it failed. The prompt must hold all that it needs. With `schema`, a JSON Schema of type \
object, the answer is a dict that fits it.
- await parallel([awaitable or function, ...]): the results, in order.
- await pipeline(items, stage, ...): takes each item through the stages, without waiting for the \
other items. A stage is a function of (value), (value, item) or (value, item, index). None ends \
that item. In both, an item that raises gives None.
- phase(title) labels the agents that follow, log(text) adds a line to your result, and `args` is \
what you passed."""
TEXT = {"type": "string"}
PARAMETERS = {
    "type": "object",
    "required": ["meta", "script"],
    "additionalProperties": False,
    "properties": {
        "meta": {
            "type": "object",
            "description": "A short name and one sentence, both for the user. Give both.",
            "properties": {"name": TEXT, "description": TEXT},
        },
        "script": TEXT,
        "args": {"type": "object", "description": "Data for the script."},
    },
}
FILLED = {"type": "string", "pattern": r"\S"}
META = Validator(
    {
        "required": ["name", "description"],
        "additionalProperties": False,
        "properties": {"name": FILLED, "description": FILLED},
    }
)
OPTIONS = Validator(
    {
        "required": ["prompt"],
        "properties": {"prompt": FILLED, "label": TEXT, "phase": TEXT, "model": FILLED},
    }
)
SCRIPT_FAULTS = ("INVALID_ARGUMENT", "UNSUPPORTED_OPTION", "ITEM_CAP")
HOST_FAULTS = ("UNSUPPORTED_SCHEMA", "AGENT_CAP", "AGENT_START", "AGENT_RESULT")
CODES = {"syntax": "SCRIPT_PARSE", "invalid-output": "RESULT_UNSERIALIZABLE", "abort": "CANCELLED"}
CODES |= {code: code for code in (*SCRIPT_FAULTS, *HOST_FAULTS)}


@attrs.frozen(kw_only=True)
class Config:
    max_agents: int
    max_concurrency: int
    max_items: int
    max_result_characters: int
    wall_seconds: float


class Run:
    """Starts the children of one script, and logs them."""

    def __init__(self, config: Config, subagents: Subagents, call: Call) -> None:
        self.asked = 0
        self.failures: list[str] = []
        self._config, self._subagents, self._call = config, subagents, call
        self._slots = asyncio.Semaphore(config.max_concurrency)

    def log(self, kind: str, **data: object) -> None:
        given = {key: value for key, value in data.items() if value is not None}
        self._call.agent.session.append(f"tool-workflow/{kind}", {"runId": self._call.id, **given})

    async def answer(self, request: Any) -> Any:
        match request:
            case {"agent": dict(options)}:
                return await self._agent(options)
            case {"abort": code, "message": str(message)} if code in SCRIPT_FAULTS:
                raise TackroomError(code, message)
        raise malformed()

    async def _agent(self, options: JsonObject) -> Any:
        task = self._task(options)
        if self.asked == self._config.max_agents:
            raise TackroomError("AGENT_CAP", f"a workflow may start {self.asked} agents at most")
        self.asked += 1
        number = self.asked
        async with self._slots:
            outcome = await self._child(task, number, options.get("phase"))
        if outcome.stop_reason != "completed":
            why = outcome.diagnostic or outcome.stop_reason
            self.failures.append(f"agent {number} ({task.label}) gave None: {why[:300]}")
            return None
        if task.output_schema is None:
            return outcome.output
        _check("AGENT_RESULT", f"agent {number}", Validator(task.output_schema), outcome.structured)
        return outcome.structured

    def _task(self, options: JsonObject) -> Task:
        _check("INVALID_ARGUMENT", "agent()", OPTIONS, options)
        if (schema := options.get("schema")) is not None:
            if not isinstance(schema, dict) or schema.get("type") != "object":
                raise TackroomError("UNSUPPORTED_SCHEMA", 'a schema must have "type": "object"')
            if faults := Validator(schema).schema_faults():
                raise TackroomError("UNSUPPORTED_SCHEMA", f"a schema is bad: {faults[0].message}")
        task = Task(
            parent=self._call.agent,
            prompt=options["prompt"],
            label=options.get("label") or re.sub(r"\s+", " ", options["prompt"].strip()[:40]),
            model=options.get("model"),
            output_schema=schema,
        )
        try:
            self._subagents.check(task)
        except TackroomError as error:
            raise TackroomError("UNSUPPORTED_OPTION", error.message) from None
        return task

    async def _child(self, task: Task, number: int, phase: str | None) -> ChildOutcome:
        child, outcome = None, ChildOutcome("aborted")

        def started(child_id: str) -> None:
            nonlocal child
            child = child_id
            self.log("agent-start", number=number, childId=child, label=task.label, phase=phase)

        try:
            outcome = await self._subagents.run(task, started)
        except Exception as error:
            raise TackroomError("AGENT_START", f"agent {number} did not start: {error}") from None
        finally:
            if child:
                self.log("agent-end", number=number, childId=child, stopReason=outcome.stop_reason)
        return outcome


def _check(code: str, what: str, validator: Validator, value: object) -> None:
    try:
        faults = validator.faults(freeze(value))
    except Exception as error:  # Not JSON, or a `$ref` that leads nowhere.
        raise TackroomError(code, f"{what}: {error}") from None
    if faults:
        raise TackroomError(code, f"{what}: {faults[0].json_path}: {faults[0].message[:300]}")


def _title(arguments: JsonObject) -> CallTitle:
    return CallTitle(subject=arguments["meta"].get("name", ""))


async def _fit(text: str, cap: int, spill: Spill | None) -> str:
    """Cut a text to `cap` characters. Spilling comes first, since that loses nothing."""
    if len(text) > cap and spill:
        text = await spill.shorten(text)
    notice = f"\n[cut from {len(text)} characters]\n"
    half = (cap - len(notice)) // 2
    return text if len(text) <= cap else text[:half] + notice + text[-half:]


@plugin
async def apply(config: Config, scope: Scope) -> None:
    if not (subagents := scope.find("subagent", Subagents)):
        return
    runner, spill = scope.get("code-runner", Runner), scope.find("spill", Spill)

    async def workflow(call: Call) -> Result:
        arguments, run = call.arguments, Run(config, subagents, call)
        _check("META_INVALID", "meta", META, arguments["meta"])
        given = {"args": arguments.get("args", {}), "maxItems": config.max_items}
        prelude = scope.files["guest/workflow.py"]
        program = Program(arguments["script"], prelude, config.wall_seconds, given)
        host = contextlib.nullcontext(run.answer)
        run.log("run-start", **arguments["meta"])
        error: str | None = "CANCELLED"
        try:
            outcome = await runner.run(scope, call.agent.session, program, host)
            result = failed(outcome, CODES) or Result(outcome.text or "[no output]", outcome.value)
            error = result.error
        except Exception as fault:
            error = fault.code if isinstance(fault, TackroomError) else "TOOL_FAILED"
            raise
        finally:
            reason = {None: "completed", "CANCELLED": "aborted"}.get(error, "error")
            run.log("run-end", stopReason=reason, agents=run.asked, code=error)
        text = "\n".join([result.text, *(f"[{failure}]" for failure in run.failures)])
        return result._replace(text=await _fit(text, config.max_result_characters, spill))

    tool = Tool(
        name="workflow", description=DESCRIPTION, parameters=PARAMETERS, run=workflow, title=_title
    )
    scope.get("tools", Tools).register(scope, tool)
