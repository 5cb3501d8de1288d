"""The `session` commands, and the SDK."""

import contextlib
import json

import pytest

from support import call, calls
from tackroom.compiler.sdk import open_agent
from tackroom.runtime import TackroomError

REPLIES = [
    {"status": 503},
    {"reasoning": "Look first.", **calls(call("write", file_path="a.txt", content="alpha"))},
    {"text": "Written."},
    {"text": "Again."},
]


@pytest.fixture
def recorded(project, serve):
    """Two turns, with a retry and a tool call, in a log that a test can edit."""
    project.patch(
        "- {id: store, merge: {compress: false}}\n- {id: retry, merge: {initial_delay_ms: 1}}\n"
    )
    project.server = serve(REPLIES)
    project.run("Write it.")
    [project.session] = [header["id"] for header in project.json("session", "list")]
    project.run("--resume", "last", "Once more.")
    [project.log] = project.home.rglob("session.jsonl")
    return project


def test_request_show_and_verify_rebuild_what_the_model_saw(recorded):
    request = recorded.json("session", "request", recorded.session[-6:], "--step", "2")
    sent = recorded.server.records[2]["body"]
    assert request["system"] == sent["messages"][0]["content"]
    assert [tool["name"] for tool in request["tools"]] == [
        t["function"]["name"] for t in sent["tools"]
    ]
    assert (
        request["messages"][-1]["content"][0]["content"][0]["text"]
        == sent["messages"][-1]["content"]
    )
    assert (
        "from 1 to 3" in recorded.cli("session", "request", "last", "--step", "4", status=1).stderr
    )

    shown = recorded.json("session", "show", "last")
    assert shown["manifests"][0]["digest"] == recorded.compile().manifest.digest
    assert shown["sections"][0] | {"file": ""} == {
        "name": "persona",
        "row": "persona",
        "layer": "bundle:base",
        "file": "",
        "changed_by": [],
    }
    assert "tool-write" in recorded.cli("session", "show", "last").stdout

    assert recorded.json("session", "verify", "last")["requests"] == 4
    recorded.log.write_text(recorded.log.read_text().replace("Once more.", "Once less."))
    assert "turn 2, step 1" in recorded.cli("session", "verify", "last", status=1).stderr


def test_replay_runs_no_model_and_no_tool_and_finds_the_first_difference(recorded):
    (recorded.workspace / "a.txt").unlink()
    assert recorded.cli("session", "replay", "last").stdout == "Identical: 4 requests\n"
    assert (len(recorded.server.records), list(recorded.workspace.iterdir())) == (4, [])
    assert len(recorded.json("session", "list")) == 1

    done = recorded.cli(
        "session", "replay", "last", "--set", "persona.config.text=Be brief.", status=1
    )
    assert "turn 1, step 1, at system" in done.stdout
    assert "+Be brief." in done.stdout
    difference = recorded.json(
        "session", "replay", "last", "--set", "approval.config.deny=[write]", status=1
    )["difference"]
    assert (difference["step"], "TOOL_DENIED" in difference["replayed"]) == (2, True)


def test_fork_copy_repair_and_delete(recorded):
    fork = recorded.cli("session", "fork", recorded.session).stdout.strip()
    assert (
        "turns end at" in recorded.cli("session", "fork", fork, "--boundary", "9", status=1).stderr
    )
    sqlite = "store.use=base/sqlite-store"
    recorded.cli("session", "copy", fork, "--to-set", sqlite, "--move")
    assert (
        recorded.json("session", "show", fork, "--set", sqlite)["manifests"][0]["name"]
        == "acme-agent"
    )
    assert [header["id"] for header in recorded.json("session", "list")] == [recorded.session]

    lines = recorded.log.read_text().splitlines(keepends=True)
    broken = next(n for n, line in enumerate(lines) if '"tool/result"' in line)
    recorded.log.write_text(
        damaged := "".join([*lines[:broken], "garbage\n", *lines[broken + 1 :]])
    )
    assert "SESSION_CORRUPT" in recorded.run("--resume", recorded.session, "x", status=1).stderr
    today = ("--set", "persona.config.text=Changed since.")
    mended = recorded.cli("session", "repair", recorded.session, *today).stdout.strip()
    assert recorded.log.read_text() == damaged
    _, then, _ = recorded.cli("session", "show", mended).stdout.split("under the manifest ")
    assert then[:12] in lines[0]
    assert "TOOL_OUTCOME_UNKNOWN" in then
    recorded.cli("session", "verify", mended)

    recorded.cli("session", "delete", recorded.session)
    assert "SESSION_NOT_FOUND" in recorded.cli("session", "show", recorded.session, status=1).stderr


def test_a_home_patch_for_another_profile_does_not_hide_the_sessions(project):
    project.write(project.home / "patch.yml", "- {id: tickets, disabled: true}")
    assert project.json("session", "list", cwd=project.workspace) == []


async def test_the_sdk_boots_a_lock_streams_a_turn_and_resumes(project):
    project.profile("base")
    project.cli("lock")
    project.patch("not even a list")
    with pytest.raises(TackroomError, match="does not compile"):
        async with open_agent(project.root):
            pass

    async with open_agent(
        project.root, locked=True, replies=[{"text": "Hello", "chunks": 5}]
    ) as agent:
        events = [event async for event in agent.stream("Hi")]
    chunks = [event.data["chunk"] for event in events if event.type == "assistant/chunk"]
    assert [chunk["text"] for chunk in chunks if "text" in chunk] == list("Hello")
    assert events[-1].type == "turn/end"

    async with open_agent(
        project.root / "tackroom.lock", resume=agent.session.id, replies=[{"status": 401}]
    ) as agent:
        turn = await agent.ask("Again")
    assert (turn.reason["failure"]["code"], agent.session.turns) == ("AUTH", 2)


async def test_closing_a_stream_cancels_its_turn_and_replay_follows_it(project, serve):
    serve([{"text": "Half way", "fault": "stall"}, {"text": "Done."}])
    async with open_agent(project.root, cwd=project.workspace) as agent:
        async with contextlib.aclosing(agent.stream("Go")) as events:
            async for event in events:
                if "text-delta" in json.dumps(event.data):
                    break
        assert agent.session.latest("turn/end").data["reason"]["kind"] == "aborted"
        assert (await agent.ask("Go on")).text == "Done."
    assert project.json("session", "replay", "last")["matched"] == 2


def test_a_turn_that_another_process_runs_is_neither_called_crashed_nor_forked(project, serve):
    serve([{"text": "Half way", "fault": "stall"}])
    with project.start("--json", "task") as process:
        next(line for line in process.stdout if "text-delta" in line)
        assert "still running" in project.cli("session", "show", "last").stdout
        assert "OPEN_TURN" in project.cli("session", "fork", "last", status=1).stderr
        process.kill()
    project.cli("session", "fork", "last")


def test_verify_all_fails_on_a_session_that_cannot_even_be_listed(recorded):
    recorded.log.write_text("garbage\n")
    recorded.cli("session", "verify", "--all", status=1)
