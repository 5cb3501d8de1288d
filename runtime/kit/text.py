"""Bytes to text, whichever way an editor or PowerShell saved them.

A byte-order mark names the encoding, and nothing is guessed. This module imports only the
standard library, so that the compiler and a bare interpreter can use it.
"""

import codecs

__all__ = ["decode", "encoding_of", "is_binary"]

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def encoding_of(data: bytes, *, unmarked: str = "utf-8") -> str:
    """The encoding that the byte-order mark of `data` names, or `unmarked` if it has none.

    This codec keeps the mark as U+FEFF, and adds none. To change a file and keep its encoding,
    use `data.decode(encoding)` and `text.encode(encoding)`, not `decode`, which drops the mark.
    """
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    return unmarked


def decode(data: bytes, errors: str = "strict", *, unmarked: str = "utf-8") -> str:
    """The text of `data`, without its byte-order mark. `errors` is as for `bytes.decode`."""
    return data.decode(encoding_of(data, unmarked=unmarked), errors).removeprefix("\ufeff")


def is_binary(start: bytes) -> bool:
    """Say whether a file is binary: its first bytes hold a NUL, and it is not UTF-16."""
    return encoding_of(start) == "utf-8" and b"\0" in start[:8192]
