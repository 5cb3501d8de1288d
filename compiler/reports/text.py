"""Aligned and coloured text. Whatever a user wrote is escaped before it is painted."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import click

from tackroom.runtime.values import printable

from ..model.origins import Origin
from ..model.values import EXPRESSION, MISSING, kind_of, plain
from ..reading.scalars import core_scalar

_STYLES: dict[str, dict[str, Any]] = {
    "error": {"fg": "red", "bold": True},
    "warning": {"fg": "yellow", "bold": True},
    "note": {"fg": "cyan", "bold": True},
    "good": {"fg": "green", "bold": True},
    "name": {"bold": True},
    "dim": {"dim": True},
    "added": {"fg": "green"},
    "removed": {"fg": "red"},
    "bundle": {"fg": "blue"},
    "profile": {"fg": "green"},
    "home": {"fg": "magenta"},
    "cli": {"fg": "yellow"},
}
# What comes before and after text in each style. A dump paints far too much to ask click each time.
_CODES = {name: click.style("|", **style).split("|") for name, style in _STYLES.items()}
_BARE = re.compile(r"[\w/.][\w/.@ -]*(:[\w/.@-]+)*(?<! )")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def paint(text: object, style: str = "") -> str:
    """One line of safe text."""
    safe = str(text)
    if not safe.isprintable():
        safe = printable(safe).replace("\n", "\\n")
    if not safe or style not in _CODES:
        return safe
    start, end = _CODES[style]
    return start + safe + end


@lru_cache(maxsize=1024)
def paint_layer(name: str) -> str:
    return paint(name, name.partition(":")[0])


def whence(origin: Origin) -> list[str]:
    """Two cells: the layer, and the file and line."""
    return [paint_layer(origin.layer), paint(origin.place, "dim")]


def width(cell: str) -> int:
    return len(click.unstyle(cell) if "\x1b" in cell else cell)


def table(rows: Iterable[Sequence[str]], head: Sequence[str] = (), indent: str = "") -> list[str]:
    """Align painted cells. One overlong cell pushes only its own line."""
    body = [[paint(title, "dim") for title in head], *rows] if head else list(rows)
    widths: dict[int, int] = {}
    for row in body:
        for index, cell in enumerate(row[:-1]):
            if (size := width(cell)) <= 60:
                widths[index] = max(size, widths.get(index, 0))
    return [
        (
            indent + "  ".join(c + " " * (widths.get(i, 0) - width(c)) for i, c in enumerate(row))
        ).rstrip()
        for row in body
    ]


def spell(value: Any, limit: int | None = None) -> str:
    """A value on one line, as a patch would write it."""
    if type(value) is str:
        text = _spell_text(value)
    else:
        text = "(unset)" if value is MISSING else _spell(plain(value))
    return text if limit is None or len(text) <= limit else text[: limit - 3] + "..."


def _spell(value: Any) -> str:
    if kind := kind_of(value):
        if kind == "$secret":
            return "'***'"
        target = [value[kind], value["default"]] if "default" in value else value[kind]
        mark = "!!" if kind == EXPRESSION else "!"
        return f"{mark}{kind.removeprefix('$')} {_spell(target)}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spell(k)}: {_spell(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spell, value)) + "]"
    return _spell_text(value) if isinstance(value, str) else _encode(value)


@lru_cache(maxsize=1024)
def _spell_text(text: str) -> str:
    return text if _BARE.fullmatch(text) and _stays_text(text) else _encode(text)


def _stays_text(text: str) -> bool:
    try:
        return isinstance(core_scalar(text), str)
    except ValueError:
        return False


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int) -> str:
    if len(names) <= most + 1:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def markdown(text: object) -> str:
    """Text that stays text in a Markdown table, and mentions nobody."""
    safe = printable(str(text)).replace("\n", " ")
    for char, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("@", "@&#8203;")):
        safe = safe.replace(char, entity)
    return re.sub(r"([\\`*\[\]|~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", safe)


def markdown_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [head, ["---"] * len(head), *([markdown(cell) for cell in row] for row in rows)]
    return [f"| {' | '.join(row)} |" for row in cells]
