"""`network: false` and `hidden`, against a loopback server and files of the test's own."""

import json
import os
import socket
import sys

import pytest

from support import call, calls, results
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Permissions
from tackroom.runtime.seams.sandbox import Sandbox
from tackroom.runtime.session import text_of

from ...subagents.kit import Lifeline, staged, until
from .test_sandbox import runners

MODES = ("read-only", "workspace-write", "danger-full-access")
SECRET = "plum-pudding"


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setblocking(False)
        yield listening


def dial(server):
    return f"(echo hello > /dev/tcp/127.0.0.1/{server.getsockname()[1]}) && echo connected"


def was_reached(server):
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.fixture
def private(project):
    """A hidden folder and a hidden file in the workspace, and links to both."""
    work = project.workspace
    project.write(work / "conf/private/notes.md", SECRET)
    project.write(work / ".env", SECRET)
    project.write(work / "open.txt", "plum-tree")
    (work / "door").symlink_to("conf/private")
    (work / "alias").symlink_to(".env")
    return ["conf/private", ".env"]


def configure(project, *more, **config):
    project.patch(json.dumps([{"id": "sandbox", "merge": config}, *more], indent=1))


def select(use, mode):
    use.app.get("permissions", Permissions).select(use.agent.session, mode)


async def test_the_network_is_open_by_default(runner, use, server):
    assert await use("bash", command=dial(server)) == (None, "connected")
    assert was_reached(server)


async def test_a_closed_network_holds_in_every_mode_and_after_an_approval(
    project, runner, drive, server, outside
):
    async def yes(question, proceed):
        return "allowed-once"

    configure(project, runner=runner, network=False)
    wider = {"sandbox_permissions": "danger-full-access", "justification": "To connect."}
    async with drive() as use:
        use.agent.scope.on(APPROVAL_REQUEST, yes)
        _, text = await use("bash", command=f"touch {outside}/a; {dial(server)}", **wider)
        assert "[exit code 1]" in text and (outside / "a").exists()
        for mode in MODES:
            select(use, mode)
            code, text = await use("bash", command=f"echo ran; {dial(server)}")
            assert code is None and text.startswith("ran") and "[exit code 1]" in text, mode

    assert not was_reached(server)
    assert any("network is closed" in text_of(m["content"]) for m in use.agent.session.messages)


async def test_what_a_closed_network_lets_through_is_reported(project, runner, drive, outside):
    configure(project, runner=runner, network=False)
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket(socket.AF_UNIX) as unix:
        udp.bind(("127.0.0.1", 0))
        unix.bind(str(outside / "s"))
        unix.listen()
        unix.setblocking(False)
        udp.setblocking(False)
        connect = "import socket; socket.socket(socket.AF_UNIX).connect('../outside/s')"
        send = f"echo hello > /dev/udp/127.0.0.1/{udp.getsockname()[1]}"
        async with drive() as use:
            await use("bash", command=f'{send}; "{sys.executable}" -S -c "{connect}"')
            gaps = str((await use.app.get("sandbox", Sandbox).enforcement()).gaps)

        assert was_reached(unix) == ("Unix sockets" in gaps)
        try:
            assert udp.recv(9) and "UDP" in gaps
        except BlockingIOError:
            assert "UDP" not in gaps


async def test_where_the_network_cannot_be_closed_no_mode_runs_a_command(
    project, drive, monkeypatch
):
    configure(project, network=False)
    async with drive() as use:
        monkeypatch.setattr(runners(use), "SYSTEM_PATH", str(project.workspace))
        monkeypatch.setattr(runners(use), "landlock_abi", lambda: 3)
        for mode in MODES[1:]:
            select(use, mode)
            code, text = await use("bash", command="touch ran")
            assert code == "SANDBOX_UNAVAILABLE" and "sandbox.config.network" in text
            assert "Linux 6.7" in text and "danger-full-access" not in text

    assert os.listdir(project.workspace) == []


async def test_a_command_reads_nothing_hidden_in_any_mode(project, choose_runner, drive, private):
    configure(project, runner=choose_runner("bubblewrap"), hidden=private)
    look = "cat .env alias door/notes.md conf/private/* open.txt; grep -R plum .; ls -R conf"
    move = "mv conf moved; mv .env env; ln .env hard; cat moved/private/* env hard; rm -f .env"
    async with drive() as use:
        for mode in MODES:
            select(use, mode)
            _, text = await use("bash", command=f"{look}; {move}")
            assert "plum-tree" in text and SECRET not in text, mode
        renamed = "touch conf/a && ln conf/a b && mv b conf/c && echo moved"
        assert await use("bash", command=renamed) == (None, "moved")

    assert (project.workspace / ".env").read_text() == SECRET


async def test_landlock_hides_what_is_not_writable_and_else_refuses(
    project, choose_runner, drive, outside
):
    (outside / "kept.txt").write_text(SECRET)
    (project.workspace / "door").symlink_to(outside)
    configure(project, runner=choose_runner("landlock"), hidden=[str(outside)])
    async with drive() as use:
        _, text = await use("bash", command="echo ran > a; cat a door/* ../outside/kept.txt")
        assert text.startswith("ran") and SECRET not in text

        select(use, "danger-full-access")
        code, text = await use("bash", command="cat door/*")
        assert code == "SANDBOX_UNAVAILABLE" and f"cannot hide {outside}" in text


async def test_no_file_tool_reads_or_changes_what_is_hidden(project, drive, private):
    configure(project, hidden=[*private, "later"])
    os.link(project.workspace / ".env", project.workspace / "hard")
    async with drive() as use:
        for mode in MODES[1:]:
            select(use, mode)
            for path in (".env", "alias", "hard", "door/notes.md", "door/../private/x", "later/x"):
                assert (await use("read", file_path=path))[0] == "FS_HIDDEN", path
            edit = {"old_string": "plum", "new_string": "x"}
            assert (await use("edit", file_path="alias", **edit))[0] == "FS_HIDDEN"
            assert (await use("write", file_path="door/new", content=""))[0] == "FS_HIDDEN"
        assert await use("grep", pattern="plum") == (None, "open.txt:1:plum-tree")
        assert await use("glob", pattern="*") == (None, "open.txt")
        assert "notes.md" not in (await use("glob", pattern="door/*"))[1]
        assert SECRET not in (await use("grep", pattern="plum", include="door/*"))[1]
        assert (await use("grep", pattern="plum", path="alias"))[0] == "FS_HIDDEN"
        assert (await use("glob", pattern="*", path="door"))[0] == "FS_HIDDEN"


async def test_hidden_instructions_and_skills_do_not_reach_the_model(project, private):
    work = project.workspace
    project.profile("base", "skills")
    (work / "AGENTS.md").symlink_to(".env")
    (project.home / "AGENTS.md").symlink_to(work / ".env")
    project.write(work / "CLAUDE.md", "plum-tree")
    project.write(work / "conf/private/SKILL.md", f"---\nname: a\ndescription: {SECRET}\n---\n")
    project.write(work / ".agents/skills/b/SKILL.md", "---\nname: b\ndescription: plum-jam\n---\n")
    (work / ".agents/skills/a").symlink_to(work / "conf/private")
    configure(project, hidden=private)
    async with staged(project) as stage:
        assert (await stage.use("skill", name="a"))[0]

    seen = str(stage.session.messages)
    assert "plum-tree" in seen and "plum-jam" in seen and SECRET not in seen


async def test_shells_jobs_programs_and_subagents_are_held_too(
    project, choose_runner, server, private
):
    trial = f"cat alias door/notes.md open.txt; {dial(server)}; true"
    project.profile("base", "shell", "jobs", "subagents", "code")
    command = {"id": "other", "name": "subagents/command"}
    tool = {"id": "ask-other", "name": "subagents/tool", "bind": {"subagent": "other"}}
    rows = [
        command | {"config": {"command": ["bash", "-c", trial]}},
        tool | {"config": {"name": "other"}},
    ]
    full_access = {"id": "permissions", "merge": {"preset": "danger-full-access"}}
    config = {"runner": choose_runner("bubblewrap"), "network": False, "hidden": private}
    configure(project, {"insert": rows}, full_access, **config)
    program = f"import subprocess\nprint(subprocess.getoutput({f'bash -c {trial!r}'!r}))"
    async with staged(project) as stage:
        await stage.use("bash", command=trial, run_in_background=True)
        stage.child_replies.append(calls(call("bash", command=trial)))
        await stage.use("subagent", prompt="Try.")
        seen = [
            await stage.use("job_output", job_id="bash-1", wait=True),
            await stage.use("shell", command=trial),
            await stage.use("run_code", code=program),
            await stage.use("other", prompt="Try."),
            *results(stage.children[0]),
        ]

    for code, text in seen:
        assert code is None and "plum-tree" in text and SECRET not in text, text
    assert not was_reached(server)


async def test_a_process_ends_when_a_hidden_file_is_replaced_under_it(
    project, choose_runner, private
):
    project.profile("base", "shell")
    configure(project, runner=choose_runner("bubblewrap"), hidden=private)
    lifeline, file = Lifeline(project), project.workspace / ".env"
    async with staged(project) as stage:
        await stage.use("shell", command=f"{lifeline.command} &")
        await lifeline.held()
        file.unlink()
        file.write_text(SECRET)
        await until(lifeline.released)

        _, text = await stage.use("shell", command="cat .env")
    assert SECRET not in text and "a hidden path was made or replaced" in text


async def test_the_model_is_told_why_a_command_that_met_a_new_hidden_file_ended(
    project, choose_runner, drive
):
    configure(project, runner=choose_runner("bubblewrap"), hidden=[".env"])
    async with drive() as use:
        _, text = await use("bash", command="printf begun; touch .env; sleep 60")

    assert text.startswith("begun\n") and "a hidden path was made or replaced" in text
    assert any("paths are hidden" in text_of(m["content"]) for m in use.agent.session.messages)


@pytest.mark.parametrize(
    "path", ["*.pem", "key?.txt", "{a,b}.env", "$HOME/.ssh", "/home/${USER}/a", "~ann/a", "a\0", ""]
)
def test_a_hidden_entry_that_is_no_plain_path_is_a_mistake(project, path):
    configure(project, hidden=["~/.ssh", "app/[id]/$slug.txt", path])

    [found] = project.compile().diagnostics

    assert "`hidden[2]` must be a path with no wildcard or variable" in found.message


def test_a_hidden_entry_from_a_variable_is_checked_at_boot(project, monkeypatch):
    monkeypatch.setenv("KEYS", "*.pem")
    project.patch("- {id: sandbox, append: {hidden: [!env KEYS]}}")

    assert "$KEYS must be a path with no wildcard" in project.run("task", status=1).stderr


def test_audit_and_diff_see_both_keys(project):
    configure(project, network=False, hidden=[".env"])
    project.cli("lock")
    assert "use the network" not in project.cli("audit").stdout
    project.patch("")

    assert "use the network" in project.cli("audit").stdout
    changes = project.json("diff", status=None)["changes"]
    assert [change["subject"] for change in changes if change["security"]] == [
        *("sandbox.config.hidden", "sandbox.config.network", "tool-bash")
    ]


def test_review_closes_the_network_and_seals_it(project):
    opened = ["--set", "sandbox.config.network=true"]

    assert (
        "POLICY_VIOLATION" in project.cli("check", "-p", "shipped:review", *opened, status=1).stderr
    )
