"""Adds up the tokens that a session's model has reported, and spells them for people."""

from collections.abc import Iterable, Mapping

from ..session import Event

__all__ = ["context_tokens", "describe_usage", "total_usage"]

_INPUT_KEYS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")
_REPORTING_TYPES = ("assistant/message", "compaction/summary")


def total_usage(events: Iterable[Event]) -> dict[str, int]:
    """Sum the usage of replies and of compaction's summaries, under the keys of `Usage`.

    A key that no event reports is absent, so the total of no reports is empty.
    """
    total: dict[str, int] = {}
    for event in events:
        if event.type in _REPORTING_TYPES:
            for key, tokens in event.data.get("usage", {}).items():
                total[key] = total.get(key, 0) + tokens
    return total


def context_tokens(usage: Mapping[str, int]) -> int:
    """How much of the context window one reply's usage fills: all of its input and output."""
    return _input_tokens(usage) + usage.get("outputTokens", 0)


def describe_usage(usage: Mapping[str, int]) -> str:
    """Spell usage as "1,200 tokens in (800 cached), 45 out"."""
    cached = usage.get("cacheReadTokens")
    aside = f" ({cached:,} cached)" if cached else ""
    return f"{_input_tokens(usage):,} tokens in{aside}, {usage.get('outputTokens', 0):,} out"


def _input_tokens(usage: Mapping[str, int]) -> int:
    return sum(usage.get(key, 0) for key in _INPUT_KEYS)
