"""Changes to the very row that a `seal`, `require`, `equals` or `one_of` names."""

from collections.abc import Iterator, Sequence
from typing import Any

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, first_difference, format_path

from ...model.origins import Origin
from ...model.values import MISSING, find_references, is_changeable_at_boot, kind_of
from ...reading.policy import Rule
from ...reading.shapes import describe, shown
from ..outcome import Outcome
from ..rows import Row
from .baseline import Baseline
from .wording import Breach


def changes_against(rule: Rule, final: Outcome, baseline: Baseline) -> Iterator[Breach]:
    row, before = final.rows.get(rule.row), baseline.outcome.rows.get(rule.row)
    if rule.kind == "seal" and not before:
        if row:
            yield Breach("it was removed, and is inserted again", row.introduced)
    elif not row:
        yield Breach("its row is removed", _removal(final, rule.row, baseline))
    elif final.is_shadowed(row.id):
        yield Breach("another row takes its id", row.introduced)
    elif rule.kind == "seal" and before:
        yield from _Seal(final, baseline).breaches(rule.path, rule.spared_paths, before, row)
    elif found := _unmet(rule, row, baseline):
        yield from found
    elif before and before.plugin != row.plugin and rule.path != ("name",) and row.is_enabled:
        # The same value means something else to another plugin.
        yield Breach(f"its plugin becomes {row.plugin}", row.get(("name",))[1])
    elif before and row.parent and row.is_enabled and before.group_id != row.group_id:
        # In a group, a row reaches only the agents that have that group.
        yield Breach("its row moves to another group", row.introduced)


def _removal(final: Outcome, row_id: str, baseline: Baseline) -> Origin:
    """A row that was never inserted, as its group had been removed, has no edit to show."""
    row = final.removed.get(row_id)
    return row.edits[-1].origin if row else baseline.last_later_edit


def _unmet(rule: Rule, row: Row, baseline: Baseline) -> list[Breach]:
    return list(_not_kept(row) if rule.kind == "require" else _unequal(rule, row, baseline))


def _not_kept(row: Row) -> Iterator[Breach]:
    if off := row.disabled_by:
        yield Breach(f"{off.layer} disables it", off)
    elif isinstance(row.fields.get("disabled"), Deferred):
        yield Breach("an expression may disable it", row.fields.at["disabled"])
    if row.fields.get("name") != row.first_plugin:
        yield Breach(f"it is {row.plugin} instead of {row.first_plugin}", row.get(("name",))[1])


def _unequal(rule: Rule, row: Row, baseline: Baseline) -> Iterator[Breach]:
    value = _value(row, rule.path)
    wanted = rule.value if rule.kind == "one_of" else [rule.value]
    actual = None if value is MISSING else value
    if all(first_difference(actual, each) is not None for each in wanted):
        expected = f"one of {shown(rule.value)}" if rule.kind == "one_of" else shown(rule.value)
        what = f"it is {shown(value)}, not {expected}"
        if shown(value) == expected:  # Both were cut short.
            what += f"; they differ {_where_apart(actual, rule.value)}"
        yield Breach(what, _blame(row, rule.path, baseline))
    elif (off := row.disabled_by) and rule.path != ("disabled",):
        yield Breach(f"{off.layer} disables its row", off)


def _where_apart(one: object, other: object) -> str:
    path = first_difference(one, other)
    return f"at {format_path(path)}" if path else "further on"


class _Seal:
    """Compares a row, as a baseline has it, with what it became."""

    def __init__(self, final: Outcome, baseline: Baseline) -> None:
        self._final, self._baseline = final, baseline

    def breaches(
        self, path: FieldPath, spared: Sequence[FieldPath], before: Row, row: Row
    ) -> Iterator[Breach]:
        old, new = (_without(_value(side, path), path, spared) for side in (before, row))
        for inner, reference in find_references(None if old is MISSING else old):
            if is_changeable_at_boot(reference):
                what = f"it holds {describe(reference)}, which anyone can change at boot"
                yield Breach(what, before.get((*path, *inner))[1])
        if ("disabled",) not in spared and (switch := self._switched(before, row)):
            yield switch
        elif ("name",) not in spared and (
            before.plugin != row.plugin or before.is_group != row.is_group
        ):
            yield Breach(f"its plugin becomes {row.plugin}", row.get(("name",))[1])
        elif before.group_id != row.group_id:
            yield Breach("its row moves to another group", row.introduced)
        elif (inner_path := first_difference(old, new)) is not None:
            full = _up_to_reference(row, (*path, *inner_path))
            change = f"from {shown(_value(before, full))} to {shown(_value(row, full))}"
            origin = _blame(row, full, self._baseline)
            yield Breach(f"{origin.layer} changes {format_path(full)} {change}", origin)
        elif not any(field[0] == "bind" for field in spared) and (at := self._rewired(before, row)):
            yield Breach("its row is bound to other providers", at)
        elif not path:
            yield from self._members(before, row)

    def _switched(self, before: Row, row: Row) -> Breach | None:
        flag = row.fields.get("disabled")
        if bool(before.disabled_by) != bool(row.disabled_by):
            origin = row.disabled_by or self._enabled_at(row)
            verb = "disables" if row.disabled_by else "enables"
            return Breach(f"{origin.layer} {verb} its row", origin)
        if isinstance(flag, Deferred) and flag != before.fields.get("disabled"):
            return Breach("an expression may disable its row", row.fields.at["disabled"])
        return None

    def _enabled_at(self, row: Row) -> Origin:
        origin = _blame(row, ("disabled",), self._baseline)
        if self._baseline.is_later(origin.layer) or not row.parent:
            return origin
        return self._enabled_at(row.parent)

    def _members(self, before: Row, group: Row) -> Iterator[Breach]:
        for name in {**before.children, **group.children}:
            if name not in before.children:
                yield Breach(f"{name!r} joins the group", group.children[name].introduced)
            elif name not in group.children:
                moved = self._final.rows.get(name)
                origin = moved.introduced if moved else _removal(self._final, name, self._baseline)
                yield Breach(f"{name!r} leaves it", origin)
            else:
                yield from self.breaches((), (), before.children[name], group.children[name])

    def _rewired(self, before: Row, row: Row) -> Origin | None:
        """The line that gave a row other providers, unless a change to its unsealed config did."""
        old, new = (side.bindings.get(row.id, {}) for side in (self._baseline.outcome, self._final))
        if self._baseline.partial:
            old = {need: names or new.get(need, []) for need, names in old.items()}
        is_rebound = before.fields.get("bind") != row.fields.get("bind")
        if old == new or not row.is_enabled or (before.config != row.config and not is_rebound):
            return None
        if is_rebound:
            return _blame(row, ("bind",), self._baseline)
        gained = [name for need in new for name in new[need] if name not in old.get(need, ())]
        lost = [name for need in old for name in old[need] if name not in new.get(need, ())]
        providers = (self._final.find(name) for name in (*gained, *lost))
        return self._baseline.last_change(next(filter(None, providers), None))


def _up_to_reference(row: Row, path: FieldPath) -> FieldPath:
    """A reference is one value, so a path into one stops at it."""
    for end in range(1, len(path)):
        if kind_of(row.get(path[:end])[0]):
            return path[:end]
    return path


def _without(value: Any, path: FieldPath, spared: Sequence[FieldPath]) -> Any:
    """The value at `path`, less the spared fields."""
    if path in spared:
        return MISSING
    if not any(field[: len(path)] == path for field in spared):
        return value
    if value is MISSING or (isinstance(value, dict) and not kind_of(value)):
        items = {} if value is MISSING else value
        kept = {key: _without(item, (*path, key), spared) for key, item in items.items()}
        return {key: item for key, item in kept.items() if item is not MISSING} or MISSING
    return value


def _value(row: Row, path: FieldPath) -> Any:
    value = row.get(path)[0]
    if not path:
        return {key: item for key, item in value.items() if item or key == "config"}
    return False if value is MISSING and path == ("disabled",) else value


def _blame(row: Row, path: FieldPath, baseline: Baseline) -> Origin:
    """The last edit of a field that a person wrote, and by choice one that the rule binds.

    A descendant's bundle applies before its ancestor's patch, so the last edit may be innocent.
    """
    changes = row.history(path)
    written = [change.origin for change in changes if change.op != "default"]
    later = [origin for origin in written if baseline.is_later(origin.layer)]
    return (later or written or [change.origin for change in changes] or [row.introduced])[-1]
