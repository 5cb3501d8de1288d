"""What a user on Windows does, from the command line."""

import contextlib
import json
import shutil
import signal

import pytest

from support import REPOSITORY, call, calls

from .conftest import on_windows

pytestmark = pytest.mark.timeout(240)

DONE = {"text": "Done."}
STALL = {"text": "Half a reply", "chunks": 4, "fault": "stall"}


def tool_results(project, serve, *steps):
    """Make each call in a step of its own, and give what the model is shown for it."""
    server = serve([*map(calls, steps), DONE])
    assert project.run("Go.").stdout == "Done.\n"
    messages = server.requests[-1]["messages"]
    return [message["content"] for message in messages if message["role"] == "tool"]


@contextlib.contextmanager
def in_mid_reply(project, serve):
    """A run that waits for the rest of a reply, and is killed afterwards."""
    serve([STALL])
    with project.start("--json", "Go.") as running:
        try:
            has_begun = any(b"assistant/chunk" in line for line in running.stdout)
            assert has_begun, running.stderr.read()
            yield running
        finally:
            running.kill()


def test_the_file_tools_work_and_keep_every_byte(project, serve):
    work = project.workspace
    (work / "old.txt").write_bytes(b"one\r\n\x1a\r\ntwo\r\n")
    (work / ".git").mkdir()
    project.write(work / ".gitignore", "src/made/\n")
    project.write(work / "src/made/skipped.py", "café\n")

    shown = tool_results(
        project,
        serve,
        call("write", file_path="src\\deep\\né.py", content="a\ncafé\n"),
        call("read", file_path="old.txt"),
        call("edit", file_path="OLD.TXT", old_string="two", new_string="2\n3"),
        call("glob", pattern="src/**/*.py"),
        call("grep", pattern="café"),
        call("read", file_path="src"),
    )

    assert (work / "src/deep/né.py").read_bytes() == "a\ncafé\n".encode()
    assert (work / "old.txt").read_bytes() == b"one\r\n\x1a\r\n2\r\n3\r\n"
    assert shown[1].endswith("3\ttwo")
    assert shown[3:5] == ["src/deep/né.py", "src/deep/né.py:2:café"]
    assert shown[5].startswith("FS_NOT_REGULAR_FILE")


def test_the_file_tools_keep_to_the_sandboxs_bounds_under_every_spelling(project, serve):
    project.patch("- {id: sandbox, merge: {hidden: [.env]}}")
    project.write(project.workspace / ".env", "word")
    project.write(project.workspace / "vendor/.git/HEAD", "")
    refusals = {
        "..\\outside.txt": "FS_SANDBOX_DENIED",
        "vendor\\.GIT\\hooks\\pre-commit": "APPROVAL_UNAVAILABLE",
        "vendor\\.git\\config.": "INVALID_ARGS",
        "vendor\\.git\\config::$DATA": "INVALID_ARGS",
        f"\\\\?\\{on_windows(project.workspace)}\\new.txt": "INVALID_ARGS",
        ".ENV": "FS_HIDDEN",
    }
    writes = [call("write", file_path=name, content="text") for name in refusals]
    reads = call("read", file_path=".Env"), call("grep", pattern="word")

    *written, read, found = tool_results(project, serve, *writes, *reads)

    assert [text.partition(":")[0] for text in written] == [*refusals.values()]
    assert (read.partition(":")[0], found) == ("FS_HIDDEN", "[Nothing matches.]")
    assert not (project.workspace.parent / "outside.txt").exists()


def test_tools_that_start_a_process_say_that_they_cannot(project, serve):
    project.profile("base", "headless", "shell", "code")
    wider = {"sandbox_permissions": "danger-full-access", "justification": "To try."}

    bash, *others = tool_results(
        project,
        serve,
        call("bash", command="echo hi", **wider),
        call("shell", command="echo hi"),
        call("run_code", code="print(1)", description="print"),
    )

    assert bash.startswith("SHELL_UNAVAILABLE")
    assert [text.partition(":")[0] for text in others] == ["SANDBOX_UNAVAILABLE"] * 2
    assert all("WSL" in text for text in (bash, *others))


@pytest.mark.parametrize("store", ["jsonl", "sqlite"])
def test_a_session_is_locked_survives_a_kill_and_opens_on_linux(project, on_linux, serve, store):
    project.patch(f"- {{id: store, use: base/{store}-store}}")
    with in_mid_reply(project, serve):
        refused = project.run("--resume", "last", status=1).stderr
    assert "SESSION_LOCKED" in refused
    assert "process " in refused

    serve([DONE])
    assert project.run("--resume", "last").stdout == "Done.\n"
    on_linux.cli("session", "verify", "last")
    project.cli("session", "fork", "last")
    project.cli("session", "delete", "last")
    assert len(json.loads(project.cli("session", "list", "--json").stdout)) == 1


def test_snapshots_and_a_lock_from_linux_hold(project, on_linux):
    project.write(
        "tests/edit.yml",
        """
        task: Write the notes.
        files: {AGENTS.md: Be brief., docs/AGENTS.md: Be kind., docs/a.md: Hello.}
        replies:
          - tool_calls: [{name: read, arguments: {file_path: docs/a.md}}]
          - tool_calls: [{name: write, arguments: {file_path: docs/né.md, content: "Hi\\n"}}]
          - tool_calls: [{name: grep, arguments: {pattern: H}}]
          - text: Done.
        """,
    )
    on_linux.cli("test", "--update")
    on_linux.cli("lock")

    project.cli("test")
    project.cli("lock", "--check")


def test_a_local_bundle_is_locked_and_gc_spares_it_while_it_runs(project, serve):
    example = REPOSITORY / "examples/four-layers/profile/bundles/acme"
    shutil.copytree(example, project.root / "acme")
    project.profile("base", "headless", {"path": "./acme"})
    with in_mid_reply(project, serve):
        spared = project.cli("gc").stderr

    assert "a running process uses it" in spared
    assert project.json("gc")["contents"] == 1
    project.cli("lock")
    serve([DONE])
    assert project.run("--locked", "Go.").stdout == "Done.\n"


def test_piped_text_is_utf_8_both_ways(project, serve):
    server = serve([{"text": "Grüße, 世界"}])
    assert project.run(input="Say 世界.").stdout == "Grüße, 世界\n"
    assert "Say 世界." in json.dumps(server.requests[-1], ensure_ascii=False)


def test_a_task_stays_text(project, serve):
    server = serve([DONE])
    project.run("Explain %OS% and $OS.")
    assert "Explain %OS% and $OS." in json.dumps(server.requests[-1])


def test_a_new_distribution_is_tested_built_and_run(project):
    def tackroom(*arguments):
        return project.cli(*arguments, cwd=project.workspace)

    tackroom("init", "acme", "--from", "demo")
    tackroom("test", "-p", "./acme", "--update")
    tackroom("lock", "-p", "./acme")
    tackroom("build", "-p", "./acme")
    [archive] = project.workspace.glob("acme/dist/*.tar.zst")

    assert "> glob" in tackroom("run", "-p", archive, "Hello.").stderr
    assert not [path for path in project.workspace.rglob("*.*") if has_windows_line_ends(path)]


def has_windows_line_ends(path):
    return path.is_file() and path.parent.name != "dist" and b"\r\n" in path.read_bytes()


def test_a_skill_is_read_and_a_subagent_answers(project, serve):
    project.profile("base", "headless", "skills", "subagents")
    skill = "---\r\nname: greet\r\ndescription: Greets.\r\n---\r\nSay grüezi.\r\n"
    project.write(project.workspace / ".agents/skills/greet/SKILL.md", skill)
    delegation = call("subagent", prompt="Look.", description="look")
    server = serve([calls(call("skill", name="greet")), calls(delegation), {"text": "Seen."}, DONE])

    assert project.run("Go.").stdout == "Done.\n"
    messages = server.requests[-1]["messages"]
    loaded, answered = (message["content"] for message in messages if message["role"] == "tool")
    assert "Say grüezi." in loaded
    assert "Seen." in answered


def test_chat_says_that_it_cannot_start(project):
    refused = project.cli("run", "-p", "shipped:chat", status=1).stderr
    assert "NO_TERMINAL" in refused
    assert "WSL" in refused


def test_ctrl_c_closes_the_turn(project, on_linux, serve):
    with in_mid_reply(project, serve) as running:
        running.send_signal(signal.SIGINT)  # Wine passes it on as a console's Ctrl-C.
        assert running.wait() == 130

    last = json.loads(on_linux.cli("session", "export", "last").stdout.splitlines()[-1])
    assert (last["type"], last["data"]["reason"]["kind"]) == ("turn/end", "aborted")


def test_a_rollback_restores_the_sources(project):
    project.patch("- {id: loop, merge: {max_steps: 7}}")
    project.cli("lock")
    project.patch("- {id: loop, merge: {max_steps: 8}}")
    project.cli("lock")

    project.cli("rollback")

    assert "max_steps: 7" in (project.root / "patch.yml").read_text()
