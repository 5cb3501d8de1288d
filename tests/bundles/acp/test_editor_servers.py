"""The MCP servers that an editor sends with a session."""

import json
import os
import shutil
import socket
import sys

import pytest
from acp import schema
from drivers.acp import connect, stored

from support import call, calls, logged, results

DONE = {"text": "Done."}
# It needs no SDK, so it starts at once. It leaves its process id in the session's folder.
SERVER = """
import json, os, socket, sys
open(sys.argv[1] + ".pid", "w").write(str(os.getpid()))

def reach(port):
    with socket.socket() as connection:
        return "closed" if connection.connect_ex(("127.0.0.1", int(port))) else "open"

TOOLS = {"env": lambda name: os.environ.get(name, "unset"), "reach": reach}
for request in map(json.loads, sys.stdin):
    params, answer = request.get("params", {}), {"error": {"code": -32601, "message": "No."}}
    match request["method"]:
        case "initialize":
            about = {"serverInfo": {"name": "s", "version": "1"}, "protocolVersion": "2025-06-18"}
            answer = {"result": {**about, "capabilities": {"tools": {}, "prompts": {}}}}
        case "tools/list":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]
            answer = {"result": {"tools": tools}}
        case "prompts/list":
            answer = {"result": {"prompts": [{"name": "plan"}]}}
        case "tools/call":
            text = TOOLS[params["name"]](params["arguments"]["text"])
            answer = {"result": {"content": [{"type": "text", "text": text}]}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def server(name, **env):
    variables = [schema.EnvVariable(name=key, value=value) for key, value in env.items()]
    args = ["-c", SERVER, name]
    return schema.McpServerStdio(name=name, command=sys.executable, args=args, env=variables)


def profile(project, *entries, **keys):
    project.write("profile.yml", json.dumps({"name": "mine", "extends": ["shipped:acp"], **keys}))
    project.patch(json.dumps(entries))


def rule_the_machine(project, policy):
    path = project.root.parent / "machine.yml"
    path.write_text(policy)
    project.env["TACKROOM_POLICY"] = str(path)


def offered(session):
    tools = logged(session, "request/header")[-1]["header"]["tools"]
    return [tool["name"] for tool in tools if tool["name"].startswith("mcp__")]


def started(project):
    return sorted(path.stem for path in project.workspace.glob("*.pid"))


async def test_a_session_gets_its_own_servers_under_approval_until_it_is_closed(project, serve):
    names = ("TEAM", "NOTES_TOKEN", "DEEPSEEK_API_KEY")
    made = calls(*(call("mcp__notes__env", text=name) for name in names))
    serve([made, DONE, DONE, calls(call("mcp__later__env", text="TEAM")), DONE])
    profile(project)

    async with connect(project) as editor:
        notes = server("notes", TEAM="red", NOTES_TOKEN="open-sesame-123")
        first, second = await editor.new(mcp_servers=[notes]), await editor.new()
        await editor.until(lambda: editor.of("available_commands_update"))
        await editor.ask(first, "Go.")
        await editor.ask(second, "Go.")
        await editor.agent.load_session(editor.cwd, first, [server("later")])
        assert not alive(project, "notes")
        editor.choice = "reject_once"
        await editor.ask(first, "Go.")
        assert alive(project, "later")
        await editor.agent.close_session(first)
        assert not alive(project, "later")

    session = await stored(project, first)
    assert results(session)[:3] == [(None, "red"), (None, "[redacted]"), (None, "unset")]
    assert results(session)[3][0] == "APPROVAL_REJECTED" and len(editor.questions) == 4
    assert offered(session) == ["mcp__later__env", "mcp__later__reach"]
    rows = session.latest("request/header").data["rows"]["tools"]
    assert {tool["row"] for tool in rows if tool["name"].startswith("mcp__")} == {"editor-servers"}
    assert offered(await stored(project, second)) == []
    assert editor.of("available_commands_update")[0].available_commands[0].name == "notes:plan"


def alive(project, name):
    try:
        os.kill(int((project.workspace / f"{name}.pid").read_text()), 0)
    except ProcessLookupError:
        return False
    return True


async def converse(project, *servers):
    async with connect(project) as editor:
        session_id = await editor.new(mcp_servers=list(servers))
        assert await editor.ask(session_id, "Go.") == "end_turn"
    return await stored(project, session_id), editor.log.read_text()


async def test_denied_tools_are_not_offered_and_a_profiles_server_keeps_its_name(project, serve):
    serve([DONE])
    own = {"command": sys.executable, "args": ["-c", SERVER, "own"], "server": "tickets"}
    row = {"id": "ours", "name": "mcp/stdio", "config": {**own, "cwd": str(project.workspace)}}
    profile(project, {"insert": [row]}, policy={"deny": {"tools": ["mcp__mail__*", "*__reach"]}})
    remote = schema.HttpMcpServer(name="far", url="http://127.0.0.1:9/mcp", headers=[])
    names = ("notes", "notes", "mail", "tickets", "tickets__more", "tickets.")

    session, warnings = await converse(project, *map(server, names), remote)

    assert started(project) == ["notes", "own"]
    assert offered(session) == ["mcp__notes__env", "mcp__tickets__env"]
    for said in (
        "'notes' is not started: the editor sent another of that name",
        "'mail' is not started: the policy denies all of its tools",
        "'tickets__more' is not started: the profile's row 'ours' has a server of that name",
        "'tickets.' is not started: the profile's row 'ours' has a server of that name",
        "'far' is not started: only stdio servers are",
    ):
        assert said in warnings


async def test_a_machine_that_denies_stdio_servers_denies_an_editors_too(project, serve):
    serve([DONE])
    profile(project)
    rule_the_machine(project, "deny: {plugins: [mcp/stdio]}")

    session, warnings = await converse(project, server("notes"))

    assert started(project) == offered(session) == []
    assert "the policy denies the plugin mcp/stdio" in warnings


@pytest.mark.parametrize(
    "policy",
    [
        "allow: {plugins: [base/*, acp/*, skills/*, mcp/stdio]}",
        "deny: {plugins: [mcp/*]}",
        "deny: {tools: [mcp__*]}",
        "deny: {access: [process]}",
    ],
)
def test_a_policy_that_rules_out_every_such_server_stops_even_a_lock_from_booting(project, policy):
    profile(project)
    project.cli("lock")
    rule_the_machine(project, policy)

    refused = project.run("--locked", status=1).stderr

    assert "POLICY_VIOLATION" in refused and (
        "editor-servers" in refused or "mcp/editor" in refused
    )


@pytest.mark.skipif(not shutil.which("bwrap"), reason="there is no `bwrap` on PATH")
async def test_a_sandbox_that_closes_the_network_closes_it_to_them_and_not_to_a_rows(
    project, serve
):
    row = {"command": sys.executable, "args": ["-c", SERVER, "own"], "cwd": str(project.workspace)}
    own = {"insert": [{"id": "own", "name": "mcp/stdio", "config": row}]}
    profile(project, own, {"id": "sandbox", "merge": {"network": False}})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
        serve([calls(*(call(f"mcp__{n}__reach", text=port) for n in ("notes", "own"))), DONE])

        session, _ = await converse(project, server("notes"))

    assert results(session) == [(None, "closed"), (None, "open")]
