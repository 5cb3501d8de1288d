import pytest

from support import ask, call, calls, start_agent
from tackroom.runtime.kit.transcript import (
    CallEnded,
    CallStarted,
    Input,
    ModelText,
    Replied,
    Retrying,
    Transcript,
    TurnEnded,
)
from tackroom.runtime.kit.usage import total_usage
from tackroom.runtime.seams.agents import Compaction
from tackroom.runtime.session import Event, Session, close_turn

pytestmark = pytest.mark.anyio


def live(events):
    transcript = Transcript()
    return [entry for event in events for entry in transcript.take(event)]


def only(kind, entries):
    return [entry for entry in entries if isinstance(entry, kind)]


def said(entries):
    return "".join(entry.text for entry in only(ModelText, entries) if entry.kind == "text")


@pytest.fixture
async def session(project):
    project.write(project.workspace / "a.txt", "alpha\n")
    reads = calls(call("read", file_path="a.txt"), call("read", file_path="none"))
    async with project.agent(
        [{"reasoning": "Hm.", **reads}, {"text": "Alpha.", "chunks": 3}]
    ) as agent:
        await ask(agent, "Read.")
    return agent.session


async def test_a_turn_gives_input_text_paired_calls_and_an_end(session):
    entries = live(session.events)

    assert [entry.plugin for entry in only(Input, entries)] == ["facts", None]
    assert only(Input, entries)[1].text == "Read."
    assert [(len(reply.calls), reply.text) for reply in only(Replied, entries)] == [
        (2, ""),
        (0, "Alpha."),
    ]
    ended = [(end.call.title.subject, end.error) for end in only(CallEnded, entries)]
    assert ended == [("a.txt", None), ("none", "FS_NOT_FOUND")]
    assert [(end.kind, end.failure) for end in only(TurnEnded, entries)] == [("completed", None)]
    assert session.latest("turn/start") in entries


async def test_text_comes_once_in_pieces_when_live_and_whole_on_replay(session):
    replayed = only(ModelText, Transcript().replay(session.events))

    assert [(entry.kind, entry.text) for entry in replayed] == [
        ("reasoning", "Hm."),
        ("text", "Alpha."),
    ]
    assert [entry.text for entry in only(ModelText, live(session.events))][2:] == ["Al", "ph", "a."]


async def test_a_crash_leaves_a_call_running_and_its_repair_ends_even_one_that_never_began(session):
    first_call = only(CallStarted, live(session.events))[0]
    crashed = Session(session.header, session.events[: first_call.event.seq + 1])
    transcript = Transcript()
    list(transcript.replay(crashed.events))
    assert transcript.running == [first_call]

    close_turn(crashed)
    repair = list(transcript.replay(crashed.events[first_call.event.seq + 1 :]))

    ended = [(end.call, end.error) for end in only(CallEnded, repair)]
    assert ended == [(first_call, "TOOL_OUTCOME_UNKNOWN"), (None, "TOOL_NOT_STARTED")]
    assert (transcript.running, repair[-1].kind) == ([], "interrupted")


async def test_a_retry_says_whether_it_discards_text_and_a_replay_leaves_that_out(project, serve):
    project.patch("- {id: retry, merge: {initial_delay_ms: 1}}")
    serve([{"status": 503}, {"text": "Half", "fault": "cut"}, {"text": "Whole."}])
    async with project.agent() as agent:
        await ask(agent)

    retries = only(Retrying, live(agent.session.events))
    assert [(entry.retry, entry.discards_text) for entry in retries] == [(1, False), (2, True)]
    assert retries[0].failure["code"] == "SERVER"
    assert said(Transcript().replay(agent.session.events)) == "Whole."


async def test_compacted_history_stays_and_usage_is_counted_by_turn_and_in_all(project, serve):
    long = "A long reply. " * 100
    serve([{"text": long}, {"text": "Second."}, {"text": "Notes."}])
    async with project.boot() as app:
        agent = await start_agent(app)
        await ask(agent)
        await ask(agent)
        assert await app.get("compaction", Compaction).compact(agent)

    transcript = Transcript()
    entries = list(transcript.replay(agent.session.events))

    assert said(entries) == long + "Second."
    assert "compact" not in [entry.plugin for entry in only(Input, entries)]
    turns = [end.usage for end in only(TurnEnded, entries)]
    assert turns == [reply.usage for reply in only(Replied, entries)]
    assert transcript.usage == total_usage(agent.session.events)
    assert transcript.usage["outputTokens"] > sum(usage["outputTokens"] for usage in turns)


def test_a_turn_has_its_length_and_its_failure():
    failure = {"code": "AUTH", "message": "no key"}
    start = Event("turn/start", 0, 1000, {"turn": 1})
    end = Event("turn/end", 1, 3500, {"turn": 1, "reason": {"kind": "error", "failure": failure}})

    assert live([start, end]) == [
        start,
        TurnEnded(event=end, kind="error", failure=failure, usage={}, seconds=2.5),
    ]
