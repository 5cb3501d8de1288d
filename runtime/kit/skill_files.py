"""The text of a skill or a command, read alike by `check` and by the plugin that serves it.

These files are written for many agents, so what has one plain meaning is taken even if it breaks
a rule. The runtime holds no YAML parser: the caller brings one.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import NamedTuple

from .text import decode

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "SKILL_FILE",
    "Page",
    "Skill",
    "read_page",
    "read_skill",
    "slug",
]

SKILL_FILE = "SKILL.md"
MAX_BYTES = 2**20
MAX_DEPTH = 6  # Of the folders between a root and a skill's file.

# Gives a document with every scalar as text, or None if it is not YAML.
Parser = Callable[[str], object]

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"^([\w-]+)[ \t]*:", re.MULTILINE)
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}


class Page(NamedTuple):
    """A Markdown file. `lines` has the line of each key. `is_yaml` is false if it was mended."""

    fields: Mapping[str, object]
    lines: Mapping[str, int]
    body: str
    body_line: int
    is_yaml: bool = True


class Skill(NamedTuple):
    """`hint` tells the user which arguments it takes."""

    name: str
    description: str
    for_model: bool
    for_user: bool
    hint: str
    body: str


def read_page(data: bytes, parse: Parser) -> Page:
    """Raises `ValueError`. A file without front matter has no fields."""
    if len(data) > MAX_BYTES:
        raise ValueError("it is larger than 1 MiB")
    text = re.sub(r"\r\n?", "\n", decode(data, "replace"))
    found = _FRONT_MATTER.match(text)
    if not found and re.match(r"\s*---[ \t]*\n[\w-]+:", text):
        raise ValueError("its front matter lacks the closing line of `---`")
    start = found.end() if found else 0
    body = text[start:].lstrip()
    body_line = text.count("\n", 0, len(text) - len(body)) + 1
    if not found:
        return Page({}, {}, body.rstrip(), body_line)
    keys = _KEY.finditer(text, *found.span(1))
    lines = {key[1]: text.count("\n", 0, key.start()) + 1 for key in keys}
    fields = parse(found[1])
    if isinstance(fields, dict):
        return Page(fields, lines, body.rstrip(), body_line)
    return Page(_key_by_key(found[1], parse), lines, body.rstrip(), body_line, is_yaml=False)


def _key_by_key(front_matter: str, parse: Parser) -> dict[str, object]:
    """A value that is not YAML, as `Use when: asked` is not, counts as the text that it is."""
    fields: dict[str, object] = {}
    _, *parts = _KEY.split(front_matter)
    for key, written in zip(parts[::2], parts[1::2], strict=True):
        entry = parse(f"{key}: {written}")
        fields |= entry if isinstance(entry, dict) else {key: written.strip()}
    return fields


def read_skill(page: Page, path: PurePath, *, is_command: bool = False) -> Skill:
    """Raises a `ValueError` that says what is wrong.

    A command is only for the user. Its file names it, and it needs no front matter.
    """
    fields = page.fields
    if not fields and not is_command:
        raise ValueError("it must start with front matter between two lines of `---`")
    name = slug(path.parent.name if path.name == SKILL_FILE else path.stem)
    if isinstance(given := fields.get("name"), str) and not is_command:
        name = slug(given) or name
    if not name:
        raise ValueError("it needs a `name`")
    description = fields.get("description")
    if is_command and not (description and isinstance(description, str)):
        description = page.body.partition("\n")[0].lstrip("# ") or name
    if not isinstance(description, str) or not description.strip():
        raise ValueError("it needs a `description`, as text")
    hint = fields.get("argument-hint", "")
    return Skill(
        name=name,
        description=" ".join(description.split()),
        for_model=not _flag(fields, "disable-model-invocation", "false") and not is_command,
        for_user=_flag(fields, "user-invocable", "true"),
        hint=f"[{', '.join(map(str, hint))}]" if isinstance(hint, list) else str(hint),
        body=page.body,
    )


def slug(text: str) -> str:
    """`Brand Guidelines` gives `brand-guidelines`."""
    return re.sub(r"\W+", "-", text.lower()).strip("-")


def _flag(fields: Mapping[str, object], key: str, default: str) -> bool:
    value = str(fields.get(key, default)).lower()
    if value not in _FLAGS:
        raise ValueError(f"`{key}` must be true or false")
    return _FLAGS[value]
