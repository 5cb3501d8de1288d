"""A unified diff for front ends, bounded in size and in the time that it takes."""

import re

CONTEXT = 3
MAX_LINES = 1000
MAX_CHARACTERS = 20_000


def unified_diff(name: str, before: str | None, after: str) -> str:
    """Compare two texts. `before` is None for a new file."""
    import difflib

    old, new = _lines(before or ""), _lines(after)
    # difflib is quadratic at worst, so it sees only the start of the part that differs.
    skipped = max(0, _shared(old, new) - CONTEXT)
    old, new = old[skipped:], new[skipped:]
    if (same := _shared(old[::-1], new[::-1]) - 2 * CONTEXT) > 0:
        old, new = old[:-same], new[:-same]
    source = "/dev/null" if before is None else name
    text = ""
    for line in difflib.unified_diff(old[:MAX_LINES], new[:MAX_LINES], source, name, n=CONTEXT):
        if line.startswith("@@"):
            line = re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + skipped), line)
        text += line if line.endswith("\n") else line + "\n\\ No newline at end of file\n"
        if len(text) > MAX_CHARACTERS:
            break
    if len(text) > MAX_CHARACTERS or max(len(old), len(new)) > MAX_LINES:
        return text[:MAX_CHARACTERS].removesuffix("\n") + "\n\\ The diff is cut here\n"
    return text


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines are the same from the start."""
    differing = (i for i, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(differing, min(len(old), len(new)))
