"""Anthropic Messages, against a server that checks transcripts and signatures."""

import asyncio

import pytest

from support import ask, logged, start_agent
from tackroom.runtime.seams.agents import Compaction
from tackroom.runtime.session import SESSION_EVENT, user_message

from .servers import DONE, Answer, chat, delta, event, fragment, problem, refuse
from .strict_anthropic import last_events

pytestmark = pytest.mark.anyio
COMPLETED = {"kind": "completed"}
SHOWN = {"display": "summarized"}
ADAPTIVE = {"type": "adaptive", **SHOWN}


def text(words):
    return {"type": "text", "text": words}


def thinking(words):
    return {"type": "thinking", "thinking": words}


def tool_use(call_id, given, name="glob"):
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def ending(reason, *events):
    return Answer([*events, *last_events(reason)])


async def test_signed_thinking_and_results_go_back_in_order_after_a_resume(project, claude, use):
    use("anthropic", claude, model={"reasoning_effort": "high"}, drop_stale_thinking=False)
    hidden = {"type": "redacted_thinking", "data": "opaque"}
    uses = [tool_use("a", '{"pattern": "*"}'), tool_use("b", '{"cut'), tool_use("c", "")]
    first = [thinking("Hm é."), hidden, text(""), text("Looking."), thinking(""), *uses]
    claude.answers += [first, [text("Found.")], [text("Again.")]]

    async with project.agent() as agent:
        late = user_message("Also this.")
        loop = asyncio.get_running_loop()
        agent.scope.on(
            SESSION_EVENT,
            lambda _, e: e.data.get("callId") == "a" and loop.call_soon(agent.steer, late),
        )
        assert await ask(agent) == COMPLETED
    async with project.agent(resume=agent.session.id) as agent:
        assert await ask(agent) == COMPLETED

    body = claude.seen[2].body
    asked, answered = (message["content"] for message in body["messages"][1:3])
    kinds = "thinking redacted_thinking text thinking tool_use tool_use tool_use"
    assert [block["type"] for block in asked] == kinds.split() and asked[1] == hidden
    assert [block["input"] for block in asked[4:]] == [{"pattern": "*"}, {}, {}]
    assert answered[1]["is_error"] and answered[3:] == [text("Also this.")]
    assert (body["thinking"], body["output_config"]) == (ADAPTIVE, {"effort": "high"})
    assert body["cache_control"] == {"type": "ephemeral"} and "temperature" not in body
    assert logged(agent.session, "assistant/message")[0]["usage"] == {
        "inputTokens": 10,
        "outputTokens": 7,
        "cacheReadTokens": 200,
        "cacheWriteTokens": 30,
        "reasoningTokens": 3,
    }


async def test_a_session_from_another_provider_carries_on(project, server, claude, use):
    use("deepseek", server)
    thought = delta(reasoning_content="Unsigned.")
    odd_ids = [fragment(n, f"functions{mark}glob:0", "glob", "{") for n, mark in enumerate(".:")]
    server.answers += [chat(thought, delta(content="\n"), *odd_ids), chat(thought), DONE]
    async with project.agent() as agent:
        await ask(agent)
        await ask(agent, " ")

    use("anthropic", claude, base_url=f"{claude.url}/v1/", cache=False)
    claude.answers.append([text("Hello.")])
    async with project.agent(resume=agent.session.id) as agent:
        assert await ask(agent) == COMPLETED

    [seen] = claude.seen
    assert "Unsigned" not in str(seen.body) and not {"thinking", "cache_control"} & seen.body.keys()


@pytest.mark.parametrize("drop", [True, False])
async def test_thinking_that_compaction_made_stale_can_be_dropped(project, claude, use, drop):
    use("anthropic", claude, drop_stale_thinking=drop)
    claude.answers += [[thinking("Hm."), text("Yes.")], [text("Notes.")], [text("Done.")]]

    async with project.boot() as app:
        agent = await start_agent(app)
        await ask(agent, "Long. " * 200)
        assert await app.get("compaction", Compaction).compact(agent)
        ended = await ask(agent)

    assert ended == COMPLETED if drop else "different conversation" in ended["failure"]["message"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({}, {"type": "enabled", "budget_tokens": 40_000, **SHOWN}),
        ({"max_tokens": 8192}, {"type": "enabled", "budget_tokens": 4096, **SHOWN}),
        ({"max_tokens": 64}, {"type": "disabled"}),
        ({"reasoning_effort": "off"}, {"type": "disabled"}),
    ],
)
async def test_a_fixed_budget_always_leaves_room_to_answer(project, claude, use, model, expected):
    use("anthropic", claude, model=model, thinking_budget=40_000, drop_stale_thinking=False)
    claude.answers.append([text("Done.")])

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    assert claude.seen[0].body["thinking"] == expected


@pytest.mark.parametrize(
    ("model", "asked"),
    [
        ("claude-sonnet-5-5", ADAPTIVE),
        ("claude-fable-5", ADAPTIVE),
        ("claude-opus-4-8", None),
        ("claude-haiku-4-5", None),
        ("claude-3-7-sonnet-20250219", None),
    ],
)
async def test_thinking_is_shown_and_never_switched_on_unasked(project, claude, use, model, asked):
    use("anthropic", claude, model={"model": model}, drop_stale_thinking=False)
    claude.answers.append([thinking("Hm."), text("Done.")])

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    assert [seen.body.get("thinking") for seen in claude.seen] == [asked]
    assert agent.session.messages[-1]["content"][0] == {"type": "reasoning", "text": "Hm."}


async def test_a_gateway_that_knows_no_display_is_asked_without_it(project, claude, use):
    use("anthropic", claude, model={"reasoning_effort": "low"}, drop_stale_thinking=False)
    unknown = problem("invalid_request_error", "thinking.adaptive.display: Extra inputs")
    claude.answers += [refuse(400, unknown), [text("Done.")], [text("Again.")]]

    async with project.agent() as agent:
        assert [await ask(agent), await ask(agent)] == [COMPLETED] * 2

    assert ["display" in seen.body["thinking"] for seen in claude.seen] == [True, False, False]


async def test_a_refusal_shows_its_details(project, claude, use):
    use("anthropic", claude)
    details = {"type": "refusal", "category": "cyber", "explanation": "It looks like malware."}
    claude.answers.append(Answer(last_events("refusal", details)))

    async with project.agent() as agent:
        failure = (await ask(agent))["failure"]

    assert failure["code"] == "REFUSAL"
    assert failure["message"].endswith("'refusal': It looks like malware. (category: cyber)")


async def test_off_is_low_effort_for_a_model_that_always_thinks(project, claude, use):
    use("anthropic", claude, model={"reasoning_effort": "off"})
    claude.always_thinks = True
    claude.answers.append([text("Done.")])

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    assert claude.seen[-1].body["output_config"] == {"effort": "low"}


async def test_a_reply_cut_off_while_thinking_does_not_break_the_next(project, claude, use):
    use("anthropic", claude)
    block = thinking("Hm") | {"signature": "sig"}
    cut = ending("max_tokens", event("content_block_start", index=0, content_block=block))
    claude.answers += [cut, [text("Done.")]]

    async with project.agent() as agent:
        assert [await ask(agent), await ask(agent)] == [{"kind": "max-tokens"}, COMPLETED]


async def test_unknown_events_and_blocks_are_skipped(project, claude, use):
    use("anthropic", claude)
    piece = {"type": "input_json_delta", "partial_json": "{}"}
    events = [
        event("novelty"),
        event("content_block_start", index=0, content_block={"type": "server_tool_use"}),
        event("content_block_delta", index=0, delta=piece),
        event("content_block_start", index=1, content_block=text("Yes.")),
        event("content_block_delta", index=1, delta={"type": "citations_delta"}),
    ]
    claude.answers.append(ending("stop_sequence", *events))

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    assert agent.session.messages[-1]["content"] == [text("Yes.")]


async def test_errors_and_bad_endings_have_codes(project, claude, use):
    use("anthropic", claude)
    cases = {
        "SERVER": Answer([event("error", error={"type": "overloaded_error", "message": "Busy"})]),
        "RATE_LIMIT": Answer([event("error", error={"type": "rate_limit_error", "message": "No"})]),
        "REFUSAL": ending("refusal"),
        "EMPTY_RESPONSE": [text("")],
        "STREAM_CLOSED": Answer([event("ping")]),
        "QUOTA": refuse(402, problem("billing_error", "Pay"), {"request-id": "req_1"}),
    }
    claude.answers += cases.values()

    async with project.agent() as agent:
        found = [(await ask(agent))["failure"] for _ in cases]

    assert [failure["code"] for failure in found] == list(cases)
    assert found[-1] == {"code": "QUOTA", "message": "Pay", "status": 402, "requestId": "req_1"}
