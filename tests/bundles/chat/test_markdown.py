"""A streamed reply loses nothing, and no part of it is worked on again and again."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tackroom.bundles.chat.markdown import Stream
from tackroom.bundles.chat.painter import Painter

SHAPES = {
    "paragraphs": ("", "word{} and more\n\n"),
    "list": ("", "- word{}\n"),
    "nested list": ("- top\n", "  - word{}\n"),
    "code": ("```python\n", "word{} = 1  # **kept**\n\n"),
    "dense code": ("~~~\n", "# word{}\n"),
    "table": ("| a | b |\n|---|---|\n", "| word{} | x |\n"),
    "one line": ("", "word{} "),
}


def paint(pieces):
    return Painter().paint(pieces, 80)


def streamed(text, size):
    stream = Stream()
    parts = (text[start : start + size] for start in range(0, len(text), size))
    return paint([*(piece for part in parts for piece in stream.feed(part)), *stream.close()])


@pytest.mark.parametrize(("head", "unit"), SHAPES.values(), ids=SHAPES)
def test_a_long_reply_shows_each_word_once(head, unit):
    shown = streamed(head + "".join(map(unit.format, range(100))), 7)

    assert re.findall(r"word(\d+)", shown) == [*map(str, range(100))]
    assert "|" not in shown
    assert shown.count("#") == unit.count("#") * 100


@pytest.mark.parametrize(("head", "unit"), SHAPES.values(), ids=SHAPES)
def test_what_is_redrawn_does_not_grow_with_the_reply(head, unit):
    stream = Stream()
    list(stream.feed(head + "".join(map(unit.format, range(3000))) + "tail"))

    redrawn = paint([stream.preview()])

    assert redrawn.count("word") < 500


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(["a b", "\n", "\n\n", "```", "- ", "  ", "# ", "|", "\r"])),
    st.integers(1, 9),
)
def test_where_chunks_end_makes_no_difference(parts, size):
    text = "".join(parts)

    assert streamed(text, size) == streamed(text, len(text) + 1)


def test_html_link_definitions_and_long_cells_are_not_dropped():
    shown = streamed(f"<div>a</div>\n\n[1]: b.html\n\n| c |\n|---|\n| {'d' * 200} |\n", 5)

    assert "<div>a</div>" in shown
    assert "[1]: b.html" in shown
    assert "d" * 200 in "".join(shown.split())
