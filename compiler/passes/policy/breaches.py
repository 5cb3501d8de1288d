"""Changes to the very row that a `seal`, `require` or `equals` names."""

import json
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, first_difference, format_path

from ...model.origins import Origin
from ...model.stages import is_late
from ...model.values import MISSING, find_references, is_changeable_at_boot, plain
from ...reading.policy import Rule
from ...reading.shapes import describe
from ..outcome import Outcome
from ..rows import Row
from .wording import Breach

_LONGEST_SHOWN = 300


def changes_against(rule: Rule, final: Outcome, sealed: Outcome) -> Iterator[Breach]:
    row, before = final.rows.get(rule.row), sealed.rows.get(rule.row)
    if rule.kind == "seal" and not before:
        if row:
            yield Breach("it was removed, and is inserted again", row.introduced)
    elif not row:
        yield Breach("its row is removed", _removal(final, rule.row))
    elif final.is_shadowed(row.id):
        yield Breach("another row takes its id", row.introduced)
    elif rule.kind == "seal" and before:
        yield from _unsealed(rule.path, before, row, final, sealed)
    elif rule.kind == "require":
        yield from _not_kept(row)
    else:
        yield from _unequal(rule, row)


def shown(value: object) -> str:
    """A value in a message that compares two, so lists and mappings are spelt out."""
    if value is MISSING:
        return "unset"
    if not isinstance(value, dict | list):
        return describe(value)
    text = json.dumps(plain(value), ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def _removal(outcome: Outcome, row_id: str) -> Origin:
    return outcome.removed[row_id].edits[-1].origin


def _not_kept(row: Row) -> Iterator[Breach]:
    if off := row.disabled_by:
        yield Breach(f"{off.layer} disables it", off)
    elif isinstance(row.fields.get("disabled"), Deferred):
        yield Breach("an expression may disable it", row.fields.at["disabled"])
    if row.fields.get("name") != row.first_plugin:
        yield Breach(f"it is {row.plugin} instead of {row.first_plugin}", row.get(("name",))[1])


def _unequal(rule: Rule, row: Row) -> Iterator[Breach]:
    value = _value(row, rule.path)
    if first_difference(None if value is MISSING else value, rule.value) is not None:
        yield Breach(f"it is {shown(value)}, not {shown(rule.value)}", _blame(row, rule.path))
    elif (off := row.disabled_by) and rule.path != ("disabled",):
        yield Breach(f"{off.layer} disables its row", off)


def _unsealed(
    path: FieldPath, before: Row, row: Row, final: Outcome, sealed: Outcome
) -> Iterator[Breach]:
    old, new = _value(before, path), _value(row, path)
    for inner, reference in find_references(None if old is MISSING else old):
        if is_changeable_at_boot(reference):
            origin = before.get((*path, *inner))[1]
            yield Breach(f"it holds {describe(reference)}, which anyone can change at boot", origin)
    flag = row.fields.get("disabled")
    if bool(before.disabled_by) != bool(row.disabled_by):
        origin = row.disabled_by or _enabled_at(row)
        verb = "disables" if row.disabled_by else "enables"
        yield Breach(f"{origin.layer} {verb} its row", origin)
    elif isinstance(flag, Deferred) and flag != before.fields.get("disabled"):
        yield Breach("an expression may disable its row", row.fields.at["disabled"])
    elif before.plugin != row.plugin or before.is_group != row.is_group:
        yield Breach(f"its plugin becomes {row.plugin}", row.get(("name",))[1])
    elif (before.parent and before.parent.id) != (row.parent and row.parent.id):
        yield Breach("its row moves to another group", row.introduced)
    elif (inner_path := first_difference(old, new)) is not None:
        full = (*path, *inner_path)
        change = f"from {shown(_value(before, full))} to {shown(_value(row, full))}"
        origin = _blame(row, full)
        yield Breach(f"{origin.layer} changes {format_path(full)} {change}", origin)
    elif _rewired(before, row, final, sealed):
        yield Breach("its row is bound to other providers", final.last_late_edit)
    elif not path:
        yield from _unsealed_members(before, row, final, sealed)


def _unsealed_members(before: Row, group: Row, final: Outcome, sealed: Outcome) -> Iterator[Breach]:
    for name in {**before.children, **group.children}:
        if name not in before.children:
            yield Breach(f"{name!r} joins the group", group.children[name].introduced)
        elif name not in group.children:
            moved = final.rows.get(name)
            origin = moved.introduced if moved else _removal(final, name)
            yield Breach(f"{name!r} leaves it", origin)
        else:
            yield from _unsealed((), before.children[name], group.children[name], final, sealed)


def _rewired(before: Row, row: Row, final: Outcome, sealed: Outcome) -> bool:
    """Other providers are fine only as the result of a change to the row's unsealed config."""
    if final.bindings.get(row.id) == sealed.bindings.get(row.id):
        return False
    return before.config == row.config or before.fields.get("bind") != row.fields.get("bind")


def _value(row: Row, path: FieldPath) -> Any:
    value = row.get(path)[0]
    if not path:
        return {key: item for key, item in value.items() if item or key == "config"}
    return False if value is MISSING and path == ("disabled",) else value


def _blame(row: Row, path: FieldPath) -> Origin:
    """The last edit of a field that a person wrote, rather than the default that followed it."""
    changes = row.history(path)
    written = [change for change in changes if change.op != "default"] or changes
    return written[-1].origin if written else row.introduced


def _enabled_at(row: Row) -> Origin:
    origin = _blame(row, ("disabled",))
    return origin if is_late(origin.layer) or not row.parent else _enabled_at(row.parent)
