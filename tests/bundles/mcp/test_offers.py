"""What reaches the model and the user of a server's tools, instructions, resources and prompts."""

import pytest

from support import call
from tackroom.runtime.seams.commands import COMMANDS_CHANGED
from tackroom.runtime.seams.tools import Tools
from tackroom.runtime.session import text_of, user_message

LIST, READ = "mcp__notes__list_resources", "mcp__notes__read_resource"


@pytest.fixture(autouse=True)
def rich_server(user, host):
    host.start(is_rich=True)
    user.configure("http", url=host.url, bearer_token="open-sesame")


async def test_a_filter_chooses_tools_also_among_later_ones_and_a_slip_in_it_is_named(
    user, host, caplog
):
    chosen = {"allow": ["e*", "add", "mcp__notes__sum", "read_*"], "deny": ["env", "ecoh"]}
    user.configure("http", url=host.url, tools=chosen)
    async with user.session():
        made = [call("mcp__notes__add", text=name) for name in ("other", "erase")]
        *_, (code, _) = await user.turn(*made, call("mcp__notes__env"))
        await user.until(lambda: "mcp__notes__erase" in user.tools)

        names = [name.removeprefix("mcp__notes__") for name in user.tools]
        assert names == ["add", "echo", "erase", "read_resource", "sum"]
    assert code == "UNKNOWN_TOOL"
    assert caplog.messages == [
        "notes.config.tools.deny lists 'ecoh', which matches no tool of the server; "
        "did you mean 'echo'?"
    ]


def test_a_misspelled_key_of_the_filter_fails_to_compile(project, user, host):
    user.configure("http", url=host.url, tools={"denny": ["env"]})

    assert "did you mean 'deny'?" in project.cli("check", status=1).stderr


async def test_instructions_are_logged_and_shown_while_the_model_has_any_of_the_tools(user):
    async with user.session():
        await user.turn()
        assert user.system.endswith("its tools:\n\nLook before you add. The key is [redacted].")

        user.app.get("tools", Tools).hide(user.agent.scope, lambda name: name.startswith("mcp__"))
        await user.turn()
        assert "Look before you add" not in user.system


async def test_resources_are_listed_and_read(user, either_protocol):
    async with user.session():
        (_, listed), (_, read), (code, missing) = await user.turn(
            call(LIST), call(READ, uri="note://5"), call(READ, uri="note://9")
        )

    notes = [f"note://{number} | note | text/plain" for number in range(6)]
    assert listed.splitlines() == [*notes, "template note://{n} | any | A B"]
    assert read.splitlines() == [
        "[resource note://5]",
        "Say [redacted].",
        "[the binary resource note://5/scan cannot be shown]",
    ]
    assert code == "MCP_ERROR" and "No such note." in missing


async def test_reading_a_resource_needs_approval_like_any_call(user, host):
    user.configure("http", allow=[LIST], url=host.url)
    async with user.session():
        outcomes = await user.turn(call(LIST), call(READ, uri="note://1"))

    assert [code for code, _ in outcomes] == [None, "APPROVAL_UNAVAILABLE"]


async def test_an_empty_or_faulty_list_of_another_kind_costs_no_tool(user, host, caplog):
    host.notes.resources, host.notes.prompts = [], None
    async with user.session():
        await user.turn()

        assert len(user.tools) == len(host.notes.names)
    assert "the MCP server 'notes' offers no prompts: Out of order." in caplog.text


async def test_a_prompt_is_a_command_whose_arguments_go_by_name_or_in_order(user):
    cases = {
        "Monday": {"day": "Monday"},
        'Monday don\'t  "rush"\nat all': {"day": "Monday", "aim": 'don\'t  "rush"\nat all'},
        '"next Monday" “rest”': {"day": "next Monday", "aim": "rest"},
        'aim="see Jo" day=next Friday': {"aim": "see Jo", "day": "next Friday"},
        "x?day=1 a=b": {"day": "x?day=1", "aim": "a=b"},
    }
    async with user.session():
        for typed, arguments in cases.items():
            _, told = await user.type(f"/notes:plan {typed}")
            assert told.endswith(f"/notes:plan stands for this prompt.\n\nPlan {arguments}")
        [command] = (await user.commands()).values()

    assert (command.description, command.hint) == ("Plan a day.", "<day> [aim]")


async def test_a_command_that_fails_ends_its_turn_unless_that_would_lose_other_messages(user):
    async with user.session():
        reason, told = await user.type("/notes:plan")
        assert (reason["failure"]["code"], told) == ("INVALID_ARGS", None)
        assert "write it as /notes:plan <day> [aim]" in reason["failure"]["message"]

        user.agent.inject(user_message("The build is done.", plugin="jobs"))
        reason, told = await user.type("/notes:plan")
        seen = [text_of(message["content"]) for message in user.agent.session.messages]

    assert reason == {"kind": "completed"} and "The build is done." in seen
    assert told.startswith("The command /notes:plan failed: /notes:plan needs day")


async def test_a_new_prompt_becomes_a_command(user, host, either_protocol):
    host.notes.names.append("add_prompt")
    changes = []
    async with user.session():
        await user.turn()
        with user.app.scope.on(COMMANDS_CHANGED, lambda: changes.append(True)):
            await user.turn(call("mcp__notes__add_prompt", text="weekly review"))
            await user.until(lambda: changes)

        assert list(await user.commands()) == ["notes:plan", "notes:weekly_review"]
