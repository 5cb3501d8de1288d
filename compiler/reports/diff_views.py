"""Differences for a terminal, and for a pull request."""

from collections.abc import Iterator, Sequence

from .diff import Difference
from .text import count, markdown_table, paint, paint_layer, table

_MARKS = {"added": "+", "removed": "-"}


def diff_text(differences: Sequence[Difference]) -> Iterator[str]:
    security = [_line(d) for d in differences if d.security]
    others = [_line(d) for d in differences if not d.security]
    if security:
        yield from (paint("Security", "warning"), *table(security, indent="  "))
    if security and others:
        yield paint("Other", "name")
    yield from table(others, indent="  ")


def _line(difference: Difference) -> list[str]:
    kind, origin = difference.kind, difference.origin
    return [
        paint(f"{_MARKS.get(kind, '~')} {kind}", kind if kind in _MARKS else ""),
        paint(difference.subject, "name"),
        paint(difference.summary),
        f"{paint_layer(origin.layer)} {paint(origin.place, 'dim')}" if origin else "",
    ]


def diff_markdown(differences: Sequence[Difference]) -> Iterator[str]:
    yield f"### tackroom: {count(len(differences), 'change') if differences else 'no changes'}"
    for title, security in (("Security changes", True), ("Other changes", False)):
        rows = [
            (d.kind, d.subject, d.summary, f"{d.origin.layer} ({d.origin})" if d.origin else "")
            for d in differences
            if d.security is security
        ]
        if rows:
            head = ("Change", "Of", "Detail", "Layer")
            yield from ("", f"**{title}**", "", *markdown_table(head, rows))
