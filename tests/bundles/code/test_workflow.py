import asyncio
import json
from textwrap import dedent

import pytest

from support import ask, call, calls, logged, results, start_agent
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.sessions import Sessions, Stored
from tackroom.runtime.seams.subagents import SUBAGENT_END, SUBAGENT_START

# A provider whose children do what their prompts say.
PROVIDER = """
import asyncio, itertools
from tackroom.runtime import TackroomError, plugin
from tackroom.runtime.seams.subagents import Outcome, Subagents

@plugin
async def apply(config: object, scope):
    numbers, gate = itertools.count(1), asyncio.Event()

    async def work(task, started):
        if task.prompt == "unborn":
            raise TackroomError("DEPTH", "too deep")
        started(f"child-{next(numbers)}")
        await asyncio.sleep(0.01)
        if task.prompt == "open":
            gate.set()
        if task.prompt == "wait":
            await gate.wait()
        if task.prompt == "fail":
            return Outcome("error", "half an answer", diagnostic="it broke")
        return Outcome("completed", task.prompt.upper(), {"said": task.prompt})

    scope.provide("subagent", Subagents(scope, work))
"""


@pytest.fixture
def provided(project, boot):
    project.plugin("children", PROVIDER, provides={"subagent": {"features": ["output_schema"]}})
    project.patch("- {id: tool-workflow, merge: {max_agents: 6, max_items: 8, max_concurrency: 2}}")
    return boot


async def test_without_subagents_there_is_no_workflow_tool(project, model):
    assert not project.compile().diagnostics
    assert (await model.workflow("return 1"))[0] == "UNKNOWN_TOOL"


async def test_a_script_fans_out_within_its_concurrency_and_a_failed_child_is_none(provided):
    script = """
        phase("look")
        log("asking", len(args["names"]))
        found = await parallel([*map(agent, args["names"]), lambda: agent("fail"), lambda: 1 / 0])
        return [*found, await agent("c", label="last", phase="sum", schema={"type": "object"})]
    """
    async with provided() as model:
        live = [0]
        model.agent.scope.on(SUBAGENT_START, lambda *_: live.append(live[-1] + 1))
        model.agent.scope.on(SUBAGENT_END, lambda *_: live.append(live[-1] - 1))
        error, text = await model.workflow(dedent(script), args={"names": ["a", "wait", "open"]})

    assert error is None and max(live) == 2
    assert text.splitlines() == [
        "asking 3",
        "parallel() item 4 gave None, after ZeroDivisionError: division by zero",
        '["A", "WAIT", "OPEN", null, null, {"said": "c"}]',
        "[agent 4 (fail) gave None: it broke]",
    ]
    [start] = logged(model.session, "tool-workflow/run-start")
    assert start["name"] == "survey"
    started = logged(model.session, "tool-workflow/agent-start")
    assert [(d["label"], d["phase"]) for d in started[::4]] == [("a", "look"), ("last", "sum")]
    ended = {d["number"]: d["stopReason"] for d in logged(model.session, "tool-workflow/agent-end")}
    assert ended == dict.fromkeys([1, 2, 3, 5], "completed") | {4: "error"}
    [end] = logged(model.session, "tool-workflow/run-end")
    assert end == {"runId": start["runId"], "stopReason": "completed", "agents": 5}


async def test_a_pipeline_has_no_barrier_between_stages(provided):
    # The first item's first stage ends only once the last item has reached its second.
    script = """
        async def second(value, item, index):
            return [value, item, index, await agent("open")]
        return await pipeline(["wait", "fail", "b"], agent, second)
    """
    async with provided() as model:
        _, text = await model.workflow(dedent(script))

    value = json.loads(text.splitlines()[0])
    assert value == [["WAIT", "wait", 0, "OPEN"], None, ["B", "b", 2, "OPEN"]]


@pytest.mark.parametrize(
    ("expression", "code"),
    [
        ("(", "SCRIPT_PARSE"),
        ("agent(' ')", "INVALID_ARGUMENT"),
        ("agent({1})", "INVALID_ARGUMENT"),
        ("parallel([1])", "INVALID_ARGUMENT"),
        ("agent('a', effort=1)", "UNSUPPORTED_OPTION"),
        ("agent('a', model='other')", "UNSUPPORTED_OPTION"),
        ("agent('a', schema={'type': 'object', 'required': 5})", "UNSUPPORTED_SCHEMA"),
        ("parallel([agent('a') for _ in range(7)])", "AGENT_CAP"),
        ("pipeline(iter(int, 1), str)", "ITEM_CAP"),
        ("agent('unborn')", "AGENT_START"),
        ("agent('a', schema={'type': 'object', 'required': ['other']})", "AGENT_RESULT"),
        ("{1}", "RESULT_UNSERIALIZABLE"),
    ],
)
async def test_a_fault_ends_the_run_even_inside_parallel(provided, expression, code):
    async with provided() as model:
        error, _ = await model.workflow(f"return await parallel([lambda: {expression}])")

    assert error == code
    assert logged(model.session, "tool-workflow/run-end")[0]["code"] == code
    starts, ends = (logged(model.session, f"tool-workflow/agent-{e}") for e in ("start", "end"))
    assert len(starts) == len(ends)


async def test_bad_meta_runs_nothing_and_an_exception_is_never_success(provided):
    async with provided() as model:
        assert (await model.workflow("return 1", meta={"name": "x"}))[0] == "META_INVALID"
        assert not logged(model.session, "tool-workflow/run-start")
        error, text = await model.workflow("log('half')\nraise KeyError('k')")

    assert error == "CODE_RUN_FAILED" and "KeyError" in text and text.endswith("half")


async def test_a_long_result_is_cut(project, provided):
    project.patch("- {id: tool-workflow, merge: {max_result_characters: 1000}}")
    async with provided() as model:
        _, text = await model.workflow("return 'x' * 5000")

    assert len(text) <= 1000 and "[cut from 5000 characters]" in text


async def test_a_cancel_stops_every_child_and_leaves_no_task(provided):
    tasks, started = asyncio.all_tasks(), asyncio.Queue()
    async with provided() as model:
        model.agent.scope.on(SUBAGENT_START, lambda _, child: started.put_nowait(child))
        script = "await parallel([agent('wait') for _ in range(4)])"
        running = asyncio.create_task(model.workflow(script))
        await started.get(), await started.get()
        model.agent.cancel()

        assert (await running)[0] == "CANCELLED"

    ended = [e.data for e in model.session.events if e.type.endswith(("agent-end", "run-end"))]
    assert [data["stopReason"] for data in ended] == ["aborted"] * 3
    assert asyncio.all_tasks() == tasks


async def test_real_children_answer_in_code_mode_and_see_no_history(project):
    project.profile("base", "code", "subagents")
    project.patch("- {id: code-mode, merge: {presentation: code}}")
    script = "return [await agent('Count.', schema={'type': 'object'}), await agent('Greet.')]"
    meta = {"name": "two", "description": "Two children."}
    replies = [
        {"text": "Noted."},
        calls(
            call("run_code", code=f"return await tools.workflow(meta={meta}, script={script!r})")
        ),
        calls(call("run_code", code="await tools.structured_output(count=3)")),
        {"text": "Hello."},
        {"text": "Done."},
    ]
    async with project.boot(replies) as app:
        agent = await start_agent(app)
        await ask(agent, "Remember the word quince.")
        await ask(agent)

        assert results(agent.session) == [(None, '[{"count": 3}, "Hello."]')]
        for started in logged(agent.session, "tool-workflow/agent-start"):
            child = await app.get("sessions", Sessions).inspect(started["childId"])
            assert verify(Stored(child.header, child.events)) == 1
            assert "quince" not in json.dumps(child.messages)
        assert verify(Stored(agent.session.header, agent.session.events)) == 3
