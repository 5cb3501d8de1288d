"""How batches of lines lie in a file, and how a torn tail is told from corruption."""

from typing import BinaryIO, NamedTuple, Protocol

_MAGIC = b"\x28\xb5\x2f\xfd"
_HAS_CHECKSUM = 0b100  # In the byte of flags that follows the magic number.
_CHECKSUM_SIZE = 4


class Scan(NamedTuple):
    """A file's complete lines, up to any `damage`.

    Its whole batches end at the offset `sound`. `torn` repeats the lines that lie beyond that.
    """

    text: bytes
    sound: int
    torn: bytes = b""
    damage: str | None = None


class Framing(Protocol):
    name: str

    def encode(self, text: bytes) -> bytes:
        """Whole lines as the bytes of one batch."""

    def scan(self, data: bytes) -> Scan: ...

    def first_line(self, file: BinaryIO) -> bytes:
        """The header's line, or nothing if it is not whole."""


class Plain:
    name = "session.jsonl"

    def encode(self, text: bytes) -> bytes:
        return text

    def scan(self, data: bytes) -> Scan:
        text = _complete_lines(data)
        return Scan(text, len(text))

    def first_line(self, file: BinaryIO) -> bytes:
        return _complete_lines(file.readline())


class Zstd:
    """One checksummed frame for each batch. The layout of a frame is RFC 8878, section 3.1.1."""

    name = "session.jsonl.zstd"

    def encode(self, text: bytes) -> bytes:
        return _compress(text)

    def scan(self, data: bytes) -> Scan:
        texts: list[bytes] = []
        reader, start = _Reader(), 0
        while whole := reader.whole(data, start):
            if not whole[0].endswith(b"\n"):
                damage = f"the frame at byte {start} ends in the middle of a line"
                return Scan(b"".join(texts), start, damage=damage)
            texts.append(whole[0])
            start = whole[1]
        torn = reader.torn(data[start:]) if start else b""
        if torn is None:
            return Scan(b"".join(texts), start, damage=f"the frame at byte {start} is damaged")
        return Scan(b"".join([*texts, torn]), start, torn)

    def first_line(self, file: BinaryIO) -> bytes:
        data = file.read(4096)
        while _measure(data, 0)[0] > len(data) and (more := file.read(len(data))):
            data += more
        whole = _Reader().whole(data, 0)
        return whole[0].partition(b"\n")[0] if whole else b""


class _Reader:
    def __init__(self) -> None:
        import zstandard

        self._decompressor, self._error = zstandard.ZstdDecompressor(), zstandard.ZstdError

    def whole(self, data: bytes, start: int) -> tuple[bytes, int] | None:
        """The text and the end of the frame at `start`, if it is whole and passes its checksum."""
        end, _ = _measure(data, start)
        if end > len(data) or not data.startswith(_MAGIC, start):
            return None
        text, ended = self._decompress(data[start:end])
        return (text, end) if ended and text is not None else None

    def torn(self, tail: bytes) -> bytes | None:
        """The complete lines of an unfinished last frame, or None if `tail` is anything else."""
        written = tail.rstrip(b"\0")
        if len(written) <= len(_MAGIC):
            return b"" if _MAGIC.startswith(written) else None
        missing = _measure(written, 0)[0] - len(written)
        if missing <= 0 or self._hides_a_frame(tail) or self._has_a_bad_length(tail):
            return None
        text, _ = self._decompress(written)
        if text is None:
            return None
        # A whole frame's checksum may end in zeros too, so what there is of it must match.
        if missing < _CHECKSUM_SIZE:
            checksum = _compress(text)[-_CHECKSUM_SIZE:]
            if not written.endswith(checksum[:-missing]):
                return None
        return _complete_lines(text)

    def _hides_a_frame(self, tail: bytes) -> bool:
        start = 0
        while (start := tail.find(_MAGIC, start + 1)) > 0:
            if self.whole(tail, start):
                return True
        return False

    def _has_a_bad_length(self, tail: bytes) -> bool:
        """Say whether changing one byte that gives a size would make `tail` a whole frame.

        No later frame betrays such damage in the last one, but its own checksum does.
        """
        _, block = _measure(tail, 0)
        mended = bytearray(tail)
        for place in {len(_MAGIC), *range(block, min(block + 3, len(tail)))}:
            for value in range(256):
                mended[place] = value
                fits = mended[len(_MAGIC)] & _HAS_CHECKSUM and _measure(mended, 0)[0] == len(tail)
                if fits and self.whole(bytes(mended), 0):
                    return True
            mended[place] = tail[place]
        return False

    def _decompress(self, frame: bytes) -> tuple[bytes | None, bool]:
        stream = self._decompressor.decompressobj()
        try:
            return stream.decompress(frame), stream.eof
        except self._error:
            return None, False


def _compress(text: bytes) -> bytes:
    import zstandard

    return zstandard.ZstdCompressor(write_checksum=True).compress(text)


def _measure(data: bytes | bytearray, start: int) -> tuple[int, int]:
    """Where the frame at `start` claims to end, and where its last block within `data` starts.

    Following the lengths spares a copy of the rest of the file for each frame.
    """
    beyond = len(data) + _CHECKSUM_SIZE
    if start + len(_MAGIC) >= len(data):
        return beyond, start
    flags = data[start + len(_MAGIC)]
    single = flags >> 5 & 1
    block = position = start + 6 - single + (0, 1, 2, 4)[flags & 3] + (single, 2, 4, 8)[flags >> 6]
    while position + 3 <= len(data):
        block, header = position, int.from_bytes(data[position : position + 3], "little")
        position += 3 + (1 if header >> 1 & 3 == 1 else header >> 3)
        if header & 1:
            return position + (_CHECKSUM_SIZE if flags & _HAS_CHECKSUM else 0), block
        if not header:  # No encoder writes an empty block here, so this is a run of zeros.
            break
    return beyond, block


def _complete_lines(text: bytes) -> bytes:
    return text[: text.rfind(b"\n") + 1]
