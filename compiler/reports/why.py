"""Who introduced a row, who changed it or one of its fields, and what it is bound to."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import HOST
from tackroom.runtime.values import FieldPath, JsonObject, format_path, parse_path

from ..model.diagnostics import suggest
from ..model.origins import Origin
from ..model.values import MISSING, plain
from ..passes.outcome import Outcome
from ..passes.rows import Change, Edit, Row, fields_of, leaves
from .text import paint, spell, table, whence


def find(
    outcome: Outcome, name: str, field: str | None, *, may_be_unset: bool = False
) -> tuple[Row, FieldPath]:
    """Take `ROW FIELD`, `ROW.FIELD`, or a config key without `config.`.

    If it `may_be_unset`, a config key that no layer sets is taken too, as it may once have been.
    """
    rows = {**outcome.removed, **outcome.rows}
    if name not in rows and not field and name.partition(".")[0] in rows:
        name, _, field = name.partition(".")
    if not (row := rows.get(name)):
        users = [row.id for row in rows.values() if row.plugin == name]
        hint = f"that plugin's rows: {', '.join(users)}" if users else suggest(name, rows)
        if not rows:
            hint = "this profile has no rows of its own: ask one that extends it"
        raise TackroomError("UNKNOWN_ROW", f"there is no row {name!r}", hint)
    if not field:
        return row, ()
    try:
        given = parse_path(field)
    except ValueError as error:
        raise TackroomError("UNKNOWN_KEY", str(error)) from None
    indexed = tuple(int(step) if str(step).isdecimal() else step for step in given)
    for path in (given, indexed, ("config", *given), ("config", *indexed)):
        if row.history(path) or path == ("disabled",):
            return row, path
    if may_be_unset:
        return row, given if given[0] == "config" else ("config", *given)
    known = [format_path(path) for path, _, _ in fields_of(row)]
    hint = suggest(field if "." in field else f"config.{field}", known)
    raise TackroomError("UNKNOWN_KEY", f"no layer sets {field} on row {name!r}", hint)


def why_json(outcome: Outcome, row: Row, path: FieldPath) -> JsonObject:
    if path:
        history = row.history(path)
        return {
            "row": row.id,
            "field": format_path(path),
            **_valued(row.get(path)[0]),
            "introduced_by": row.introduced.to_json(),
            "set_by": history[-1].origin.to_json() if history else None,
            "history": [change_json(change) for change in history],
        }
    return {
        "id": row.id,
        "plugin": row.plugin,
        "parent": row.group_id,
        "disabled": bool(row.disabled_by),
        "removed": bool(row.removed),
        "config": plain(row.config),
        "introduced_by": row.introduced.to_json(),
        "history": [
            {**edit.origin.to_json(), "op": edit.op, "fields": touched(edit), **_valued(edit.value)}
            for edit in row.edits
            if edit.op != "default"
        ],
        "fields": {format_path(path): origin.to_json() for path, _, origin in fields_of(row)},
        "bindings": outcome.bindings.get(row.id, {}),
        "needed_by": [{"row": name, "service": key} for key, name in _consumers(outcome, row)],
    }


def change_json(change: Change) -> JsonObject:
    return {**change.origin.to_json(), "op": change.op, **_valued(change.value)}


def why_text(outcome: Outcome, row: Row, path: FieldPath) -> Iterator[str]:
    if path:
        yield from _field_text(row, path)
        return
    state = ", removed" if row.removed else ", disabled" if row.disabled_by else ""
    inside = f", in group {row.parent.id}" if row.parent else ""
    kind = row.plugin or ("group" if row.is_group else row.first_plugin)
    yield f"{paint(row.id, 'name')} {paint(f'({kind}{inside}{state})')}"
    edits = [edit for edit in row.edits if edit.op != "default"]
    yield from _section("History", [[*whence(e.origin), *_did(e)] for e in edits])
    defaults = {edit.origin for edit in row.edits if edit.op == "default"}
    fields = [
        [paint(format_path(path)), paint(spell(value, 50)), *_source(origin, defaults)]
        for path, value, origin in fields_of(row)
        if path != ("name",)
    ]
    yield from _section("Fields", fields)
    needs = [
        [paint(key), ", ".join(_named(outcome, name) for name in names) or paint("nobody", "dim")]
        for key, names in outcome.bindings.get(row.id, {}).items()
    ]
    yield from _section("Needs", needs)
    served = [[paint(key), _named(outcome, name)] for key, name in _consumers(outcome, row)]
    yield from _section("Needed by", served)
    yield from _section("Rows", [[_named(outcome, name)] for name in row.children])


def _field_text(row: Row, path: FieldPath) -> Iterator[str]:
    yield f"{paint(format_path((row.id, *path)), 'name')} = {paint(spell(row.get(path)[0]))}"
    history = row.history(path)
    lines = []
    for change in history:
        value = paint(spell(change.value, 60), "good" if change is history[-1] else "dim")
        lines.append([*whence(change.origin), paint(change.op), value])
    yield from _section("History, oldest first", lines)
    yield from _section("Row introduced by", [whence(row.introduced)])


def touched(edit: Edit) -> list[str]:
    """The fields that an edit names."""
    if edit.op in ("insert", "remove"):
        return []
    if edit.op not in ("merge", "drop", "append", "bind"):
        return [format_path(edit.path)]
    return [format_path(path) for path, _, _ in leaves(edit.value, edit.path, edit.origin)]


def _did(edit: Edit) -> list[str]:
    if edit.op in ("use", "disabled") and edit.path[0] != "config":
        return [paint(edit.op), paint(spell(edit.value, 60))]
    return [paint(edit.op), paint(", ".join(touched(edit)))]


def _source(origin: Origin, defaults: set[Origin]) -> list[str]:
    layer, place = whence(origin)
    return [paint("default", "dim") if origin in defaults else layer, place]


def _section(title: str, rows: list[list[str]]) -> Iterator[str]:
    if rows:
        yield from ("", paint(title, "name"), *table(rows, indent="  "))


def _named(outcome: Outcome, name: str) -> str:
    if name == HOST:
        return "the host"
    plugin = outcome.rows[name].plugin or "group"
    return f"{paint(name)} {paint(f'({plugin})', 'dim')}"


def _consumers(outcome: Outcome, row: Row) -> list[tuple[str, str]]:
    bindings = outcome.bindings.items()
    return [(key, name) for name, needs in bindings for key, by in needs.items() if row.id in by]


def _valued(value: Any) -> JsonObject:
    return {"value": None, "unset": True} if value is MISSING else {"value": plain(value)}
