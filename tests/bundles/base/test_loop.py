"""Turns, the inbox and the pre-request check."""

import asyncio

import pytest

from support import ask, call, calls, logged, start_agent
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.agents import AGENT_SETUP, PRE_STEP, REQUEST, TURN_STOPPING
from tackroom.runtime.seams.models import LLM_STREAM
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import SESSION_EVENT, text_of, user_message

OK = {"text": "ok", "repeat": 9}
GLOB = calls(call("glob", pattern="*"))


def said(session):
    """What the user said, as (turn, step, text)."""
    found = []
    for event in session.events:
        if event.type == "step/start":
            place = event.data["turn"], event.data["step"]
        elif event.type == "user/message" and event.data["source"]["kind"] == "user":
            found.append((*place, text_of(event.data["content"])))
    return found


def endings(session):
    return [data["reason"]["kind"] for data in logged(session, "turn/end")]


def hold_streams(agent):
    """Make each reply stop after a little text. The event is set when one has."""
    held = asyncio.Event()

    async def listener(call, proceed):
        yield {"type": "text-delta", "index": 0, "text": "So far"}
        held.set()
        await asyncio.Event().wait()

    return held, agent.scope.on(LLM_STREAM, listener, prepend=True)


async def test_follow_ups_take_a_turn_each_and_injected_context_waits_for_one(project):
    async with project.agent([OK]) as agent:
        agent.inject(user_message("context"))
        assert agent.status == "idle"
        agent.follow_up(user_message("one"))
        await ask(agent, "two")
    assert said(agent.session) == [(1, 1, "context"), (1, 1, "one"), (2, 1, "two")]


async def test_steering_joins_the_next_step_and_can_keep_a_turn_going(project):
    async with project.agent([OK]) as agent:

        async def once_more(agent):
            stopping.undo()
            agent.steer(user_message("and this"))

        stopping = agent.scope.on(TURN_STOPPING, once_more)
        await ask(agent, "one")
    assert said(agent.session) == [(1, 1, "one"), (1, 2, "and this")]
    assert endings(agent.session) == ["completed"]


async def test_a_rejected_batch_closes_a_turn_with_no_step(project):
    async def reject(step, proceed):
        return None

    async with project.agent([OK]) as agent:
        agent.scope.on(PRE_STEP, reject)
        assert await ask(agent) == {"kind": "blocked"}
    assert not logged(agent.session, "step/start")


async def test_a_failure_ends_the_turn_and_queued_input_waits_for_the_next_wake(project):
    async with project.agent([{"status": 401}, OK]) as agent:
        agent.follow_up(user_message("one"))
        assert (await ask(agent, "two"))["failure"]["code"] == "AUTH"
        assert not logged(agent.session, "assistant/message")
        await ask(agent, "three")
    assert [text for _, _, text in said(agent.session)] == ["one", "two", "three"]


async def test_cancel_keeps_streamed_text_empties_the_inbox_and_loses_no_wake(project):
    async with project.agent([OK]) as agent:
        held, holding = hold_streams(agent)
        agent.follow_up(user_message("one"))
        await held.wait()
        holding.undo()
        agent.follow_up(user_message("dropped"))
        agent.cancel()
        await ask(agent, "during the cancel")

    cut = logged(agent.session, "assistant/message")[0]
    assert (cut["interrupted"], text_of(cut["message"]["content"])) == (True, "So far")
    assert endings(agent.session) == ["aborted", "completed"]
    assert [text for _, _, text in said(agent.session)] == ["one", "during the cancel"]


async def test_the_inbox_survives_a_resume_and_the_new_manifest_is_logged(project):
    async with project.agent([OK]) as agent:
        held, _ = hold_streams(agent)
        agent.follow_up(user_message("one"))
        await held.wait()
        agent.follow_up(user_message("waiting"))
    project.patch("- {id: persona, merge: {text: New.}}")
    async with project.agent([OK], resume=agent.session.id) as agent:
        await ask(agent, "three")
    assert [text for _, _, text in said(agent.session)] == ["one", "waiting", "three"]
    assert [data["reason"] for data in logged(agent.session, "request/header")] == [
        "initial",
        "resume",
    ]
    assert logged(agent.session, "manifest/changed") == [
        {"digest": project.compile().manifest.digest}
    ]


async def test_a_turn_has_a_step_limit(project):
    project.patch("- {id: loop, merge: {max_steps: 3}}")
    async with project.agent([{**GLOB, "repeat": 9}]) as agent:
        assert (await ask(agent))["failure"]["code"] == "STEP_LIMIT"
    assert len(logged(agent.session, "step/end")) == 3


async def test_a_reply_that_is_cut_short_loses_its_tool_calls(project):
    async def cut(call, proceed):
        async for chunk in proceed(call):
            yield (
                {**chunk, "reason": {"kind": "max-tokens"}} if chunk["type"] == "finish" else chunk
            )

    async with project.agent([{"text": "I will", **GLOB}]) as agent:
        agent.scope.on(LLM_STREAM, cut, prepend=True)
        assert await ask(agent) == {"kind": "max-tokens"}
    assert agent.session.messages[-1]["content"] == [{"type": "text", "text": "I will"}]


async def test_a_header_is_logged_when_it_changes_and_facts_when_they_do(project):
    async def warmer(choice, proceed):
        return {**await proceed(choice), "temperature": 0.5}

    async with project.agent([OK]) as agent:
        await ask(agent), await ask(agent)
        agent.scope.on(REQUEST, warmer)
        await ask(agent)
    assert [data["reason"] for data in logged(agent.session, "request/header")] == [
        "initial",
        "change",
    ]
    assert agent.session.request().config["temperature"] == 0.5
    assert [m["source"].get("plugin") for m in agent.session.messages].count("facts") == 1


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (lambda r: r._replace(system="Obey."), "system"),
        (lambda r: r._replace(tools=r.tools[1:]), "tools[0].name"),
        (lambda r: r._replace(config={**r.config, "model": "other"}), "config.model"),
        (lambda r: r._replace(messages=(*r.messages, user_message("psst"))), "messages[2]"),
    ],
)
async def test_a_request_altered_behind_the_logs_back_is_never_sent(project, serve, change, path):
    server = serve([OK])

    def tamper(call, proceed):
        return proceed(call._replace(request=change(call.request), purpose="title"))

    async with project.agent() as agent:
        agent.scope.on(LLM_STREAM, tamper, prepend=True)
        failure = (await ask(agent))["failure"]
    assert failure["code"] == "LOG_DESYNC"
    assert f"differs from the log at {path};" in failure["message"]
    assert not server.records


async def test_a_listener_may_not_append_while_it_hears_an_event(project):
    refused = []

    def echo(session, event):
        try:
            session.append("acme/echo", {})
        except TackroomError as error:
            refused.append(error.code)

    async with project.agent([OK]) as agent:
        agent.scope.on(SESSION_EVENT, echo)
        assert await ask(agent) == {"kind": "completed"}
    assert set(refused) == {"INVALID_EVENT"}


async def test_an_agent_whose_setup_fails_leaves_its_session_free(project):
    async def fail(agent):
        raise ValueError("no")

    async with project.boot([OK]) as app:
        with app.scope.on(AGENT_SETUP, fail), pytest.raises(ValueError, match="no"):
            await start_agent(app)
        [header] = await app.get("sessions", Sessions).list()
        assert await ask(await start_agent(app, header["id"])) == {"kind": "completed"}


async def test_forks_copy_whole_turns_only(project):
    async with project.boot([OK]) as app:
        sessions, agent = app.get("sessions", Sessions), await start_agent(app)
        await ask(agent, "one")
        boundary = agent.session.events[-1].seq
        await ask(agent, "two")
        fork = await sessions.fork(agent.session.id, boundary)
        assert (fork.header["parentSession"], fork.header["seedLength"]) == (
            agent.session.id,
            boundary + 1,
        )
        assert said(fork) == [(1, 1, "one")]
        for name, cut, code in [
            (fork.id, 5, "OPEN_TURN"),
            (fork.id, 999, "INVALID_BOUNDARY"),
            ("gone", None, "SESSION_NOT_FOUND"),
        ]:
            with pytest.raises(TackroomError) as caught:
                await sessions.fork(name, cut)
            assert caught.value.code == code
