"""A unified diff for front ends, bounded in size and in the time that it takes.

difflib is quadratic at worst. So the hunks are found in one pass, and it sees each by itself.
"""

import re
from collections.abc import Iterator

CONTEXT = 3
GAP = 2 * CONTEXT + 1  # So many equal lines end a hunk.
MAX_HUNK_LINES = 1000
MAX_SEARCH_LINES = 100_000
MAX_CHARACTERS = 20_000


def unified_diff(name: str, before: str | None, after: str) -> str:
    """Compare two texts. `before` is None for a new file."""
    old, new = _lines(before or ""), _lines(after)
    if old == new:
        return ""
    text = f"--- {'/dev/null' if before is None else name}\n+++ {name}\n"
    for removed, added in _changes(old, new, GAP):
        is_long = max(len(removed), len(added)) > MAX_HUNK_LINES
        for line in _hunk(old, new, removed[:MAX_HUNK_LINES], added[:MAX_HUNK_LINES], is_long):
            text += line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"
        if is_long or len(text) > MAX_CHARACTERS:
            return text[:MAX_CHARACTERS].removesuffix("\n") + "\n\\ The diff is cut here\n"
    return text


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _changes(old: list[str], new: list[str], gap: int) -> Iterator[tuple[range, range]]:
    """The lines of each change on both sides. One ends where `gap` lines in a row are equal."""
    left = right = 0
    while left < len(old) or right < len(new):
        if left < len(old) and right < len(new) and old[left] == new[right]:
            left, right = left + 1, right + 1
            continue
        left_end, right_end = _next_agreement(old, new, left, right, gap)
        yield range(left, left_end), range(right, right_end)
        left, right = left_end, right_end


def _next_agreement(
    old: list[str], new: list[str], left: int, right: int, gap: int
) -> tuple[int, int]:
    """The nearest places from which both have the same `gap` lines, or the same ending."""
    seen_old: dict[tuple[str, ...], int] = {}
    seen_new: dict[tuple[str, ...], int] = {}
    for step in range(MAX_SEARCH_LINES):
        in_old, in_new = min(left + step, len(old)), min(right + step, len(new))
        old_run, new_run = tuple(old[in_old : in_old + gap]), tuple(new[in_new : in_new + gap])
        if old_run == new_run:
            return in_old, in_new
        if old_run in seen_new:
            return in_old, seen_new[old_run]
        if new_run in seen_old:
            return seen_old[new_run], in_new
        seen_old.setdefault(old_run, in_old)
        seen_new.setdefault(new_run, in_new)
    return len(old), len(new)


def _steps(before: list[str], after: list[str]) -> Iterator[tuple[range, range]]:
    """The changes within one hunk.

    From 200 lines on, difflib does not match a frequent line, such as a blank one. So whatever it
    calls changed is searched for equal lines once more.
    """
    import difflib

    matcher = difflib.SequenceMatcher(None, before, after)
    for kind, left, left_end, right, right_end in matcher.get_opcodes():
        if kind != "equal":
            for gone, came in _changes(before[left:left_end], after[right:right_end], 1):
                yield _moved(gone, left), _moved(came, right)


def _moved(lines: range, offset: int) -> range:
    return range(lines.start + offset, lines.stop + offset)


def _hunk(old: list[str], new: list[str], removed: range, added: range, is_cut: bool) -> list[str]:
    before, after = old[removed.start : removed.stop], new[added.start : added.stop]
    steps = list(_steps(before, after))
    if is_cut and len(steps) > 1:
        steps.pop()  # These lines may have their match beyond the cut.
    leading = old[max(0, removed.start - CONTEXT) : removed.start]
    lines, done = [f" {line}" for line in leading], 0
    for gone, came in steps:
        lines += [f" {line}" for line in before[done : gone.start]]
        lines += [f"-{before[index]}" for index in gone]
        lines += [f"+{after[index]}" for index in came]
        done = gone.stop
    if not is_cut:
        lines += [f" {line}" for line in old[removed.start + done : removed.stop + CONTEXT]]
    old_span = _span(removed.start - len(leading), sum(line[0] != "+" for line in lines))
    new_span = _span(added.start - len(leading), sum(line[0] != "-" for line in lines))
    return [f"@@ -{old_span} +{new_span} @@\n", *lines]


def _span(start: int, length: int) -> str:
    if length == 1:
        return str(start + 1)
    return f"{start + 1 if length else start},{length}"
