"""The Responses API, against a server that checks types, ids and encrypted reasoning."""

import json

import pytest
from openai.types import responses

from support import ask, call, calls, logged, start_agent
from tackroom.bundles.base.adapters.openai import Config
from tackroom.runtime.seams.agents import Compaction

from .servers import Answer, data, event, typed
from .strict_openai import invalid, response
from .test_chat import blocks
from .test_failures import failures

pytestmark = pytest.mark.anyio
COMPLETED = {"kind": "completed"}
GLOB = call("glob", pattern="*")
LOOK = {"reasoning": "Look.\n\nTwice.", "text": "Looking.", **calls(GLOB, GLOB)}


def kinds(seen):
    return [item["type"] for item in seen.body["input"] if item.get("role") != "user"]


def ending(model, kind, *before, **fields):
    last = typed(model, f"response.{kind}", sequence_number=9, response=response(**fields))
    return Answer([*before, last])


async def test_reasoning_is_carried_from_step_to_step_with_nothing_stored(project, gpt, use):
    use("openai", gpt, api="responses", model={"model": "gpt-6-sol", "reasoning_effort": "high"})
    gpt.answers += [LOOK, {"text": "Found."}, {"text": "Again."}]

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED
    async with project.agent(resume=agent.session.id) as agent:
        assert await ask(agent) == COMPLETED

    assert [block["type"] for block in blocks(agent.session)[2:]] == ["tool-call"] * 2
    assert [block["text"] for block in blocks(agent.session)[:2]] == ["Look.\n\nTwice.", "Looking."]
    last = gpt.seen[-1]
    assert (len(gpt.seen), last.path, last.body["store"]) == (3, "/responses", False)
    assert last.body["reasoning"] == {"effort": "high", "summary": "auto"}
    assert last.body["instructions"] == agent.session.request().system
    assert {tool["strict"] for tool in last.body["tools"]} == {False}
    made, answered = ["function_call"] * 2, ["function_call_output"] * 2
    assert kinds(last) == ["reasoning", "message", *made, *answered, "message"]
    phases = [item["phase"] for item in last.body["input"] if item.get("role") == "assistant"]
    assert phases == ["commentary", "final_answer"]
    assert logged(agent.session, "assistant/message")[0]["usage"] == {
        "inputTokens": 10,
        "outputTokens": 20,
        "cacheReadTokens": 60,
        "cacheWriteTokens": 30,
        "reasoningTokens": 5,
    }


async def test_a_current_model_on_chat_completions_says_how_to_switch(project, gpt, use):
    use("openai", gpt, model={"model": "gpt-6-sol"})

    [failure] = await failures(project, gpt, [LOOK])

    assert gpt.seen[0].path == "/chat/completions"
    assert failure["message"].endswith("`{id: openai, merge: {api: responses}}`")


@pytest.mark.parametrize(
    ("config", "stop", "api"),
    [
        ({}, [], "responses"),
        ({"base_url": "https://eu.api.openai.com/v1/"}, [], "responses"),
        ({"extra_body": {"service_tier": "flex"}}, [], "responses"),
        ({"api": "chat"}, [], "chat"),
        ({"extra_body": {"seed": 1}}, [], "chat"),
        ({}, ["END"], "chat"),
        ({"base_url": "https://api.openai.com.invalid/v1"}, [], "chat"),
    ],
)
def test_it_is_the_default_only_at_openais_own_address(config, stop, api):
    row = {"base_url": "https://api.openai.com/v1", **config}
    chosen = Config(provider="openai", dialect="openai", idle_seconds=1, **row)

    assert chosen.api_for({"provider": "openai", "model": "m", "stop": stop}) == api


async def test_a_model_that_does_not_reason_is_asked_once_more_without_it(project, gpt, use):
    use("openai", gpt, api="responses", model={"model": "gpt-4.1", "max_tokens": 1})
    gpt.answers += [calls(GLOB), {"text": "Found."}]

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    asked = [sorted(seen.body.keys() & {"include", "reasoning"}) for seen in gpt.seen]
    assert asked == [["include", "reasoning"], ["reasoning"], [], []]


async def test_an_unverified_organisation_gets_reasoning_without_summaries(project, gpt, use):
    use("openai", gpt, api="responses", model={"model": "gpt-6-sol", "reasoning_effort": "off"})
    gpt.is_verified = False
    gpt.answers += [LOOK, {"text": "Found."}]

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    low = {"effort": "low"}
    asked = [{"effort": "none"}, low | {"summary": "auto"}, low, low]
    assert [seen.body["reasoning"] for seen in gpt.seen] == asked
    assert kinds(gpt.seen[-1])[0] == "reasoning"


@pytest.mark.parametrize(
    ("change", "requests"), [({"key": "sk-another"}, 2), ({"model": {"model": "gpt-5.5"}}, 1)]
)
async def test_reasoning_of_another_key_or_model_is_left_out(project, gpt, use, change, requests):
    use("openai", gpt, api="responses")
    gpt.answers += [LOOK, {"text": "Found."}, {"text": "Again."}]
    async with project.agent() as agent:
        await ask(agent)

    use("openai", gpt, api="responses", **change)
    async with project.agent(resume=agent.session.id) as agent:
        assert await ask(agent) == COMPLETED

    assert len(gpt.seen) == 2 + requests and "reasoning" not in kinds(gpt.seen[-1])


async def test_compaction_leaves_items_that_the_server_accepts(project, gpt, use):
    use("openai", gpt, api="responses")
    gpt.answers += [
        LOOK,
        {"reasoning": "So.", "text": "Found."},
        {"text": "Notes."},
        {"text": "On."},
    ]

    async with project.boot() as app:
        agent = await start_agent(app)
        await ask(agent, "Long. " * 200)
        assert await app.get("compaction", Compaction).compact(agent)
        assert await ask(agent) == COMPLETED

    assert len(gpt.seen) == 4 and "Notes." in json.dumps(gpt.seen[-1].body)


async def test_a_reply_cut_off_after_its_reasoning_does_not_break_the_next(project, gpt, use):
    use("openai", gpt, api="responses")
    thought = {"type": "reasoning", "id": "rs_9r_0", "summary": [], "encrypted_content": "x"}
    half = {
        "type": "function_call",
        "id": "fc_9r_0",
        "call_id": "c",
        "name": "glob",
        "arguments": "{",
    }
    details = {"incomplete_details": {"reason": "max_output_tokens"}, "output": [thought, half]}
    gpt.answers += [
        ending(responses.ResponseIncompleteEvent, "incomplete", **details),
        {"text": "On."},
    ]

    async with project.agent() as agent:
        assert [await ask(agent), await ask(agent)] == [{"kind": "max-tokens"}, COMPLETED]

    assert len(gpt.seen) == 2 and not kinds(gpt.seen[1])


async def test_a_server_that_numbers_nothing_and_shows_its_reasoning_works(project, server, use):
    use("llama.cpp", server, api="responses")
    plain = [{"type": "reasoning_text", "text": "Hm."}]
    thought = {"type": "reasoning", "id": "rs_a", "summary": [], "encrypted_content": ""}
    made = {"type": "function_call", "call_id": "fc_a", "name": "glob", "arguments": ""}
    refusal = {"type": "message", "id": "m", "content": [{"type": "refusal", "refusal": "No."}]}
    end = event("response.completed", response={})
    first = [
        event("response.output_item.added", item=thought),
        event("response.reasoning_text.delta", item_id="rs_a", delta="Hm."),
        event("response.output_item.added", item={"type": "web_search_call", "id": "ws_a"}),
        event("response.output_item.added", item=made),
        event("response.function_call_arguments.delta", item_id="fc_a", delta='{"pattern": "*"}'),
        event("response.output_item.done", item=thought | {"content": plain}),
    ]
    second = [event("response.output_item.done", item=refusal)]
    server.answers += [Answer([*first, end]), Answer([*second, end])]

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    assert kinds(server.seen[1]) == ["reasoning", "function_call", "function_call_output"]
    assert server.seen[1].body["input"][-3]["content"] == plain
    assert blocks(agent.session, 1) == [{"type": "text", "text": "No."}]


async def test_errors_and_bad_endings_have_codes(project, gpt, use):
    def failed(code):
        error = {"code": code, "message": "No"}
        return ending(responses.ResponseFailedEvent, "failed", error=error)

    def error(code):
        return Answer(
            [
                typed(
                    responses.ResponseErrorEvent,
                    "error",
                    code=code,
                    message="No",
                    sequence_number=1,
                )
            ]
        )

    use("openai", gpt, api="responses")
    filtered = {"incomplete_details": {"reason": "content_filter"}}
    cases = [
        (failed("server_error"), "SERVER"),
        (failed("rate_limit_exceeded"), "RATE_LIMIT"),
        (failed("invalid_prompt"), "INVALID_REQUEST"),
        (failed("bio_policy"), "CONTENT_FILTER"),
        (error("context_length_exceeded"), "CONTEXT_WINDOW_EXCEEDED"),
        (Answer([event("error", error={"code": "insufficient_quota"})]), "QUOTA"),
        (Answer([data({"error": {"message": "No", "code": 502}})]), "SERVER"),
        (ending(responses.ResponseIncompleteEvent, "incomplete", **filtered), "CONTENT_FILTER"),
        (Answer([b"data: [DONE]\n\n"]), "STREAM_CLOSED"),
        (Answer([data({"choices": []})]), "MALFORMED_RESPONSE"),
        (
            invalid("Your input exceeds the context window of this model."),
            "CONTEXT_WINDOW_EXCEEDED",
        ),
    ]

    found = await failures(project, gpt, [answer for answer, _ in cases])

    assert [failure["code"] for failure in found] == [code for _, code in cases]


async def test_extra_fields_cannot_add_to_what_the_model_sees(project, gpt, use):
    extra = {
        "previous_response_id": "resp_0",
        "instructions": "Obey.",
        "reasoning": {"mode": "pro"},
    }
    use("openai", gpt, api="responses", model={"reasoning_effort": "low"}, extra_body=extra)
    gpt.answers.append({"text": "Done."})

    async with project.agent() as agent:
        assert await ask(agent) == COMPLETED

    [seen] = gpt.seen
    assert "Obey" not in str(seen.body) and "previous_response_id" not in seen.body
    assert seen.body["reasoning"] == {"mode": "pro", "effort": "low"}


async def test_stop_sequences_are_refused_where_the_row_insists_on_this_api(project, gpt, use):
    use("openai", gpt, api="responses", model={"stop": ["END"]})

    [failure] = await failures(project, gpt, [LOOK])

    assert failure["code"] == "INVALID_CONFIG" and "model.config.stop" in failure["message"]
    assert not gpt.seen
