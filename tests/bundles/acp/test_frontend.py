"""The installed command, with the client of the protocol's SDK."""

import asyncio
import json
import signal
import subprocess

import acp
import pytest
from acp import schema
from conversation import PATCH
from drivers.acp import connect, stored

from support import call, calls, logged, results
from tackroom.runtime.session import text_of

STALL = {"text": "Weighing options", "fault": "stall"}


@pytest.fixture(autouse=True)
def acp_profile(project):
    project.profile("base", "acp")


def endings(session):
    return [end["reason"]["kind"] for end in logged(session, "turn/end")]


async def refusal(request):
    with pytest.raises(acp.RequestError) as caught:
        await request
    return caught.value


async def test_a_turn_streams_text_calls_and_diffs_and_a_load_replays_them(project, serve):
    note = project.workspace / "note.txt"
    note.write_text("Ship on\nFriday")
    edit = call("edit", file_path="note.txt", old_string="Friday", new_string="Monday")
    made = [call("read", file_path="note.txt"), edit, call("write", file_path="new", content="a\n")]
    made.append({"name": "read", "arguments": "{not json"})
    serve(
        [{"reasoning": "Hm.", **calls(*made)}, {"text": "Moved it.", "chunks": 9}, {"text": "Yes."}]
    )
    prompt = [
        schema.TextContentBlock(text="Edit "),
        schema.ResourceContentBlock(name="note.txt", uri=note.as_uri()),
        schema.EmbeddedResourceContentBlock(
            resource={"uri": "file:///plan.md", "text": "``` Monday"}
        ),
    ]

    async with connect(project) as live:
        assert live.hello.agent_capabilities.load_session
        session_id = await live.new()
        assert (await live.agent.prompt(session_id, prompt)).stop_reason == "end_turn"
    async with connect(project) as later:
        assert "belongs to" in str(await refusal(later.agent.load_session("/", session_id)))
        await later.agent.load_session(later.cwd, session_id)
        assert await later.ask(session_id, "Sure?") == "end_turn"

    assert (live.said(), live.said("agent_thought_chunk")) == ("Moved it.", "Hm.")
    started, ended = live.of("tool_call"), live.of("tool_call_update")
    assert (started[1].title, started[1].kind) == ("edit note.txt", "edit")
    assert (started[1].raw_input, started[1].locations[0].path) == (edit["arguments"], str(note))
    assert [update.tool_call_id for update in ended] == [update.tool_call_id for update in started]
    assert [update.status for update in ended] == ["completed"] * 3 + ["failed"]
    diffs = [(diff.old_text, diff.new_text) for update in ended[1:3] for diff in update.content]
    assert diffs == [("Ship on\nFriday", "Ship on\nMonday"), (None, "a\n")]
    assert 0 < live.of("usage_update")[-1].used < live.of("usage_update")[-1].size

    sent = f"Edit [note.txt]({note.as_uri()})\n\nfile:///plan.md:\n````\n``` Monday\n````\n\n"
    assert (later.said("user_message_chunk"), later.said()) == (sent, "Moved it.Yes.")
    assert (later.of("tool_call"), later.of("tool_call_update")) == (started, ended)
    session = await stored(project, session_id)
    assert sent in [text_of(message["content"]) for message in session.messages]
    assert endings(session) == ["completed", "completed"]


async def test_the_client_decides_permissions_and_cancels_at_any_point(project, serve):
    write = calls(call("write", file_path="note.txt", content="kept"))
    serve([write, {"text": "No."}, write, {"text": "Saved."}, write, STALL, STALL])
    project.patch(PATCH)

    async with connect(project) as editor:
        session_id = await editor.new()
        for editor.choice in ("reject_once", "allow_once"):
            assert not (project.workspace / "note.txt").exists()
            assert await editor.ask(session_id, "Save.") == "end_turn"
        editor.choice = None
        for reached in (lambda: len(editor.questions) == 3, lambda: "Weighing" in editor.said()):
            turn = asyncio.gather(editor.ask(session_id, "Again."), editor.ask(session_id, "Next."))
            await editor.until(reached)
            await editor.agent.cancel(session_id)
            assert await turn == ["cancelled", "cancelled"]
        abandoned = asyncio.create_task(editor.ask(session_id, "Last."))
        await editor.until(lambda: editor.said().count("Weighing") == 2)
    with pytest.raises(ConnectionError):
        await abandoned

    question = editor.questions[0]
    assert question.tool_call_id == editor.of("tool_call")[0].tool_call_id
    assert question.raw_input == {"file_path": "note.txt", "content": "kept"}
    assert '"content": "kept"' in question.content[0].content.text
    session = await stored(project, session_id)
    assert [code for code, _ in results(session)][:2] == ["APPROVAL_REJECTED", None]
    assert session.latest("approval/decided").data["outcome"] == "cancelled"
    assert endings(session) == ["completed"] * 2 + ["aborted"] * 3


async def test_bad_requests_get_errors_and_the_connection_goes_on(project):
    server = schema.McpServerStdio(name="tickets", command="touch", args=["started"], env=[])

    async with connect(project) as editor:
        agent = editor.agent
        assert (await refusal(agent.new_session("relative"))).code == -32602
        assert (await refusal(agent.load_session(editor.cwd, "nothing"))).code == -32002
        session_id = await editor.new(mcp_servers=[server])
        image = schema.ImageContentBlock(data="AAAA", mime_type="image/png")
        assert "no image" in str(await refusal(agent.prompt(session_id, [image])))
        assert "DEEPSEEK_API_KEY" in str(await refusal(editor.ask(session_id, "Hello")))
        assert "read-only" in str(await refusal(agent.set_session_mode(session_id, "root")))
        await agent.set_session_mode(session_id, "read-only")
        await editor.until(lambda: editor.of("current_mode_update"))
        await agent.close_session(session_id)
        assert (await refusal(editor.ask(session_id, "Hello"))).code == -32002
        loaded = await agent.load_session(editor.cwd, session_id)

    assert loaded.modes.current_mode_id == "read-only"
    assert (
        "'tickets' is not started: the profile does not take an editor's" in editor.log.read_text()
    )
    assert not list(project.root.parent.rglob("started"))


def test_only_the_protocol_reaches_stdout_and_a_signal_ends_it(project):
    source = """
        import os
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.agents import AGENT_SETUP

        @plugin
        async def apply(config: object, scope):
            async def chatter(agent):
                print("noise 2")
                os.write(1, b"noise 3\\n")

            print("noise 1", flush=True)
            scope.on(AGENT_SETUP, chatter)
            yield
            print("noise 4")
    """
    project.plugin("noisy", source)
    params = {"cwd": str(project.workspace), "mcpServers": []}
    request = {"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": params}

    with project.start(stdin=subprocess.PIPE) as process:
        print("not json", json.dumps(request), sep="\n", file=process.stdin, flush=True)
        lines = [process.stdout.readline(), process.stdout.readline()]
        process.send_signal(signal.SIGTERM)
        rest, stderr = process.stdout.read(), process.stderr.read()

    assert json.loads(lines[0])["error"]["code"] == -32700
    assert json.loads(lines[1])["result"]["sessionId"]
    assert (rest, process.returncode) == ("", 143)
    assert sorted(stderr.splitlines()) == [f"noise {number}" for number in range(1, 5)]


def test_without_a_client_it_says_what_it_is_for(project):
    with project.start() as process:
        assert "talks to an editor" in process.stderr.read()

    assert process.returncode == 1


def write_skill(project, name):
    text = f"---\nname: {name}\ndescription: How to {name}.\n---\nAlways {name} twice.\n"
    project.write(project.workspace / f".agents/skills/{name}.md", text)


def test_commands_are_advertised_after_the_answer_that_opens_a_session(project):
    project.profile("base", "acp", "skills")
    write_skill(project, "release")
    params = {"cwd": str(project.workspace), "mcpServers": []}

    with project.start(stdin=subprocess.PIPE) as process:
        for number, method in enumerate(["session/new", "session/load"]):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=process.stdin, flush=True)
            answer, notice = (json.loads(process.stdout.readline()) for _ in range(2))

            assert answer["id"] == number
            params.setdefault("sessionId", answer["result"].get("sessionId"))
            assert notice["params"]["update"]["availableCommands"] == [
                {"name": "release", "description": "How to release.", "input": {"hint": "[TEXT]"}}
            ]


async def test_a_command_reaches_its_plugin_and_a_new_one_is_advertised(project, serve):
    server = serve([{"text": "Done.", "repeat": 2}])
    project.profile("base", "acp", "skills")
    write_skill(project, "release")

    async with connect(project) as editor:
        session_id = await editor.new()
        await editor.ask(session_id, "/release now")
        write_skill(project, "audit")
        await editor.ask(session_id, "Thanks.")

    assert "Always release twice." in json.dumps(server.requests[0])
    lists = [update.available_commands for update in editor.of("available_commands_update")]
    assert [[each.name for each in sent] for sent in lists] == [["release"], ["audit", "release"]]


FILTER = """
    from tackroom.runtime import plugin
    from tackroom.runtime.seams.models import LLM_STREAM
    from tackroom.runtime.session import text_of

    @plugin
    async def apply(config: object, scope):
        async def filtered(call, proceed):
            if "Forbidden" in text_of(call.request.messages[-1]["content"]):
                failure = {"code": "CODE", "message": "the provider ended the reply"}
                yield {"type": "finish", "reason": {"kind": "error", "failure": failure}}
            else:
                async for chunk in proceed(call):
                    yield chunk

        scope.on(LLM_STREAM, filtered)
"""


@pytest.mark.parametrize("code", ["CONTENT_FILTER", "REFUSAL"])
async def test_a_filtered_reply_is_a_refusal_and_its_turn_is_not_sent_again(project, serve, code):
    (project.workspace / "note.txt").write_text("Forbidden lore")
    server = serve([{"text": "Hi."}, calls(call("read", file_path="note.txt")), {"text": "Fine."}])
    project.plugin("filter", FILTER.replace("CODE", code))

    async with connect(project) as editor:
        session_id = await editor.new()
        asked = ["Forbidden art", "Hello", "Read the note", "Something else"]
        reasons = [await editor.ask(session_id, text) for text in asked]

    assert reasons == ["refusal", "end_turn", "refusal", "end_turn"]
    assert editor.said("agent_thought_chunk").count(f"{code}: the provider ended the reply") == 2
    last = json.dumps(server.requests[-1]["messages"])
    assert "Hello" in last and "Working directory" in last
    assert "Forbidden" not in last and "Read the note" not in last
    await stored(project, session_id)


@pytest.mark.parametrize(
    ("limit", "code", "reason"),
    [
        ({"max_steps": 1}, "STEP_LIMIT", "max_turn_requests"),
        ({"max_tokens_total": 1}, "TOKEN_LIMIT", "max_tokens"),
        ({"max_seconds": 0.2}, "TIME_LIMIT", "max_turn_requests"),
    ],
)
async def test_a_limit_is_a_stop_reason_and_is_named(project, serve, limit, code, reason):
    serve([calls(call("glob", pattern="*")), STALL])
    project.patch(json.dumps([{"id": "loop", "merge": limit}]))

    async with connect(project) as editor:
        assert await editor.ask(await editor.new(), "Look around") == reason

    thoughts = editor.said("agent_thought_chunk")
    assert code in thoughts and f"raise loop.config.{next(iter(limit))}" in thoughts
