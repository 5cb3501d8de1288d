"""The tool `run_code`, and the section of the prompt that says what its programs can call."""

import contextlib
import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, plugin
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.prompt import Prompt
from tackroom.runtime.seams.tools import Call, CallTitle, Result, Tool, Tools

from . import stubs
from .runner import Answer, Program, Runner, failed, malformed

NAME = "run_code"
DESCRIPTION = (
    "Run a Python program that calls tools, as the system text describes. "
    "You get back what it prints and what it returns."
)
PARAMETERS = {
    "type": "object",
    "required": ["code"],
    "additionalProperties": False,
    "properties": {
        "code": {"type": "string", "description": "The body of an async function."},
        "description": {"type": "string", "description": "A few words for the user on its aim."},
    },
}
ALONE = "run_code is the only tool that you can call directly. Reach the others through it."
BESIDE = "Call tools directly, or through run_code to chain calls or to sift long results."
GUIDE = """\
- `code` is the body of an async Python function, so `await` and `return` work at its top level.
- Call a tool as `await tools.name(argument=value)`. It gives plain JSON data, or raises \
ToolCallError. Use `asyncio.gather` for calls that do not depend on each other.
- You see only what the program prints and returns, so keep that to what you need. The return \
value must be JSON data.
- Each run is a new process with the standard library only, and no variable carries over. Calls \
that are still running at its end are cancelled.
- The classes below only describe dicts. At run time there are `tools` and `ToolCallError`."""


@attrs.frozen(kw_only=True)
class Config:
    presentation: str
    wall_seconds: float


class CodeMode:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._tools, self._runner = scope.get("tools", Tools), scope.get("code-runner", Runner)
        self._described: tuple[list[Tool], str] | None = None

    def section(self, agent: Agent) -> str:
        if NAME not in self._tools.available(agent.scope):
            return ""
        tools = list(self._callable(agent).values())
        if not self._described or self._described[0] != tools:
            source = stubs.render(tools)
            fence = "`" + max(["``", *re.findall("`+", source)], key=len)
            self._described = tools, f"{fence}python\n{source}\n{fence}"
        opening = ALONE if len(self._tools.offered(agent.scope)) == 1 else BESIDE
        return f"# Code Mode\n{opening}\n\n{GUIDE}\n\n{self._described[1]}"

    async def run(self, call: Call) -> Result:
        if call.parent:
            raise TackroomError("UNKNOWN_TOOL", f"a program cannot call {NAME}")
        concluding: list[Result] = []
        prelude = self._scope.files["guest/tools.py"]
        program = Program(call.arguments["code"], prelude, self._config.wall_seconds)
        host = self._host(call, concluding)
        outcome = await self._runner.run(self._scope, call.agent.session, program, host)
        result = failed(outcome) or Result(outcome.text or "[no output]", outcome.value)
        return result._replace(concludes=bool(concluding))

    @contextlib.asynccontextmanager
    async def _host(self, call: Call, concluding: list[Result]) -> AsyncIterator[Answer]:
        async def answer(request: Any) -> JsonObject:
            match request:
                case {"tool": str(name), "arguments": dict(arguments)}:
                    result = await dispatch(*_respell(name, arguments, self._callable(call.agent)))
                case _:
                    raise malformed()
            if result.concludes:
                concluding.append(result)
            if result.error:
                return {"error": result.error, "message": result.text}
            return {"value": result.value}

        async with self._tools.nested(call) as dispatch:
            yield answer

    def _callable(self, agent: Agent) -> dict[str, Tool]:
        available = self._tools.available(agent.scope)
        return {name: placed.value for name, placed in available.items() if name != NAME}


def _title(arguments: JsonObject) -> CallTitle:
    return CallTitle(subject=arguments.get("description") or arguments["code"])


def _respell(name: str, arguments: JsonObject, tools: Mapping[str, Tool]) -> tuple[str, JsonObject]:
    """Turn the spellings of the stubs back into real names. Real names pass as they are."""
    name = name if name in tools else stubs.identifiers(tools).get(name, name)
    real = stubs.identifiers(stubs.properties(tools[name].parameters)) if name in tools else {}
    return name, {real.get(key, key): value for key, value in arguments.items()}


@plugin
async def apply(config: Config, scope: Scope) -> None:
    tools = scope.get("tools", Tools)
    if config.presentation == "native":
        if scope.row.parent:  # A group may opt out of what a top-level row offers.
            tools.hide(scope, lambda name: name == NAME)
        return
    mode = CodeMode(config, scope)
    tool = Tool(
        name=NAME, description=DESCRIPTION, parameters=PARAMETERS, run=mode.run, title=_title
    )
    tools.register(scope, tool)
    scope.get("prompt", Prompt).section(scope, "code-mode", mode.section, order=200)
    if config.presentation == "code":
        tools.route_through(scope, NAME)
