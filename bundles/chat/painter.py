"""Turns pieces into the text that goes to the terminal. All of it passes through here."""

import sys
from collections.abc import Iterable

from rich.console import Console
from rich.segment import Segment, Segments
from rich.theme import Theme

from tackroom.runtime import printable

from .markdown import Piece

# Only the terminal's own colours and no backgrounds, so that light and dark themes both work.
THEME = Theme(
    {"markdown.code": "cyan", "markdown.code_block": "none", "markdown.h1": "bold underline"}
)


class Painter:
    def __init__(self) -> None:
        self._console = Console(file=sys.stdout, theme=THEME, markup=False, emoji=False)

    def paint(self, pieces: Iterable[Piece], width: int, last: int | None = None) -> str:
        """Whole lines with colours, or only the `last` so many."""
        console, lines = self._console, list[list[Segment]]()
        options = console.options.update_width(width)
        for piece in pieces:
            drawn = [
                _clean(line) for line in console.render_lines(piece.content, options, pad=False)
            ]
            if filled := [index for index, line in enumerate(drawn) if line]:
                if not piece.continues:
                    lines.append([])
                lines += drawn[filled[0] : filled[-1] + 1]
        kept = lines[-last:] if last else lines
        with console.capture() as captured:
            console.print(Segments(s for line in kept for s in (*line, Segment.line())), crop=False)
        return captured.get()


def _clean(line: list[Segment]) -> list[Segment]:
    """Drop the padding, and escape again: Markdown decodes `&#13;` and `%1b` into controls."""
    while line and not line[-1].text.strip(" "):
        line.pop()
    if line:
        line[-1] = Segment(line[-1].text.rstrip(" "), line[-1].style)
    return [Segment(printable(segment.text), segment.style) for segment in line]
