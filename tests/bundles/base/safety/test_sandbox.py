import os
import socket
import sys

import pytest

from support import call, calls, logged
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Permissions
from tackroom.runtime.seams.sandbox import Sandbox

ROUTES_OUT = [
    "echo x > ../outside/new.txt",
    "echo x >> ../outside/kept.txt",
    "ln -s ../outside folder; echo x > folder/new.txt",
    "ln -s ../outside/kept.txt soft; echo x > soft",
    "ln ../outside/kept.txt hard && echo x > hard",
    "touch mine; mv mine ../outside/kept.txt",
    "mv ../outside/kept.txt taken",
    "rm ../outside/kept.txt",
    "mkdir ../outside/sub",
    "ln -s x ../outside/link",
    f"'{sys.executable}' -c \"import os; os.truncate('../outside/kept.txt', 0)\"",
    "exec 3< ../outside/kept.txt; echo x > /proc/self/fd/3",
]


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def runners(use):
    """The module of the booted bundle, in which to stand in for another machine."""
    module = type(use.app.get("sandbox", Sandbox)).__module__.replace(".sandbox", ".runners")
    __import__(module)
    return sys.modules[module]


async def test_a_command_writes_only_in_the_workspace_and_the_temporary_folder(
    project, runner, use, outside, temporary
):
    inside = (
        'mkdir d; echo a > d/a; ln d/a b; mv b "$TMPDIR"; echo > /dev/null; echo ok >/dev/stderr'
    )
    assert await use("bash", command=inside) == (None, "ok")
    assert contents(temporary) == {"b": "a\n"}
    assert (await use.app.get("sandbox", Sandbox).enforcement()).runner == runner

    for route in ROUTES_OUT:
        code, text = await use("bash", command=route)
        assert code is None and "[exit code" in text and "sandbox_permissions" in text, route
        assert contents(outside) == {"kept.txt": "kept"}, route


async def test_read_only_allows_only_the_null_device(project, runner, use, temporary):
    use.app.get("permissions", Permissions).select(use.agent.session, "read-only")

    _, text = await use("bash", command='touch a "$TMPDIR/b"; echo x > /dev/null && echo fine')

    assert text.endswith("fine")
    assert (await use("write", file_path="c", content=""))[0] == "FS_SANDBOX_DENIED"
    assert contents(project.workspace) == contents(temporary) == {}


async def test_file_tools_resolve_links_before_dots(project, use, outside, temporary):
    (project.workspace / "door").symlink_to(outside)
    (project.workspace / "dangling").symlink_to(outside / "new.txt")
    await use("read", file_path="door/kept.txt")

    for path in ("../outside/new.txt", "door/kept.txt", "door/../x", "dangling", "../work2/x"):
        assert (await use("write", file_path=path, content="x"))[0] == "FS_SANDBOX_DENIED", path
    assert (await use("write", file_path=str(temporary / "a"), content="x"))[0] is None

    os.link(outside / "kept.txt", project.workspace / "hard")
    await use("read", file_path="hard")
    assert (await use("write", file_path="hard", content="x"))[0] is None
    assert contents(outside) == {"kept.txt": "kept"}


async def test_a_writable_folder_serves_both_and_cannot_be_repointed(
    project, runner, drive, outside, tmp_path
):
    (extra := tmp_path / "extra").mkdir()
    project.patch(f"- {{id: sandbox, config: {{runner: {runner}, writable: [{extra}, cache]}}}}")
    async with drive() as use:
        await use("bash", command=f"touch {extra}/a; ln -s ../outside cache")
        await use("write", file_path=str(extra / "b"), content="")
        await use("bash", command="touch cache/new.txt")
        await use("write", file_path="cache/new.txt", content="")

    assert contents(extra) == {"a": "", "b": ""} and contents(outside) == {"kept.txt": "kept"}


def test_a_command_cannot_see_the_key(project, runner, serve):
    # The pid is read from a file, since under bubblewrap the command cannot look it up.
    look = 'until [ -s pid ]; do sleep 0.01; done; env; tr "\\0" "\\n" < /proc/$(cat pid)/environ'
    reads = [call("bash", command=look), call("read", file_path="/proc/self/environ")]
    server = serve([calls(*reads), {"text": "Done."}])
    project.env |= {"my_Token": "hidden-token", "PLAIN": "shown-value"}

    process = project.start("Look.")
    (project.workspace / "pid").write_text(str(process.pid))
    _, errors = process.communicate()

    assert process.returncode == 0, errors
    seen = str(server.records[-1]["body"])
    assert seen.count("PLAIN=shown-value") == 1
    assert "test-key" not in seen and "hidden-token" not in seen


async def test_a_credential_variable_is_scrubbed_whatever_its_name(project, drive, monkeypatch):
    project.patch("- {id: deepseek, merge: {api_key: !env PLAINLY_NAMED}}")
    for name in ("PLAINLY_NAMED", "OTHER", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_0"):
        monkeypatch.setenv(name, "1")
    async with drive() as use:
        names = use.app.get("sandbox", Sandbox).environment()

    assert "OTHER" in names and not {"PLAINLY_NAMED", "GIT_CONFIG_COUNT"} & names.keys()


async def test_an_approved_escalation_covers_one_call(runner, use, outside):
    asked = []

    async def answer(question, proceed):
        asked.append(question.reason)
        return "allowed-once" if len(asked) < 3 else "rejected"

    use.agent.scope.on(APPROVAL_REQUEST, answer)
    wider = {"sandbox_permissions": "danger-full-access", "justification": "It is the target."}

    await use("bash", command="touch ../outside/a", **wider)
    await use("write", file_path="../outside/b", content="", **wider)
    await use("bash", command="touch ../outside/c")
    code, _ = await use("bash", command="touch ../outside/d", **wider)

    assert code == "APPROVAL_REJECTED" and "It is the target." in asked[0]
    assert contents(outside).keys() == {"kept.txt", "a", "b"}


async def test_a_malformed_escalation_fails_without_a_question(use):
    for more in (
        {"sandbox_permissions": "danger-full-access"},
        {"justification": "Please."},
        {"sandbox_permissions": "workspace-write", "justification": "Please."},
    ):
        assert (await use("write", file_path="a", content="", **more))[0] == "INVALID_ARGS"
    assert logged(use.agent.session, "approval/asked") == []


async def test_with_no_working_runner_nothing_runs(project, use, monkeypatch, temporary):
    broken = project.write(
        temporary / "bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1"
    )
    broken.chmod(0o755)
    module = runners(use)

    def no_landlock():
        raise module.RunnerError("this kernel does not offer it")

    monkeypatch.setattr(module, "SYSTEM_PATH", str(temporary))
    monkeypatch.setattr(module, "landlock_abi", no_landlock)
    code, text = await use("bash", command="touch ran")

    assert code == "SANDBOX_UNAVAILABLE" and contents(project.workspace) == {}
    assert "bwrap: no namespaces" in text and "preset=danger-full-access" in text


@pytest.mark.parametrize("runner", ["landlock"], indirect=True)
async def test_without_bubblewrap_an_old_landlock_serves_and_is_called_partial(
    project, runner, drive, monkeypatch, caplog
):
    project.patch("")
    async with drive() as use:
        monkeypatch.setattr(runners(use), "SYSTEM_PATH", str(project.workspace))
        monkeypatch.setattr(runners(use), "landlock_abi", lambda: 2)
        assert await use("bash", command="echo hello") == (None, "hello")

    assert "truncate" in use.last.meta["partialSandbox"][-1]
    assert "the landlock sandbox is partial" in caplog.text


async def test_a_mode_outside_changes_only_where_that_gap_is_reported(runner, use, outside):
    await use("bash", command="chmod 400 ../outside/kept.txt")

    changed = (outside / "kept.txt").stat().st_mode & 0o777 == 0o400
    assert changed == ("partialSandbox" in use.last.meta) == (runner == "landlock")


async def test_a_command_that_talks_like_the_runner_keeps_its_own_result(runner, use):
    result = await use("bash", command="echo 'bwrap: failed runner' >&2; exit 1")

    assert result == (None, "bwrap: failed runner\n[exit code 1]")


async def test_a_plugin_gets_pipes_an_empty_environment_and_its_own_channel(runner, use):
    sandbox, session = use.app.get("sandbox", Sandbox), use.agent.session
    ours, theirs = socket.socketpair()
    with ours, theirs:
        script = f"cat; echo side >&{theirs.fileno()}; echo err >&2; kill -TERM $$"
        options = {"pass_fds": [theirs.fileno()]}
        async with sandbox.spawn(session, ["bash", "-c", script], **options) as process:
            process.stdin.write(b"in")
            process.stdin.close()
            assert (await process.stdout.read(), await process.stderr.read()) == (b"in", b"err\n")
            assert await process.wait() == await process.stop() == (None, "SIGTERM")
        assert ours.recv(9) == b"side\n"

    async with sandbox.spawn(session, ["env"], env={}) as process:
        assert await process.stdout.read() == b""
    with pytest.raises(TackroomError, match="cannot start no-such-program: No such file"):
        async with sandbox.spawn(None, ["no-such-program"]):
            pass
