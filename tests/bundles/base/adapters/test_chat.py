"""Chat completions: what each dialect sends, and how streams are read."""

import json
import re
from pathlib import Path

import pytest

from support import REPOSITORY, ask, call, calls, logged, results
from tackroom.runtime.session import user_message

from .servers import DONE, Answer, chat, data, delta, fragment, refuse

pytestmark = pytest.mark.anyio
STREAMS = Path(__file__).with_name("streams")
GLOB = '{"pattern": "*.py"}'


def blocks(session, number=0):
    return logged(session, "assistant/message")[number]["message"]["content"]


def assistants(seen):
    return [message for message in seen.body["messages"] if message["role"] == "assistant"]


async def test_deepseek_runs_tools_against_the_strict_server_on_one_key(project, serve):
    (project.workspace / "a.txt").write_text("héllo\u2028wörld")
    first = {"reasoning": "Look first.", **calls(call("read", file_path="a.txt"))}
    server = serve([first, {"text": "It says héllo\u2028\x85 😀", "chunks": 9}])

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    assert blocks(agent.session, 1) == [{"type": "text", "text": "It says héllo\u2028\x85 😀"}]
    body = server.records[1]["body"]
    assert (body["model"], body["max_tokens"]) == ("deepseek-flash", 256_000)
    assert (body["thinking"], body["reasoning_effort"]) == ({"type": "enabled"}, "high")
    assert body["stream_options"] == {"include_usage": True}
    asked, answered = body["messages"][-2:]
    assert (asked["content"], asked["reasoning_content"]) == ("", "Look first.")
    assert answered["tool_call_id"] == asked["tool_calls"][0]["id"]
    assert logged(agent.session, "request/context")[0]["contextWindow"] == 1_000_000
    usage, prompt = (
        logged(agent.session, "assistant/message")[1]["usage"],
        server.records[1]["size"],
    )
    assert usage["inputTokens"] + usage["cacheReadTokens"] == prompt // 4


async def test_a_stream_recorded_from_llama_cpp_gives_its_call_and_usage(project, server, use):
    use("llama.cpp", server)
    server.answers += [Answer([(STREAMS / "llama-cpp-tool-call.sse").read_bytes()]), DONE]

    async with project.agent() as agent:
        await ask(agent)

    [block] = blocks(agent.session)
    assert (block["id"], block["name"]) == ("c2MPBNluvdp500qPCMtyf9n7HB1IFBFc", "get_weather")
    assert list(json.loads(block["arguments"])) == ["city"]
    usage = logged(agent.session, "assistant/message")[0]["usage"]
    assert usage == {"inputTokens": 1, "outputTokens": 31, "cacheReadTokens": 211}
    assert "authorization" not in server.seen[0].headers


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n"])
async def test_events_survive_a_bom_any_line_end_and_a_cut_at_every_byte(project, server, use, end):
    use("deepseek", server)
    joined = b'data: {"choices": [{"delta":\ndata: {"content": "!"}}]}\n\n'
    stream = b"".join(chat(delta(content="é\u2028😀"), b"id: 1\n\n: ping\n\n", joined).pieces)
    stream = b"\xef\xbb\xbf" + stream.replace(b"\n", end)
    server.answers.append(Answer([bytes([byte]) for byte in stream]))

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    assert blocks(agent.session) == [{"type": "text", "text": "é\u2028😀!"}]


FRAGMENTS = {
    "later null or empty id and name": (
        [fragment(0, "a", "glob", '{"x"'), fragment(0, None, None, ":"), fragment(0, "", "", "1}")],
        [("a", '{"x":1}')],
    ),
    "id and name on every fragment": (
        [fragment(0, "a", "glob", '{"x":'), fragment(0, "a", "glob", "{}}")],
        [("a", '{"x":{}}')],
    ),
    "all with index 0": (
        [fragment(0, "a", "glob", "{}"), fragment(0, "b", "glob", "{"), fragment(arguments="}")],
        [("a", "{}"), ("b", "{}")],
    ),
    "interleaved": (
        [fragment(0, "a", "glob", "["), fragment(1, "b", "glob", "{}"), fragment(0, arguments="]")],
        [("a", "[]"), ("b", "{}")],
    ),
    "no index, object arguments and none": (
        [fragment(None, "a", "glob", {"x": 1}), fragment(None, "b", "glob")],
        [("a", '{"x": 1}'), ("b", "{}")],
    ),
    "name after the id": ([fragment(0, "a"), fragment(0, None, "glob", "{}")], [("a", "{}")]),
}


@pytest.mark.parametrize(("pieces", "expected"), FRAGMENTS.values(), ids=FRAGMENTS)
async def test_fragments_join_into_the_right_calls(project, server, use, pieces, expected):
    use("ollama", server)
    server.answers += [chat(*pieces, delta("stop")), DONE]

    async with project.agent() as agent:
        await ask(agent)

    made = [(block["id"], block["name"], block["arguments"]) for block in blocks(agent.session)]
    assert made == [(call_id, "glob", arguments) for call_id, arguments in expected]
    assert len(results(agent.session)) == len(expected)


async def test_missing_and_repeated_call_ids_are_made_distinct(project, server, use):
    use("ollama", server)
    labels = [(0, "call_0"), (0, "call_0"), (1, "call_0"), (2, None), (2, None)]
    reply = chat(*(fragment(index, given, "glob", GLOB) for index, given in labels))
    server.answers += [reply, reply, DONE]

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    ids = [made["callId"] for made in logged(agent.session, "tool/call")]
    assert ids[0] == "call_0" and all(ids) and len(set(ids)) == 10


async def test_bad_arguments_stay_raw_in_the_log_and_are_valid_on_the_wire(project, server, use):
    use("deepseek", server)
    raw = ['{"pattern": "*.p', "[1]", '{"a": NaN}', r'{"a": "\ud83d"}', '{ "pattern" : "x" }']
    pieces = [fragment(n, f"c{n}", "no such.tool", text) for n, text in enumerate(raw)]
    server.answers += [chat(*pieces), DONE]

    async with project.agent() as agent:
        await ask(agent)

    assert [block["arguments"] for block in blocks(agent.session)] == raw
    sent = [made["function"] for made in assistants(server.seen[1])[0]["tool_calls"]]
    assert [f["arguments"] for f in sent] == ["{}", "{}", "{}", '{"a":"\ufffd"}', raw[-1]]
    assert {f["name"] for f in sent} == {"no_such_tool"}


async def test_a_split_emoji_is_joined_and_a_truncated_one_is_replaced(project, server, use):
    use("deepseek", server)
    halves = [rb"\ud83d", rb"\ude00 \ud83d"]
    pieces = [b'data: {"choices": [{"delta": {"content": "%b"}}]}\n\n' % half for half in halves]
    server.answers += [chat(*pieces), DONE]

    async with project.agent() as agent:
        await ask(agent)
        assert await ask(agent) == {"kind": "completed"}

    assert assistants(server.seen[1])[0]["content"] == "😀 \ufffd"


@pytest.mark.parametrize(
    ("provider", "came", "returned"),
    [
        ("deepseek", ["reasoning"], "reasoning_content"),
        ("vllm", ["reasoning"], "reasoning"),
        ("vllm", ["reasoning", "reasoning_content"], "reasoning_content"),
    ],
)
async def test_reasoning_is_read_under_either_name_and_passed_back(
    project, server, use, provider, came, returned
):
    use(provider, server)
    server.answers += [chat(delta(**dict.fromkeys(came, "Hm.")), delta(content="Yes.")), DONE]

    async with project.agent() as agent:
        await ask(agent)
        await ask(agent)

    assert assistants(server.seen[1]) == [{"role": "assistant", "content": "Yes.", returned: "Hm."}]


async def test_another_providers_reasoning_and_empty_replies_are_not_sent(project, server, use):
    use("deepseek", server)
    thought = delta(reasoning_content="Hm.")
    cut_call = chat(fragment(0, "a", "glob", "{"), delta("length"))
    server.answers += [chat(thought), cut_call, chat(thought, delta(content="Yes.")), DONE]
    async with project.agent() as agent:
        ends = [(await ask(agent))["kind"] for _ in range(3)]

    use("openai", server)
    async with project.agent(resume=agent.session.id) as agent:
        await ask(agent)

    assert ends == ["completed", "max-tokens", "completed"]
    only_thought = {"role": "assistant", "content": "", "reasoning_content": "Hm."}
    assert assistants(server.seen[2]) == [only_thought]
    assert assistants(server.seen[3]) == [{"role": "assistant", "content": "Yes."}]


async def test_openrouter_gets_its_reasoning_details_back_whole(project, server, use):
    use("openrouter", server)
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "index": 1, "data": "xyz"}
    first = chat(
        b": OPENROUTER PROCESSING\n\n",
        delta(reasoning="One ", reasoning_details=[text | {"text": "One ", "signature": ""}]),
        delta(reasoning="two", reasoning_details=[text | {"text": "two"}]),
        delta(content="Yes.", reasoning_details=[text | {"signature": "sig"}, sealed]),
    )
    server.answers += [first, chat(delta(content="No.", reasoning_details=[])), DONE]

    async with project.agent() as agent:
        for _ in range(3):
            await ask(agent)

    whole = text | {"text": "One two", "signature": "sig"}
    assert [m["reasoning_details"] for m in assistants(server.seen[2])] == [[whole, sealed], []]


@pytest.mark.parametrize(
    ("model", "config", "is_marked"),
    [
        ("anthropic/claude-sonnet-5.5", {}, True),
        ("anthropic/claude-sonnet-5.5", {"cache": False}, False),
        ("~anthropic/claude-sonnet-latest", {}, True),
        ("qwen/qwen3-coder", {}, False),
    ],
)
async def test_claude_through_openrouter_is_cached(project, server, use, model, config, is_marked):
    use("openrouter", server, model={"model": model}, **config)
    server.answers.append(DONE)

    async with project.agent() as agent:
        await ask(agent)

    assert server.seen[0].body.get("cache_control") == (
        {"type": "ephemeral"} if is_marked else None
    )


@pytest.mark.parametrize(
    ("model", "marked"), [("anthropic/claude-3-haiku", [True, False, False]), ("qwen", [False] * 2)]
)
async def test_a_refused_cache_field_is_left_out_from_then_on(project, server, use, model, marked):
    use("openrouter", server, model={"model": model})
    said = "No endpoints found that support Anthropic automatic caching (top-level cache_control)."
    server.answers += [refuse(404, {"error": {"message": said}}), DONE, DONE]

    async with project.agent() as agent:
        await ask(agent)
        assert await ask(agent) == {"kind": "completed"}

    assert ["cache_control" in seen.body for seen in server.seen] == marked


async def test_each_servers_way_to_end_a_good_reply_is_accepted(project, server, use):
    use("vllm", server)
    some = delta(content="Some")
    ends = {"eos": "completed", "STOP": "completed", "model_length": "max-tokens"}
    server.answers += [*(chat(some, delta(word)) for word in ends), Answer([some, delta("stop")])]

    async with project.agent() as agent:
        found = [(await ask(agent))["kind"] for _ in range(4)]

    assert found == [*ends.values(), "completed"]


async def test_content_may_be_a_list_of_parts(project, server, use):
    use("vllm", server)
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    cited = [{"type": "text", "text": "Yes"}, {"type": "reference", "reference_ids": [1]}]
    server.answers.append(chat(delta(content=[thought]), delta(content=cited), delta(content=".")))

    async with project.agent() as agent:
        assert await ask(agent) == {"kind": "completed"}

    found = [(block["type"], block["text"]) for block in blocks(agent.session)]
    assert found == [("reasoning", "Hm."), ("text", "Yes.")]


async def test_a_calls_extra_content_goes_back_whichever_fragment_had_it(project, server, use):
    use("vllm", server)
    signed = {"gateway": {"signature": "abc"}}
    late = delta(tool_calls=[{"index": 0, "extra_content": signed}])
    server.answers += [chat(fragment(0, None, "glob", GLOB), late, fragment(1, "b", "glob")), DONE]

    async with project.agent() as agent:
        await ask(agent)

    sent = assistants(server.seen[1])[0]["tool_calls"]
    assert [made.get("extra_content") for made in sent] == [signed, None]


async def test_openai_usage_is_disjoint_and_a_refusal_is_text(project, server, use):
    use("openai", server)
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
        "completion_tokens_details": {"reasoning_tokens": 5},
    }
    server.answers.append(chat(delta(refusal="No."), data({"choices": [], "usage": usage})))

    async with project.agent() as agent:
        await ask(agent)

    assert blocks(agent.session) == [{"type": "text", "text": "No."}]
    assert logged(agent.session, "assistant/message")[0]["usage"] == {
        "inputTokens": 10,
        "outputTokens": 20,
        "cacheReadTokens": 60,
        "cacheWriteTokens": 30,
        "reasoningTokens": 5,
    }


SWITCHED_OFF = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}
DIALECTS = {
    "deepseek": {"max_tokens": 64, "thinking": {"type": "disabled"}},
    "openai": {"max_completion_tokens": 64, "reasoning_effort": "none"},
    "openrouter": {"max_tokens": 64, "reasoning": {"effort": "none"}},
    "gemini": {"max_tokens": 64, "reasoning_effort": "none"},
    "ollama": {"max_tokens": 64, "reasoning_effort": "none"},
    "vllm": {"max_tokens": 64, **SWITCHED_OFF},
    "llama.cpp": {"max_tokens": 64, **SWITCHED_OFF},
}


@pytest.mark.parametrize("provider", DIALECTS)
async def test_each_dialect_spells_the_cap_and_thinking_off(project, server, use, provider):
    use(provider, server, model={"reasoning_effort": "off", "max_tokens": 64, "temperature": 0})
    server.answers.append(DONE)

    async with project.agent() as agent:
        await ask(agent)

    shared = ("messages", "tools", "stream", "stream_options")
    rest = {key: value for key, value in server.seen[0].body.items() if key not in shared}
    assert rest == {"model": "m", "temperature": 0, **DIALECTS[provider]}


async def test_off_becomes_the_least_thinking_that_the_model_accepts(project, server, use):
    use("openai", server, model={"reasoning_effort": "off"})
    refused = refuse(400, {"error": {"message": "Unrecognized argument: reasoning_effort"}})
    server.answers += [refused, refused, DONE, DONE]

    async with project.agent() as agent:
        assert [await ask(agent), await ask(agent)] == [{"kind": "completed"}] * 2

    assert [s.body.get("reasoning_effort") for s in server.seen] == ["none", "low", None, None]


async def test_an_effort_that_the_provider_lacks_fails_before_any_request(project, server, use):
    use("deepseek", server, model={"reasoning_effort": "medium"})

    async with project.agent() as agent:
        failure = (await ask(agent))["failure"]

    assert failure["code"] == "UNSUPPORTED_REASONING_EFFORT"
    assert "off, low, high, max" in failure["message"] and not server.seen


async def test_extra_fields_and_headers_are_sent_but_replace_nothing_logged(project, server, use):
    extra = {"top_k": 5, "model": "x", "messages": [], "chat_template_kwargs": {"a": 1}}
    use("vllm", server, model={"reasoning_effort": "off"}, extra_body=extra, headers={"X-A": "b"})
    server.answers.append(DONE)

    async with project.agent() as agent:
        await ask(agent)

    [seen] = server.seen
    assert (seen.body["top_k"], seen.body["model"], seen.headers["x-a"]) == (5, "m", "b")
    assert seen.body["chat_template_kwargs"] == {"a": 1, **SWITCHED_OFF["chat_template_kwargs"]}
    assert seen.body["messages"]


async def test_user_messages_in_a_row_are_joined_for_chat_templates(project, server, use):
    use("llama.cpp", server)
    server.answers.append(DONE)

    async with project.agent() as agent:
        agent.inject(user_message('A "quoted" note\\', plugin="acme"))
        await ask(agent, "Go.")

    system, user = server.seen[0].body["messages"]
    assert (system["role"], user["role"]) == ("system", "user")
    assert 'A "quoted" note\\\n\nGo.' in user["content"]


def test_each_documented_switch_of_provider_compiles(project):
    page = (REPOSITORY / "docs/bundles/models.md").read_text(encoding="utf-8")
    switches, own_row = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)

    for patch in [*switches.splitlines(), own_row]:
        project.patch(patch)
        assert not project.compile().diagnostics, patch
