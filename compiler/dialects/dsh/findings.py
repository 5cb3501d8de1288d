"""What an auditor should look at in a dsh profile, as far as its lock shows it."""

import re
from collections.abc import Collection, Iterator

from tackroom.runtime.values import FieldPath, JsonObject, format_path

from ...model.diagnostics import Diagnostic
from ...model.lock import Lock, LockedPlugin
from ...model.origins import Origin
from ...model.values import EXPRESSION, Map, Seq, find_references, kind_of
from ...passes.outcome import Outcome
from ...passes.powers import Powers
from ...passes.rows import Row
from ...reading.credentials import mask
from ...reports.findings import (
    finding,
    foreign_edits,
    left_to_environment,
    overridden,
)
from ...reports.text import count, spell
from .expressions import reach_of
from .guards import is_guard, is_harmless, loosenings
from .names import own_layers

_SECURITY_KEY = re.compile("allow|deny|writable|private|insecure|verify")
_REACH = re.compile(r"\b(tools?|mcp|bash|shell|subprocess|llm|web-search|telemetry)\b")
_MCP = re.compile("mcp", re.IGNORECASE)
_COMMAND_HINT = "check the program: it runs at boot, outside the sandbox"
_UNKNOWN_ACCESS = LockedPlugin(access=("unknown",))


class PowersByName(Powers):
    """dsh's plugins declare nothing, so their names must tell."""

    def __init__(self, lock: Lock, outcome: Outcome) -> None:
        super().__init__(outcome, {})
        self._own = own_layers(lock.bundles.values())

    def is_stock(self, row: Row) -> bool:
        """A change to a group, such as disabling it, counts for the rows inside."""
        is_untouched = all(edit.origin.layer in self._own for edit in row.edits)
        return is_untouched and (row.parent is None or self.is_stock(row.parent))

    def declared(self, row: Row) -> LockedPlugin:
        return super().declared(row) if row.is_group else _UNKNOWN_ACCESS

    def is_guard(self, row: Row) -> bool:
        return is_guard(row)

    def is_sensitive(self, row: Row) -> bool:
        return self.is_guard(row) or _REACH.search(f"{row.id} {row.plugin}") is not None

    def bears_on_security(self, row: Row, path: FieldPath) -> bool:
        is_named_so = _SECURITY_KEY.search(format_path(path)) is not None
        is_guarding = self.is_guard(row) and not is_harmless(path)
        return is_guarding or (self.is_sensitive(row) and is_named_so)


def find_all(lock: Lock, powers: Powers) -> list[Diagnostic]:
    """dsh's users can do nothing about its own bundles, so those come to one note."""
    own, outcome = own_layers(lock.bundles.values()), powers.outcome
    found: list[Diagnostic] = []
    for row in outcome.every_row:
        if powers.is_guard(row):
            found += loosenings(row, own)
        restated = _restated(row, own)
        for each in (*left_to_environment(row, powers), *_expressions(row)):
            found.append(each._replace(severity="note") if id(each.origin) in restated else each)
        found += [*foreign_edits(row), *overridden(row), *_commands(row)]
    found = [each for each in found if not (each.origin and each.origin.layer in own)]
    return [*found, *_own_expressions(powers, own)]


def _expressions_in(row: Row) -> Iterator[tuple[FieldPath, JsonObject, Origin]]:
    for path, reference in find_references(row.fields):
        if EXPRESSION in reference:
            yield path, reference, row.get(path)[1]


def _restated(row: Row, own: Collection[str]) -> set[int]:
    """The identities of the places that repeat an expression of dsh's, as a patch often must."""
    return {
        id(origin)
        for path, expression, origin in _expressions_in(row)
        if origin.layer not in own
        and any(c.origin.layer in own and c.value == expression for c in row.history(path))
    }


def _expressions(row: Row) -> Iterator[Diagnostic]:
    for path, expression, origin in _expressions_in(row):
        message = f"{row.id}.{format_path(path)} runs {spell(expression, 200)}"
        hint = "dsh evaluates it at boot, with the full rights of its process"
        if reach := reach_of(str(expression[EXPRESSION])):
            message += f", which reaches {' and '.join(reach)}"
        yield Diagnostic("JS_EXPRESSION", message, origin, hint, (), "warning" if reach else "note")


def _own_expressions(powers: Powers, own: Collection[str]) -> Iterator[Diagnostic]:
    found = [
        (row, path, origin)
        for row in powers.outcome.every_row
        for path, _, origin in _expressions_in(row)
        if origin.layer in own
    ]
    if not found:
        return
    message = f"dsh's own bundles run {count(len(found), 'expression')} at boot"
    guarding = [(row.id, *path) for row, path, _ in found if powers.bears_on_security(row, path)]
    if guarding:
        message += f", and some decide {', '.join(map(format_path, guarding))}"
    hint = "`tackroom dump` shows them; to fix a value, write it in a patch"
    yield Diagnostic("JS_EXPRESSION", message, found[0][2], hint, severity="note")


def _commands(row: Row) -> Iterator[Diagnostic]:
    """Report each program that a row starts as an MCP server."""
    if row.disabled_by or not _MCP.search(f"{row.id} {row.plugin}"):
        return
    config, origin = row.get(("config",))
    if kind_of(config) == EXPRESSION:
        message = f"an expression decides whether {row.id!r} starts an MCP server"
        yield finding("MCP_COMMAND", row, message, origin, _COMMAND_HINT)
    for server in _servers(config):
        given = server.get("args")
        words = [server["command"], *(given if isinstance(given, list) else filter(None, [given]))]
        command = mask(" ".join(word if type(word) is str else spell(word) for word in words))
        origin = server.at["command"]
        message = f"{origin.layer} has {row.id!r} start the MCP server `{command[:200]}`"
        yield finding("MCP_COMMAND", row, message, origin, _COMMAND_HINT)


def _servers(value: object) -> Iterator[Map]:
    """The mappings with a `command`, at any depth."""
    if isinstance(value, Map) and value.get("command"):
        yield value
    elif isinstance(value, Map | Seq):
        for inner in value.values() if isinstance(value, Map) else value:
            yield from _servers(inner)
