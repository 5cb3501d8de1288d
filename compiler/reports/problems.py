"""Diagnostics for a person, for GitHub's annotations, and as SARIF."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tackroom.runtime.values import JsonObject, printable

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin
from ..reading.credentials import mask
from ..version import VERSION
from .rules import sarif_rule
from .text import count, paint, paint_layer

_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_SPAN = 100
_TOKEN = re.compile(r"""\"[^"]*"|'[^']*'|[^\s,\]}]+?(?=:\s|:$|[\s,\]}]|$)""")


def render(diagnostic: Diagnostic) -> Iterator[str]:
    first, *rest = diagnostic.message.split("\n")
    title = paint(f"{diagnostic.severity}[{diagnostic.code}]", diagnostic.severity)
    yield f"{title}: {paint(first, 'name')}"
    yield from (f"  {paint(line)}" for line in rest)
    if origin := diagnostic.origin:
        column = (
            f":{origin.column}" if origin.column and origin.place != origin.source.shown else ""
        )
        place = f"{paint(origin.place + column)} ({paint_layer(origin.layer)})"
        yield f"  {paint('-->', 'dim')} {place}"
        yield from _excerpt(origin, diagnostic.severity)
    for message, at in diagnostic.related:
        place = f"{paint(at.place)} ({paint_layer(at.layer)})"
        yield f"  {paint('note', 'note')}: {paint(message)}: {place}"
    if diagnostic.hint:
        yield f"  {paint('hint', 'good')}: {paint(diagnostic.hint)}"


def summary(diagnostics: Sequence[Diagnostic]) -> str:
    severities = [diagnostic.severity for diagnostic in diagnostics]
    found = [count(severities.count(s), s) for s in ("error", "warning", "note") if s in severities]
    return ", ".join(found)


def _excerpt(origin: Origin, severity: str) -> Iterator[str]:
    lines = origin.source.lines
    if not origin.line or origin.line > len(lines) or not lines[origin.line - 1].strip():
        return
    column = (origin.column or 1) - 1
    start = max(0, column - _SPAN + 30)
    # Masked with a margin, so that a secret which the cut would halve is still recognised.
    margin = max(0, start - 500)
    wide = lines[origin.line - 1][margin : start + _SPAN + 500]
    wide = mask(wide, origin.source.secrets, origin.source.credential_keys)
    text, column = wide[start - margin :][:_SPAN].replace("\t", " "), column - start
    token = _TOKEN.match(text, column)
    number = str(origin.line).rjust(4)
    yield f"{paint(number + ' |', 'dim')} {paint(text)}"
    carets = paint("^" * (len(token[0]) if token else 1), severity)
    yield f"{paint(' ' * len(number) + ' |', 'dim')} {' ' * len(printable(text[:column]))}{carets}"


def _for_reviewers(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Without the standing notes on what others' bundles leave unlocked, which no change causes."""

    def is_standing(found: Diagnostic) -> bool:
        is_of_others = found.origin is not None and found.origin.source.label.startswith("<")
        return found.code == "UNLOCKED" and is_of_others

    return [found for found in diagnostics if not is_standing(found)]


def github(diagnostics: Iterable[Diagnostic]) -> Iterator[str]:
    """Workflow commands, which GitHub shows on the lines of a pull request."""

    def escape(text: object, extra: str = "") -> str:
        return "".join(
            f"%{ord(c):02X}" if c in f"%\r\n{extra}" else c for c in printable(str(text))
        )

    for diagnostic in _for_reviewers(diagnostics):
        place: dict[str, object] = {}
        if origin := diagnostic.origin:
            # Nobody can open a shipped or fetched file on the runner, so it goes by its label.
            label = origin.source.label
            file = label if label.startswith("<") else _from_repository(origin)
            place = {"file": file, "line": origin.line, "col": origin.column}
        fields = {**place, "title": diagnostic.code}
        properties = ",".join(f"{key}={escape(v, ':,')}" for key, v in fields.items() if v)
        level = "notice" if diagnostic.severity == "note" else diagnostic.severity
        yield f"::{level} {properties}::{escape(_with_hint(diagnostic))}"


def sarif(diagnostics: Sequence[Diagnostic], fallback: Origin) -> JsonObject:
    """SARIF 2.1.0. Code scanning wants a place for every result, so `fallback` supplies one."""

    def location(origin: Origin) -> dict[str, Any]:
        path = _from_repository(origin)
        uri = Path(path).as_uri() if Path(path).is_absolute() else quote(path)
        region = {"startLine": origin.line or 1, "startColumn": origin.column or 1}
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}

    diagnostics = _for_reviewers(diagnostics)
    results = [
        {
            "ruleId": diagnostic.code,
            "level": diagnostic.severity,
            "message": {"text": _with_hint(diagnostic)},
            "locations": [location(diagnostic.origin or fallback)],
            "relatedLocations": [
                {"id": index, "message": {"text": message}, **location(at)}
                for index, (message, at) in enumerate(diagnostic.related)
            ],
        }
        for diagnostic in diagnostics
    ]
    rules = [sarif_rule(code) for code in sorted({diagnostic.code for diagnostic in diagnostics})]
    tool = {"driver": {"name": "tackroom", "version": VERSION, "rules": rules}}
    return {
        "$schema": _SARIF_SCHEMA,
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": results}],
    }


def _with_hint(diagnostic: Diagnostic) -> str:
    return diagnostic.message + (f"\nhint: {diagnostic.hint}" if diagnostic.hint else "")


def _from_repository(origin: Origin) -> str:
    """CI names files from the repository's root, whichever folder the step runs in."""
    if not (path := Path(origin.source.path).absolute()).exists():
        return origin.source.path
    root = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    inside = root and Path.cwd().is_relative_to(root)
    return path.relative_to(root).as_posix() if root and inside else origin.source.path
