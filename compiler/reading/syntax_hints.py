"""Words libyaml's errors for people, with the likely cause."""

import re
from typing import Any

from ..model.diagnostics import Diagnostic, Related
from ..model.origins import Origin, SourceFile

_HINTS = {
    "mapping values are not allowed": "quote a value that holds `: `, or check the indentation",
    "could not find expected ':'": "write `key: value`, with a space after the colon",
    "found unexpected ':'": "a space is missing: write `key: value`",
    "unknown escape": "put text with backslashes in single quotes",
    "hexdecimal": "put text with backslashes in single quotes",
    "end of stream": "close the quote",
    "',' or": "close the bracket, or quote a value that holds brackets or commas",
    "cannot start any token": "quote a value that starts with @, ` or %",
}


def explain_syntax(error: Any, source: SourceFile) -> Diagnostic:
    if not (mark := getattr(error, "problem_mark", None)):
        return _bad_character(source)
    line = min(mark.line, len(source.text.rstrip("\n").split("\n")) - 1)
    column = mark.column if line == mark.line else len(source.lines[line])
    origin, text = Origin(source, line + 1, column + 1), source.lines[line]
    before = [(n, row) for n, row in enumerate(source.lines[: line + 1], 1) if _counts(row)]
    if len(before) > 1 and before[0][1].partition("#")[0].strip() == "[]":
        empty = Origin(source, before[0][0], 1)
        hint = f"delete the `[]` on line {empty.line}"
        related = [Related("this ends the list", empty)]
        return Diagnostic("SYNTAX", "entries follow an empty list", origin, hint, related)
    if conflict := re.search(r"^<{7} ", source.text, re.MULTILINE):
        origin = Origin(source, source.text.count("\n", 0, conflict.start()) + 1, 1)
        return Diagnostic("SYNTAX", "the file holds merge-conflict markers", origin, "resolve them")
    hint = next((h for sign, h in _HINTS.items() if sign in error.problem), "check the indentation")
    if versions := re.search(r":\s+(>=?\s*v?\d[\w.]*(\s*,\s*[<>!=~]+\s*\d[\w.*]*)*)", text):
        hint = f'put the range in quotes: "{versions[1]}"'
    if "\xa0" in "".join(source.lines[max(0, line - 1) : line + 1]):
        hint = "replace the no-break space on this line, or the one before, with a plain space"
    if text.startswith("```"):
        hint = "delete the Markdown fence"
    indent = text[: len(text) - len(text.lstrip())]
    if indent.strip(" "):
        hint = "indent with plain spaces, not tabs or no-break spaces"
    related = []
    if (start := error.context_mark) and start.line != line and start.line < len(source.lines):
        related = [Related(error.context, Origin(source, start.line + 1, start.column + 1))]
    return Diagnostic("SYNTAX", f"unreadable YAML: {error.problem}", origin, hint, related)


def _counts(line: str) -> bool:
    return line.strip()[:1] not in ("", "#") and line.strip() != "---"


def _bad_character(source: SourceFile) -> Diagnostic:
    found = re.search(
        "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", source.text
    )
    at, text = found.start() if found else 0, source.text
    origin = Origin(source, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))
    hint = "save it as UTF-8, or as UTF-16 with a BOM" if text[at] == "\0" else "delete it"
    return Diagnostic("SYNTAX", f"U+{ord(text[at]):04X} may not stand in YAML", origin, hint)
