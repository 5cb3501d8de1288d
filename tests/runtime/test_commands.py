"""The seam for slash commands, as a plugin uses it."""

import re

import pytest

from support import REPOSITORY, ask, logged, start_agent
from tackroom.runtime.seams.commands import Command, list_commands, offer_commands
from tackroom.runtime.session import text_of, user_message

DONE = {"text": "Done.", "repeat": 9}


def saying(word, name="greet"):
    async def run(agent, typed):
        return user_message(f"{word} {typed!r}", plugin="acme")

    async def source(agent):
        return [Command(name=name, description=word, run=run)]

    return source


def told(agent):
    messages = logged(agent.session, "user/message")
    return [text_of(m["content"]) for m in messages if m["source"].get("plugin") == "acme"]


async def test_only_a_users_message_that_starts_with_the_whole_name_invokes_a_command(project):
    async with project.boot([DONE]) as app:
        offer_commands(app.scope, saying("Hello"))
        agent = await start_agent(app)
        agent.inject(user_message("/greet a plugin", plugin="other"))
        for typed in ("/greet", " /greet  Jo\nand Al ", "/greeter", "Do /greet", "/greet/me"):
            await ask(agent, typed)

    assert told(agent) == ["Hello ''", "Hello 'Jo\\nand Al'"]


async def test_the_later_of_two_with_one_name_wins_for_those_who_see_it_until_withdrawn(project):
    async with project.boot([DONE]) as app:
        offer_commands(app.scope, saying("Hello"))
        agent = await start_agent(app)
        with offer_commands(agent.scope, saying("Hi")):
            await ask(agent, "/greet Jo")
            assert [each.description for each in await list_commands(app.scope, agent)] == ["Hi"]
            assert [each.description for each in await list_commands(app.scope)] == ["Hello"]
        await ask(agent, "/greet Al")

    assert told(agent) == ["Hi 'Jo'", "Hello 'Al'"]


@pytest.mark.parametrize("name", ["two words", "/slash", ""])
async def test_a_source_that_fails_costs_only_its_own_commands(project, caplog, name):
    async with project.boot() as app:
        offer_commands(app.scope, saying("Hello"))
        offer_commands(app.scope, saying("Oops", name))

        assert [each.name for each in await list_commands(app.scope)] == ["greet"]
    assert "failed to list its commands" in caplog.text


async def test_the_plugin_guides_command_works(project):
    guide = (REPOSITORY / "docs/guide/writing-plugins.md").read_text()
    project.plugin("standup", re.search(r"# standup.py\n(.*?)```", guide, re.DOTALL)[1])
    async with project.agent([DONE]) as agent:
        await ask(agent, "/standup Monday")

    assert text_of(agent.session.messages[-2]["content"]) == "Summarise the commits since Monday."
