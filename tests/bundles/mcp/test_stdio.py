import os
import sys
from pathlib import Path

import pytest

from support import call

NOTES = str(Path(__file__).with_name("notes.py"))
# It never answers, and takes no notice of the end of its input.
DEAF = {"command": "sh", "args": ["-c", "echo $$ > pid.new; mv pid.new pid; exec sleep 100"]}


def alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


async def test_a_server_is_scrubbed_restarted_and_ended(user, monkeypatch, caplog):
    monkeypatch.setenv("ACME_TOKEN", "for tackroom")
    monkeypatch.setenv("ACME_PLAIN", "plain")
    user.configure("stdio", command=sys.executable, args=[NOTES], env={"NOTES_KEY": "given"})
    names = ("ACME_TOKEN", "ACME_PLAIN", "NOTES_KEY", "")
    long = "é" * 100_000
    async with user.session():
        *values, (_, first) = await user.turn(*(call("mcp__notes__env", text=n) for n in names))
        [(_, echoed)] = await user.turn(call("mcp__notes__echo", text=long))
        await user.turn(call("mcp__notes__add", text="fresh"))
        await user.until(lambda: "mcp__notes__fresh" in user.tools)
        crashed, (_, second) = await user.turn(call("mcp__notes__crash"), call("mcp__notes__env"))
        assert not alive(first) and alive(second) and "mcp__notes__fresh" not in user.tools

    assert values == [(None, "unset"), (None, "plain"), (None, "given")]
    assert echoed.startswith(long[:1000]) and not alive(second)
    assert crashed[0] == "MCP_CONNECTION_LOST" and "may have taken effect" in crashed[1]
    assert "was lost: it exited with code 3, and its stderr ends: out of ink" in caplog.text


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"command": "no-such-server"}, "cannot start no-such-server"),
        (
            {"command": "sh", "args": ["-c", 'echo "bad $A_KEY" >&2; exit 2']},
            "it exited with code 2, and its stderr ends: bad [redacted]",
        ),
        ({**DEAF, "startup_seconds": 0.2}, "it gave no list of tools within 0.2 s"),
    ],
)
async def test_a_server_that_does_not_start_is_explained(user, caplog, config, said):
    user.configure("stdio", env={"A_KEY": "open-sesame"}, **config)
    async with user.session():
        await user.turn()

    [warning] = caplog.messages
    assert warning.startswith("the MCP server 'notes' did not start") and said in warning


async def test_a_server_does_not_outlive_a_killed_tackroom(project, user, serve):
    serve([{"text": "Done."}])
    user.configure("stdio", **DEAF)
    with project.start("Go.") as process:
        await user.until((project.workspace / "pid").exists)
        pid = (project.workspace / "pid").read_text()
        assert alive(pid)
        process.kill()

    await user.until(lambda: not alive(pid))


def test_a_script_that_misses_its_neighbour_is_told_that_it_is_a_copy(project, caplog):
    project.profile("base", "mcp")
    project.write("server/main.py", "import helper")
    project.write("server/helper.py", "raise SystemExit('the helper ran')")
    row = "- insert: [{id: notes, name: mcp/stdio, config: {command: %s, %s}}]"

    project.patch(row % (sys.executable, "args: [!path server/main.py]"))
    project.ask("Hi", replies=[{"text": "Hi"}])
    assert "No module named 'helper'; `!path server/main.py` is a copy" in caplog.text

    project.patch(row % (sys.executable, "cwd: !path server, args: [main.py]"))
    project.ask("Hi", replies=[{"text": "Hi"}])
    assert "the helper ran" in caplog.text


# Before `initialize`, another request crashes it: at once, or when it has read one more line.
# A thread may then keep it from exiting. Its tool's schema lacks the `type` that the SDK demands.
TOUCHY = """
import json, sys, threading
for line in sys.stdin:
    request = json.loads(line)
    match request["method"]:
        case "initialize":
            about = {"name": "touchy", "version": "1"}
            said = {"protocolVersion": "2024-11-05", "serverInfo": about}
            said["capabilities"] = {"tools": {}}
        case "tools/list":
            said = {"tools": [{"name": "echo", "inputSchema": {"oneOf": [{"type": "object"}]}}]}
        case "notifications/initialized":
            continue
        case _:
            if sys.argv[1] == "at its next line":
                sys.stdin.readline()
            if sys.argv[1] == "without exiting":
                threading.Timer(600, print).start()
            raise ValueError(f"expected initialize, got {request['method']}")
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": said}), flush=True)
"""


@pytest.mark.parametrize("how", ["at once", "at its next line", "without exiting"])
async def test_a_server_that_dies_on_the_probe_is_started_again_with_the_old_handshake(
    user, caplog, how
):
    # The SDK gives up on its probe only after 10 seconds.
    user.configure("stdio", command=sys.executable, args=["-c", TOUCHY, how], startup_seconds=9)
    async with user.session():
        await user.turn()

        assert user.tools == ["mcp__notes__echo"] and not caplog.messages
