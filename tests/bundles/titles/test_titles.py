import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import ask, logged
from tackroom.bundles.titles.text import clean, first_words
from tackroom.runtime import TackroomError, printable
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.seams.titles import Titles
from tackroom.runtime.session import text_of, user_message

from ..subagents.kit import HANG, staged, until

TASK = "Please fix the flaky login test in the auth module"
FALLBACK = "Please fix the flaky login"


@pytest.fixture(autouse=True)
def profile(project):
    project.profile("base", "titles")


def titles(session):
    return [(data["source"]["kind"], data["title"]) for data in logged(session, "session/title")]


def side_calls(stage):
    return [made.request for made in stage.requests if made.purpose == "title"]


async def quiet(before):
    """Wait for the background work that began after `before` was taken."""
    await until(lambda: asyncio.all_tasks() <= before)


async def test_the_first_words_come_at_once_and_one_model_call_improves_them(project):
    async with staged(project) as stage:
        stage.replies.append(main := asyncio.Future())
        stage.side_replies.append(side := asyncio.Future())
        turn = asyncio.create_task(ask(stage.agent, TASK + " é" * 5000))
        await until(lambda: stage.requests)
        assert titles(stage.session) == [("fallback", FALLBACK)]

        main.set_result({"text": "Fixed."})
        await turn
        await ask(stage.agent, "The title delays no turn.")
        side.set_result({"text": '"Flaky \x1b[31mlogin test"\nI chose it because...'})
        await until(lambda: len(titles(stage.session)) == 2)
        await ask(stage.agent, "Thanks.")

    assert titles(stage.session)[1] == ("provider", "Flaky login test")
    [request], [record] = side_calls(stage), logged(stage.session, "session/title-llm-request")
    route = {"provider": "deepseek", "model": "deepseek-flash"}
    assert request.config == {**route, "reasoningEffort": "off", "maxTokens": 64}
    assert 4090 < len(text_of(request.messages[0]["content"]).encode()) <= 4096
    assert (record["route"], record["system"]) == (route, request.system)
    assert record["messages"] == list(request.messages) and stage.session.turns == 3


@pytest.mark.parametrize("reply", [{"status": 500}, {"text": " \n"}, HANG])
async def test_a_failed_empty_or_late_answer_changes_nothing_and_is_not_retried(project, reply):
    project.patch("- {id: titles, merge: {timeout_seconds: 0.3}}")
    async with staged(project) as stage:
        before = asyncio.all_tasks()
        stage.side_replies.append(reply)
        for _ in range(2):
            await ask(stage.agent, TASK)
            await quiet(before)
    assert titles(stage.session) == [("fallback", FALLBACK)]
    assert len(logged(stage.session, "session/title-llm-request")) == 1


async def test_a_rename_cancels_the_call_and_lasts_through_resume_and_fork(project):
    async with staged(project) as first:
        first.side_replies.append(side := asyncio.Future())
        await ask(first.agent, TASK)
        await until(lambda: side_calls(first))
        stored = await first.app.get("titles", Titles).rename(first.session, " My\n title ")
        assert stored == "My title" and side.cancelled()

    async with staged(project, resume=first.session.id) as stage:
        await ask(stage.agent, "Something else.")
        fork = await stage.app.get("sessions", Sessions).fork(stage.session.id)
    assert titles(stage.session) == titles(fork) == [("fallback", FALLBACK), ("user", "My title")]
    assert not side_calls(stage)


async def test_an_empty_title_and_a_closed_session_are_refused(project):
    async with staged(project) as stage:
        rename = stage.app.get("titles", Titles).rename
        with pytest.raises(TackroomError, match="empty"):
            await rename(stage.session, "\x1b]0;window\x07 ")
        await stage.agent.close()
        with pytest.raises(TackroomError, match="not open"):
            await rename(stage.session, "Late")
    assert titles(stage.session) == []


async def test_only_human_text_names_a_session_and_the_call_can_be_turned_off(project):
    project.patch("- {id: titles, merge: {generate: false}}")
    async with staged(project) as stage:
        stage.agent.follow_up(user_message("From a plugin.", plugin="acme"))
        await ask(stage.agent, "\x1b[2J")
        await ask(stage.agent, "漢" * 30)
    assert titles(stage.session) == [("fallback", "漢" * 13)]
    assert not logged(stage.session, "session/title-llm-request")


@pytest.mark.parametrize("ending", ["agent", "row"])
async def test_the_call_ends_with_the_agent_or_the_row(project, ending):
    async with staged(project) as stage:
        stage.side_replies.append(side := asyncio.Future())
        await ask(stage.agent, TASK)
        await until(lambda: side_calls(stage))
        await (stage.agent.close() if ending == "agent" else stage.unload("titles"))
        assert side.cancelled()


@given(st.text(st.characters() | st.sampled_from("\x1b[]m\x07\x9b\u202e \n漢"), max_size=200))
def test_any_text_gives_one_short_printable_line(text):
    title, fallback = clean(text), first_words(text)
    assert len(title.encode()) <= 80 and len(fallback.encode()) <= 40
    assert title == printable(title) == " ".join(title.split())
    assert title.startswith(fallback) and len(fallback.split()) <= 5
