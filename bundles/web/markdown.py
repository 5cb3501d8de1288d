"""Markdown as tokens from which the page builds nodes. HTML stays text, and no image is fetched."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from tackroom.runtime import JsonObject

# A string is text, a tag with its attributes opens an element, and None closes the last one.
Piece = str | tuple[str, JsonObject] | None

_LONGEST = 2_000_000  # Characters. A longer text is shown as it is.
_OPEN_BLOCKS = 2  # Text that is still to come can change the last block, or join it to another.
_SLICE = re.compile(r".{1,4000}(?:\n|\Z)|.{1,4000}", re.DOTALL)
_PARSER = MarkdownIt("js-default")  # CommonMark with tables and strikethrough, and with HTML off.


def parse(text: str) -> JsonObject:
    """`settled` counts the lines, and their tokens, that no further text can change."""
    if len(text) > _LONGEST:
        return {"tokens": list(_code(text)), "settled": {"lines": 0, "tokens": 0}}
    pieces: list[Piece] = []
    starts = [{"lines": 0, "tokens": 0}] * _OPEN_BLOCKS
    for token in _PARSER.parse(text):
        if token.level == 0 and token.map:
            starts.append({"lines": token.map[0], "tokens": len(pieces)})
        pieces += _pieces([token])
    return {"tokens": pieces, "settled": starts[-_OPEN_BLOCKS]}


def _pieces(tokens: Sequence[Token]) -> Iterator[Piece]:
    for token in tokens:
        if token.hidden:  # The paragraphs of a tight list.
            continue
        if token.nesting:
            yield _opening(token) if token.nesting > 0 else None
            continue
        match token.type:
            case "inline":
                yield from _pieces(token.children or ())
            case "fence" | "code_block":
                yield from _code(token.content)
            case "code_inline":
                yield from (("code", {}), token.content, None)
            case "image":
                address = str(token.attrs["src"])
                yield from (_link(address), token.content or address, None)
            case "hr":
                yield from (("hr", {}), None)
            case "softbreak" | "hardbreak":
                yield "\n"
            case _ if token.content:
                yield token.content


def _opening(token: Token) -> Piece:
    if token.type == "link_open":
        return _link(str(token.attrs["href"]))
    if token.type == "heading_open":  # The page's own title is its one `h1`.
        return f"h{min(int(token.tag[1]) + 1, 6)}", {}
    if "style" in token.attrs:  # Of a table's cell. The page's policy allows no inline style.
        return token.tag, {"data-align": str(token.attrs["style"]).removeprefix("text-align:")}
    return token.tag, {"start": token.attrs["start"]} if "start" in token.attrs else {}


def _link(address: str) -> Piece:
    """Only an address on the web can be followed. Of another, such as a file's, the words stay."""
    if not address.lower().startswith(("http://", "https://")):
        return "span", {"title": address}
    return "a", {"href": address, "title": address, "target": "_blank", "rel": "noreferrer"}


def _code(text: str) -> Iterator[Piece]:
    """One block in slices, so that the browser can skip those that are out of sight."""
    yield "pre", {}
    for found in _SLICE.finditer(text):
        yield from (("span", {"class": "slice"}), found[0], None)
    yield None
