"""Inflates a response. httpx loses its way when a server compresses each event by itself."""

import zlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx

# zstd can grow 30,000-fold, so it is fed little at a time, and the reader's limits can step in.
_PIECE_BYTES = 1024


def inflated(response: "httpx.Response") -> AsyncIterator[bytes]:
    coding = response.headers.get("content-encoding", "").strip().lower()
    return _frames(response, coding) if coding in ("gzip", "zstd") else response.aiter_bytes()


async def _frames(response: "httpx.Response", coding: str) -> AsyncIterator[bytes]:
    """Both formats allow any number of frames, one after another."""
    import httpx
    import zstandard

    def start_frame() -> Any:
        if coding == "gzip":
            return zlib.decompressobj(zlib.MAX_WBITS | 16)
        return zstandard.ZstdDecompressor().decompressobj()

    frame = start_frame()
    try:
        async for data in response.aiter_raw():
            for start in range(0, len(data), _PIECE_BYTES):
                piece = data[start : start + _PIECE_BYTES]
                while piece:
                    if frame.eof:
                        frame = start_frame()
                    yield frame.decompress(piece)
                    piece = frame.unused_data
    except (zlib.error, zstandard.ZstdError) as error:
        raise httpx.DecodingError(str(error)) from None
