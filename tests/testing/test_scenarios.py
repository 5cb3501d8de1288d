"""What a scenario can say, as `tackroom test` holds an agent to it."""

import json
import logging
import sys

import pytest

from support import REPOSITORY, call, calls
from tackroom.compiler.model.diagnostics import diagnostics_of
from tackroom.compiler.testing.recording import record
from tackroom.compiler.testing.scenarios import read_scenarios
from tackroom.runtime import TackroomError

WRITE_42 = calls(call("write", file_path="out.txt", content="42\n"))
DONE = {"text": "Fixed."}
CLOCK = """
from tackroom.runtime import plugin
from tackroom.runtime.seams.tools import Tool, Tools

@plugin
async def apply(config, scope):
    async def run(call):
        raise RuntimeError("it ran")
    tool = Tool(name="clock", description="Tell the time.", parameters={"type": "object"}, run=run)
    scope.get("tools", Tools).register(scope, tool)
"""


def write(project, name="one", **keys):
    project.write(f"tests/{name}.yml", json.dumps({"task": "Go.", **keys}, indent=1))


async def recorded(project, **keys):
    write(project, **keys)
    return await record(project.compile().distribution, read_scenarios(project.root)["one"])


async def test_every_kind_of_expectation_can_be_met(project):
    expect = {
        "calls": ["write"],
        "never_calls": ["web_fetch", "bash"],
        "answer_matches": "(?i)fixed",
        "files": {"out.txt": "^42"},
        "command": 'grep -q "$WANTED" out.txt',
    }

    made = await recorded(project, replies=[WRITE_42, DONE], expect=expect, env={"WANTED": "42"})

    assert (made.faults, made.unmet) == ([], [])


async def test_each_expectation_that_is_not_met_says_what_was_found(project):
    expect = {
        "calls": ["edit"],
        "never_calls": ["write"],
        "answer_matches": "done",
        "files": {"out.txt": "^43", "gone.txt": ""},
        "command": "echo so sorry; exit 3",
    }

    made = await recorded(project, replies=[WRITE_42, DONE], expect=expect)

    assert made.unmet == [
        "expected a call of edit",
        "expected no call of write",
        "expected the answer to match 'done', and it is 'Fixed.'",
        "expected out.txt to match '^43', and it is '42'",
        "expected the file gone.txt, and there is none",
        "expected `echo so sorry; exit 3` to succeed, and it exited with code 3",
        "  so sorry",
    ]


async def test_a_call_from_code_mode_counts(project):
    project.profile("base", "headless", "code")
    code = call("run_code", code='await tools.glob(pattern="*")', description="Look.")

    made = await recorded(project, replies=[calls(code), DONE], expect={"never_calls": ["glob"]})

    assert (made.faults, made.unmet) == ([], ["expected no call of glob"])


async def test_the_command_is_confined_and_has_a_time_limit(project):
    project.patch("- {id: permissions, merge: {preset: read-only}}")

    confined = await recorded(project, replies=[DONE], expect={"command": "touch made"})
    slow = {"command": "sleep 60", "command_seconds": 0.1}
    late = await recorded(project, replies=[DONE], expect=slow)

    assert "exited with code 1" in confined.unmet[0]
    assert late.unmet == ["expected `sleep 60` to succeed, and it took over 0.1 s"]


async def test_hidden_files_come_afterwards_and_replace_whatever_is_in_their_way(project, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    look = call("bash", command=f"ls > seen; ln -s {elsewhere} checks; echo false > check.sh")
    expect = {"command": "sh check.sh", "files": {"seen": r"\Aseen\n\Z"}}
    hidden = {"check.sh": "sh checks/inner.sh", "checks/inner.sh": "true"}

    made = await recorded(project, replies=[calls(look), DONE], expect=expect, hidden_files=hidden)

    assert made.unmet == []
    assert list(elsewhere.iterdir()) == []


async def test_a_folder_is_copied_with_its_dot_files_and_programs(project):
    project.write("tests/start/.settings", "on")
    project.write("tests/start/bin/check", "#!/bin/sh\ngrep -q on .settings").chmod(0o755)
    expect = {"command": "bin/check"}

    made = await recorded(project, files="start", replies=[WRITE_42, DONE], expect=expect)

    assert made.unmet == []
    assert not (project.root / "tests/start/out.txt").exists()


@pytest.mark.parametrize(
    ("keys", "seen"), [({}, '"12:00"'), ({"approve": False}, "APPROVAL_UNAVAILABLE")]
)
async def test_a_stub_answers_in_its_tools_place(project, keys, seen):
    project.plugin("clock", CLOCK, requires={"tools": {}}, tools=["clock"], access=["network"])
    replies = [calls(call("clock")), DONE]

    made = await recorded(project, stubs={"clock": "12:00"}, replies=replies, **keys)

    assert made.faults == []
    assert seen in made.text


async def test_a_tool_of_an_mcp_server_is_stubbed_and_its_neighbour_runs(project):
    tools = dict.fromkeys(("create_repo", "clock", "unused"), "Act.")
    offer = project.write("offer.json", json.dumps({"tools": tools}))
    server = {"command": sys.executable, "args": [str(REPOSITORY / "tests/tiny_server.py")]}
    row = {"id": "forge", "name": "mcp/stdio", "config": {**server, "env": {"OFFER": str(offer)}}}
    project.profile("base", "headless", "mcp")
    project.patch(json.dumps([{"insert": [row]}]))
    replies = [calls(call("mcp__forge__clock"), call("mcp__forge__create_repo")), DONE]
    keys = {"replies": replies, "approve": True}
    expect = {"calls": ["mcp__forge__clock"], "never_calls": ["mcp__forge__delete_repo"]}
    stubs = {"mcp__forge__clock": "12:00", "mcp__forge__unused": "no"}

    made = await recorded(project, stubs=stubs, expect=expect, **keys)
    with pytest.raises(TackroomError) as raised:
        await recorded(project, stubs={"clock": "12:00"}, **keys)

    assert (made.faults, made.unmet) == ([], [])
    assert (made.text.count('"12:00"'), made.text.count("hello None")) == (1, 1)
    assert raised.value.hint == "did you mean 'mcp__forge__clock'?"


@pytest.mark.parametrize(
    "keys",
    [
        {"stubs": {"writ": "ok"}, "expect": {"calls": ["write"]}},
        {"expect": {"never_calls": ["writ"]}},
    ],
)
async def test_a_slip_in_a_name_does_not_let_the_real_tool_run(project, keys):
    with pytest.raises(TackroomError) as raised:
        await recorded(project, replies=[WRITE_42, DONE], **keys)

    assert raised.value.hint == "did you mean 'write'?"


async def test_a_stub_for_no_tool_fails(project):
    unknown = await recorded(project, stubs={"teleport": "ok"}, replies=[DONE])

    assert unknown.unmet == ["`stubs` names teleport, and the agent has no such tool"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("expect: {answer_matches: '('}", "not a regular expression"),
        ("expect: {files: {a: '['}}", "not a regular expression"),
        ("expect: {files: {../a: b}}", "outside the workspace"),
        ("files: {/a: b}", "outside the workspace"),
        ("files: nowhere", "is not a folder"),
        ("files: ..", "holds this scenario"),
        ("expect: {call: [edit]}", "has no key 'call'"),
        ("expect: {calls: [edit], never_calls: [edit]}", "nothing can pass"),
        ("hidden_files: {a: b}", "no effect without a command"),
    ],
)
def test_a_mistake_is_reported_at_its_line(project, line, said):
    project.write("tests/one.yml", f"task: Go.\n{line}\n")

    with pytest.raises(TackroomError) as raised:
        read_scenarios(project.root)

    [problem] = diagnostics_of(raised.value)
    assert said in problem.message
    assert str(problem.origin) == "tests/one.yml:2"


def test_two_files_of_one_name_are_refused(project):
    project.write("tests/one.yml", "task: Go.")
    project.write("tests/one.yaml", "task: Stay.")

    with pytest.raises(TackroomError, match=r"both one\.yml and one\.yaml"):
        read_scenarios(project.root)


def test_update_accepts_no_unmet_expectation_and_what_has_no_script_is_left_out(project):
    write(project, "wrong", replies=[DONE], expect={"calls": ["edit"]})
    write(project, "live", expect={"calls": ["edit"]})

    done = project.cli("test", "--update", status=1)

    assert "failed  wrong\n  expected a call of edit" in done.stdout
    assert "only `tackroom eval` runs what has no `replies`: live" in done.stderr
    assert [path.name for path in project.root.glob("tests/__snapshots__/*")] == ["_manifest.txt"]


async def test_boots_that_overlap_leave_logging_as_it_was(project):
    before = logging.getLogRecordFactory()
    first, second = project.boot(), project.boot()

    await first.__aenter__()
    await second.__aenter__()
    await first.__aexit__(None, None, None)
    await second.__aexit__(None, None, None)

    assert logging.getLogRecordFactory() is before
