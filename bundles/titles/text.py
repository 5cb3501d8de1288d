"""Makes titles of text that anyone may have written."""

import re

TITLE_BYTES = 80
FALLBACK_WORDS, FALLBACK_BYTES = 5, 40

_CONTROL = re.compile(
    r"(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c]*(?:\x07|\x1b\\|\x9c)?"  # Strings: OSC...
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # CSI
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]"
)


def cut(text: str, limit: int) -> str:
    """At most `limit` bytes of UTF-8, in whole characters."""
    return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore")


def clean(text: str) -> str:
    return cut(" ".join(_CONTROL.sub("", text).split()), TITLE_BYTES).rstrip()


def first_words(text: str) -> str:
    return cut(" ".join(clean(text).split()[:FALLBACK_WORDS]), FALLBACK_BYTES).rstrip()


def from_answer(text: str) -> str:
    """A model's first line, without the quotes or Markdown that it may have put around it."""
    line = text.strip().partition("\n")[0].strip().lstrip("#").strip("* ")
    if line[:1] + line[-1:] in ('""', "''", "``", "“”"):
        line = line[1:-1]
    return clean(line)
