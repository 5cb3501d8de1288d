"""What an auditor should look at in a dsh profile, as far as its lock shows it."""

import re
from collections.abc import Iterator

from tackroom.runtime.values import FieldPath, format_path

from ...model.diagnostics import Diagnostic
from ...model.lock import Lock
from ...model.values import EXPRESSION, find_references
from ...passes.powers import Powers
from ...passes.rows import Row
from ...reports.findings import (
    describe_edit,
    foreign_edits,
    left_to_environment,
    loosened,
    overridden,
)
from ...reports.text import spell
from .names import own_layers

_GUARD = re.compile("sandbox|approval|permission")
_SECURITY_KEY = re.compile("allow|deny|writable|private|insecure|verify")
_REACH = re.compile(r"\b(tools?|mcp|bash|shell|subprocess|llm|web-search|telemetry)\b")


class PowersByName(Powers):
    """dsh's plugins declare nothing, so their names must tell."""

    def is_guard(self, row: Row) -> bool:
        return _GUARD.search(f"{row.id} {row.first_plugin}") is not None

    def is_sensitive(self, row: Row) -> bool:
        return self.is_guard(row) or _REACH.search(f"{row.id} {row.plugin}") is not None

    def bears_on_security(self, row: Row, path: FieldPath) -> bool:
        is_named_so = _SECURITY_KEY.search(format_path(path)) is not None
        return self.is_guard(row) or (self.is_sensitive(row) and is_named_so)


def find_all(lock: Lock, powers: Powers) -> list[Diagnostic]:
    """What dsh's own bundles do is only a note."""
    own, outcome = own_layers(lock.bundles.values()), powers.outcome

    def is_own(found: Diagnostic) -> bool:
        return found.origin is not None and found.origin.layer in own

    found: list[Diagnostic] = []
    for row in outcome.every_row:
        if powers.is_guard(row):
            found += _guard_changes(row, own)
        found += left_to_environment(row, powers)
        # dsh's own bundles build on each other, and its users can do nothing about that.
        found += [d for d in (*foreign_edits(row), *overridden(row)) if not is_own(d)]
        found += _expressions(row)
    return [d._replace(severity="note") if is_own(d) else d for d in found]


def _guard_changes(row: Row, own: set[str]) -> Iterator[Diagnostic]:
    """Nothing says what a guard's keys mean, so any change from outside dsh may loosen it."""
    if row.introduced.layer not in own:
        yield loosened(row, row.introduced, "adds it")
    for edit in row.edits[1:]:
        if edit.origin.layer not in own:
            yield loosened(row, edit.origin, f"changes it: {describe_edit(edit)}")


def _expressions(row: Row) -> Iterator[Diagnostic]:
    for path, reference in find_references(row.fields):
        if EXPRESSION in reference:
            message = f"{row.id}.{format_path(path)} runs {spell(reference, 200)}"
            hint = "dsh evaluates it at boot, with the full rights of its process"
            yield Diagnostic("JS_EXPRESSION", message, row.get(path)[1], hint, severity="note")
