import pytest

from support import start_agent
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Permissions

from ..subagents.kit import Lifeline, staged, until


@pytest.fixture(autouse=True)
def profile(project):
    project.profile("base", "shell")
    (project.workspace / "sub dir").mkdir()


async def sh(stage, command, **options):
    code, text = await stage.use("shell", command=command, **options)
    assert code is None, text
    return text


async def test_folder_variables_and_functions_last_within_one_session(project):
    async with staged(project) as stage:
        assert await sh(stage, "cd 'sub dir'; fruit=plum; f() { echo $fruit; }") == "[no output]"
        assert await sh(stage, "f; pwd") == f"plum\n{project.workspace / 'sub dir'}"

        other = await start_agent(stage.app)
        assert await sh(stage, 'echo "<$fruit>"; pwd', by=other) == f"<>\n{project.workspace}"


async def test_awkward_commands_neither_hang_nor_lose_the_shell(project, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hidden")
    cases = {
        "printf 'no newline'": "no newline",
        "echo out; echo err >&2; (exit 7)": "out\nerr\n[exit code 7]",
        "cat; read line; echo read": "read",
        "cat <<'END'\n'$é\\\nEND": "'$é\\",
        r"printf 'a\0b\xff'": "a\0b\ufffd",
        'echo "<$SOME_TOKEN>"': "<>",
        "set -euo pipefail": "[no output]",
        "echo $unset; false": "[exit code 1]",
        "printf() { :; }; eval() { :; }; echo shadowed": "shadowed",
        "echo trailing # comment": "trailing",
    }
    broken = ['echo "unclosed', "echo $(", "if true; then", "fi", "echo $((1/0))", "-x", "(("]
    async with staged(project) as stage:
        await sh(stage, "kept=yes")
        for command, expected in cases.items():
            assert await sh(stage, command) == expected
        for command in broken:
            await sh(stage, command)
            assert stage.value["exitCode"] and not stage.value["notes"], command
        assert await sh(stage, "echo $kept; exec >/dev/null 2>&1") == "yes"
        assert await sh(stage, "echo gone") == "[no output]"
        assert (await stage.use("shell", command="a\0b"))[0] == "INVALID_ARGS"


async def test_exit_is_said_and_the_next_shell_starts_in_the_same_folder(project):
    async with staged(project) as stage:
        await sh(stage, "cd 'sub dir'; fruit=plum")
        text = await sh(stage, "echo bye; exit 4")
        assert text.startswith("bye\n[exit code 4]\n[the shell has ended")
        assert await sh(stage, 'echo "<$fruit>"; basename "$PWD"') == "<>\nsub dir"

        await sh(stage, 'rmdir "$PWD"; exit')
        assert await sh(stage, "pwd") == str(project.workspace)


async def test_a_time_out_ends_the_command_and_keeps_its_output(project):
    lifeline = Lifeline(project)
    project.patch("- {id: tool-shell, merge: {max_timeout_ms: 1000}}")
    async with staged(project) as stage:
        turn = stage.begin("shell", command=f"echo so far; {lifeline.command}", timeout_ms=10**9)
        await lifeline.held()
        _, text = await turn

        assert "so far\n" in text and "[timed out after 1000 ms]" in text and "has ended" in text
        assert stage.value["timedOut"] and lifeline.released()
        assert await sh(stage, "echo again") == "again"


async def test_a_cancel_ends_the_command_and_the_next_call_says_so(project):
    lifeline = Lifeline(project)
    async with staged(project) as stage:
        turn = stage.begin("shell", command=lifeline.command)
        await lifeline.held()
        stage.agent.cancel()

        assert (await turn)[0] == "ABORTED" and lifeline.released()
        assert (await sh(stage, "echo again")).startswith("again\n[the last shell was cancelled")
        assert await sh(stage, "echo settled") == "settled"


async def test_a_background_process_outlasts_its_call_but_not_the_session(project):
    lifeline = Lifeline(project)
    async with staged(project) as stage:
        await sh(stage, f"{lifeline.command} &")
        await lifeline.held()
        assert await sh(stage, "kill -0 $! && echo alive") == "alive"
    assert lifeline.released()

    async with staged(project, resume=stage.session.id) as resumed:
        assert "belonged to an earlier run" in await sh(resumed, "true")


async def test_output_between_calls_blocks_nothing_and_is_bounded(project):
    project.patch("- {id: tool-shell, merge: {max_bytes: 1000}}")
    async with staged(project) as stage:
        await sh(stage, "(until [ -e go ]; do sleep 0.01; done; seq 300000; touch written) &")
        (project.workspace / "go").touch()
        await until((project.workspace / "written").exists)
        text = await sh(stage, "echo now")
    assert text.startswith("1\n2\n") and text.endswith("300000\nnow")
    assert "bytes are left out]" in text and len(text) < 1100


async def test_a_change_of_mode_replaces_the_shell_at_once(project):
    lifeline = Lifeline(project)
    async with staged(project) as stage:
        await sh(stage, f"{lifeline.command} &")
        await lifeline.held()
        stage.app.get("permissions", Permissions).select(stage.session, "read-only")
        await until(lifeline.released)

        text = await sh(stage, "touch made")
    assert "the sandbox mode became read-only" in text and "sandbox_permissions" in text
    assert not (project.workspace / "made").exists()


async def test_a_granted_mode_covers_one_call_and_spares_the_lasting_shell(project):
    async def allow(question, proceed):
        return "allowed-once"

    project.patch("- {id: permissions, merge: {preset: read-only}}")
    wider = {"sandbox_permissions": "workspace-write", "justification": "To make a file."}
    async with staged(project) as stage:
        await sh(stage, "cd 'sub dir'; fruit=plum")
        assert (await stage.use("shell", command="touch a", **wider))[0] == "APPROVAL_UNAVAILABLE"

        stage.agent.scope.on(APPROVAL_REQUEST, allow)
        assert "a shell of its own" in await sh(stage, "touch b", **wider)
        assert (await sh(stage, "echo $fruit; touch c")).startswith("plum\n")
    assert [path.name for path in (project.workspace / "sub dir").iterdir()] == ["b"]


async def test_unloading_the_row_ends_a_command_that_runs(project):
    lifeline = Lifeline(project)
    async with staged(project) as stage:
        turn = stage.begin("shell", command=lifeline.command)
        await lifeline.held()
        await stage.unload("tool-shell")

        assert lifeline.released()
        assert "the shell has ended" in (await turn)[1]
