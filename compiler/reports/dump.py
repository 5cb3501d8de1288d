"""The composed rows as YAML, with each value's origin in a comment."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..model.origins import Origin
from ..model.values import Map, Seq
from ..passes.rows import Row
from .text import paint, paint_layer, spell, width

Line = tuple[str, str]
_COMMENT_COLUMN = 48


def render_dump(rows: Iterable[Row]) -> Iterator[str]:
    """A value that has no comment was written with its row."""
    for row in rows:
        for text, comment in _row(row, "") if not row.parent else ():
            gap = " " * max(2, _COMMENT_COLUMN - width(text))
            yield f"{text}{gap}{comment}" if comment else text


def _row(row: Row, indent: str) -> Iterator[Line]:
    yield f"{indent}- id: {paint(spell(row.id), 'name')}", _comment(row.introduced)
    defaults = {edit.origin for edit in row.edits if edit.op == "default"}
    inserted = next(edit.value for edit in reversed(row.edits) if edit.op == "insert")

    def entry(head: str, value: Any, origin: Origin | None, first: Any, pad: str) -> Iterator[Line]:
        """`first` is what the insert wrote here; `origin` is None where that still stands."""
        note = "" if origin is None else _comment(origin, origin in defaults)
        if isinstance(value, Map) and value:
            yield head, note if origin in defaults else ""
            for key, item in value.items():
                old = first.at.get(key) if isinstance(first, Map) else None
                at = None if value.at[key] is old or origin in defaults else value.at[key]
                inner = first.get(key) if isinstance(first, Map) else None
                yield from entry(f"{pad}  {paint(spell(key))}:", item, at, inner, pad + "  ")
        elif isinstance(value, Seq) and (len(spell(value)) > 60 or _is_mixed(value)):
            yield head, "" if _is_mixed(value) else note
            for item, place in zip(value, value.at, strict=True):
                yield f"{pad}  - {paint(spell(item))}", _comment(place) if _is_mixed(value) else ""
        else:
            yield f"{head} {paint(spell(value))}", note

    for key, value in row.fields.items():
        if value != {} and not (key == "config" and row.is_group):
            at = None if row.fields.at[key] is inserted.at.get(key) else row.fields.at[key]
            yield from entry(
                f"{indent}  {paint(spell(key))}:", value, at, inserted.get(key), indent + "  "
            )
    if row.is_group:
        yield f"{indent}  config:{'' if row.children else ' []'}", ""
        for child in row.children.values():
            yield from _row(child, indent + "    ")


def _is_mixed(items: Seq) -> bool:
    return items.at[:1] != [] and items.at[0].source is not items.at[-1].source


def _comment(origin: Origin, default: bool = False) -> str:
    layer = paint("default", "dim") if default else paint_layer(origin.layer)
    return f"{paint('#', 'dim')} {layer} {paint(origin.place, 'dim')}"
