"""Differences for a terminal, and for a pull request."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..reading.credentials import mask_content
from .difference import MODEL, OTHER, SECURITY, Difference
from .text import count, markdown, markdown_table, paint, paint_layer, table

if TYPE_CHECKING:
    from .unified import Excerpt, Excerpts

_HEADINGS = {
    SECURITY: "Security changes",
    MODEL: "Changes to what the model reads",
    OTHER: "Other changes",
}
_TITLES = {
    SECURITY: ("Security", "warning"),
    MODEL: ("What the model reads", "note"),
    OTHER: ("Other", "name"),
}
_MARKS = {"added": "+", "removed": "-"}
_STYLES = {"+": "added", "-": "removed", "@": "dim"}
_BRIEF = 160
_MOST_FILES = 100  # Each file that the model reads is a row, and a bundle may bring thousands.


def diff_text(
    differences: Sequence[Difference], excerpts: "Excerpts | None" = None
) -> Iterator[str]:
    for rank, title in _TITLES.items():
        listed = [difference for difference in differences if difference.rank == rank]
        if listed and (rank != OTHER or len(listed) < len(differences)):
            yield paint(*title)
        lines = table([_line(difference, excerpts) for difference in listed], indent="  ")
        for difference, line in zip(listed, lines, strict=True):
            yield line
            for excerpt in excerpts.of(difference) if excerpts else ():
                yield from (f"      {text}" for text in _excerpt_text(excerpt, difference))


def _line(difference: Difference, excerpts: "Excerpts | None") -> list[str]:
    kind, origin = difference.kind, difference.origin
    return [
        paint(f"{_MARKS.get(kind, '~')} {kind}", kind if kind in _MARKS else ""),
        paint(difference.subject, "name"),
        paint(detail(difference, excerpts)),
        f"{paint_layer(origin.layer)} {paint(origin.place, 'dim')}" if origin else "",
    ]


def _excerpt_text(excerpt: "Excerpt", difference: Difference) -> Iterator[str]:
    if excerpt.name != difference.subject:
        yield paint(excerpt.name, "name")
    yield from (paint(line, _STYLES.get(line[0], "")) for line in excerpt.lines)
    if excerpt.left_out:
        yield paint(f"({excerpt.left_out})", "note")


def detail(difference: Difference, excerpts: "Excerpts | None") -> str:
    """The summary. Where the words follow, it need not hold them all, and is masked as they are."""
    summary = difference.summary
    quotes_words = difference.kind in ("field", "tool") or difference.model_reads
    if not (quotes_words and excerpts and excerpts.of(difference)):
        return summary
    keys = difference.texts[0].credential_keys
    sides = []
    for side in summary.split(" -> ", 1):
        masked = mask_content(side[: _BRIEF * 10].replace("\\n", " "), keys)
        sides.append(masked if len(masked) <= _BRIEF else f"{masked[:_BRIEF]}...")
    return " -> ".join(sides)


class Cited(NamedTuple):
    """A change as a table gives it. `profiles` are those that it reaches, among several."""

    change: Difference
    layer: str
    profiles: str = ""


def diff_markdown(differences: Sequence[Difference], excerpts: "Excerpts | None") -> Iterator[str]:
    yield f"### tackroom: {count(len(differences), 'change') if differences else 'no changes'}"
    cited = [Cited(d, f"{d.origin.layer} ({d.origin})" if d.origin else "") for d in differences]
    yield from classes_markdown(cited, excerpts)


def classes_markdown(cited: Sequence[Cited], excerpts: "Excerpts | None") -> Iterator[str]:
    """A table for each class, and below it the words."""
    for rank, heading in _HEADINGS.items():
        if not (listed := [each for each in cited if each.change.rank == rank]):
            continue
        head = ["Change", "Of", "Detail", "Layer"]
        if listed[0].profiles:
            head.append("Profiles")
        shown = listed[:_MOST_FILES] if rank == MODEL else listed
        rows = [
            (change.kind, change.subject, detail(change, excerpts), layer, profiles)[: len(head)]
            for change, layer, profiles in shown
        ]
        yield from ("", f"**{heading}**", "", *markdown_table(head, rows))
        if len(shown) < len(listed):
            yield from ("", f"**(and {len(listed) - len(shown):,} more, which `--json` lists)**")
        if excerpts:
            yield from _excerpts_markdown(shown, excerpts)


def _excerpts_markdown(cited: Sequence[Cited], excerpts: "Excerpts") -> Iterator[str]:
    unshown = 0
    for change, _, profiles in cited:
        for excerpt in excerpts.of(change):
            if not excerpt.had_room:
                unshown += 1
                continue
            title = f"{excerpt.name} ({profiles})" if profiles else excerpt.name
            yield from ("", f"In {markdown(title)}:")
            if excerpt.lines:
                runs = re.findall("`+", "\n".join(excerpt.lines))
                fence = "`" * max([3, *(len(run) + 1 for run in runs)])
                yield from ("", f"{fence}diff", *excerpt.lines, fence)
            if excerpt.left_out:
                yield from ("", f"**({excerpt.left_out})**")
    if unshown:
        yield from ("", f"**({count(unshown, 'more text')} not shown, as the report is full)**")
