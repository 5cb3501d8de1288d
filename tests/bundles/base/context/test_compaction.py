"""Long sessions are shortened by appending: pruning first, then a summary of whole rounds."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Project, ask, call, calls, logged, results, start_agent
from tackroom.compiler.testing.mock_server import transcript_error
from tackroom.runtime import TackroomError
from tackroom.runtime.seams.agents import Compaction
from tackroom.runtime.seams.models import LLM_STREAM, stand_in
from tackroom.runtime.seams.scripted import Script
from tackroom.runtime.session import Session, text_of, user_message

pytestmark = pytest.mark.anyio
COMPLETED = {"kind": "completed"}
OVERFLOW = {"code": "CONTEXT_WINDOW_EXCEEDED", "message": "prompt is too long"}
DONE = {"text": "Done."}
LONG = "word " * 800  # About 1,000 tokens.


class Fake:
    """Stands in for the model. A reply may also have `used` tokens, a `finish`, or a `failure`."""

    def __init__(self, app, replies, summaries=({"text": "Notes."},) * 50):
        self.replies, self.summaries = list(replies), list(summaries)
        self.requests, self.asked = [], []
        self.summarising, self.go_on = asyncio.Event(), asyncio.Event()
        self.go_on.set()
        app.scope.on(LLM_STREAM, stand_in(self._stream))

    async def _stream(self, made):
        (self.asked if made.purpose else self.requests).append(made.request)
        reply = dict((self.summaries if made.purpose else self.replies).pop(0))
        if made.purpose:
            self.summarising.set()
            await self.go_on.wait()
        if "raises" in reply:
            raise reply["raises"]
        if failure := reply.get("failure"):
            yield {"type": "finish", "reason": {"kind": "error", "failure": failure}}
            return
        used, kind = reply.pop("used", None), reply.pop("finish", None)
        async for chunk in Script([reply]).stream(made.request):
            if chunk["type"] == "finish" and used:
                usage = {"inputTokens": 1, "cacheReadTokens": used - 2, "outputTokens": 1}
                yield {"type": "usage", "usage": usage}
            yield chunk | {"reason": {"kind": kind}} if kind and "reason" in chunk else chunk


def configure(project, window, **compaction):
    entries = [
        {"id": "model", "merge": {"context_window": window}},
        {"id": "compaction", "merge": compaction},
    ]
    project.patch(json.dumps(entries))


def read(project, size):
    """A call whose result has somewhat more than `size` characters."""
    (project.workspace / f"{size}.txt").write_text(("x" * 99 + "\n") * (size // 100))
    return call("read", file_path=f"{size}.txt")


def texts(request):
    return [text_of(message["content"]) for message in request.messages]


def errors(session):
    return [end.get("error", "").partition(":")[0] for end in logged(session, "compaction/end")]


async def test_reported_usage_starts_a_summary_at_the_threshold(project):
    configure(project, 10_000)
    async with project.boot() as app:
        replies = [DONE, DONE, DONE | {"used": 7_900}, DONE | {"used": 8_000}, DONE, DONE]
        fake = Fake(app, replies, [{"text": "Notes.", "reasoning": "Hm.", "used": 9}])
        agent = await start_agent(app)
        for text in (f"1 {LONG}", f"2 {LONG}", f"3 {LONG}", "4"):
            await ask(agent, text)
        assert not fake.asked
        await ask(agent, "5")
        await ask(agent, "6")

    session, [asked], before = agent.session, fake.asked, fake.requests[3]
    assert (asked.system, asked.tools) == (before.system, before.tools)
    assert asked.messages[:-1] == before.messages[:3] and asked.config["maxTokens"] == 8192
    summary, *tail = texts(fake.requests[4])
    assert summary.endswith("\nNotes.") and tail[:3] == [f"2 {LONG}", "Done.", f"3 {LONG}"]
    start = session.latest("compaction/start")
    record, message, end = session.events[start.seq + 1 : start.seq + 4]
    assert (record.type, end.type) == ("compaction/summary", "compaction/end")
    assert {**end.data, "request": start.data["request"]} == start.data and end.data["turn"] == 5
    assert message.sources == record.data["shadowedSeqs"] and record.data["usage"]
    named = {"kind": "plugin", "plugin": "compact", "compactionId": start.data["compactionId"]}
    assert message.data["source"] == named
    assert f"1 {LONG}" in [text_of(sent["content"]) for sent in logged(session, "user/message")]
    assert any("Working directory" in text for text in tail)
    assert Session(session.header, session.events).request() == session.request()


async def test_pruning_comes_first_and_may_be_enough(project):
    configure(project, 12_000)
    async with project.boot() as app:
        fake = Fake(app, [calls(read(project, 40_000), read(project, 4_000)), DONE])
        agent = await start_agent(app)
        assert await ask(agent) == COMPLETED

    (_, whole), (_, small), (_, pruned) = results(agent.session)
    assert pruned.startswith(whole[:4096] + "\n\n[") and pruned.endswith("]\n\n" + whole[-1024:])
    assert texts(fake.requests[1])[-2:] == [pruned, small] and not fake.asked
    record = agent.session.latest("compaction/prune")
    assert agent.session.events[record.seq + 1].sources == record.data["shadowedSeqs"]


@settings(max_examples=6)
@given(
    st.lists(
        st.lists(st.sampled_from([500, 3000, 9000]), min_size=1, max_size=3),
        min_size=12,
        max_size=16,
    )
)
def test_no_cut_parts_tool_calls_from_their_results(tmp_path_factory, rounds):
    project = Project(tmp_path_factory.mktemp("rounds"))
    configure(project, 4_000)

    async def run():
        async with project.boot() as app:
            replies = [calls(*(read(project, size) for size in sizes)) for sizes in rounds]
            fake = Fake(app, [*replies, DONE])
            assert await ask(await start_agent(app), LONG) == COMPLETED
            return fake

    fake = asyncio.run(run())

    assert fake.asked
    for request in fake.requests + fake.asked:
        assert transcript_error([as_chat(message) for message in request.messages]) is None


def as_chat(message):
    if message["source"]["kind"] == "tool":
        return {"role": "tool", "tool_call_id": message["content"][0]["toolCallId"]}
    made = [block for block in message["content"] if block["type"] == "tool-call"]
    return {"role": message["role"], "tool_calls": made}


async def test_a_long_turn_compacts_over_http_and_resumes(project, serve):
    configure(project, 8_000, keep=0.1)
    step = {"text": "Reading.", "reasoning": "Hm.", **calls(read(project, 7_000))}
    server = serve([step | {"repeat": 3}, {"text": "Notes."}, DONE, DONE])

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED
    async with project.agent(resume=agent.session.id) as agent:
        assert await ask(agent) == COMPLETED

    assert errors(agent.session) == [""]
    assert [record["verdict"] for record in server.records] == ["ok"] * 6
    assert server.records[5]["body"]["messages"][1]["content"].endswith("Notes.")


async def test_overflow_keeps_the_last_round_and_retries_in_the_same_step(project):
    async with project.boot() as app:
        last = calls(read(project, 100), read(project, 200))
        fake = Fake(app, [DONE, last, {"failure": OVERFLOW}, DONE])
        agent = await start_agent(app)
        await ask(agent, LONG)
        assert await ask(agent) == COMPLETED

    assert fake.requests[3].messages[1:] == fake.requests[2].messages[-3:]
    assert [sent["step"] for sent in logged(agent.session, "request/sent")] == [1, 1, 2, 2]


async def test_overflow_keeps_the_prompt_even_if_context_follows_it(project):
    async with project.boot() as app:
        fake, agent = Fake(app, [DONE, {"failure": OVERFLOW}, DONE]), await start_agent(app)
        await ask(agent, LONG)
        agent.steer(user_message("My exact words."))
        agent.inject(user_message("A note.", plugin="acme"))
        await agent.idle()

    assert texts(fake.requests[2])[1:] == ["My exact words.", "A note."]


@pytest.mark.parametrize(("summary", "requests"), [({"text": "Notes."}, 3), ({"text": ""}, 2)])
async def test_overflow_is_retried_once_and_only_after_a_change(project, summary, requests):
    async with project.boot() as app:
        fake = Fake(app, [DONE, *[{"failure": OVERFLOW}] * 5], [summary])
        agent = await start_agent(app)
        await ask(agent, LONG)

        assert await ask(agent) == {"kind": "error", "failure": OVERFLOW}

    assert (len(fake.requests), len(fake.asked)) == (requests, 1)


async def test_a_span_too_long_to_summarise_is_halved(project):
    async with project.boot() as app:
        overflow = {"failure": OVERFLOW}
        fake = Fake(app, [DONE] * 4 + [overflow, DONE], [overflow, {"text": "Notes."}])
        agent = await start_agent(app)
        for _ in range(5):
            assert await ask(agent, LONG) == COMPLETED

    whole, half = (texts(request).count(LONG) for request in fake.asked)
    assert whole == 4 and 0 < half <= 2
    assert errors(agent.session) == [OVERFLOW["code"], ""]


BAD_SUMMARIES = [
    ({"text": " ", "reasoning": "Only thought."}, "SUMMARY_EMPTY"),
    ({"text": "Let me look.", **calls(call("glob"))}, "SUMMARY_EMPTY"),
    ({"text": "Cut", "finish": "max-tokens"}, "SUMMARY_TRUNCATED"),
    ({"text": LONG * 3}, "SUMMARY_TOO_LONG"),
    ({"status": 500}, "SERVER"),
    ({"raises": RuntimeError("a bug")}, "UNKNOWN"),
]


@pytest.mark.parametrize(("summary", "code"), BAD_SUMMARIES)
async def test_a_failed_summary_replaces_nothing_and_waits_for_the_next_turn(
    project, summary, code
):
    configure(project, 10_000, keep=0)
    async with project.boot() as app:
        full = {"used": 9_000}
        replies = [DONE | full, calls(read(project, 100)) | full, DONE | full, DONE]
        fake, agent = Fake(app, replies, [summary, {"text": "Notes."}]), await start_agent(app)
        await ask(agent, LONG)

        assert await ask(agent) == COMPLETED
        assert errors(agent.session) == [code] and LONG in texts(fake.requests[-1])
        await ask(agent)

    assert errors(agent.session) == [code, ""]


async def test_a_summary_of_a_span_that_changed_meanwhile_is_dropped(project):
    async with project.boot() as app:
        fake, agent = Fake(app, [DONE]), await start_agent(app)
        await ask(agent, LONG)
        fake.go_on.clear()
        compacting = asyncio.create_task(app.get("compaction", Compaction).compact(agent))
        await fake.summarising.wait()
        seq = agent.session.surface[0]
        op = {"op": "replace", "start": seq, "end": seq}
        agent.session.append("user/message", user_message("New"), surface_op=op, sources=[seq])
        fake.go_on.set()

        assert not await compacting

    assert errors(agent.session) == ["SPAN_CHANGED"]


async def test_on_request_it_compacts_once_and_a_new_turn_waits_for_it(project):
    async with project.boot() as app:
        fake, agent = Fake(app, [DONE, DONE]), await start_agent(app)
        compaction = app.get("compaction", Compaction)
        assert not await compaction.compact(agent)
        await ask(agent, LONG)
        fake.go_on.clear()
        compacting = asyncio.create_task(compaction.compact(agent))
        await fake.summarising.wait()

        with pytest.raises(TackroomError, match="try again once it is idle"):
            await compaction.compact(agent)
        agent.follow_up(user_message("Next."))
        asyncio.get_running_loop().call_later(0.1, fake.go_on.set)
        await agent.idle()

        assert await compacting

    assert logged(agent.session, "compaction/start")[0]["turn"] is None
    assert texts(fake.requests[1])[0].endswith("Notes.")


async def test_a_summary_alone_is_not_summarised_again(project):
    async with project.boot() as app:
        fake, agent = Fake(app, [DONE]), await start_agent(app)
        await ask(agent, LONG)
        compaction = app.get("compaction", Compaction)

        assert [await compaction.compact(agent) for _ in range(2)] == [True, False]

    assert len(fake.asked) == 1


async def test_cancelling_a_summary_releases_the_lock(project):
    configure(project, 10_000, keep=0)
    async with project.boot() as app:
        fake, agent = Fake(app, [DONE | {"used": 9_000}, DONE]), await start_agent(app)
        await ask(agent, LONG)
        fake.go_on.clear()
        agent.follow_up(user_message("Next."))
        await fake.summarising.wait()
        agent.cancel()
        await agent.idle()
        fake.go_on.set()

        assert await ask(agent) == COMPLETED

    assert errors(agent.session) == ["ABORTED", ""]


async def test_an_unmatched_start_locks_until_a_resume_makes_it_stale(project):
    configure(project, 10_000, keep=0)
    async with project.boot() as app:
        fake, agent = Fake(app, [DONE | {"used": 9_000}] * 2), await start_agent(app)
        await ask(agent, LONG)
        agent.session.append("compaction/start", {"compactionId": "other", "turn": None})

        assert await ask(agent) == COMPLETED and not fake.asked
        with pytest.raises(TackroomError) as refused:
            await app.get("compaction", Compaction).compact(agent)
        assert refused.value.code == "BUSY"

    async with project.boot() as app:
        Fake(app, [DONE])
        agent = await start_agent(app, resume=agent.session.id)
        await ask(agent)

    assert errors(agent.session) == [""]
