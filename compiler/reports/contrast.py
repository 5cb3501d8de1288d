"""Two values on one line, so that what differs can be seen."""

from collections import Counter
from typing import Any

from .text import spell

_ROOM = 120
_CONTEXT = 20


def contrast(before: Any, after: Any) -> str:
    """Of long values it leaves out only what they share, so no change is hidden."""
    old, new = spell(before), spell(after)
    if len(old) + len(new) <= _ROOM:
        return f"{old} -> {new}"
    if isinstance(before, list) and isinstance(after, list):
        was, now = Counter(map(spell, before)), Counter(map(spell, after))
        if moves := [*(f"+ {item}" for item in now - was), *(f"- {item}" for item in was - now)]:
            return ", ".join(moves)
    head = _spare(old, new)
    tail = _spare(old[head:][::-1], new[head:][::-1])
    start, end = "..." if head else "", "..." if tail else ""
    return " -> ".join(start + text[head : len(text) - tail] + end for text in (old, new))


def _spare(old: str, new: str) -> int:
    """How much of the start that two texts share can be left out."""
    unequal = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    shared = next(unequal, min(len(old), len(new)))
    return max(0, shared - _CONTEXT)
