"""Turns HTML into text with light Markdown: headings, lists, links, tables and code."""

import asyncio
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

CHUNK = 2**14
UNSEEN = frozenset({"script", "style", "template", "svg", "iframe", "select"})
PARAGRAPHS = frozenset({"p", "blockquote", "table", "dl", "figure", "hr", "title"})
LINES = frozenset(
    {"div", "br", "tr", "dt", "dd", "section", "article", "header", "footer", "nav", "main"}
    | {"aside", "form", "caption", "figcaption", "summary", "details", "address"}
)
HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
MAX_INDENT = 8


class Reader(HTMLParser):
    """Space, line breaks and markers wait until text follows, so empty elements leave nothing."""

    def __init__(self, url: str, limit: int) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.room = limit
        self._base = url
        self._gap = self._marker = self._opener = ""
        self._unseen: list[str] = []
        self._lists: list[int | None] = []  # The next number of each ordered one.
        self._link: str | None = None
        self._preformatted = self._in_row = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in UNSEEN and self._unseen[:1] in ([], [tag]):
            self._unseen.append(tag)
        if self._unseen:
            return
        values = {name: value or "" for name, value in attrs}
        self._boundary(tag)
        match tag:
            case "base":
                self._base = self._resolve(values.get("href", "")) or self._base
            case "a" if not self._preformatted:
                self._end_link()
                self._link = self._resolve(values.get("href", ""))
                self._opener = "[" if self._link else ""
            case "img" if values.get("alt", "").strip():
                self.handle_data(f" (image: {values['alt']}) ")
            case "ul" | "ol":
                self._lists.append(1 if tag == "ol" else None)
            case "li":
                number = self._lists[-1] if self._lists else None
                indent = "  " * min(len(self._lists) - 1, MAX_INDENT)
                self._marker = indent + (f"{number}. " if number else "- ")
                if number:
                    self._lists[-1] = number + 1
            case "td" | "th":
                if self._in_row:
                    self._gap = " "
                    self._write("|")
                    self._gap = " "
                self._in_row = True
            case "pre" if not self._preformatted:
                self._write("```\n")
                self._preformatted = True
            case "br" if self._preformatted:
                self._append("\n")
            case "code" if not self._preformatted:
                self._write("`")
            case _ if tag in HEADINGS:
                self._marker = HEADINGS[tag]

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen[-1]:
                self._unseen.pop()
            return
        match tag:
            case "a":
                self._end_link()
            case "ul" | "ol" if self._lists:
                self._lists.pop()
            case "pre" if self._preformatted:
                self._preformatted = False
                self._append("```" if self.parts[-1].endswith("\n") else "\n```")
            case "code" if not self._preformatted:
                self._append("`")
            case _ if tag == "li" or tag in HEADINGS:
                self._marker = ""
        self._boundary(tag)

    def handle_data(self, data: str) -> None:
        if self._unseen:
            return
        if self._preformatted:
            self._append(data)
            return
        if data[:1].isspace():
            self._gap = self._gap or " "
        if words := data.split():
            self._write(" ".join(words))
            self._gap = " " if data[-1].isspace() else ""

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Read `<![...>` as browsers do. The inherited method raises on most of them."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def _boundary(self, tag: str) -> None:
        if tag == "tr":
            self._in_row = False
        if self._preformatted:
            return
        if tag in PARAGRAPHS or tag in HEADINGS or tag == "pre":
            self._gap = "\n\n"
        elif tag in LINES or tag in ("li", "ul", "ol"):
            self._gap = self._gap if self._gap == "\n\n" else "\n"

    def _end_link(self) -> None:
        if self._link and not self._opener:
            self._append(f"]({self._link})")
        self._link, self._opener = None, ""

    def _resolve(self, href: str) -> str | None:
        try:
            url = urljoin(self._base, href.strip())
        except ValueError:
            return None
        usable = href and not href.startswith("#") and re.match("https?://|mailto:", url)
        return url if usable and len(url) <= 2000 else None

    def _write(self, text: str) -> None:
        self._append((self._gap if self.parts else "") + self._marker + self._opener + text)
        self._gap = self._marker = self._opener = ""

    def _append(self, text: str) -> None:
        if text:
            self.parts.append(text)
            self.room -= len(text)


async def to_text(html: str, url: str, limit: int) -> tuple[str, bool]:
    """A page's text within `limit` characters, and whether that cut it.

    The work is done in pieces, so that it holds up nothing else and a time-out can end it.
    """
    reader = Reader(url, limit)
    html = re.sub(r"&#\d{20,};?", "\ufffd", html)  # `int` refuses a very long number.
    html += "<br>"  # It flushes the last text. `close` would take quadratic time on broken tags.
    fed = 0
    while fed < len(html) and reader.room >= 0:
        size = max(CHUNK, len(reader.rawdata))  # Each piece makes it scan an unfinished tag again.
        reader.feed(html[fed : fed + size])
        fed += size
        await asyncio.sleep(0)
    return "".join(reader.parts)[:limit].strip(), reader.room < 0
