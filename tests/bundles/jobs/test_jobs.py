import asyncio

import pytest

from support import ask, call, calls, logged, start_agent
from tackroom.runtime.seams.jobs import JobEnd, Jobs
from tackroom.runtime.seams.tools import EXECUTE, Tool, Tools
from tackroom.runtime.session import text_of

from ..subagents.kit import Lifeline, staged, until


@pytest.fixture(autouse=True)
def profile(project):
    project.profile("base", "jobs")


class Chores:
    """A tool whose jobs write and end when the test says so."""

    def __init__(self, stage):
        self.stage, self.jobs = stage, stage.app.get("jobs", Jobs)
        self.emit, self.ends = None, []
        tool = Tool(name="chore", description="Starts one.", parameters={}, run=self._run)
        stage.app.get("tools", Tools).register(stage.app.scope, tool)

    async def _run(self, call):
        return self.jobs.start(call, "chore", "sweep\nup", self._work)

    async def _work(self, emit):
        self.emit = emit
        self.ends.append(end := asyncio.Future())
        return await end

    async def finish(self, index=-1):
        self.ends[index].set_result(JobEnd("completed", "all clean"))
        await until(lambda: self.jobs.list(self.stage.session)[index].state == "completed")


def notices(session):
    messages = logged(session, "user/message")
    return [text_of(m["content"]) for m in messages if m["source"].get("plugin") == "jobs"]


async def test_a_background_command_is_collected_without_a_notice(project):
    def release(call, proceed):
        (project.workspace / "go").touch()
        return proceed(call)

    async with staged(project) as stage:
        command = "echo one; until [ -e go ]; do sleep 0.01; done; echo two; exit 3"
        await stage.use("bash", command=command, run_in_background=True)
        stage.agent.scope.on(EXECUTE, release)

        reading = stage.use("job_output", job_id="bash-1", wait=True)
        assert await reading == (None, "one\ntwo\n[bash-1: completed, exit code 3]")
        assert await stage.use("job_list") == (None, f"bash-1: completed, exit code 3 ({command})")
    assert notices(stage.session) == []


async def test_output_is_given_once_and_a_wait_that_runs_out_ends_nothing(project):
    project.patch("- {id: tool-jobs, merge: {max_wait_ms: 1}}")
    async with staged(project) as stage:
        chores = Chores(stage)
        await stage.use("chore")
        chores.emit("dust\n")

        assert await stage.use("job_output", job_id="chore-1") == (None, "dust\n[chore-1: running]")
        _, text = await stage.use("job_output", job_id="chore-1", wait=True, timeout_ms=10**9)
        assert text == "[no new output]\n[chore-1: running]"


async def test_only_the_newest_unread_output_is_kept(project):
    project.patch("- {id: jobs, merge: {max_unread: 1000}}")
    async with staged(project) as stage:
        chores = Chores(stage)
        await stage.use("chore")
        for letter in "abcde":
            chores.emit(letter * 600)
        await stage.use("job_output", job_id="chore-1")
    assert (
        stage.value["output"] == "[2000 earlier characters were dropped]\n" + "d" * 400 + "e" * 600
    )


async def test_an_idle_owner_is_woken_by_one_notice(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        await stage.use("chore")
        await chores.finish()
        await stage.agent.idle()
        assert stage.session.turns == 2
        await stage.use("job_output", job_id="chore-1")

    [notice] = notices(stage.session)
    assert "(sweep up)" in notice and "chore-1: completed, all clean" in notice


async def test_a_busy_owner_gets_the_notice_within_its_turn(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        stage.replies += [calls(call("chore")), held := asyncio.Future()]
        turn = asyncio.create_task(ask(stage.agent))
        await until(lambda: not stage.replies)
        await chores.finish()
        held.set_result({"text": "Still busy."})
        await turn
    assert (stage.session.turns, len(notices(stage.session))) == (1, 1)


async def test_notices_stop_waking_after_three_until_a_human_speaks(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        stage.replies.append(calls(*[call("chore")] * 5))
        await ask(stage.agent)
        for index in range(4):
            await chores.finish(index)
            await stage.agent.idle()
        assert (stage.session.turns, len(notices(stage.session))) == (4, 3)

        await ask(stage.agent)
        await chores.finish(4)
        await stage.agent.idle()
        assert (stage.session.turns, len(notices(stage.session))) == (6, 5)


async def test_a_cancelled_wait_leaves_the_job_and_its_notice(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        await stage.use("chore")
        waiting = asyncio.create_task(chores.jobs.read(stage.session, "chore-1", 600))
        await asyncio.sleep(0)
        waiting.cancel()
        await chores.finish()
        await stage.agent.idle()
    assert len(notices(stage.session)) == 1


async def test_work_that_raises_has_failed_and_a_kill_does_not_change_that(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        await stage.use("chore")
        chores.ends[0].set_exception(OSError("no broom"))
        await until(lambda: notices(stage.session))
        assert await stage.use("job_kill", job_id="chore-1") == (None, "chore-1: failed, no broom")


async def test_a_kill_ends_the_process_and_sends_no_notice(project):
    lifeline = Lifeline(project)
    async with staged(project) as stage:
        await stage.use("bash", command=lifeline.command, run_in_background=True)
        await lifeline.held()
        assert await stage.use("job_kill", job_id="bash-1") == (None, "bash-1: killed")
        assert lifeline.released()
    assert notices(stage.session) == []


async def test_one_job_too_many_is_refused_until_another_ends(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        stage.replies.append(calls(*[call("chore")] * 10))
        await ask(stage.agent)
        assert (await stage.use("chore"))[0] == "JOB_LIMIT" and len(chores.ends) == 10

        await stage.use("job_kill", job_id="chore-4")
        assert await stage.use("chore") == (None, "chore-11")


async def test_another_session_cannot_reach_a_job(project):
    async with staged(project) as stage:
        chores = Chores(stage)
        await stage.use("chore")
        other = await start_agent(stage.app)

        for tool in ("job_output", "job_kill"):
            assert (await stage.use(tool, by=other, job_id="chore-1"))[0] == "JOB_NOT_FOUND"
        assert await stage.use("job_list", by=other) == (None, "There are no jobs.")
        assert not chores.ends[0].done()


async def test_an_agent_without_the_tools_starts_no_job(project):
    project.patch("- {id: tool-jobs, disabled: true}")
    async with staged(project) as stage:
        code, _ = await stage.use("bash", command="touch ran", run_in_background=True)
    assert code == "JOBS_UNAVAILABLE" and not (project.workspace / "ran").exists()


async def test_a_job_ends_with_its_owner_and_its_id_is_not_used_again(project):
    lifeline = Lifeline(project)
    async with staged(project) as first:
        await first.use("bash", command=lifeline.command, run_in_background=True)
        await lifeline.held()
        await first.agent.close()
        assert lifeline.released()

    async with staged(project, resume=first.session.id) as stage:
        assert (await stage.use("job_output", job_id="bash-1"))[0] == "JOB_NOT_FOUND"
        _, text = await stage.use("bash", command="sleep 600", run_in_background=True)
        assert text == "Started the job bash-2."


async def test_a_job_outlives_the_tools_rows_but_not_the_provider(project):
    lifeline = Lifeline(project)
    async with staged(project) as stage:
        await stage.use("bash", command=lifeline.command, run_in_background=True)
        await lifeline.held()
        await stage.unload("tool-bash", "tool-jobs")
        assert not lifeline.released()

        await stage.unload("jobs")
        assert lifeline.released() and stage.agent.status == "idle"
        await ask(stage.agent)
    assert "bash-1: killed" in notices(stage.session)[0]
