import pytest

from support import ask, call, calls, results
from tackroom.runtime.kit.command import Command
from tackroom.runtime.kit.process import Ending
from tackroom.runtime.seams.sandbox import Exit

HINT = (
    "[if the read-only sandbox stopped a write that the task needs, repeat the call "
    "with sandbox_permissions and justification]"
)


@pytest.mark.parametrize(
    ("mode", "output", "ending", "text"),
    [
        ("read-only", "", Ending(exit=Exit(0)), "[no output]"),
        ("read-only", "Permission denied\n", Ending(exit=Exit(0)), "Permission denied"),
        ("read-only", "\n", Ending(exit=Exit(2)), "[exit code 2]"),
        (
            "read-only",
            "half",
            Ending(exit=Exit(None, "SIGTERM"), timed_out=True),
            "half\n[timed out after 50 ms]\n[ended by SIGTERM]",
        ),
        (
            "read-only",
            "Invalid cross-device link\n",
            Ending(exit=Exit(1)),
            f"Invalid cross-device link\n[exit code 1]\n{HINT}",
        ),
        (
            "danger-full-access",
            "Permission denied\n",
            Ending(exit=Exit(1)),
            "Permission denied\n[exit code 1]",
        ),
    ],
)
def test_the_model_is_told_what_went_wrong(mode, output, ending, text):
    result = Command(text="make", mode=mode, timeout_ms=50).result(output, ending)
    assert (result.text, result.error) == (text, None)


def test_facts_reach_value_and_meta_notes_the_text_and_gaps_only_meta():
    command = Command(text="make", mode="read-only", timeout_ms=50, gaps=("modes",))

    result = command.result("ok\n", Ending(exit=Exit(0)), facts={"cwd": "/a"}, notes=["new shell"])

    fields = {"timedOut": False, "exitCode": 0, "signal": None, "cwd": "/a"}
    assert result.text == "ok\n[new shell]"
    assert result.value == {"output": "ok\n", **fields}
    assert result.meta == {**fields, "partialSandbox": ("modes",)}


@pytest.mark.anyio
async def test_bash_and_shell_answer_the_same_calls_in_the_same_words(project):
    project.profile("base", "shell")
    commands = ["true", "echo Invalid cross-device link; (exit 1)", "nul\0"]
    made = [call(tool, command=command) for command in commands for tool in ("bash", "shell")]

    async with project.agent([calls(*made), {"text": "Done."}]) as agent:
        await ask(agent)

    told = results(agent.session)
    assert told[::2] == told[1::2]
    assert told[2][1].endswith("with sandbox_permissions and justification]")
    assert told[4] == ("INVALID_ARGS", "INVALID_ARGS: a command cannot hold a NUL character")
