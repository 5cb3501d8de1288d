import asyncio
import json

import pytest

from support import ask, call, calls, logged, results, start_agent
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.agents import PRE_STEP, REQUEST
from tackroom.runtime.seams.approval import Permissions
from tackroom.runtime.seams.models import LLM_STREAM
from tackroom.runtime.seams.subagents import SUBAGENT_END, SUBAGENT_START, Subagents, Task
from tackroom.runtime.session import text_of

from .kit import HANG, staged, until

FORK = "- {id: subagent, bind: {subagent: subagent-fork}}"
CONTINUABLE = "- {id: subagent, merge: {continuation: true}}"
COUNT = {"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}}}


@pytest.fixture(autouse=True)
def profile(project):
    project.profile("base", "jobs", "subagents")


def seen_by(session):
    return "\n".join(text_of(message["content"]) for message in session.messages)


def tools_of(session):
    return [tool["name"] for tool in session.request().tools]


async def test_a_spawned_child_sees_only_its_task_and_its_answer_is_the_result(project):
    async with staged(project) as stage:
        heard = []
        stage.agent.scope.on(SUBAGENT_START, lambda task, child: heard.append((task.label, child)))
        stage.agent.scope.on(SUBAGENT_END, lambda task, child, outcome: heard.append(outcome))
        await ask(stage.agent, "The password is plum.")
        stage.child_replies += [{"text": "Looking.", **calls(call("glob", pattern="*"))}]
        stage.child_replies += [{"text": "Four."}]

        assert await stage.use("subagent", prompt="Count.", description="sum") == (None, "Four.")

        [child] = stage.children
        assert child.scope is None
    assert heard == [("sum", child.id), ("completed", "Four.", None, None)]
    assert "Count." in seen_by(child) and "plum" not in seen_by(child)
    assert child.header["parentSession"] == stage.session.id
    assert (child.header["delegationDepth"], child.cwd) == (1, project.workspace)
    assert logged(child, "subagent/descriptor") == [
        {"version": 1, "mode": "one-shot", "provider": "subagent-spawn", "label": "sum"}
    ]


async def test_a_fork_has_the_finished_turns_and_never_answers_with_an_inherited_message(project):
    project.patch(FORK)
    async with staged(project) as stage:
        await stage.use("subagent", prompt="First.")
        stage.child_replies.append({"reasoning": "Nothing to say."})
        assert await stage.use("subagent", prompt="Second.") == (None, "[no answer]")

    first, second = stage.children
    assert "seedLength" not in first.header
    assert second.events[second.header["seedLength"] - 1].type == "turn/end"
    assert "Done." in seen_by(second)
    assert second.latest("approval/policy").data == {"policy": "never", "source": "delegation"}
    assert second.latest("permission/preset").data == {"preset": "custom"}


async def test_a_child_has_its_parents_mode_and_cannot_ask_for_more(project):
    async with staged(project) as stage:
        stage.app.get("permissions", Permissions).select(stage.session, "read-only")
        write = {"file_path": "a.txt", "content": "a"}
        wider = {"sandbox_permissions": "workspace-write", "justification": "Please."}
        stage.child_replies.append(calls(call("write", **write), call("write", **write, **wider)))
        await stage.use("subagent", prompt="Write.")

    codes = [code for code, _ in results(stage.children[0])]
    assert codes == ["FS_SANDBOX_DENIED", "APPROVAL_REJECTED"]
    assert not (project.workspace / "a.txt").exists()


async def test_a_child_has_the_model_and_the_preset_that_its_parent_uses(project):
    project.patch("""
        - insert:
            - id: terse
              group: true
              config: [{id: brevity, name: base/prompt-section, config: {text: Be brief.}}]
    """)

    async def switch(choice, proceed):
        return {**await proceed(choice), "model": "chosen-for-this-session"}

    async with staged(project) as stage:
        parent = await start_agent(stage.app, preset="terse")
        parent.scope.on(REQUEST, switch)
        await stage.use("subagent", by=parent, prompt="Go.")

    request = stage.children[0].request()
    assert request.config == parent.session.request().config
    assert request.config["model"] == "chosen-for-this-session" and "Be brief." in request.system


async def test_a_row_is_a_tool_with_its_own_persona_model_and_tools(project):
    project.patch("""
        - insert:
            - id: reviewer
              name: subagents/tool
              config:
                persona: You review.
                model: deepseek-v4-pro
                tool_filter: {allow: [read, "g*"], deny: [grep]}
    """)
    async with staged(project) as stage:
        await stage.use("reviewer", prompt="Review.")

    [child] = stage.children
    assert child.request().system == "You review."
    assert child.request().config["model"] == "deepseek-v4-pro"
    assert tools_of(child) == ["glob", "read"]
    assert "bash" in tools_of(stage.session) and "review" not in stage.session.request().system


@pytest.mark.parametrize("inherit", [True, False])
async def test_a_denial_reaches_the_childs_descendants_only_if_it_says_so(project, inherit):
    config = {"tool_filter": {"deny": ["bash"], "inherit_deny": inherit}}
    row = {"id": "reviewer", "name": "subagents/tool", "config": config}
    project.patch(json.dumps([{"insert": [row]}]))
    async with staged(project) as stage:
        stage.child_replies += [calls(call("subagent", prompt="Deeper."))] * 2
        await stage.use("reviewer", prompt="Review.")

    has_bash = ["bash" in tools_of(child) for child in stage.children]
    assert has_bash == [False, not inherit, not inherit]


@pytest.mark.parametrize(
    ("patch", "deepest"), [("", 3), ("- {id: subagent, merge: {depth_limit: 1}}", 1)]
)
async def test_delegation_stops_at_the_depth_limit(project, patch, deepest):
    project.patch(patch)
    async with staged(project) as stage:
        stage.child_replies += [calls(call("subagent", prompt="Deeper."))] * deepest
        await stage.use("subagent", prompt="Go down.")

    assert [c.header["delegationDepth"] for c in stage.children] == [*range(1, deepest + 1)]
    assert results(stage.children[-1])[0][0] == "DEPTH_LIMIT"
    async with staged(project, resume=stage.children[-1].id) as resumed:
        resumed.child_replies.append(calls(call("subagent", prompt="Deeper.")))
        await ask(resumed.agent)
        assert results(resumed.session)[-1][0] == "DEPTH_LIMIT"


async def test_a_structured_answer_must_fit_its_schema_and_ends_the_child(project):
    project.patch("- {id: subagent, merge: {tool_filter: {allow: []}}}")
    async with staged(project) as stage:
        stage.child_replies += [calls(call("structured_output", count=n)) for n in ("four", 4)]
        result = await stage.use("subagent", prompt="Count.", output_schema=COUNT)

    [child] = stage.children
    assert result == (None, '{"count": 4}') and stage.value["structured"] == {"count": 4}
    assert [code for code, _ in results(child)] == ["INVALID_ARGS", None]
    assert len(logged(child, "step/start")) == 2
    assert tools_of(child) == ["structured_output"]


async def test_a_structured_answer_need_not_be_an_object(project):
    schema = {"type": "array", "items": {"$ref": "#/$defs/one"}, "$defs": {"one": COUNT}}
    async with staged(project) as stage:
        for value in ([{}], [{"count": 1}]):
            stage.child_replies.append(calls(call("structured_output", value=value)))
        _, text = await stage.use("subagent", prompt="List.", output_schema=schema)
    assert json.loads(text) == [{"count": 1}]


async def test_prose_is_no_structured_answer_and_a_bad_schema_starts_no_child(project):
    async with staged(project) as stage:
        code, _ = await stage.use("subagent", prompt="Count.", output_schema={"type": "thing"})
        assert (code, stage.children) == ("UNSUPPORTED_SCHEMA", [])

        stage.child_replies.append({"text": "Four."})
        code, text = await stage.use("subagent", prompt="Count.", output_schema=COUNT)
        assert code == "SUBAGENT_ERROR" and "structured_output" in text and "Four." in text


async def test_only_a_completed_child_is_a_success(project):
    async def cut_short(made, proceed):
        async for chunk in proceed(made):
            cut = chunk["type"] == "finish" and made.session is not stage.session
            yield {**chunk, "reason": {"kind": "max-tokens"}} if cut else chunk

    async def reject(step, proceed):
        return await proceed(step) if step.agent is stage.agent else None

    async with staged(project) as stage:
        stage.child_replies.append({"status": 401})
        code, text = await stage.use("subagent", prompt="Go.")
        assert code == "SUBAGENT_ERROR" and "AUTH" in text
        with stage.app.scope.on(LLM_STREAM, cut_short, prepend=True):
            assert (await stage.use("subagent", prompt="Go."))[0] == "SUBAGENT_MAX_TOKENS"
        with stage.app.scope.on(PRE_STEP, reject):
            assert (await stage.use("subagent", prompt="Go."))[0] == "SUBAGENT_REFUSAL"


async def test_children_run_side_by_side_and_are_cancelled_with_their_parent(project):
    async with staged(project) as stage:
        stage.replies.append(calls(call("subagent", prompt="A."), call("subagent", prompt="B.")))
        stage.child_replies += [HANG, HANG]
        turn = asyncio.create_task(ask(stage.agent))
        await until(lambda: not stage.child_replies)
        stage.agent.cancel()
        await turn

        assert [code for code, _ in results(stage.session)] == ["ABORTED", "ABORTED"]
        for child in stage.children:
            assert child.scope is None
            assert logged(child, "turn/end")[0]["reason"]["reason"] == {"kind": "parent"}


async def test_a_child_ends_with_its_parent_whoever_started_it(project):
    async with staged(project) as stage:
        stage.child_replies.append(HANG)
        subagents = stage.app.get("subagent", Subagents)
        running = asyncio.create_task(subagents.run(Task(parent=stage.agent, prompt="Wait.")))
        await until(lambda: not stage.child_replies)
        await stage.agent.close()

        assert stage.children[0].scope is None
        assert (await running).stop_reason == "aborted"
        with pytest.raises(TackroomError, match="unloading"):
            await subagents.run(Task(parent=stage.agent, prompt="Too late."))
        assert len(stage.children) == 1


async def test_a_continuable_child_remembers_and_keeps_its_persona_across_a_restart(project):
    project.patch("""
        - id: subagent
          merge: {continuation: true, persona: You count., tool_filter: {allow: [read]}}
    """)
    async with staged(project) as first:
        _, text = await first.use("subagent", prompt="Remember plum.")
    child_id = first.children[0].id
    assert text == f"Done.\n[child_id: {child_id}]"

    project.patch(CONTINUABLE)
    async with staged(project, resume=first.session.id) as stage:
        stage.app.get("permissions", Permissions).select(stage.session, "read-only")
        stage.child_replies.append({"text": "Plum."})
        _, text = await stage.use("subagent", prompt="Which fruit?", child_id=child_id)

    [child] = stage.children
    assert text.startswith("Plum.") and (child.id, child.turns) == (child_id, 2)
    assert "Remember plum." in seen_by(child)
    assert (child.request().system, tools_of(child)) == ("You count.", ["read"])
    assert child.latest("sandbox/mode").data["mode"] == "read-only"


async def test_only_the_direct_parent_of_a_continuable_child_can_follow_up(project):
    project.patch(f"{CONTINUABLE}\n- insert: [{{id: once, name: subagents/tool}}]")
    async with staged(project) as stage:
        await stage.use("subagent", prompt="Stay.")
        await stage.use("once", prompt="Go.")
        lasting, one_shot = stage.children
        stranger = await start_agent(stage.app)

        for agent, child_id in (
            (stranger, lasting.id),
            (stage.agent, one_shot.id),
            (stage.agent, stranger.session.id),
            (stage.agent, "no-such-child"),
        ):
            code, _ = await stage.use("subagent", by=agent, prompt="More.", child_id=child_id)
            assert code == "SUBAGENT_NOT_FOUND"
        assert len(stage.children) == 2


async def test_background_follow_ups_take_turns_and_each_notifies_the_parent(project):
    project.patch(CONTINUABLE)
    async with staged(project) as stage:
        await stage.use("subagent", prompt="Start.")
        again = {"child_id": stage.children[0].id, "run_in_background": True}
        stage.child_replies += [held := asyncio.Future(), {"text": "Second."}]
        started = await stage.use("subagent", prompt="One.", **again)
        await stage.use("subagent", prompt="Two.", **again)
        assert started == (None, "Started the job subagent-1.")
        note = f"[child_id: {again['child_id']}]"
        await until(lambda: len(stage.child_replies) == 1)
        _, text = await stage.use("job_output", job_id="subagent-1")
        assert text == f"{note}\n[subagent-1: running]"

        held.set_result({"text": "First."})
        await until(lambda: "subagent-2: completed" in seen_by(stage.session))
        await stage.agent.idle()

        assert "subagent-1: completed" in seen_by(stage.session)
        assert (await stage.use("job_output", job_id="subagent-2"))[1].startswith(
            f"{note}\nSecond."
        )
        assert stage.children[-1].turns == 3


async def test_shutting_down_ends_a_background_child(project):
    async with staged(project) as stage:
        stage.child_replies.append(HANG)
        await stage.use("subagent", prompt="Wait.", run_in_background=True)
        await until(lambda: not stage.child_replies)
    assert logged(stage.children[0], "turn/end")[0]["reason"]["kind"] == "aborted"


async def test_unloading_the_provider_stops_its_child_and_the_parent_goes_on(project):
    async with staged(project) as stage:
        stage.child_replies.append(HANG)
        turn = stage.begin("subagent", prompt="Wait.")
        await until(lambda: not stage.child_replies)
        await stage.unload("subagent", "subagent-spawn")

        assert stage.children[0].scope is None
        assert (await turn)[0] == "SUBAGENT_ABORTED"
        assert "subagent" not in tools_of(stage.session)


def test_a_plugin_that_just_needs_a_subagent_gets_spawn(project):
    project.plugin("planner", requires={"subagent": {}})
    compiled = project.compile()

    assert not compiled.diagnostics
    assert compiled.distribution.manifest.rows["planner"].bindings["subagent"] == ["subagent-spawn"]


async def test_a_working_child_is_narrowed_with_its_parent(project):
    project.patch(FORK)
    async with staged(project) as stage:
        stage.child_replies.append(reply := asyncio.Future())
        delegating = stage.begin("subagent", prompt="Write.")
        await until(lambda: not stage.child_replies)
        stage.app.get("permissions", Permissions).select(stage.session, "read-only")
        reply.set_result(calls(call("write", file_path="a", content="")))
        await delegating

    assert results(stage.children[0])[0][0] == "FS_SANDBOX_DENIED"
