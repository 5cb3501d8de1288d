"""A fault, its place and a way out."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject

from .origins import Origin


class Related(NamedTuple):
    """Another place that has a part in a fault."""

    message: str
    origin: Origin

    def to_json(self) -> dict[str, Any]:
        return {"message": self.message, **self.origin.to_json(), "column": self.origin.column}


class _Diagnostic(NamedTuple):
    code: str
    message: str
    origin: Origin | None = None
    hint: str | None = None
    related: Sequence[Related] = ()
    severity: Literal["error", "warning", "note"] = "error"


class Diagnostic(_Diagnostic):
    """`code` is stable from release to release. `hint` gives the way out.

    A warning has the `row` that it is about, if it is about one. A finding that a profile accepts
    is a note, with the entry of `accept` as `accepted`. Those two are no part of the tuple, which
    programs unpack as six values.
    """

    row: str | None = None
    accepted: JsonObject | None = None

    def about(self, row: str | None, accepted: JsonObject | None = None) -> Self:
        copy = self._replace()
        copy.row, copy.accepted = row, accepted
        return copy

    def _replace(self, **changes: Any) -> Self:
        copy = super()._replace(**changes)
        copy.row, copy.accepted = self.row, self.accepted
        return copy

    def __str__(self) -> str:
        place = f"{self.origin}: " if self.origin else ""
        return f"{place}{self.severity}[{self.code}]: {self.message}"

    def to_json(self) -> dict[str, Any]:
        place = self.origin.to_json() if self.origin else dict.fromkeys(("layer", "file", "line"))
        more = {"row": self.row, "accepted": self.accepted}
        return {
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            **place,
            "column": self.origin.column if self.origin else None,
            "hint": self.hint,
            "related": [related.to_json() for related in self.related],
            **{key: value for key, value in more.items() if value},
        }


class DiagnosticError(TackroomError):
    """Raised where reading cannot go on. Its code and hint are those of the first diagnostic."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        first = diagnostics[0]
        super().__init__(first.code, "\n".join(map(str, diagnostics)), first.hint)
        self.diagnostics = diagnostics


class CompileError(TackroomError):
    """A profile does not compile. `diagnostics` holds its warnings too."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        errors = [d for d in diagnostics if d.severity == "error"] or diagnostics
        listed = "\n".join(map(str, errors))
        super().__init__("COMPILE_FAILED", f"the profile does not compile:\n{listed}")
        self.diagnostics = diagnostics


def diagnostics_of(error: TackroomError, origin: Origin | None = None) -> list[Diagnostic]:
    """What an error has to say. `origin` is the place of whatever has none of its own."""
    if isinstance(error, DiagnosticError | CompileError):
        return [d._replace(origin=d.origin or origin) for d in error.diagnostics]
    return [Diagnostic(error.code, error.message, origin, error.hint)]


def io_diagnostic(error: OSError) -> Diagnostic:
    message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return Diagnostic("IO_ERROR", message, hint="check the path, its permissions and the disk")


def fails(diagnostics: Iterable[Diagnostic], *, strict: bool = False) -> bool:
    """Say whether there is an error or, if `strict`, a warning."""
    fatal = ("error", "warning") if strict else ("error",)
    return any(diagnostic.severity in fatal for diagnostic in diagnostics)


def nearest(word: object, choices: Iterable[str], likeness: float = 0.6) -> str | None:
    """The choice that was most likely meant. The search is bounded, as typos may be many."""
    import difflib

    text = str(word)[:100]
    close = (c for c in choices if c[:1] == text[:1] or c[-2:] == text[-2:] or len(c) < 12)
    found = difflib.get_close_matches(text, list(itertools.islice(close, 2000)), 1, likeness)
    return found[0] if found else None


def suggest(word: object, choices: Iterable[str], otherwise: str | None = None) -> str:
    """A hint that names the nearest choice; failing that, `otherwise` or the choices."""
    options = list(choices)
    if found := nearest(word, options):
        return f"did you mean {found!r}?"
    listed = ", ".join(options[:12]) + (", ..." if len(options) > 12 else "")
    return otherwise or (f"choose from {listed}" if options else "remove it")
