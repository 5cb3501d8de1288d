"""`max_tokens_total` and `max_seconds`."""

import asyncio
import json

import pytest

from support import ask, call, calls, logged, results
from tackroom.runtime.seams.models import LLM_STREAM

from ..subagents.kit import HANG, staged, until

GLOB = calls(call("glob", pattern="*"))
USAGE = {"inputTokens": 60, "cacheReadTokens": 30, "outputTokens": 10}


def report_usage(scope):
    """Make every request, even one that fails, cost 100 tokens."""

    async def listener(made, proceed):
        async for chunk in proceed(made):
            if chunk["type"] == "finish":
                yield {"type": "usage", "usage": USAGE}
            yield chunk

    listeners = scope._host.listeners
    scope.on(LLM_STREAM, listener)
    *outer, model, added = listeners[LLM_STREAM.name]
    listeners[LLM_STREAM.name] = (*outer, added, model)


def code_of(reason):
    return reason.get("failure", {}).get("code")


async def test_no_step_starts_once_the_tokens_are_used_and_the_next_turn_starts_afresh(project):
    project.patch("- {id: loop, merge: {max_tokens_total: 250}}")
    async with staged(project) as stage:
        report_usage(stage.app.scope)
        stage.replies += [GLOB] * 5
        failure = (await ask(stage.agent))["failure"]
        assert (len(stage.requests), len(results(stage.session))) == (3, 3)
        assert await ask(stage.agent) == {"kind": "completed"}  # Its answer crosses the limit.

    assert failure["code"] == "TOKEN_LIMIT"
    assert "used 300 tokens, and may use 250" in failure["message"]
    assert "loop.config.max_tokens_total" in failure["message"]


async def test_a_failed_attempt_counts(project):
    project.patch("""
        - {id: loop, merge: {max_tokens_total: 200}}
        - {id: retry, merge: {initial_delay_ms: 0}}
    """)
    async with staged(project) as stage:
        report_usage(stage.app.scope)
        stage.replies += [{"status": 500}, GLOB, GLOB]
        assert code_of(await ask(stage.agent)) == "TOKEN_LIMIT"
    assert len(logged(stage.session, "step/end")) == 1


async def test_the_limit_binds_a_model_that_reports_no_usage(project):
    project.patch("- {id: loop, merge: {max_tokens_total: 5000}}")
    async with project.agent([{**GLOB, "repeat": 50}]) as agent:
        assert code_of(await ask(agent)) == "TOKEN_LIMIT"
    assert 1 < len(logged(agent.session, "step/end")) < 10


async def test_a_subagent_uses_up_its_parents_tokens_and_stops_too(project):
    project.profile("base", "headless", "subagents")
    project.patch("- {id: loop, merge: {max_tokens_total: 400}}")
    async with staged(project) as stage:
        report_usage(stage.app.scope)
        stage.replies.append(calls(call("subagent", prompt="Look.", description="look")))
        stage.child_replies += [GLOB] * 9
        assert code_of(await ask(stage.agent)) == "TOKEN_LIMIT"

    [child] = stage.children
    assert len(stage.requests) == 4
    assert code_of(child.latest("turn/end").data["reason"]) == "TOKEN_LIMIT"


async def test_time_ends_a_turn_and_its_subagent_and_the_session_goes_on(project, clock):
    project.profile("base", "headless", "subagents")
    project.patch("- {id: loop, merge: {max_seconds: 600}}")
    async with staged(project) as stage:
        stage.replies.append(calls(call("subagent", prompt="Look.", description="look")))
        stage.child_replies.append(HANG)
        turn = asyncio.create_task(ask(stage.agent))
        await until(lambda: len(stage.requests) == 2)
        clock(601)
        failure = (await turn)["failure"]
        assert stage.children[0].scope is None
        assert await ask(stage.agent) == {"kind": "completed"}

    assert failure["code"] == "TIME_LIMIT"
    assert "used its 600 s" in failure["message"]
    assert len(results(stage.session)) == 1


async def test_a_subagent_in_the_background_keeps_the_deadline_of_its_turn(project, clock):
    project.profile("base", "headless", "jobs", "subagents")
    project.patch("- {id: loop, merge: {max_seconds: 600}}")
    async with staged(project) as stage:
        stage.child_replies.append(HANG)
        await stage.use("subagent", prompt="Look.", description="look", run_in_background=True)
        await until(lambda: not stage.child_replies)
        clock(601)
        await until(lambda: stage.children[0].latest("turn/end"))

    assert code_of(stage.children[0].latest("turn/end").data["reason"]) == "TIME_LIMIT"
    assert logged(stage.session, "turn/end")[0]["reason"] == {"kind": "completed"}


@pytest.fixture
def clock(monkeypatch):
    """Moves the running loop's clock on by some seconds."""

    def advance(seconds):
        loop = asyncio.get_running_loop()
        now = loop.time
        monkeypatch.setattr(loop, "time", lambda: now() + seconds)

    return advance


def test_a_run_that_is_out_of_time_says_so_and_can_be_resumed(project, serve):
    serve([{"text": "Half a reply", "chunks": 4, "fault": "stall"}])
    stopped = project.run("--json", "--set", "loop.config.max_seconds=0.5", "Go.", status=1)

    assert "error[TIME_LIMIT]" in stopped.stderr
    assert code_of(json.loads(stopped.stdout.splitlines()[-1])["data"]["reason"]) == "TIME_LIMIT"
    serve([{"text": "Done."}])
    assert project.run("--resume", "last").stdout == "Done.\n"


async def notice_of_a_job(session):
    await until(lambda: "job has ended" in str(logged(session, "agent/inbox/spliced")))


async def test_a_job_that_runs_out_of_time_with_the_turn_starts_no_new_one(project, clock):
    project.profile("base", "headless", "jobs", "subagents")
    project.patch("- {id: loop, merge: {max_seconds: 600}}")
    job = call("subagent", prompt="Look.", description="look", run_in_background=True)
    async with staged(project) as stage:
        stage.replies += [calls(job), HANG]
        stage.child_replies.append(HANG)
        turn = asyncio.create_task(ask(stage.agent))
        await until(lambda: len(stage.requests) == 3)
        clock(601)
        await turn
        await notice_of_a_job(stage.session)
        assert (stage.agent.status, stage.session.turns) == ("idle", 1)


async def test_a_job_that_ends_after_the_limit_starts_no_new_turn(project):
    project.profile("base", "headless", "jobs")
    project.patch("- {id: loop, merge: {max_tokens_total: 1}}")
    async with staged(project) as stage:
        waits = "until [ -e go ]; do sleep 0.01; done"
        await stage.use("bash", command=waits, run_in_background=True)
        (project.workspace / "go").touch()
        await notice_of_a_job(stage.session)
        assert (stage.agent.status, stage.session.turns) == ("idle", 1)
