"""Streamed Markdown, cut into pieces that are each drawn once, so that the cost stays linear."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from tackroom.runtime import printable

PIECE_LINES = 30
PREVIEW_CHARACTERS = 4_000
PARSED_CHARACTERS = 20_000  # Parsing one huge paragraph is not linear.

_FENCE = re.compile(r"\s*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`]*$)|~{3,})")
_TABLE_RULE = re.compile(r"[ :|-]*\|[ :|-]*\n")
# rich draws neither HTML nor link definitions, so they must stay text.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.disable("reference")


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = self.text.plain.removesuffix("\n")
        yield Syntax(code, self.lexer_name, theme="ansi_dark", word_wrap=True, padding=(0, 0, 0, 2))


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # By default, the end of a long word is dropped.
            yield table


class _Markdown(markdown.Markdown):
    elements = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "table_open": _Table,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str, style: str) -> None:
        super().__init__("", style=style, hyperlinks=False)
        self.parsed = _PARSER.parse(text)


class Piece(NamedTuple):
    """Something to draw. A blank line comes before it, unless it `continues` the last one."""

    content: RenderableType
    continues: bool = False


class Stream:
    """Holds back only the block that is still growing."""

    def __init__(self, style: str = "none") -> None:
        self._style = style
        self._lines: list[str] = []
        self._partial: list[str] = []
        self._fence: re.Match[str] | None = None
        self._continues = False

    def feed(self, text: str) -> Iterator[Piece]:
        """Take more text, and give the pieces that it completes."""
        *ends, rest = text.split("\n")
        for end in ends:
            line, self._partial = "".join([*self._partial, end, "\n"]), []
            yield from self._cut_before(line)
            self._take(line)
        if rest:
            self._partial.append(rest)

    def close(self) -> Iterator[Piece]:
        if self._partial:
            yield from self.feed("\n")
        yield from self._release([], continues=False)

    def preview(self) -> Piece | None:
        """What is held back, or just its end if that is long."""
        parts = self._lines[-PREVIEW_CHARACTERS:] + self._partial[-PREVIEW_CHARACTERS:]
        text = "".join(parts)
        if len(text) > PREVIEW_CHARACTERS:
            return Piece(Text(printable(text[-PREVIEW_CHARACTERS:]), self._style))
        return self._piece(text) if text.strip() else None

    def _cut_before(self, line: str) -> Iterator[Piece]:
        lines, full = self._lines, len(self._lines) >= PIECE_LINES
        if self._fence:
            # A long code block is closed here and opened again, unless it is part of a list.
            if full and self._fence.start(1) == 0 and line.strip() and lines[-1].strip():
                yield from self._release([self._fence.string], continues=True)
        elif lines and not line[0].isspace():
            if not lines[-1].strip():
                yield from self._release([], continues=False)
            elif full:
                table_head = lines[:2] if _TABLE_RULE.fullmatch(lines[1]) else []
                yield from self._release(table_head, continues=not table_head)

    def _take(self, line: str) -> None:
        self._lines.append(line)
        if not self._fence:
            self._fence = _FENCE.match(line)
        elif (mark := line.strip()).startswith(self._fence[1]) and len(set(mark)) == 1:
            self._fence = None

    def _release(self, carried: list[str], *, continues: bool) -> Iterator[Piece]:
        if (text := "".join(self._lines)).strip():
            yield self._piece(text)
        self._lines, self._continues = carried, continues

    def _piece(self, text: str) -> Piece:
        text = printable(text)
        if len(text) > PARSED_CHARACTERS:
            return Piece(Text(text, self._style), self._continues)
        return Piece(_Markdown(text, self._style), self._continues)
