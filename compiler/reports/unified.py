"""Unified diffs of the texts behind changes: masked, escaped, and bounded in size."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import PurePosixPath
from typing import NamedTuple

from tackroom.runtime.credentials import names_credential
from tackroom.runtime.kit.text import decode
from tackroom.runtime.values import JsonObject

from ..reading.credentials import key_block_lines, mask_content
from .difference import Difference, Texts
from .text import count

MOST_LINES = 200  # Shown of one text.
MOST_CHARACTERS = 40_000  # Shown of all. A comment on GitHub holds 65,536.
_MOST_OF_ONE = 12_000
_COMPARED_BYTES, _COMPARED_LINES, _COMPARED_WIDTH = 2**20, 5_000, 50_000
_WIDTH = 400
_PIECE = re.compile(rf".{{1,{_WIDTH}}}?(?:[.!?] +|$)|.{{1,{_WIDTH}}}", re.S)
_CONTEXT = 3


class Excerpt(NamedTuple):
    """The lines of one unified diff. `left_out` says what they do not show, if anything."""

    name: str
    lines: list[str]
    left_out: str = ""
    had_room: bool = True

    def to_json(self) -> JsonObject:
        return {"name": self.name, "diff": "\n".join(self.lines), "left_out": self.left_out or None}


class Excerpts:
    """Shares the room of one report among changes, with what the model reads served first.

    Unless `of_all`, only such changes get any.
    """

    def __init__(self, differences: Iterable[Difference], *, of_all: bool) -> None:
        self._room, self._of_all = MOST_CHARACTERS, of_all
        self._made: dict[Texts, Excerpt] = {}
        for difference in sorted(differences, key=lambda d: (not d.model_reads, d.rank)):
            self.of(difference)

    def of(self, difference: Difference) -> list[Excerpt]:
        if not (self._of_all or difference.model_reads):
            return []
        for texts in difference.texts:
            if texts not in self._made:
                excerpt = self._made[texts] = _excerpt(texts, min(self._room, _MOST_OF_ONE))
                self._room -= sum(map(len, excerpt.lines)) + len(excerpt.name) + 50
        return [self._made[texts] for texts in difference.texts]

    def json_of(self, difference: Difference) -> JsonObject:
        return {**difference.to_json(), "content": [each.to_json() for each in self.of(difference)]}


def _excerpt(texts: Texts, room: int) -> Excerpt:
    sides = texts.before or b"", texts.after or b""
    if room < _WIDTH:
        return Excerpt(texts.name, [], "not shown, as the report is full", had_room=False)
    if any(len(data) > _COMPARED_BYTES for data in sides):
        return Excerpt(texts.name, [], "too large to compare")
    decoded = [decode(data, "replace") for data in sides]
    if any("\0" in text for text in decoded):
        return Excerpt(texts.name, [], f"binary, {len(sides[0]):,} -> {len(sides[1]):,} bytes")
    old, new = (_Text(text, texts) for text in decoded)
    if old.is_too_large or new.is_too_large:
        return Excerpt(texts.name, [], "too large to compare")
    lines, listed = [], list(_unified(old, new))
    for make in listed[:MOST_LINES]:
        line = make()
        room -= len(line) + 1
        if room < 0:
            break
        lines.append(line)
    if not listed:
        return Excerpt(texts.name, [], "no line differs, only an ending or the encoding")
    rest = len(listed) - len(lines)
    return Excerpt(texts.name, lines, f"{count(rest, 'more line')} not shown" if rest else "")


class _Text:
    """A text in pieces: its lines, or of a long line its sentences, which compare better."""

    def __init__(self, text: str, texts: Texts) -> None:
        self._lines = text.removesuffix("\n").split("\n") if text else []
        self._keys = texts.credential_keys
        file = PurePosixPath(texts.name.partition(" of ")[0])
        self._is_code = file.suffix in (".py", ".js", ".ts")
        self._hidden = key_block_lines(self._lines)
        if names_credential(file.stem) and file.suffix in ("", ".txt"):  # As `password.txt`.
            self._hidden = set(range(len(self._lines)))
        self._spans: list[tuple[int, int, int]] = []
        for number, line in enumerate(self._lines):
            if len(line) > _WIDTH:
                self._spans += [(number, *found.span()) for found in _PIECE.finditer(line)]
            else:
                self._spans.append((number, 0, len(line)))
        self.pieces = [self._lines[number][start:end] for number, start, end in self._spans]
        widest = max(map(len, self._lines), default=0)
        self.is_too_large = len(self.pieces) > _COMPARED_LINES or widest > _COMPARED_WIDTH
        self._masked = cache(self._mask)

    def shown(self, mark: str, index: int) -> str:
        """A secret is masked in its whole line, since a piece may hold only a part of one."""
        number, start, end = self._spans[index]
        piece = self._masked(number)[start:end]
        return mark + "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in piece)

    def range(self, start: int, end: int) -> str:
        """The lines that some pieces lie in, as a hunk's header gives them."""
        if start == end:
            return f"{self._spans[start - 1][0] + 1 if start else 0},0"
        first, last = self._spans[start][0], self._spans[end - 1][0]
        return f"{first + 1},{last - first + 1}" if last > first else str(first + 1)

    def _mask(self, number: int) -> str:
        line = self._lines[number]
        if number in self._hidden:
            return "*" * len(line)
        return mask_content(line, self._keys, is_code=self._is_code)


def _unified(old: _Text, new: _Text) -> Iterator[Callable[[], str]]:
    """What makes each line. Texts are compared unmasked, so that a changed secret shows as one."""
    matcher = difflib.SequenceMatcher(None, old.pieces, new.pieces)
    for hunk in matcher.get_grouped_opcodes(_CONTEXT):
        before, after = old.range(hunk[0][1], hunk[-1][2]), new.range(hunk[0][3], hunk[-1][4])
        yield partial(str, f"@@ -{before} +{after} @@")
        for tag, old_start, old_end, new_start, new_end in hunk:
            mark = " " if tag == "equal" else "-"
            yield from (partial(old.shown, mark, index) for index in range(old_start, old_end))
            if tag != "equal":
                yield from (partial(new.shown, "+", index) for index in range(new_start, new_end))
