"""The tool through which a child gives an answer that fits a schema."""

from typing import Any

from tackroom.runtime import JsonObject, Scope, TackroomError, Validator
from tackroom.runtime.seams.subagents import ChildOutcome
from tackroom.runtime.seams.tools import TOOL_RESULT, Call, Result, Tool, Tools


def check_schema(schema: JsonObject) -> None:
    if faults := Validator(schema).schema_faults():
        where, why = faults[0].json_path, faults[0].message[:200]
        message = f"output_schema is not JSON Schema at {where}: {why}"
        raise TackroomError("UNSUPPORTED_SCHEMA", message, "follow JSON Schema 2020-12")


class StructuredOutput:
    NAME = "structured_output"
    INSTRUCTION = f"When you are done, give your answer by calling the tool {NAME}."

    def __init__(self, schema: JsonObject) -> None:
        check_schema(schema)
        self._schema = schema
        # A tool's arguments are an object, so any other answer travels in `value`.
        self._wrapped = schema.get("type") != "object"
        self._answers: list[Any] = []

    def register(self, tools: Tools, scope: Scope) -> None:
        async def run(call: Call) -> Result:
            return Result("The answer is recorded.", concludes=True)

        def keep(call: Call, result: Result) -> None:
            if call.tool is tool and not result.error:
                self._answers.append(call.arguments["value"] if self._wrapped else call.arguments)

        tool = Tool(
            name=self.NAME,
            description="Give your final answer. It ends your work, so call it last, and once.",
            parameters=_wrap(self._schema) if self._wrapped else self._schema,
            run=run,
        )
        tools.register(scope, tool)
        scope.on(TOOL_RESULT, keep)

    def complete(self, outcome: ChildOutcome) -> ChildOutcome:
        """Add the answer to a completed run, which is an error without one."""
        if outcome.stop_reason != "completed":
            return outcome
        if self._answers:
            return outcome._replace(structured=self._answers[-1])
        why = f"the child ended without a valid call of {self.NAME}"
        return outcome._replace(stop_reason="error", diagnostic=why)


def _wrap(schema: JsonObject) -> JsonObject:
    """Definitions stay at the root, where each `$ref` looks for them."""
    root = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
    value = {key: rule for key, rule in schema.items() if key not in root}
    return {"type": "object", "required": ["value"], "properties": {"value": value}, **root}
