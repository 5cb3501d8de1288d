import json

import pytest

from support import TACKROOM, Project
from tackroom.runtime.seams.approval import Permissions

from .kit import Lifeline, staged


@pytest.fixture
def external(project):
    """Bind the tool to a command."""
    project.profile("base", "jobs", "subagents")

    def bind(*command, asks=None, **config):
        row = {"id": "other", "name": "subagents/command", "config": {"command": command, **config}}
        tool = {"id": "subagent", "bind": {"subagent": "other"}, "merge": asks or {}}
        project.patch(json.dumps([{"insert": [row]}, tool], indent=1))

    return bind


async def test_a_second_tackroom_process_does_the_task(project, external, serve):
    other = Project(project.workspace / "other")
    server = serve([{"text": "Forty-two."}])
    project.write(
        "patch.yml",
        f"""
        - insert:
            - id: other
              name: subagents/command
              config:
                command: [{TACKROOM}, run, -p, {other.root}, "-"]
                env: {{TACKROOM_HOME: {other.home}, DEEPSEEK_API_KEY: !env DEEPSEEK_API_KEY}}
        - {{id: subagent, bind: {{subagent: other}}}}
        """,
    )
    async with staged(project) as stage:
        assert await stage.use("subagent", prompt="--what is it?") == (None, "Forty-two.")

    assert "--what is it?" in json.dumps(server.records[0])
    [session] = other.json("session", "list")
    other.cli("session", "verify", session["id"])


async def test_the_prompt_arrives_whole_and_no_shell_reads_it(project, external):
    external("cat")
    prompt = "$(touch made) `touch made`; 'é\" " * 5000 + "end"
    async with staged(project) as stage:
        await stage.use("subagent", prompt=prompt)
    assert stage.value["output"] == prompt
    assert not (project.workspace / "made").exists()


@pytest.mark.parametrize(
    ("feature", "value"),
    [
        ("persona", "You review."),
        ("model", "small"),
        ("output_schema", {"type": "object"}),
        ("tool_filter", {"deny": ["bash"]}),
        ("depth_limit", 1),
        ("continuation", True),
    ],
)
def test_a_row_that_asks_for_a_missing_feature_does_not_compile(project, external, feature, value):
    external("cat", asks={feature: value})

    [problem] = project.compile().diagnostics

    assert problem.code == "UNSUPPORTED_CAPABILITY" and feature in problem.message
    lines = (project.root / "patch.yml").read_text().splitlines()
    assert feature in lines[problem.origin.line - 1]


@pytest.mark.parametrize("background", [False, True])
async def test_a_call_that_asks_for_one_fails_before_a_child_exists(project, external, background):
    external("touch", "ran")
    async with staged(project) as stage:
        schema = {"type": "object"}
        code, text = await stage.use(
            "subagent", prompt="Go.", output_schema=schema, run_in_background=background
        )
    assert code == "UNSUPPORTED_CAPABILITY" and "'other' does not offer output_schema" in text
    assert not (project.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo half; echo broke >&2; exit 3", "exited with code 3\nbroke\nIts last message:\nhalf"),
        ("kill -9 $$", "was ended by SIGKILL"),
    ],
)
async def test_a_command_that_fails_says_why(project, external, script, said):
    external("sh", "-c", script)
    async with staged(project) as stage:
        result = await stage.use("subagent", prompt="It never reads this. " * 10_000)
    assert result == ("SUBAGENT_ERROR", f"SUBAGENT_ERROR: sh {said}")


async def test_a_missing_program_is_named(project, external):
    external("no-such-agent")
    async with staged(project) as stage:
        code, text = await stage.use("subagent", prompt="Go.")
    assert code == "SPAWN_FAILED" and "no-such-agent" in text


async def test_time_and_output_are_bounded(project, external):
    external("yes", timeout_seconds=0.3, max_bytes=1000)
    async with staged(project) as stage:
        code, text = await stage.use("subagent", prompt="Go.")
    assert code == "SUBAGENT_ERROR" and "timed out after 0.3 s" in text and len(text) < 1200


async def test_the_command_is_confined_as_its_parent_is(project, external):
    external("touch", "made")
    async with staged(project) as stage:
        stage.app.get("permissions", Permissions).select(stage.session, "read-only")
        assert (await stage.use("subagent", prompt="Go."))[0] == "SUBAGENT_ERROR"
    assert not (project.workspace / "made").exists()


async def test_only_a_configured_key_reaches_the_command_and_none_the_log(project, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "sk-given")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-withheld")
    project.profile("base", "subagents")
    project.patch("""
        - insert:
            - id: other
              name: subagents/command
              config:
                command: [sh, -c, 'echo "$OTHER_API_KEY/$DEEPSEEK_API_KEY"']
                env: {OTHER_API_KEY: !env OTHER_API_KEY}
        - {id: subagent, bind: {subagent: other}}
    """)
    async with staged(project) as stage:
        assert await stage.use("subagent", prompt="Go.") == (None, "[OTHER_API_KEY]/")


async def test_a_key_that_the_limit_cuts_in_two_is_left_out_whole(project, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "sk-given-to-the-command")
    project.profile("base", "subagents")
    project.patch("""
        - insert:
            - id: other
              name: subagents/command
              config:
                command: [sh, -c, 'printf "%s%0990d" "$OTHER_API_KEY" 0']
                env: {OTHER_API_KEY: !env OTHER_API_KEY}
                max_bytes: 1000
        - {id: subagent, bind: {subagent: other}}
    """)
    async with staged(project) as stage:
        told = await stage.use("subagent", prompt="Go.")
    assert told == (None, "[the first 23 bytes are left out]\n" + "0" * 990)


async def test_cancelling_the_parent_ends_the_command(project, external):
    lifeline = Lifeline(project)
    external("sh", "-c", lifeline.command)
    async with staged(project) as stage:
        turn = stage.begin("subagent", prompt="Go.")
        await lifeline.held()
        stage.agent.cancel()
        assert (await turn)[0] == "ABORTED"
        assert lifeline.released()
