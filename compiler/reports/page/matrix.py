"""The audits of many profiles as one page: profiles against rows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tackroom.runtime.values import JsonObject, format_path, short

from ...model.diagnostics import Diagnostic
from ...model.origins import Origin
from ...model.values import MISSING, find_references
from ...passes.rows import Row, fields_of
from ..audit import Audit
from ..results import Results
from ..text import count, spell
from .parts import deleted_fields, render


class Fact(NamedTuple):
    """One thing that holds of a row, and who made it so. `place` is a file's label and a line."""

    name: str
    value: str
    layer: str
    place: str


Cell = tuple[Fact, ...]


class Column(NamedTuple):
    """What the page keeps of one audit."""

    title: str
    cells: Mapping[str, Cell]


class Columns:
    """Profiles have most of their cells in common, and equal ones are held once."""

    def __init__(self) -> None:
        self._cells: dict[Cell, Cell] = {}

    def keep(self, audit: Audit) -> Column:
        cells = {row.id: tuple(_facts(audit, row)) for row in audit.rows}
        kept = {name: self._cells.setdefault(cell, cell) for name, cell in cells.items()}
        return Column(f"{audit.lock.version} at {short(audit.lock.digest)}", kept)


def matrix_page(results: Results[Column]) -> str:
    numbers: dict[Cell, int] = {}
    profiles = []
    for result in results.each:
        cells = result.value.cells if result.value else {}
        profiles.append(
            {
                "name": results.label(result),
                "path": result.path,
                "title": result.value.title if result.value else None,
                "cells": [
                    [name, numbers.setdefault(cell, len(numbers))] for name, cell in cells.items()
                ],
            }
        )
    findings = [_finding(results, *shared) for shared in results.diagnostics()]
    data = {"profiles": profiles, "cells": list(numbers), "findings": findings}
    return render("matrix", f"Audit of {count(len(profiles), 'profile')}", data, ["matrix"])


def _facts(audit: Audit, row: Row) -> Iterator[Fact]:
    described = audit.row_json(row)
    switch, switched_at = row.get(("disabled",))
    decided_at = row.introduced if switch is MISSING else switched_at
    yield _fact("state", described["state"], row.removed or row.disabled_by or decided_at)
    if row.removed:
        return
    plugin_at = row.get(("name",))[1]
    yield _fact("plugin", described["plugin"], plugin_at)
    if row.parent:
        yield _fact("group", row.parent.id, row.introduced)
    if bundle := described["bundle"]:
        code = f"{bundle['name']} {bundle['version']} at {short(bundle['digest'])}"
        yield _fact("bundle", code, plugin_at)
    for kind in ("tools", "access"):
        if described[kind]:
            yield _fact(kind, ", ".join(described[kind]), plugin_at)
    # A list is one field, though several layers may have written its items.
    paths = [path for path, _, _ in fields_of(row)] + deleted_fields(row)
    for path in dict.fromkeys(p[:-1] if isinstance(p[-1], int) else p for p in paths):
        if path[0] not in ("name", "group") and (path[0] != "disabled" or len(path) > 1):
            value, origin = row.get(path)
            if value is MISSING or isinstance(value, list):
                origin = next((change.origin for change in reversed(row.history(path))), origin)
            text = spell(value)
            if _names_own_file(value):
                text += f" (its own files, at {short(audit.lock.files.digest)})"
            yield _fact(format_path(path), text, origin)


def _names_own_file(value: object) -> bool:
    """Whether it has a `!path` beside the profile. Two that read alike are then two files."""
    paths = (reference.get("$path") for _, reference in find_references(value))
    return any(path and ":" not in path and not path.startswith("@") for path in paths)


def _fact(name: str, value: str, origin: Origin) -> Fact:
    return Fact(name, value, origin.layer, str(origin))


def _finding(results: Results[Column], found: Diagnostic, profiles: list[str]) -> JsonObject:
    return {
        "severity": found.severity,
        "code": found.code,
        "message": found.message,
        "hint": found.hint or "",
        "layer": found.origin.layer if found.origin else "",
        "place": results.cite(found.origin) if found.origin else "",
        "profiles": profiles,
    }
