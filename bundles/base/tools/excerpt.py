"""The head and the tail of a text that is too long to show."""

import re

_CONTINUATION = re.compile(rb"[\x80-\xbf]{0,3}")


def excerpt(head: bytes, tail: bytes, notice: str, max_bytes: int) -> str:
    """Join the start of `head`, a notice and the end of `tail`, within `max_bytes` of UTF-8."""
    middle = f"\n[{notice}]\n"
    half = max(0, max_bytes - len(middle.encode(errors="replace"))) // 2
    if split := _CONTINUATION.match(tail):
        tail = tail[split.end() :]
    # Undecodable bytes grow when they are replaced, so the cut comes after that.
    head, tail = (part.decode(errors="replace").encode() for part in (head, tail))
    start, end = head[:half], tail[max(0, len(tail) - half) :]
    return start.decode(errors="ignore") + middle + end.decode(errors="ignore")


def saved_notice(size: int, path: str) -> str:
    return f"The middle is left out. All {size} bytes are in {path}; use grep or read on it."
