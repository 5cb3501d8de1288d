"""`tackroom.workspace.yml`."""

import posixpath
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.origins import Origin, SourceFile
from .shapes import read_checked


class Pattern(NamedTuple):
    """One item of `profiles`, with forward slashes and no `./`."""

    text: str
    origin: Origin

    def matches(self, folder: str) -> bool:
        """Whether it would find a folder that need not exist, such as one that was deleted."""
        return _matches(self.text.split("/"), folder.split("/"))


def read_workspace(source: SourceFile) -> list[Pattern]:
    """Raises `DiagnosticError` with every fault of the file."""
    listed = read_checked(source, "workspace")["profiles"]
    patterns, faults = [], []
    for written, origin in zip(listed, listed.at, strict=True):
        text = posixpath.normpath(written.strip().replace("\\", "/"))
        first = text.split("/")[0]
        if first in ("", "..", "~") or first.endswith(":") or "\0" in text:
            message = f"{written} is not a path inside the workspace"
            hint = "write it from this file, as in profiles/*; or move this file to a folder above"
            faults.append(Diagnostic("UNSAFE_PATH", message, origin, hint))
        patterns.append(Pattern(text, origin))
    if faults:
        raise DiagnosticError(*faults)
    return patterns


def _matches(steps: Sequence[str], names: Sequence[str]) -> bool:
    if not steps:
        return not names
    if steps[0] == "**":
        return any(_matches(steps[1:], names[start:]) for start in range(len(names) + 1))
    return bool(names) and fnmatchcase(names[0], steps[0]) and _matches(steps[1:], names[1:])
