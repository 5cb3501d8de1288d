"""Files to text, whichever way an editor or PowerShell saved them."""

import codecs
import os
from pathlib import Path

from ..diagnostics import Diagnostic, DiagnosticError
from ..origins import Origin, Source

MAX_BYTES = 16 * 2**20


def encoding_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"


def decode(data: bytes, source: Source) -> Source:
    """Fill in a source's text, with LF line ends."""
    if len(data) > MAX_BYTES:
        hint = "keep long text in a file of its own, and name it with `!path`"
        raise DiagnosticError(
            Diagnostic("SYNTAX", "the file is larger than 16 MiB", Origin(source, 1, 1), hint)
        )
    try:
        source.text = data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line, column = data.count(b"\n", 0, error.start), data.rfind(b"\n", 0, error.start)
        origin = Origin(source, line + 1, error.start - column)
        message = f"the byte 0x{data[error.start]:02x} is not valid {error.encoding.upper()}"
        raise DiagnosticError(Diagnostic("SYNTAX", message, origin, "save it as UTF-8")) from None
    return source


def read_bytes(path: Path) -> bytes:
    """Read no more than is needed to tell that a file is too large."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        message = f"cannot read {nearby(path)}: {error.strerror}"
        raise DiagnosticError(Diagnostic("UNREADABLE", message, hint="check the path")) from None


def nearby(path: Path) -> str:
    """A path from the current folder if it lies below it, else from the root."""
    full, here = Path(os.path.abspath(path)), Path.cwd()
    return full.relative_to(here).as_posix() if full.is_relative_to(here) else str(full)
