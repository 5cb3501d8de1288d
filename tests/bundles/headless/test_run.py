"""Whole runs of the installed command."""

import json
import signal
import subprocess

import jsonschema
import pytest

from support import REPOSITORY, TACKROOM, call, calls

ECHO_LOOP = """
from tackroom.runtime import plugin
from tackroom.runtime.session import text_of

class Echo:
    status = "idle"

    def __init__(self, scope, session):
        self.scope, self.session = scope, session

    def follow_up(self, message):
        step, log = {"turn": 1, "step": 1}, self.session.append
        content = [{"type": "text", "text": text_of(message["content"]).upper()}]
        reply = {"id": "1", "role": "assistant", "content": content, "source": {"kind": "model"}}
        log("turn/start", {"turn": 1})
        log("step/start", step)
        log("assistant/message", {**step, "message": reply}, surface_op="append")
        log("step/end", step)
        log("turn/end", {"turn": 1, "reason": {"kind": "completed"}})

    async def idle(self): ...
    async def close(self): ...

class Agents:
    async def start(self, owner, session, setup=None):
        return Echo(owner.child(), session)

@plugin
async def apply(config, scope):
    scope.provide("agents", Agents())
"""


def test_a_turn_with_reasoning_and_two_calls_runs_against_mock_llm_and_is_stored(project):
    project.write(project.workspace / "a.txt", "alpha\n")
    first = {
        "reasoning": "Look.",
        **calls(call("read", file_path="a.txt"), call("grep", pattern="alp")),
    }
    script = project.write("replies.json", json.dumps([first, {"text": "It says älpha.\x1b[2J"}]))
    with subprocess.Popen(
        [TACKROOM, "mock-llm", "--script", script], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            project.env |= {
                "DEEPSEEK_BASE_URL": server.stdout.readline().strip(),
                "DEEPSEEK_API_KEY": "key-123",
            }
            done = project.cli("run", "-p", "headless", "task", cwd=project.workspace)
        finally:
            server.terminate()

    assert done.stdout == "It says älpha.\\x1b[2J\n"
    [listed] = project.json("session", "list", cwd=project.workspace)
    exported = project.cli("session", "export", listed["id"]).stdout
    header, *events = map(json.loads, exported.splitlines())
    assert header == {"type": "session", **listed}
    assert ["alpha" in json.dumps(e) for e in events if e["type"] == "tool/result"] == [True, True]
    assert "key-123" not in exported
    schema = json.loads((REPOSITORY / "schemas/session-event.schema.json").read_text())
    assert all(map(jsonschema.Draft202012Validator(schema).is_valid, events))
    assert list((project.home / "sessions").rglob("session.jsonl.zstd"))


def test_the_task_may_come_from_stdin_and_events_as_json_lines(project, serve):
    server = serve([{"text": "Hi."}])
    events = [
        json.loads(line) for line in project.run("--json", input="from a pipe").stdout.splitlines()
    ]
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert events[-1]["data"]["reason"] == {"kind": "completed"}
    assert "from a pipe" in server.records[0]["body"]["messages"][-1]["content"]
    assert "there is no task" in project.run(status=2).stderr


def test_a_missing_key_says_what_to_set_and_exits_1(project, serve):
    serve([])
    project.env["DEEPSEEK_API_KEY"] = ""
    done = project.run("task", status=1)
    assert (done.stdout, "DEEPSEEK_API_KEY" in done.stderr) == ("", True)


def test_a_retry_is_announced(project, serve):
    serve([{"status": 503}, {"text": "Back."}])
    done = project.run("--set", "retry.config.initial_delay_ms=1", "task")
    assert (done.stdout, "retrying in 0.0 s (1 of 5) after SERVER" in done.stderr) == (
        "Back.\n",
        True,
    )


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_closes_the_turn_in_the_log_and_sets_the_status(project, serve, number, status):
    serve([{"text": "Half way", "fault": "stall"}])
    with project.start("--json", "task") as process:
        next(line for line in process.stdout if "text-delta" in line)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    last = json.loads(project.cli("session", "export", "last").stdout.splitlines()[-1])
    assert last["data"]["reason"] == {"kind": "aborted", "reason": {"kind": "user"}}


def test_a_patch_swaps_the_loop_for_one_from_a_local_bundle(project):
    project.plugin("echo", ECHO_LOOP, insert=False, provides={"agents": {}})
    project.patch("- {id: loop, use: acme/echo}")
    assert project.run("shout").stdout == "SHOUT\n"


def test_the_demo_needs_no_key_and_says_that_it_is_scripted(project):
    done = project.cli("run", "-p", "demo", "hello", cwd=project.workspace)
    assert "scripted" in done.stdout
    assert "scripted" in done.stderr


def test_a_reader_that_leaves_does_not_break_the_turn(project, serve):
    serve([{**calls(call("glob", pattern="*")), "repeat": 3}, {"text": "Done."}])
    with project.start("task") as process:
        process.stderr.close()
        assert process.stdout.read() == "Done.\n"
    assert "completed" in project.cli("session", "show", "last").stdout


def test_a_signal_ends_a_run_that_waits_for_its_task_on_stdin(project):
    with project.start(stdin=subprocess.PIPE) as process:
        process.stdin.write("x" * 2**20)  # More than a pipe holds, so the run is reading it now.
        process.stdin.flush()
        process.terminate()
        assert process.wait() == 143
