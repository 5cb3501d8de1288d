"""A real server on `mcp` 1.6.0, which crashes on the newest protocol's first message."""

import json
import os
import socket
import subprocess

import pytest

from support import call, calls, logged, results, start_agent
from tackroom.runtime.session import text_of, user_message

SERVER = """
import socket, sys, threading
import uvicorn
from mcp.server.fastmcp import FastMCP

server = FastMCP("old", instructions="Count before you add.", log_level="ERROR")

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

@server.resource("note://today")
def today() -> str:
    return "Buy milk."

@server.prompt()
def plan(day: str) -> str:
    return f"Plan {day}."

if sys.argv[1:] == ["thread"]:  # It keeps a crashed server from exiting.
    threading.Timer(600, print).start()
    server.run()
elif len(sys.argv) > 1:
    config = uvicorn.Config(server.sse_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
"""


@pytest.fixture
def command():
    if not (python := os.environ.get("OLD_MCP_PYTHON")):
        pytest.fail("run these tests with `make test-outside`, which installs what they need")
    return [python, "-c", SERVER]


@pytest.fixture
def over_stdio(command):
    # The SDK gives up on its probe only after 10 seconds.
    config = {"command": command[0], "args": command[1:], "startup_seconds": 9}
    return {"name": "mcp/stdio", "config": config}


@pytest.fixture
def with_a_thread(over_stdio):
    over_stdio["config"]["args"].append("thread")
    return over_stdio


@pytest.fixture
def over_sse(command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        number, port = listener.fileno(), listener.getsockname()[1]
        with subprocess.Popen([*command, str(number)], pass_fds=[number]) as process:
            yield {"name": "mcp/http", "config": {"url": f"http://127.0.0.1:{port}/sse"}}
            process.kill()


@pytest.mark.parametrize("transport", ["over_stdio", "with_a_thread", "over_sse"])
async def test_its_tools_resources_prompts_and_instructions_all_arrive(
    project, request, transport, caplog
):
    row = {"id": "old", **request.getfixturevalue(transport)}
    project.profile("base", "headless", "mcp")
    project.patch(
        json.dumps([{"insert": [row]}, {"id": "approval", "merge": {"allow": ["mcp__*"]}}])
    )
    made = call("mcp__old__add", a=1, b=2), call("mcp__old__read_resource", uri="note://today")

    async with project.boot([calls(*made), {"text": "Done."}]) as app:
        agent = await start_agent(app)
        agent.follow_up(user_message("/old:plan Monday"))
        await agent.idle()

    session = agent.session
    assert results(session) == [(None, "3"), (None, "[resource note://today]\nBuy milk.")]
    assert text_of(logged(session, "user/message")[-1]["content"]).endswith("Plan Monday.")
    assert "Count before you add." in logged(session, "request/header")[0]["header"]["system"]
    assert not caplog.messages
