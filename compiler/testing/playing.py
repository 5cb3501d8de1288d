"""Gives a scenario's task to an agent in a fresh workspace. Several can run side by side."""

import asyncio
import difflib
import json
import tempfile
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime import App, Distribution, JsonObject, TackroomError, boot, freeze
from tackroom.runtime.seams.agents import PRE_STEP, Agent, Agents, Batch, Step
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Question, Verdict
from tackroom.runtime.seams.models import LLM_STREAM
from tackroom.runtime.seams.scripted import scripted_model
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.seams.tools import EXECUTE, Call, Result, Tools
from tackroom.runtime.session import SESSION_EVENT, Event, Session, user_message

from ..sessions.failures import explaining_failures
from ..sessions.records import complaints
from .expectations import lay_out, unmet
from .scenarios import Scenario

NO_TELEMETRY = {"TACKROOM_TELEMETRY_DISABLED": "1"}
_CALLS = ("tool/call", "tool/code-dispatch-start")
_SLIP = 0.8  # How alike two names are, for one to be taken for a slip of the other.


class Play(NamedTuple):
    """What came of a scenario. `logs` are the events of each session, subagents' too.

    `failure` ended the turn, and `warnings` are from rows that went on without a part of their
    work. Neither holds a code that the scenario intends. `idle_stubs` name no tool of the agent.
    """

    session: Session
    logs: Sequence[Sequence[Event]]
    seconds: float
    failure: JsonObject | None
    warnings: Sequence[str]
    unmet: Sequence[str]
    idle_stubs: Sequence[str]


def variables_of(scenario: Scenario) -> Mapping[str, str]:
    return {**scenario.env, **NO_TELEMETRY}


async def play(
    distribution: Distribution,
    scenario: Scenario,
    *,
    home: Path | None = None,
    replies: Sequence[JsonObject] | None = None,
    seconds: float | None = None,
) -> Play:
    """Without a `home` it gets an empty one, and without `replies` the real model answers.

    It raises `TackroomError` if the distribution does not boot, or the outcome cannot be checked.
    """
    distribution = distribution.situated(variables=variables_of(scenario))
    logs: dict[str, list[Event]] = {}
    with (
        tempfile.TemporaryDirectory(prefix="tackroom-test-", ignore_cleanup_errors=True) as scratch,
        explaining_failures(distribution),
        complaints() as logged,
    ):
        workspace = Path(scratch).resolve() / "workspace"
        workspace.mkdir()
        lay_out(workspace, scenario.files)
        async with boot(distribution, home=home or workspace.parent / "home", cwd=workspace) as app:
            app.scope.on(SESSION_EVENT, lambda of, event: logs.setdefault(of.id, []).append(event))
            _stand_in(app, scenario, replies)
            session = await app.get("sessions", Sessions).create()
            agent = await app.get("agents", Agents).start(app.scope, session)
            slips = _stop_at_slips(app, agent, scenario)
            started = time.monotonic()
            failure = await _run_turn(agent, scenario, seconds)
            took = time.monotonic() - started
            if slips:
                raise slips[0]
            tools = _tools_of(app, agent, scenario)
            await agent.close()  # Its jobs and shells end before any hidden file is there.
            called = {e.data["name"] for log in logs.values() for e in log if e.type in _CALLS}
            found = [] if failure else await unmet(scenario, app, session, called)
    codes = [(getattr(record, "code", None), record.getMessage()) for record in logged]
    warnings = [f"{code}: {text}" for code, text in codes if code and code not in scenario.errors]
    idle = [name for name in scenario.stubs if name not in tools and name not in called]
    return Play(session, list(logs.values()), took, failure, warnings, found, idle)


def _stand_in(app: App, scenario: Scenario, replies: Sequence[JsonObject] | None) -> None:
    """Take the place of the model, the user and the stubbed tools, as the scenario asks."""

    async def answer(
        question: Question, others: Callable[[Question], Awaitable[Verdict]]
    ) -> Verdict:
        if scenario.approve or question.call.tool.name in scenario.stubs:
            return "allowed-once"
        return await others(question)

    async def stub(call: Call, proceed: Callable[[Call], Awaitable[Result]]) -> Result:
        if call.tool.name not in scenario.stubs:
            return await proceed(call)
        value = scenario.stubs[call.tool.name]
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return Result(text, freeze(value))

    if replies is not None:
        app.scope.on(LLM_STREAM, scripted_model(replies))
    if scenario.approve is not False:
        app.scope.on(APPROVAL_REQUEST, answer, prepend=True)
    app.scope.on(EXECUTE, stub)


def _tools_of(app: App, agent: Agent, scenario: Scenario) -> set[str]:
    """A profile may have no tools at all, so they are asked for only if the scenario names some."""
    if not scenario.stubs and not scenario.expect.never_calls:
        return set()
    return set(app.get("tools", Tools).available(agent.scope))


def _stop_at_slips(app: App, agent: Agent, scenario: Scenario) -> list[TackroomError]:
    """A slip in a name would let the real tool run, or a call go unnoticed.

    The list is filled just before the first step, since only then have servers listed their tools.
    """
    named, slips = [*scenario.stubs, *scenario.expect.never_calls], list[TackroomError]()

    async def check(step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        batch = await proceed(step)
        if step.agent is not agent or step.step > 1:
            return batch
        tools = _tools_of(app, agent, scenario)
        for name in named:
            if name not in tools and (meant := _meant(name, tools, scenario)):
                message = f"the scenario {scenario.name} names {name!r}, which is no tool here"
                slips.append(TackroomError("UNKNOWN_TOOL", message, f"did you mean {meant!r}?"))
        return None if slips else batch

    app.scope.on(PRE_STEP, check, prepend=True)
    return slips


def _meant(name: str, tools: set[str], scenario: Scenario) -> str | None:
    """The tool for which a name looks like a slip. More do for a stub, whose tool would run."""
    if name in scenario.stubs:
        others = sorted(tools.difference(scenario.stubs))
        alike = difflib.get_close_matches(name, others, cutoff=_SLIP)
        alike += [tool for tool in others if tool.endswith(f"__{name}")]
    else:  # The tools of one server look alike by their prefix, and it may rightly lack this one.
        others = sorted(tools.difference(scenario.expect.calls, scenario.expect.never_calls))
        close = difflib.get_close_matches(name, others, cutoff=_SLIP)
        endings = {tool.rpartition("__")[2]: tool for tool in close}
        own = name.rpartition("__")[2]
        alike = [endings[each] for each in difflib.get_close_matches(own, endings, cutoff=_SLIP)]
    return alike[0] if alike else None


async def _run_turn(agent: Agent, scenario: Scenario, seconds: float | None) -> JsonObject | None:
    """Give the failure that ended it, unless the scenario intends that."""
    agent.follow_up(user_message(scenario.task))
    try:
        async with asyncio.timeout(seconds):
            await agent.idle()
    except TimeoutError:
        return {"code": "TIME_LIMIT", "message": f"the trial took over {seconds:g} s"}
    for event in agent.session.events:
        failure = event.data["reason"].get("failure") if event.type == "turn/end" else None
        if failure and failure["code"] not in scenario.errors:
            return dict(failure)
    return None
