import itertools
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tackroom.runtime.kit.output import BoundedBytes, BoundedText, Excerpt, cut_middle, one_line

TEXTS = st.text(alphabet="a \né€😀", max_size=40)
LIMITS = st.integers(0, 24)
CUTS = st.lists(st.integers(0, 160), max_size=8)


def filled(bounded, whole, cuts=()):
    for start, end in itertools.pairwise([0, *sorted(cuts), None]):
        bounded.add(whole[start:end])
    return bounded


@given(TEXTS, LIMITS, LIMITS, CUTS)
def test_bytes_keep_whole_characters_and_account_for_the_rest(text, head, tail, cuts):
    data = text.encode()

    excerpt = filled(BoundedBytes(head=head, tail=tail), data, cuts).excerpt()

    if len(data) <= head + tail:
        assert excerpt == Excerpt(head=text, omitted=0, tail="")
        return
    kept = len(excerpt.head.encode()), len(excerpt.tail.encode())
    assert text.startswith(excerpt.head) and text.endswith(excerpt.tail)
    assert head - 3 <= kept[0] <= head and tail - 3 <= kept[1] <= tail
    assert sum(kept) + excerpt.omitted == len(data)


@given(st.binary(max_size=60), LIMITS, LIMITS, CUTS)
def test_any_bytes_give_the_same_excerpt_however_they_arrive(data, head, tail, cuts):
    at_once = filled(BoundedBytes(head=head, tail=tail), data)
    in_pieces = filled(BoundedBytes(head=head, tail=tail), data, cuts)
    assert (in_pieces.excerpt(), in_pieces.size) == (at_once.excerpt(), len(data))


@given(TEXTS, LIMITS, LIMITS, CUTS)
def test_text_keeps_exactly_its_ends(text, head, tail, cuts):
    shown = filled(BoundedText(head=head, tail=tail), text, cuts).excerpt().join("<cut>")
    fits = len(text) <= head + tail
    assert shown == (text if fits else text[:head] + "<cut>" + text[len(text) - tail :])


def test_bytes_that_are_not_utf8_are_replaced_and_clear_starts_afresh():
    output = filled(BoundedBytes(head=2, tail=2), b"\xffa-----b\xff")
    assert output.excerpt() == Excerpt(head="\ufffda", omitted=5, tail="b\ufffd")
    output.clear()
    output.add(b"new")
    assert (output.size, output.excerpt().join("<cut>")) == (3, "new")


def test_memory_stays_bounded():
    output = BoundedBytes(head=1000, tail=1000)
    tracemalloc.start()
    for _ in range(20_000):
        output.add(bytes(500))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (output.size, peak < 100_000) == (10_000_000, True)


def test_a_negative_limit_is_refused():
    with pytest.raises(ValueError, match="negative"):
        BoundedText(tail=-1)


@given(TEXTS, st.integers(5, 60))
def test_cut_middle_fits_the_limit_and_keeps_both_ends(text, limit):
    shown = cut_middle(text, limit, "[…]")

    assert len(shown.encode()) <= limit
    if len(text.encode()) <= limit:
        assert shown == text
    else:
        start, end = shown.split("[…]")
        assert text.startswith(start) and text.endswith(end)
        assert len(shown.encode()) >= limit - 7  # Half a character at each end, and an odd byte.


@given(TEXTS, st.integers(1, 30))
def test_one_line_collapses_space_and_marks_a_cut(text, width):
    whole = " ".join(text.split())
    assert one_line(text, width) == (whole if len(whole) <= width else whole[: width - 1] + "…")
