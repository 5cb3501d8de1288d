import asyncio
import fcntl
import json
import os
from textwrap import dedent

import pytest

from support import logged, results
from tackroom.runtime.seams.approval import APPROVAL_REQUEST
from tackroom.runtime.seams.tools import Result, Tool, Tools
from tackroom.runtime.session import user_message

HOLD_LOCK = """
import fcntl
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
print("holding")
await tools.wait()
"""


def add_tool(model, name, run, **more):
    tool = Tool(name=name, description="", parameters={"type": "object"}, run=run, **more)
    model.app.get("tools", Tools).register(model.agent.scope, tool)


def add_waiting_tool(model):
    began = asyncio.Event()

    async def wait(call):
        began.set()
        await asyncio.Event().wait()

    add_tool(model, "wait", wait)
    return began


def offered(model):
    return [tool["name"] for tool in model.session.request().tools]


def kind(model):
    return logged(model.session, "tool/result")[-1]["meta"]["kind"]


async def test_the_model_sees_only_what_a_program_prints_and_returns(project, model):
    (project.workspace / "a.txt").write_text("quiet line\nsecond\n")
    code = """
        from pathlib import Path
        page = await tools.read(file_path=Path("a.txt"))
        await tools.write({"file_path": "b.txt", "content": page["lines"][1]})
        print("copied \u2028 é")
        return {"lines": len(page["lines"])}
    """

    assert await model.run(dedent(code)) == (None, 'copied \u2028 é\n{"lines": 2}')

    assert (project.workspace / "b.txt").read_text() == "second"
    [outer] = logged(model.session, "tool/call")
    inner = [(d["subCallId"], d["name"]) for d in logged(model.session, "tool/code-dispatch")]
    assert inner == [(f"{outer['callId']}:code:1", "read"), (f"{outer['callId']}:code:2", "write")]
    assert "quiet line" not in json.dumps(model.session.messages)


@pytest.mark.parametrize(
    ("presentation", "tools"),
    [
        ("native", ["bash", "edit", "glob", "grep", "read", "write"]),
        ("both", ["bash", "edit", "glob", "grep", "read", "run_code", "write"]),
        ("code", ["run_code"]),
    ],
)
async def test_the_presentation_decides_what_is_offered(project, boot, presentation, tools):
    project.patch(f"- {{id: code-mode, merge: {{presentation: {presentation}}}}}")
    async with boot() as model:
        error, text = await model.call("glob", pattern="*")

        assert offered(model) == tools
        assert ("async def glob(" in model.session.request().system) == ("run_code" in tools)
        assert (error == "UNKNOWN_TOOL" and "run_code" in text) == (presentation == "code")


async def test_inner_calls_meet_policy_and_raise_errors_with_codes(project, boot):
    project.patch("- {id: approval, merge: {deny: [bash], ask: [glob]}}")
    code = """
        codes = []
        for made in (
            tools.bash(command="touch ran"), tools.glob(pattern="*"), tools.read(),
            tools.read(file_path="absent"), tools.nothing(), tools.run_code(code="return 1"),
        ):
            try:
                await made
            except ToolCallError as error:
                codes.append(error.code)
        return " ".join(codes)
    """

    async def reject(question, proceed):
        return "rejected"

    async with boot() as model:
        model.agent.scope.on(APPROVAL_REQUEST, reject)
        _, text = await model.run(dedent(code))

    assert text == "TOOL_DENIED APPROVAL_REJECTED INVALID_ARGS FS_NOT_FOUND" + " UNKNOWN_TOOL" * 2
    assert not (project.workspace / "ran").exists()


async def test_parallel_inner_calls_overlap_and_their_context_follows_the_result(model):
    barrier = asyncio.Barrier(2)

    async def meet(call):
        await barrier.wait()
        call.context.append(user_message(f"note {call.arguments['n']}", plugin="test"))
        return call.arguments["n"]

    add_tool(model, "meet", meet, parallel=lambda arguments: True)

    code = "return await asyncio.gather(tools.meet(n=1), tools.meet(n=2))"
    assert await model.run(code) == (None, "[1, 2]")
    result, *notes, _ = (message["content"][0] for message in model.session.messages[-4:])
    assert result["type"] == "tool-result"
    assert [note["text"] for note in notes] == ["note 1", "note 2"]


async def test_an_inner_result_can_conclude_the_turn(model):
    async def conclude(call):
        return Result("Taken.", concludes=True)

    add_tool(model, "conclude", conclude)

    assert await model.run("await tools.conclude()") == (None, "[no output]")
    assert len(logged(model.session, "step/start")) == 1


async def test_each_run_is_fresh_confined_and_has_no_environment_or_input(project, boot):
    project.patch("- {id: permissions, merge: {preset: read-only}}")
    async with boot() as model:
        await model.run("json.left = 1")
        facts = "import os, sys\nreturn [*os.environ, sys.stdin.read(), hasattr(json, 'left')]"
        assert await model.run(facts) == (None, '["", false]')
        error, text = await model.run("open('made', 'w')")

    assert error == "CODE_RUN_FAILED" and "Errno" in text
    assert not (project.workspace / "made").exists()


async def test_a_file_left_open_keeps_what_was_written(project, model):
    await model.run("global file\nfile = open('left', 'w')\nfile.write('kept')")

    assert (project.workspace / "left").read_text() == "kept"


async def test_an_exception_shows_the_programs_own_lines_and_the_output_so_far(model):
    error, text = await model.run("print('before')\nawait tools.read(file_path='absent')")

    assert (error, kind(model)) == ("CODE_RUN_FAILED", "exception")
    assert "line 2, in program\n    await tools.read(file_path='absent')" in text
    assert text.count("File ") == 1
    assert "ToolCallError: read: FS_NOT_FOUND" in text and text.endswith("Output so far:\nbefore")


CHANNEL = """
import gc, socket
[channel] = [it for it in gc.get_objects() if isinstance(it, socket.socket) and it.getblocking()]
channel.sendall(%r)
await asyncio.Event().wait()
"""


@pytest.mark.parametrize(
    ("code", "expected", "words"),
    [
        ("return (", "exception", "SyntaxError"),
        ("\0", "exception", "null bytes"),
        ("raise SystemExit(0)", "exception", "SystemExit"),
        ("await tools.read(file_path={1})", "exception", "set is not JSON"),
        ("import os\nprint('last')\nos._exit(3)", "worker-exit", "code 3"),
        ("return {1}", "invalid-output", "set is not JSON"),
        ("return float('nan')", "invalid-output", "cannot return"),
        (CHANNEL % b"not json\n", "invalid-output", "malformed"),
        (CHANNEL % b'{"value": NaN}\n', "invalid-output", "malformed"),
        (CHANNEL % b'{"id": 1, "request": {"tool": 5}}\n', "invalid-output", "malformed"),
        ("while True: print('x' * 99)", "output-limit", "the output is over 20000"),
        ("print('x' * 20000)", "output-limit", "the output is over"),
        ("return 'x' * 20000", "output-limit", "a value from the program"),
        ("await tools.bash(command='seq 6000')", "output-limit", "a value for the program"),
        ("while True: pass", "timeout", "1 s of CPU"),
    ],
)
async def test_each_failure_has_its_kind(project, boot, code, expected, words):
    project.patch("- {id: code-runner, merge: {cpu_seconds: 1, max_bytes: 20000}}")
    async with boot() as model:
        error, text = await model.run(code)

        assert (error, kind(model)) == ("CODE_RUN_FAILED", expected)
        assert words in text and len(text) < 21000


async def test_a_program_that_only_waits_meets_the_wall_clock(project, boot):
    project.patch("- {id: code-mode, merge: {wall_seconds: 0.2}}")
    async with boot() as model:
        _, text = await model.run("await asyncio.Event().wait()")

        assert kind(model) == "timeout" and "over 0.2 s" in text


async def test_calls_left_running_are_cancelled_before_the_result(model):
    began = add_waiting_tool(model)
    code = "asyncio.create_task(tools.wait())\nawait asyncio.sleep(0)\n"
    code += "import os\nwhile not os.path.exists('go'): await asyncio.sleep(0.01)\nreturn 1"
    running = asyncio.create_task(model.run(code))
    await began.wait()
    (model.session.cwd / "go").touch()

    assert await running == (None, "1")
    [inner] = logged(model.session, "tool/code-dispatch")
    assert inner["content"][0]["text"].startswith("ABORTED")


@pytest.mark.parametrize("how", ["cancel", "unload"])
async def test_stopping_a_run_leaves_nothing_behind(project, boot, how):
    tasks, descriptors = asyncio.all_tasks(), len(os.listdir("/dev/fd"))
    async with boot() as model:
        tools, began = model.app.get("tools", Tools), add_waiting_tool(model)
        running = asyncio.create_task(model.run(HOLD_LOCK))
        await began.wait()
        if how == "cancel":
            model.agent.cancel()
        else:
            await tools.available(model.agent.scope)["run_code"].scope.dispose()
        await running

        assert kind(model) == "abort" and results(model.session)[0][1].endswith("holding")
        assert logged(model.session, "tool/code-dispatch")[0]["isError"]
        with open(project.workspace / "lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if how == "unload":
            assert "run_code" not in offered(model)
            assert "Code Mode" not in model.session.request().system

    assert not tools.available(model.agent.scope)
    assert asyncio.all_tasks() == tasks and len(os.listdir("/dev/fd")) == descriptors


def test_the_distribution_runs_a_program_and_its_log_verifies(project, serve):
    code = "await tools.write(file_path='a.txt', content='made')"
    serve([{"tool_calls": [{"name": "run_code", "arguments": {"code": code}}]}, {"text": "Done."}])

    assert project.cli("run", "-p", "code", "Go.", cwd=project.workspace).stdout == "Done.\n"

    assert (project.workspace / "a.txt").read_text() == "made"
    [session] = project.json("session", "list", "-p", "code")
    project.cli("session", "verify", "-p", "code", session["id"])
