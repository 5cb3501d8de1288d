"""Files to text, with a diagnostic for one that is too large or is not text."""

import os
from pathlib import Path

from tackroom.runtime.kit import text

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.origins import Origin, SourceFile

MAX_BYTES = 16 * 2**20


def decode(data: bytes, source: SourceFile) -> SourceFile:
    """Fill in a source's text, with LF line ends."""
    if len(data) > MAX_BYTES:
        hint = "keep long text in a file of its own, and name it with `!path`"
        raise DiagnosticError(
            Diagnostic("SYNTAX", "the file is larger than 16 MiB", Origin(source, 1, 1), hint)
        )
    try:
        source.text = text.decode(data).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        lines = text.decode(data[: error.start], "replace").split("\n")
        origin = Origin(source, len(lines), len(lines[-1]) + 1)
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


def read_source(path: Path, layer: str, label: str) -> SourceFile:
    return decode(read_bytes(path), SourceFile(layer, label, path=nearby(path)))


def nearby(path: Path) -> str:
    """A path from the current folder if it lies below it, else from the root."""
    full, here = os.path.abspath(path), os.path.join(os.getcwd(), "")
    if os.path.join(full, "").startswith(here):
        return full[len(here) :].replace(os.sep, "/") or "."
    return full
