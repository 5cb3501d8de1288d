"""A fault, its place and a way out."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from .origins import Origin


class Related(NamedTuple):
    message: str
    origin: Origin

    def to_json(self) -> dict[str, Any]:
        return {"message": self.message, **self.origin.to_json(), "column": self.origin.column}


class Diagnostic(NamedTuple):
    code: str
    message: str
    origin: Origin | None = None
    hint: str | None = None
    related: Sequence[Related] = ()
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        place = f"{self.origin}: " if self.origin else ""
        return f"{place}{self.severity}[{self.code}]: {self.message}"

    def to_json(self) -> dict[str, Any]:
        place = self.origin.to_json() if self.origin else dict.fromkeys(("layer", "file", "line"))
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            **place,
            "column": self.origin.column if self.origin else None,
            "hint": self.hint,
            "related": [related.to_json() for related in self.related],
        }


class DiagnosticError(Exception):
    """Raised where reading cannot go on, and caught by whoever collects diagnostics."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


def nearest(word: object, choices: Iterable[str]) -> str | None:
    """The choice that was most likely meant. The search is bounded, as typos may be many."""
    import difflib

    text = str(word)[:100]
    close = (c for c in choices if c[:1] == text[:1] or c[-2:] == text[-2:] or len(c) < 12)
    found = difflib.get_close_matches(text, list(itertools.islice(close, 2000)), n=1)
    return found[0] if found else None


def suggest(word: object, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A hint that names the nearest choice; failing that, `otherwise` or the choices."""
    options = list(choices)
    if found := nearest(word, options):
        return f"did you mean {found!r}?"
    listed = ", ".join(options[:12]) + (", ..." if len(options) > 12 else "")
    return otherwise or (f"choose from {listed}" if options else "remove it")
