"""The subagent provider, with a second tackroom process as its child."""

import asyncio
import json
import subprocess
import sys

import pytest
from conversation import PATCH
from drivers.acp import stored

from support import TACKROOM, Project, ask, call, calls, results, start_agent
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.subagents import Outcome, Subagents, Task

from ..base.safety.conftest import works

WRITE = {"text": "Writing.", **calls(call("write", file_path="note.txt", content="kept"))}


def provide(project, command, env="{}", **config):
    """Keep `headless` as the front end, and add the provider."""
    config = json.dumps({"command": command, **config})
    project.profile("base", "headless", "acp")
    project.patch(f"""
        - {{id: acp, disabled: true}}
        - insert:
            - {{id: helper, name: acp/subagent, config: {config}}}
        - {{id: helper, merge: {{env: {env}}}}}
    """)


@pytest.fixture
def child(tmp_path):
    child = Project(tmp_path / "child")
    child.profile("base", "acp")
    child.patch(PATCH)
    return child


def use(project, child, **config):
    env = "{DEEPSEEK_API_KEY: !env DEEPSEEK_API_KEY }"
    provide(project, [TACKROOM, "run", "-p", str(child.root)], env, **config)


async def delegate(project, **task):
    async with project.boot() as app:
        parent = await start_agent(app)
        return await app.get("subagent", Subagents).run(Task(parent=parent, prompt="Go.", **task))


async def test_a_child_works_in_the_parents_folder_and_gives_its_last_message(
    project, child, serve
):
    serve([WRITE, {"text": "Finished."}])
    use(project, child, approve=True)

    assert await delegate(project) == Outcome("completed", "Finished.")
    assert (project.workspace / "note.txt").read_text() == "kept"


async def test_questions_are_rejected_and_unloading_ends_the_child(project, child, serve):
    serve([WRITE, calls(call("bash", command="touch running; sleep 600", description="Wait"))])
    use(project, child)
    before, ids = asyncio.all_tasks(), []

    async with project.boot() as app:
        task = Task(parent=await start_agent(app), prompt="Go.")
        running = asyncio.create_task(app.get("subagent", Subagents).run(task, ids.append))
        while not (project.workspace / "running").exists():
            assert not running.done(), running.result()
            await asyncio.sleep(0.02)

    assert (await running).stop_reason == "aborted"
    assert asyncio.all_tasks() == before
    assert not any(app._host.listeners.values())
    assert str(child.root) not in subprocess.check_output(["ps", "-Aww", "-o", "args"], text=True)
    session = await stored(project, ids[0])
    assert results(session)[0][0] == "APPROVAL_REJECTED"
    assert session.events[-1].data["reason"] == {"kind": "aborted", "reason": {"kind": "user"}}


@pytest.mark.parametrize(
    ("program", "config", "message"),
    [
        ("exit('bad login ' + os.environ['X'])", {}, "ended early.*bad login .redacted."),
        ("exit(os.environ.get('DEEPSEEK_API_KEY', 'no key'))", {}, "ended early.*no key"),
        ("sys.stdin.read()", {"startup_seconds": 0.1}, "opened no session within 0.1 s"),
    ],
)
async def test_a_child_that_cannot_start_says_why_and_no_secret_leaks(
    project, monkeypatch, program, config, message
):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "the-parents-key")
    command = [sys.executable, "-c", f"import os, sys; {program}"]
    provide(project, command, "{X: hunter2-hunter2}", **config)

    with pytest.raises(TackroomError, match=message):
        await delegate(project)


async def test_a_persona_is_refused_before_any_process_starts(project):
    provide(project, ["touch", "started"])

    with pytest.raises(TackroomError, match="does not offer persona"):
        await delegate(project, persona="A pirate.")

    assert not (project.workspace / "started").exists()


async def test_a_tool_that_is_bound_to_it_needs_approval(project, child):
    project.profile("base", "acp", "subagents")
    project.patch("""
        - insert: [{id: outside, name: acp/subagent, config: {command: [never-started]}}]
        - {id: subagent, bind: {subagent: outside}}
    """)
    made = calls(call("subagent", description="Try", prompt="Go."))
    async with project.agent([made, {"text": "Refused."}]) as agent:
        await ask(agent)
    assert results(agent.session)[0][0] == "APPROVAL_UNAVAILABLE"


async def test_what_the_sandbox_hides_is_hidden_from_a_child(project, child, serve):
    if not works("bubblewrap"):
        pytest.skip("bubblewrap does not work on this machine")
    project.write(project.workspace / ".env", "plum-pudding")
    project.write(project.home / "patch.yml", "- {id: sandbox, merge: {hidden: [.env]}}")
    server = serve([calls(call("read", file_path=".env")), {"text": "Finished."}])
    env = f"{{DEEPSEEK_API_KEY: !env DEEPSEEK_API_KEY, TACKROOM_HOME: {child.home}}}"
    provide(project, [TACKROOM, "run", "-p", str(child.root)], env, approve=True)

    assert await delegate(project) == Outcome("completed", "Finished.")
    assert "plum-pudding" not in str(server.records[-1]["body"])
