"""Output of any length, kept in bounded memory and shown in bounded space."""

import codecs
import re
from collections import deque
from typing import AnyStr, Generic

import attrs

__all__ = ["BoundedBytes", "BoundedText", "Excerpt", "cut_middle", "one_line"]

_CONTINUATION_BYTES = re.compile(rb"[\x80-\xbf]{0,3}")


@attrs.frozen(kw_only=True)
class Excerpt:
    """The two ends of some output, and how many bytes or characters lay between them.

    If `omitted` is 0, `head` is all of the output, and `tail` is empty.
    """

    head: str
    omitted: int
    tail: str

    def join(self, notice: str = "") -> str:
        """The output as one text, with `notice` in the place of whatever was omitted."""
        return self.head + notice + self.tail if self.omitted else self.head


class _Ends(Generic[AnyStr]):
    """The first and the last items of a stream. The cost of `add` does not grow with the limits."""

    def __init__(self, empty: AnyStr, head: int, tail: int) -> None:
        if head < 0 or tail < 0:
            raise ValueError("head and tail cannot be negative")
        self._empty: AnyStr = empty
        self._head_limit, self._tail_limit = head, tail
        self._head: list[AnyStr] = []
        self._tail: deque[AnyStr] = deque()
        self._size = self._tail_size = 0

    @property
    def size(self) -> int:
        """How much has been added, including what is not kept."""
        return self._size

    def add(self, data: AnyStr) -> None:
        head_room = max(0, self._head_limit - self._size)
        self._size += len(data)
        if start := data[:head_room]:
            self._head.append(start)
        if rest := data[max(head_room, len(data) - self._tail_limit) :]:
            self._tail.append(rest)
            self._tail_size += len(rest)
            while self._tail_size - len(self._tail[0]) >= self._tail_limit:
                self._tail_size -= len(self._tail.popleft())

    def clear(self) -> None:
        """Forget all that has been added."""
        self._head.clear()
        self._tail.clear()
        self._size = self._tail_size = 0

    def _kept(self) -> tuple[AnyStr, AnyStr]:
        tail = self._empty.join(self._tail)
        return self._empty.join(self._head), tail[max(0, len(tail) - self._tail_limit) :]


class BoundedBytes(_Ends[bytes]):
    """Keeps the first `head` and the last `tail` bytes of a stream of UTF-8."""

    def __init__(self, *, head: int = 0, tail: int = 0) -> None:
        super().__init__(b"", head, tail)

    def excerpt(self) -> Excerpt:
        """What is kept, as text. Bytes that are not UTF-8 become U+FFFD.

        A character that a limit would cut in two is omitted whole.
        """
        head, tail = self._kept()
        omitted = self.size - len(head) - len(tail)
        if not omitted:
            return Excerpt(head=(head + tail).decode(errors="replace"), omitted=0, tail="")
        start, decoded = codecs.utf_8_decode(head, "replace", False)  # Stops before half of one.
        cut_off = _CONTINUATION_BYTES.match(tail)
        skipped = cut_off.end() if cut_off else 0
        return Excerpt(
            head=start,
            omitted=omitted + len(head) - decoded + skipped,
            tail=tail[skipped:].decode(errors="replace"),
        )


class BoundedText(_Ends[str]):
    """Keeps the first `head` and the last `tail` characters of a stream of text."""

    def __init__(self, *, head: int = 0, tail: int = 0) -> None:
        super().__init__("", head, tail)

    def excerpt(self) -> Excerpt:
        head, tail = self._kept()
        omitted = self.size - len(head) - len(tail)
        if not omitted:
            return Excerpt(head=head + tail, omitted=0, tail="")
        return Excerpt(head=head, omitted=omitted, tail=tail)


def cut_middle(text: str, max_bytes: int, notice: str) -> str:
    """Fit a text into `max_bytes` of UTF-8, by putting `notice` in the place of its middle.

    A text that fits comes back as it is. The notice counts towards the limit, but is never cut.
    """
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return text
    half = max(0, max_bytes - len(notice.encode(errors="replace"))) // 2
    ends = BoundedBytes(head=half, tail=half)
    ends.add(data)
    return ends.excerpt().join(notice)


def one_line(text: str, width: int) -> str:
    """A text on one line of at most `width` characters, which ends in "…" if it was cut."""
    if width < 1:
        return ""
    line = " ".join(text.split(maxsplit=width))  # Further words would be cut off anyway.
    return line if len(line) <= width else line[: width - 1] + "…"
