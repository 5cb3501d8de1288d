"""From a tool's declaration to every front end."""

import json
import re

import pytest
from drivers.acp import connect
from drivers.chat import Terminal
from drivers.web import launch
from hypothesis import given
from hypothesis import strategies as st

from support import ask, call, calls, logged, results
from tackroom.runtime.kit.call_titles import title_of
from tackroom.runtime.seams.tools import CallTitle

TICKETS = """
from tackroom.runtime import plugin
from tackroom.runtime.seams.tools import CallTitle, Tool, Tools

def title(arguments):
    return CallTitle(subject=f"ACME-{arguments['number']}", kind="read", path="tickets.md")

async def run(call):
    return "open"

@plugin
async def apply(config, scope):
    tools = scope.get("tools", Tools)
    shared = {"description": "", "parameters": {}, "run": run}
    tools.register(scope, Tool(name="ticket", title=title, **shared))
    tools.register(scope, Tool(name="wrong", title=lambda _: CallTitle(subject=7), **shared))
    tools.register(scope, Tool(name="untitled", **shared))
"""
TITLE = {"subject": "ACME-7", "kind": "read", "path": "tickets.md"}


@pytest.fixture
def tickets(project):
    project.plugin("tickets", TICKETS, requires={"tools": {}})
    return project


@pytest.mark.parametrize(
    ("arguments", "subject"),
    [
        ('{"description": "List", "command": "ls"}', "ls"),
        ('{"command": 5, "url": "", "query": "cats"}', "cats"),
        ({"query": "cats"}, "cats"),
        ('{"status": "open"}', '{"status": "open"}'),
        ({"städte": 2}, '{"städte": 2}'),
        ("{not json", "{not json"),
        ("[" * 5000, "[" * 5000),
        ("{}", ""),
        ("", ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_call_with_no_title_shows_a_telling_argument_or_all_of_them(arguments, subject):
    assert title_of({"arguments": arguments}) == CallTitle(subject=subject)


def test_a_kind_from_a_later_version_is_other_and_an_untitled_file_is_still_linked():
    later = {"arguments": "{}", "title": {"subject": "x", "kind": "teleport"}}
    assert title_of(later) == CallTitle(subject="x")
    assert title_of({"arguments": '{"file_path": "a"}'}) == CallTitle(subject="a", path="a")


KEYS = st.sampled_from(["subject", "kind", "path", "command", "file_path"])
JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=5,
)


@given(JSON, JSON)
def test_whatever_a_log_holds_gives_a_title(title, arguments):
    assert isinstance(title_of({"title": title, "arguments": json.dumps(arguments)}), CallTitle)


@pytest.mark.anyio
async def test_a_title_is_logged_unseen_by_the_model_and_a_faulty_one_costs_no_call(
    tickets, caplog
):
    made = [call("ticket", number=7), call("ticket"), call("wrong"), call("untitled")]
    async with tickets.agent([calls(*made), {"text": "Done."}]) as agent:
        await ask(agent)

    assert [data.get("title") for data in logged(agent.session, "tool/call")] == [
        TITLE,
        None,
        None,
        None,
    ]
    assert results(agent.session) == [(None, "open")] * 4
    assert "ACME" not in json.dumps(agent.session.request())
    assert "the title of the tool ticket failed (KeyError)" in caplog.text


@pytest.mark.anyio
async def test_an_inner_call_has_its_title_too(tickets):
    tickets.profile("base", "code")
    program = call("run_code", code="await tools.ticket(number=7)", description="Look it up")
    async with tickets.agent([calls(program), {"text": "Done."}]) as agent:
        await ask(agent)

    assert title_of(*logged(agent.session, "tool/call")).subject == "Look it up"
    assert title_of(*logged(agent.session, "tool/code-dispatch-start")) == CallTitle(**TITLE)


@pytest.mark.anyio
async def test_every_front_end_shows_the_title_even_once_the_tool_is_gone(tickets, serve):
    serve([calls(call("ticket", number=7), call("untitled", query="cats")), {"text": "Done."}])
    progress = tickets.run("Go.").stderr
    assert "> ticket ACME-7\n> untitled cats\n" in progress
    session_id = re.search(r"session ([\w-]+)", progress)[1]
    tickets.patch("- {id: tickets, disabled: true}")

    tickets.profile("base", "chat")
    with Terminal(tickets, "--resume", session_id) as terminal:
        terminal.expect("Resumed session")
        assert terminal.leave() == 0
    assert "● ticket ACME-7" in terminal.text and "● untitled cats" in terminal.text

    tickets.profile("base", "acp")
    async with connect(tickets) as editor:
        await editor.agent.load_session(editor.cwd, session_id)
    titled, untitled = editor.of("tool_call")
    assert (titled.title, titled.kind, untitled.title) == ("ticket ACME-7", "read", "untitled cats")
    assert titled.locations[0].path == str(tickets.workspace / "tickets.md")

    tickets.profile("base", "web")
    with launch(tickets) as site:
        frame = next(frame for frame in site.frames(session_id) if "events" in frame)
    assert list(frame["subjects"].values()) == ["ACME-7", "cats"]
