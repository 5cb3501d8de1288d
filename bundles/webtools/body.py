"""Reads a response's body within a limit, and decodes it."""

import codecs
import contextlib
import re
import zlib
from typing import NamedTuple

import httpx

from tackroom.runtime import TackroomError
from tackroom.runtime.kit import text

HEADERS = {"User-Agent": "tackroom", "Accept-Encoding": "gzip"}
DECLARED = re.compile(rb"""<(?:meta|\?xml)[^<>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.I)
# Browsers read the first two as Windows-1252. The rest are Python's own, and no charsets.
INSTEAD = {"ascii": "cp1252", "iso8859-1": "cp1252"}
INSTEAD |= dict.fromkeys(("idna", "punycode", "unicode-escape", "raw-unicode-escape"), "utf-8")


class Body(NamedTuple):
    data: bytes
    truncated: bool


async def read_body(response: httpx.Response, limit: int) -> Body:
    """At most `limit` bytes. httpx would inflate each chunk whole, however large that made it."""
    coding = response.headers.get("content-encoding", "").strip().lower() or "identity"
    if coding not in ("identity", "gzip", "x-gzip", "deflate"):
        message = f"the server compressed its answer with {coding[:40]!r}, which was not asked for"
        raise TackroomError("WEB_UNSUPPORTED_CONTENT", message)
    inflater = None if coding == "identity" else zlib.decompressobj(zlib.MAX_WBITS | 32)
    data = bytearray()
    async with contextlib.aclosing(response.aiter_raw()) as chunks:  # type: ignore[type-var]
        async for chunk in chunks:
            try:
                data += inflater.decompress(chunk, limit + 1 - len(data)) if inflater else chunk
            except zlib.error:
                message = f"the server's answer is not the {coding} that it claims to be"
                raise TackroomError("WEB_UNSUPPORTED_CONTENT", message) from None
            if len(data) > limit or (inflater and inflater.eof):
                break
    unfinished = bool(inflater and data and (inflater.unused_data or not inflater.eof))
    return Body(bytes(data[:limit]), len(data) > limit or unfinished)


def decode(data: bytes, charset: str | None) -> str:
    """Go by a byte-order mark, then the header's charset, then the page's own, then UTF-8."""
    declared = DECLARED.search(data[:2048])
    for label in filter(None, (charset, declared and declared[1].decode())):
        with contextlib.suppress(LookupError, ValueError):
            name = codecs.lookup(label).name
            return text.decode(data, "replace", unmarked=INSTEAD.get(name, name))
    return text.decode(data, "replace")
