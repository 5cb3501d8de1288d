"""The composed rows as YAML, with each value's origin in a comment."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from ..model.origins import Origin
from ..model.values import Map, Seq
from ..passes.rows import Row
from .text import paint, paint_layer, spell, width

_COMMENT_COLUMN = 48
_HASH = paint("#", "dim")


def render_dump(rows: Iterable[Row]) -> Iterator[str]:
    """A value that has no comment was written with its row."""
    for row in rows:
        if not row.parent:
            yield from _RowLines(row, "").lines


class _RowLines:
    def __init__(self, row: Row, indent: str) -> None:
        self.lines: list[str] = []
        self._defaults = {edit.origin for edit in row.edits if edit.op == "default"}
        self._add(f"{indent}- id: {paint(spell(row.id), 'name')}", row.introduced)
        inserted = next(edit.value for edit in reversed(row.edits) if edit.op == "insert")
        is_group = row.is_group
        for key, value in row.fields.items():
            if value != {} and not (is_group and key == "config"):
                self._entry(row.fields, key, inserted, indent + "  ")
        if is_group:
            self._add(f"{indent}  config:" if row.children else f"{indent}  config: []")
            for child in row.children.values():
                self.lines += _RowLines(child, indent + "    ").lines

    def _entry(
        self, holder: Map, key: str, inserted: Any, indent: str, quiet: bool = False
    ) -> None:
        """`inserted` is what the row's insert wrote in the holder's place.

        If `quiet`, a comment above has said that all of the holder is a default.
        """
        value, head = holder[key], indent + _key(key)
        was_inserted = isinstance(inserted, Map) and inserted.at.get(key) is holder.at[key]
        origin = None if was_inserted or quiet else holder.at[key]
        if isinstance(value, Map) and value:
            is_default = origin in self._defaults
            self._add(head, origin if is_default else None)
            inner = inserted.get(key) if isinstance(inserted, Map) else None
            for inner_key in value:
                self._entry(value, inner_key, inner, indent + "  ", quiet=is_default)
        elif isinstance(value, Seq) and _is_mixed(value):
            self._add(head)
            for item, place in zip(value, value.at, strict=True):
                self._add(f"{indent}  - {paint(spell(item))}", place)
        elif isinstance(value, Seq) and len(spell(value)) > 60:
            self._add(head, origin)
            for item in value:
                self._add(f"{indent}  - {paint(spell(item))}")
        else:
            self._add(f"{head} {paint(spell(value))}", origin)

    def _add(self, text: str, origin: Origin | None = None) -> None:
        if origin:
            is_default = origin in self._defaults
            layer = paint("default", "dim") if is_default else paint_layer(origin.layer)
            gap = " " * max(2, _COMMENT_COLUMN - width(text))
            text = f"{text}{gap}{_HASH} {layer} {paint(origin.place, 'dim')}"
        self.lines.append(text)


@lru_cache(maxsize=1024)
def _key(key: str) -> str:
    return f"{paint(spell(key))}:"


def _is_mixed(items: Seq) -> bool:
    return bool(items) and items.at[0].source is not items.at[-1].source
