import re

import pytest
from mcp import MCPError, types

from support import call, logged
from tackroom.runtime import TackroomError


def notes(tool, **arguments):
    return call(f"mcp__notes__{tool}", **arguments)


async def test_every_page_of_tools_is_offered_and_each_kind_of_result_is_shown(
    user, host, either_protocol
):
    user.configure("http", url=host.url, bearer_token="open-sesame", headers={"X-Team": "red"})
    made = [notes(name) for name in ("mixed", "sum", "fail", "refuse")]
    async with user.session():
        outcomes = await user.turn(notes("echo", text="é\u2028 open-sesame"), *made)

    assert outcomes == [
        (None, "é\u2028 [redacted]"),
        (None, "[image content (image/png) cannot be shown]\n[resource note://1]\nBuy milk."),
        (None, '{"sum": 3}'),
        ("MCP_TOOL_ERROR", "MCP_TOOL_ERROR: No such note."),
        ("MCP_ERROR", "MCP_ERROR: the MCP server 'notes' failed the call: Not today."),
    ]
    offered = logged(user.agent.session, "request/header")[0]["header"]["tools"]
    assert sum(tool["name"].startswith("mcp__") for tool in offered) == len(host.notes.names)
    sent = {(headers[b"authorization"], headers[b"x-team"]) for headers in host.headers}
    assert sent == {(b"Bearer open-sesame", b"red")}
    assert any(b"mcp-session-id" in headers for headers in host.headers) is host.old


async def test_a_call_needs_approval_unless_the_profile_allows_it(user, host):
    user.configure("http", allow=["mcp__notes__echo"], url=host.url)
    async with user.session():
        outcomes = await user.turn(notes("echo"), notes("sum"))

    assert [code for code, _ in outcomes] == [None, "APPROVAL_UNAVAILABLE"]
    assert host.notes.called == ["echo"]


async def test_an_altered_name_gains_a_hash_and_the_server_gets_its_own(user, host):
    host.notes.names = ["a.b", "a/b", "a_b", "x" * 80, "x" * 81]
    user.configure("http", allow=["*"], url=host.url, server="n")
    async with user.session():
        await user.turn()
        names = user.tools
        await user.turn(*map(call, names))

    shapes = [re.sub("[0-9a-f]{12}$", "HASH", name) for name in names]
    assert shapes == ["mcp__n__a_b", *["mcp__n__a_b_HASH"] * 2, *[f"mcp__n__{'x' * 43}_HASH"] * 2]
    assert sorted(host.notes.called) == host.notes.names


async def test_a_changed_list_is_taken_whole_or_not_at_all(user, host, either_protocol, caplog):
    user.configure("http", url=host.url)
    async with user.session():
        await user.turn(notes("add", text="fresh"))
        await user.until(lambda: "mcp__notes__fresh" in user.tools)
        host.notes.names.append("unseen")
        assert await user.turn(notes("fresh"), notes("add", text="echo")) == [
            (None, "ran fresh"),
            (None, "ran add"),
        ]
        await user.until(lambda: "lists the tool 'echo' twice" in caplog.text)

        assert "mcp__notes__fresh" in user.tools and "mcp__notes__unseen" not in user.tools


async def test_a_server_whose_names_clash_gets_no_tools(user, host, caplog):
    twin = {"id": "twin", "name": "mcp/http", "config": {"url": host.url, "server": "notes"}}
    user.configure("http", more=[twin], url=host.url)
    async with user.session():
        assert await user.turn(notes("echo", text="hi")) == [(None, "hi")]

    assert "did not start, so it has no tools" in caplog.text and "already has" in caplog.text


async def test_a_time_out_cancels_the_call_at_the_server(user, host):
    user.configure("http", url=host.url, timeout_seconds=1)
    async with user.session():
        [(code, _)] = await user.turn(notes("hang"))
        await user.until(lambda: host.notes.cancelled)

    assert code == "TOOL_TIMEOUT"


async def test_a_restarted_server_is_used_again(user, host, either_protocol):
    user.configure("http", url=host.url)
    async with user.session():
        await user.turn()
        host.start()

        assert await user.turn(notes("echo", text="back")) == [(None, "back")]
    assert host.notes.called == ["echo"]


async def test_tools_are_removed_after_the_last_reconnection_fails(user, host, caplog):
    user.configure("http", url=host.url, max_reconnects=3)
    async with user.session():
        await user.turn()
        # Nothing is still on its way, which could meet the 401 before the call does.
        methods = [sent[b"mcp-method"].decode() for sent in host.headers]
        assert methods == ["server/discover", "subscriptions/listen", *["tools/list"] * 3]
        host.status = 401
        [(code, _)] = await user.turn(notes("echo"))
        await user.until(lambda: not user.tools)

    assert (
        code == "MCP_CONNECTION_LOST" and "keeps failing, so its tools are removed" in caplog.text
    )
    assert sum(sent.get(b"mcp-method") == b"server/discover" for sent in host.headers) == 1 + 3


async def test_a_failed_start_is_a_warning_unless_the_row_insists(user, host, caplog):
    host.status = 401
    user.configure("http", url=host.url)
    async with user.session():
        await user.turn()
        assert user.tools == [] and "401; check bearer_token" in caplog.text

    user.configure("http", url=host.url, fail_on_startup_error=True)
    with pytest.raises(TackroomError, match=r"row 'notes'.*did not start: it answered 401"):
        async with user.session():
            pass


def with_an_empty_cursor(items, cursor):
    pages = {None: (items[:4], ""), "": (items[4:8], "last"), "last": (items[8:], None)}
    return pages[cursor]


def ending_in_an_empty_cursor(items, cursor):
    return (items[4:], "") if cursor else (items[:4], "more")


def refusing_its_empty_cursor(items, cursor):
    if cursor is not None:
        raise MCPError(types.INVALID_PARAMS, "No such page.")
    return items, ""


@pytest.mark.parametrize(
    "page", [with_an_empty_cursor, ending_in_an_empty_cursor, refusing_its_empty_cursor]
)
async def test_an_empty_cursor_is_followed_and_a_server_may_mean_the_end_by_it(user, host, page):
    host.notes.page = page
    user.configure("http", url=host.url)
    async with user.session():
        await user.turn()

        assert len(user.tools) == len(host.notes.names)


@pytest.mark.parametrize("transport", ["auto", "sse"])
async def test_the_older_sse_transport_serves_calls_and_is_reconnected(
    user, host, transport, caplog
):
    host.start(sse=True)
    user.configure("http", url=host.url, transport=transport, bearer_token="open-sesame")
    async with user.session():
        assert await user.turn(notes("echo", text="hi")) == [(None, "hi")]
        host.start(sse=True)
        await user.until(lambda: "was lost" in caplog.text)
        assert await user.turn(notes("echo", text="back")) == [(None, "back")]
        host.status = 401
        [(code, _)] = await user.turn(notes("echo"))

    assert code == "MCP_CONNECTION_LOST"
    assert {sent[b"authorization"] for sent in host.headers} == {b"Bearer open-sesame"}
    assert any(b"mcp-method" in sent for sent in host.headers) is (transport == "auto")


async def test_an_address_with_neither_transport_is_explained_for_both(user, host, caplog):
    user.configure("http", url=f"{host.url}/elsewhere")
    async with user.session():
        await user.turn()

    assert re.search("did not start.*: .+; and over SSE: it answered 404", caplog.text)


@pytest.mark.parametrize("is_remote", [False, True])
async def test_only_another_host_is_reached_through_the_proxy(user, host, monkeypatch, is_remote):
    host.status = 403  # Here it stands in for the proxy too, which alone sees the other name.
    monkeypatch.setenv("NO_PROXY", "[::1],fd00::/8")
    monkeypatch.setenv("HTTP_PROXY", host.url.replace("//", "//me:pw@").removesuffix("/mcp"))
    user.configure("http", url="http://notes.invalid/mcp" if is_remote else host.url)

    async with user.session():
        await user.turn()

    assert (b"proxy-authorization" in host.headers[0]) == is_remote
