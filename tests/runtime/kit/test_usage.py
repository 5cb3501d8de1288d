from tackroom.runtime.kit.usage import context_tokens, describe_usage, total_usage
from tackroom.runtime.session import Event

USAGE = {
    "inputTokens": 1000,
    "outputTokens": 40,
    "cacheReadTokens": 2000,
    "cacheWriteTokens": 300,
    "reasoningTokens": 5,
}


def test_replies_and_summaries_are_summed_and_nothing_else_is():
    small = {"inputTokens": 1, "outputTokens": 2}
    events = [
        Event("assistant/message", 0, 0, {"usage": USAGE}),
        Event("assistant/message", 1, 0, {}),
        Event("compaction/summary", 2, 0, {"usage": small}),
        Event("acme/meter", 3, 0, {"usage": small}),
    ]
    assert total_usage(events) == {**USAGE, "inputTokens": 1001, "outputTokens": 42}
    assert total_usage(events[1:2]) == {}


def test_reasoning_is_part_of_the_output_and_the_cache_part_of_the_input():
    assert context_tokens(USAGE) == 3340
    assert describe_usage(USAGE) == "3,300 tokens in (2,000 cached), 40 out"
    assert describe_usage({"inputTokens": 7, "cacheReadTokens": 0}) == "7 tokens in, 0 out"
