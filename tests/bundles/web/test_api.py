"""The web front end over HTTP, with no browser."""

import asyncio
import json
import os
import signal
import socket
import sys
from pathlib import Path

import conversation
import httpx
import pytest
from drivers.web import Site, launch, streamed

from support import Project, ask, call, calls
from tackroom.bundles.web.markdown import parse
from tackroom.compiler.sessions.records import verify
from tackroom.runtime.seams.frontend import Frontend
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.session import Event

STALL = {"text": "Half a thought", "fault": "stall"}


@pytest.fixture(autouse=True)
def web_profile(project):
    project.profile("base", "web")


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """One server for the tests that run no turn."""
    project = Project(tmp_path_factory.mktemp("web"))
    project.profile("base", "web")
    project.patch("- insert: [{id: plain, group: true, config: []}]")
    with launch(project) as site:
        yield site


def exported(project, session):
    lines = project.cli("session", "export", session).stdout.splitlines()
    return [json.loads(line) for line in lines[1:]]


def refusal(response):
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", "Bearer é".encode()])
def test_the_api_needs_the_launch_token(idle, authorization):
    for method, path in [("GET", "/sessions"), ("POST", "/sessions"), ("GET", "/about")]:
        response = idle.http.request(method, path, headers={"authorization": authorization})

        assert refusal(response) == (401, "UNAUTHORIZED")


@pytest.mark.parametrize(
    "header",
    [
        {"host": "example.com"},
        {"host": "127.0.0.1:1"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "http://example.com"},
        {"origin": "null"},
    ],
)
def test_another_host_or_origin_is_refused_even_with_the_token(idle, header):
    for path in ("/about", f"{idle.origin}/"):
        response = idle.http.get(path, headers=header)

        assert refusal(response) == (403, "FORBIDDEN")
        assert "access-control-allow-origin" not in response.headers


def test_the_page_holds_no_secret_sets_no_cookie_and_allows_only_its_own_scripts(idle):
    page = httpx.get(idle.origin)

    assert idle.launch["token"] not in page.text
    assert "set-cookie" not in page.headers
    assert "script-src 'self';" in page.headers["content-security-policy"]
    assert idle.http.get(f"{idle.origin}/static/%2e%2e/bundle.yml").status_code == 404


def test_the_inventory_has_a_key_that_opens_nothing_else(idle):
    address = idle.get("/about")["inventory"]
    key = address.partition("=")[2]

    page = idle.http.get(idle.origin + address)

    assert "tool-bash" in page.text
    assert page.headers["content-security-policy"].startswith("sandbox allow-scripts;")
    assert idle.http.get(f"{idle.origin}/inventory").status_code == 401
    assert idle.http.get("/about", headers={"authorization": f"Bearer {key}"}).status_code == 401


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("{id}/send", "{", (400, "BAD_REQUEST")),
        ("{id}/send", '{"text": " "}', (400, "BAD_REQUEST")),
        ("{id}/send", '{"text": 1}', (400, "BAD_REQUEST")),
        ("{id}/send", '{"txt": "Hi"}', (400, "BAD_REQUEST")),
        ("absent/send", '{"text": "Hi"}', (404, "SESSION_NOT_FOUND")),
        ("absent/cancel", "", (409, "NOT_RUNNING")),
        ("{id}/approvals/1", '{"allow": "no"}', (400, "BAD_REQUEST")),
        ("{id}/approvals/1", '{"allow": true}', (409, "NOT_ASKED")),
        ("{id}/fork", '{"boundary": 99}', (409, "INVALID_BOUNDARY")),
        ("{id}/permit", '{"preset": "all"}', (409, "UNKNOWN_PRESET")),
        ("{id}/events?from=-1", None, (400, "BAD_REQUEST")),
        ("{id}/requests/0", None, (404, "NOT_FOUND")),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(idle, path, body, expected):
    session = idle.create()
    before = idle.state(session)

    method = "GET" if body is None else "POST"
    response = idle.http.request(method, f"/sessions/{path.format(id=session)}", content=body)

    assert refusal(response) == expected
    assert idle.state(session) == before


def test_a_new_session_can_take_an_offered_preset(idle):
    [preset] = idle.get("/about")["presets"]

    session = idle.post("/sessions", preset=preset)["id"]

    assert idle.state(session)["header"]["agentPreset"] == "plain"


def test_the_list_comes_in_pages_and_can_be_searched(idle):
    made = [idle.create() for _ in range(51)]

    first = idle.get("/sessions")
    second = idle.get("/sessions", after=first["sessions"][-1]["id"])

    listed = [row["id"] for row in first["sessions"] + second["sessions"]]
    assert (first["more"], second["more"]) == (True, False)
    assert sorted(listed[:51]) == sorted(made)
    assert [row["id"] for row in idle.get("/sessions", search=made[0])["sessions"]] == made[:1]


def test_reconnecting_mid_turn_loses_and_repeats_no_event(project, serve):
    project.patch(conversation.PATCH)
    serve([conversation.REPLIES[0], {"text": "word " * 1200, "chunks": 1200}])

    with launch(project, "Save", "it.") as site:
        session = site.launch["session"]
        header, seen = site.state(session)["header"], site.until(session, "approval/asked")
        assert site.get("/recent")["sessions"][0]["status"] == "asking"
        site.post(f"/sessions/{session}/approvals/{seen[-1]['data']['id']}", allow=False)
        while seen[-1]["type"] != "turn/end":
            seen += site.until(
                session, lambda e: e["seq"] % 211 == 0 or e["type"] == "turn/end", len(seen)
            )

    assert seen == exported(project, session)
    assert not (project.workspace / "note.txt").exists()
    assert verify(Stored(header, [Event.from_json(event) for event in seen])) == 2


async def test_a_step_shows_the_request_that_was_sent_and_the_layers_of_its_own_lock(
    project, serve
):
    project.patch("""
        - insert: [{id: style, name: base/prompt-section, config: {text: Be brief.}}]
        - {id: persona, merge: {text: You are a parrot.}}
    """)
    server = serve([calls(call("glob", pattern="*")), {"text": "Nothing."}])
    async with project.agent() as agent:
        await ask(agent)
    session, sent = agent.session.id, agent.session.latest("request/sent")
    project.patch("")

    with launch(project) as site:
        step = site.get(f"/sessions/{session}/requests/{sent.seq}")
        assert step["manifestDigest"] != site.get("/about")["manifestDigest"]

    system, *messages = server.records[1]["body"]["messages"]
    assert step["verified"]
    assert step["request"]["system"] == system["content"] == "You are a parrot.\n\nBe brief."
    result = step["request"]["messages"][-1]["content"][0]
    assert result["content"][0]["text"] == messages[-1]["content"]
    sections = [(s["row"], s["layer"], s["changedBy"]) for s in step["origins"]["sections"]]
    assert sections == [("persona", "bundle:base", ["profile"]), ("style", "profile", [])]
    assert ("bash", "tool-bash") in [(t["name"], t["row"]) for t in step["origins"]["tools"]]


def test_viewing_neither_locks_nor_changes_a_session_and_resuming_repairs_it(project, serve):
    serve([{"text": "One."}, STALL, {"text": "Forked."}])

    def files():
        return {p: p.read_bytes() for p in project.home.glob("sessions/*/session.*")}

    with project.start() as owner, launch(project) as site:
        try:
            other = Site(owner.stdout.readline().strip())
            session = other.create()
            boundary = other.send(session, "First.")[-1]["seq"]
            other.send(session, "Second.", streamed("Half"))
            assert not site.state(session)["live"]
            assert refusal(site.http.post(f"/sessions/{session}/resume"))[1] == "SESSION_LOCKED"
        finally:
            owner.kill()
            owner.wait()
        before, length = files(), site.state(session)["length"]
        frames = site.frames(session, length)
        assert not next(frames)["state"]["live"]
        assert site.get("/sessions")["sessions"][0]["title"] == "First."
        assert files() == before

        site.post(f"/sessions/{session}/resume")
        assert next(frames)["state"]["live"]
        closers = next(frames)["events"]
        assert (closers[0]["seq"], closers[1]["data"]["reason"]) == (
            length,
            {"kind": "interrupted"},
        )
        site.post(f"/sessions/{session}/release")
        assert not next(frames)["state"]["live"]

        fork = site.post(f"/sessions/{session}/fork", boundary=boundary)["id"]
        assert site.send(fork, "Again.")[-1]["data"] == {"turn": 2, "reason": {"kind": "completed"}}
        project.cli("session", "delete", session)


def test_a_signal_ends_the_turn_in_the_log_and_in_an_open_stream(project, serve):
    serve([STALL])

    with launch(project, "Think.") as site:
        session = site.launch["session"]
        site.until(session, streamed("Half"))
        frames = site.frames(session)
        next(frames)
        site.process.send_signal(signal.SIGTERM)
        last = [event for frame in frames for event in frame.get("events", ())][-1]
        assert site.process.wait() == 143

    assert last == exported(project, session)[-1]
    assert last["data"]["reason"] == {"kind": "aborted", "reason": {"kind": "user"}}


def test_a_taken_port_is_named_with_a_way_out(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        errors = project.run("--port", port, status=1).stderr

    assert f"127.0.0.1:{port}" in errors
    assert "--port 0" in errors


def test_open_gives_the_browser_a_private_file_and_not_the_token(project, tmp_path):
    pipe = tmp_path / "opened"
    os.mkfifo(pipe)
    browser = project.write(
        "browser.py", f"import sys; open({str(pipe)!r}, 'w').write(sys.argv[1])"
    )
    project.env["BROWSER"] = f"{sys.executable} {browser} %s"

    with launch(project, "--open") as site:
        page = Path(pipe.read_text().removeprefix("file://"))
        assert site.address in page.read_text()
        assert page.stat().st_mode & 0o077 == 0

    assert not page.exists()


async def test_unloading_stops_the_server_and_leaves_nothing_behind(project, capsys):
    tasks = asyncio.all_tasks()

    async with project.boot([{"text": "Hello."}]) as app:
        running = asyncio.create_task(app.get("frontend", Frontend).run(["Hi."]))
        while not (printed := capsys.readouterr().out) and not running.done():
            await asyncio.sleep(0.01)
        site = Site(printed.strip())
        await asyncio.to_thread(site.until, site.launch["session"], "turn/end")
        assert (await asyncio.to_thread(site.get, "/about"))["inventory"] is None
        frames = site.frames(site.launch["session"])
        await asyncio.to_thread(next, frames)

    assert await running == 0
    assert list(frames)[-1]["state"]["live"] is False
    assert asyncio.all_tasks() <= tasks | {asyncio.current_task()}
    assert not any(app._host.listeners.values())


def test_markdown_that_is_parsed_as_it_grows_ends_as_if_parsed_whole():
    text = (
        "Title\n===\n1. a\n\n2. b\r\n   - c\n\n10\n\n> q\nlazy\n\n"
        "```\nx\n\ny\n```\n**t**\n| a |\n|---|\n| 1 |\n\n    code\n\n    more\n---\nend"
    )
    tokens, line = [], 0
    for end in range(1, len(text) + 1):
        parsed = parse("".join(text[:end].splitlines(keepends=True)[line:]))
        assert tokens + parsed["tokens"] == parse(text[:end])["tokens"]
        tokens += parsed["tokens"][: parsed["settled"]["tokens"]]
        line += parsed["settled"]["lines"]
    assert line > 15


def test_bad_texts_titles_lines_locks_and_permissions_are_refused(idle):
    session = idle.create()
    listed = idle.get("/sessions")["sessions"]
    for path, body, refused in (
        ("/markdown", {"texts": [1]}, (400, "BAD_REQUEST")),
        ("/sessions", {"permissions": "all"}, (409, "UNKNOWN_PRESET")),
        (f"/sessions/{session}/rename", {"title": " "}, (400, "BAD_REQUEST")),
        (f"/sessions/{session}/withdraw", {"line": "gone"}, (409, "NOT_WAITING")),
        (f"/sessions/{session}/jobs/bash-1/stop", {}, (404, "NOT_FOUND")),
        ("/sessions/missing/delete", {}, (404, "SESSION_NOT_FOUND")),
    ):
        assert refusal(idle.http.post(path, json=body)) == refused
    assert idle.get("/sessions")["sessions"] == listed
    inventory = idle.origin + idle.get("/about")["inventory"]
    assert refusal(idle.http.get(f"{inventory}&lock=../other")) == (404, "NOT_FOUND")


def test_a_fork_of_an_early_turn_keeps_the_title_and_leaves_held_lines_behind(project, serve):
    serve([{"text": "One."}, STALL])
    with launch(project) as site:
        session = site.create()
        first = site.send(session, "First.")[-1]
        site.send(session, "Second.", streamed("Half"))
        site.post(f"/sessions/{session}/send", text="Later.")
        site.post(f"/sessions/{session}/release")
        site.post(f"/sessions/{session}/rename", title="Plans")
        [line] = site.until(session, "web/held")[-1]["data"]["lines"]

        early = site.post(f"/sessions/{session}/fork", boundary=first["seq"])["id"]
        whole = site.post(f"/sessions/{session}/fork")["id"]

        assert site.until(early, "session/title")[-1]["data"]["title"] == "Plans"
        refused = site.http.post(f"/sessions/{whole}/withdraw", json={"line": line["id"]})
        assert refusal(refused) == (409, "NOT_WAITING")
        assert site.post(f"/sessions/{session}/withdraw", line=line["id"]) == {"texts": ["Later."]}
