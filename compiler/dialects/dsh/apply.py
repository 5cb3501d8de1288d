"""dsh's way of applying entries: one flat index, whole keys overwritten, and aliases shared."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...model.diagnostics import Diagnostic, DiagnosticError, Related, nearest, suggest
from ...model.layers import Layer
from ...model.origins import Origin
from ...model.values import Map, Seq, plain
from ...passes.compose import Dropped, left_out
from ...passes.outcome import Outcome
from ...passes.rows import Edit, Row
from ...reading.yaml12 import MAX_DEPTH, MAX_VALUES
from .reader import is_set, js_string
from .release import Release

ROW_KEYS = ("id", "name", "config", "group", "disabled", "inject", "isolate", "intercept")
_FIELD_TYPES = {"id": str, "name": str, "group": bool, "disabled": bool | dict}


class RowTree:
    """`skips` are what dsh itself warns of. `traps` are what it passes over in silence."""

    def __init__(self, release: Release) -> None:
        self.top = Seq()
        self.skips: list[Diagnostic] = []
        self.traps: list[Diagnostic] = []
        self._release = release
        self._index: dict[tuple[bool, Any], Map] = {}
        self._edits: dict[int, list[Edit]] = {}  # By the identity of a row's mapping.
        self._dropped: list[tuple[Map, Origin, Any]] = []
        self._detached: dict[int, tuple[Map, Origin]] = {}
        self._made: dict[int, Row] = {}
        self._inserted: set[int] = set()

    def apply(self, layer: Layer) -> None:
        """Raises `DiagnosticError` where dsh would stop."""
        for entry, origin in zip(layer.entries, layer.entries.at, strict=True):
            if not isinstance(entry, Map):
                self._skip("MISSING_ID", "the entry names no row", origin, "give it an `id`")
            elif is_set(entry.get("insert")):
                self._insert(entry)
            elif not is_set(entry.get("id")):
                typo = next((key for key in entry if nearest(key, ["insert"])), None)
                hint = f"did you mean `insert` for `{typo}`?" if typo else "give it an `id`"
                self._skip("MISSING_ID", "the entry names no row", origin, hint)
            elif (target := self._target(entry)) is not None:
                self._patch(target, entry)

    def check_finite(self) -> None:
        for row, origin in zip(self.top, self.top.at, strict=True):
            _copied(row, origin)

    def _target(self, entry: Map) -> Map | None:
        target, origin = self._index.get(_key(entry["id"])), entry.at["id"].of_value()
        name = js_string(entry["id"])
        if target is None:
            hint = (
                "to add a row, put it under `- insert:`"
                if "name" in entry
                else "insert it first, or delete this entry"
            )
            if len(self.skips) < 100 and name in self.rows().rows:
                hint = "it exists, but dsh indexes only what `insert` adds: insert it instead"
            elif len(self.skips) < 100:
                hint = suggest(name, (js_string(key) for _, key in self._index), hint)
            self._skip("UNKNOWN_ROW", f"no earlier entry inserts a row {name!r}", origin, hint)
        elif lost := self._detached.get(id(target)):
            message = (
                f"this entry is lost: {name!r} left the tree when its group's `config` was replaced"
            )
            related = [Related("replaced here", lost[1])]
            self.traps.append(
                Diagnostic(
                    "LOST_PATCH", message, origin, "make the change in that `config`", related
                )
            )
        return target

    def _insert(self, entry: Map) -> None:
        rows, origin, siblings = entry["insert"], entry.at["insert"], self.top
        for key in entry:
            if key not in ("id", "insert"):
                hint = "indent it under its row, or give it an entry of its own"
                self.traps.append(
                    Diagnostic(
                        "UNKNOWN_KEY", f"dsh ignores `{key}` beside `insert`", entry.at[key], hint
                    )
                )
        if not isinstance(rows, Seq) and self._release.skips_bad_bundles:
            raise _not_a_list(origin)
        if is_set(entry.get("id")):
            if (group := self._target(entry)) is None:
                return
            if not is_set(group.get("group")):
                hint = "leave out `id` to insert at the top level"
                self._skip(
                    "INVALID_VALUE",
                    f"row {js_string(entry['id'])!r} is not a group",
                    entry.at["id"],
                    hint,
                )
                return
            if not isinstance(group.get("config"), Seq):
                group.put("config", Seq(), origin)
            siblings = group["config"]
        if isinstance(rows, str):
            self.traps += _not_a_list(origin).diagnostics
        elif not isinstance(rows, Seq):
            raise _not_a_list(origin)
        places = rows.at if isinstance(rows, Seq) else [origin] * len(rows)
        added = list(zip(rows, places, strict=True))
        for row, at in added:
            siblings.add(row, at)
        for row, at, _ in _descend(added):
            if row is None:
                raise DiagnosticError(
                    Diagnostic("INVALID_VALUE", "an empty row stops dsh", at, "delete its `-`")
                )
            self._register(row, at, indexed=True)
            self._inserted.add(id(row))

    def _register(self, row: Any, origin: Origin, *, indexed: bool) -> None:
        if not isinstance(row, Map):
            return
        self._check_types(row)
        self._edits.setdefault(id(row), [_insertion(row, origin)])
        if indexed and is_set(row.get("id")):
            self._index[_key(row["id"])] = row
            self._detached.pop(id(row), None)

    def _patch(self, target: Map, entry: Map) -> None:
        if is_set(entry.get("name")) and _key(entry["name"]) != _key(self.name_of(target)):
            actual, guard = self.name_of(target), js_string(entry["name"])
            message = f"row {js_string(entry['id'])!r} is {actual}, not {guard}"
            hint = (
                "`name` only guards an entry; to swap a plugin, disable the row and insert another"
            )
            self._skip("NAME_MISMATCH", message, entry.at["name"].of_value(), hint)
            return
        self._check_types(entry)
        before = _children(target)
        for key, value in list(entry.items()):
            if key in ("id", "name", "insert"):
                continue
            old = target.get(key)
            if key == "config" and isinstance(old, Map) and not isinstance(value, dict | list):
                self._dropped.append((target, entry.at[key], list(left_out(old, Map(), (key,)))))
            elif key == "config" and isinstance(old, Map) and isinstance(value, Map):
                self._dropped.append((target, entry.at[key], list(left_out(old, value, (key,)))))
            target.put(key, value, entry.at[key])
            op = key if key in ("config", "disabled") else "set"  # To dsh, `remove` is just a key.
            self._edits[id(target)].append(
                Edit(op, entry.at[key], (key,), _copied(value, entry.at[key]))
            )
        if "config" in entry:
            self._detached |= {id(row): (row, entry.at["config"]) for row, _, _ in _descend(before)}
            for row, at, _ in _descend(_children(target)):
                self._detached.pop(id(row), None)
                self._register(row, at, indexed=self._release.is_strict)

    def _check_types(self, row: Map) -> None:
        for key, kind in _FIELD_TYPES.items() if self._release.is_strict else ():
            if row.get(key) is not None and not isinstance(row[key], kind):
                message = f"dsh {self._release.version} refuses this type of `{key}`"
                hint = "write `true` or `false`" if kind is not str else "put it in quotes"
                raise DiagnosticError(
                    Diagnostic("INVALID_VALUE", message, row.at[key].of_value(), hint)
                )

    def name_of(self, row: Map) -> Any:
        """A row's name as dsh holds it: some releases turn an inserted path into a file URL."""
        name, release = row.get("name"), self._release
        if not isinstance(name, str) or id(row) not in self._inserted:
            return name
        relative = name.startswith(("./", "../")) and release.resolves_relative_names
        if relative or (posixpath.isabs(name) and release.resolves_absolute_names):
            return Path(os.path.abspath(Path(row.at["name"].source.path).parent / name)).as_uri()
        return name

    def to_json(self) -> list[Any]:
        """What `dsh --dump-config` prints."""

        def shown(value: Any) -> Any:
            if isinstance(value, Seq):
                return [shown(item) for item in value]
            if not isinstance(value, Map):
                return plain(value)
            named = {"name": self.name_of(value)} if "name" in value else {}
            return {key: shown(item) for key, item in (value | named).items()}

        return [shown(row) for row in self.top]

    def rows(self) -> Outcome:
        """The tree in the shared model. A row that dsh cannot address by its id gets `ID#N`."""
        rows: dict[str, Row] = {}
        made: dict[int, Row] = {}
        counts: dict[str, int] = {}
        for raw, origin, parent in _descend(list(zip(self.top, self.top.at, strict=True))):
            given = raw.get("id") if isinstance(raw, Map) else None
            name = js_string(given) if is_set(given) else ""
            if not name or name in rows or self._index.get(_key(given), raw) is not raw:
                counts[name] = counts.get(name, 0) + 1
                name = f"{name}#{counts[name]}"
            rows[name] = made[id(raw)] = row = Row(name, made.get(id(parent)))
            if row.parent:
                row.parent.children[name] = row
            for edit in self._edits.get(id(raw)) or [_insertion(raw, origin)]:
                holds_rows = (
                    edit.path == ("config",) and isinstance(edit.value, Seq) and row.is_group
                )
                row.apply(edit._replace(value=Map()) if holds_rows else edit)
        self._made = made
        return Outcome(rows, {}, {})

    def dropped(self) -> list[Dropped]:
        """Call it after `rows`."""
        return [
            Dropped(self._made[id(raw)], at, keys)
            for raw, at, keys in self._dropped
            if keys and id(raw) in self._made
        ]

    def _skip(self, code: str, message: str, origin: Origin, hint: str) -> None:
        self.skips.append(
            Diagnostic(code, f"{message}, so dsh skips the entry", origin, hint, severity="warning")
        )


def _key(value: Any) -> tuple[bool, Any]:
    """Equality as JavaScript has it: 7 is not "7", true is not 1, and each object is unique."""
    if isinstance(value, dict | list):
        return False, (id(value),)
    return isinstance(value, bool), value


def _children(row: Any) -> list[tuple[Any, Origin]]:
    if isinstance(row, Map) and is_set(row.get("group")) and isinstance(row.get("config"), Seq):
        return list(zip(row["config"], row["config"].at, strict=True))
    return []


def _descend(rows: list[tuple[Any, Origin]]) -> Iterator[tuple[Any, Origin, Any]]:
    """Each row with its place and its group, depth first. Aliases can make a group hold itself."""
    waiting, seen = [(row, at, None, 1) for row, at in reversed(rows)], 0
    while waiting:
        row, at, parent, depth = waiting.pop()
        seen += 1
        if seen > MAX_VALUES or depth > MAX_DEPTH:
            raise _endless(at)
        yield row, at, parent
        waiting += [(child, place, row, depth + 1) for child, place in reversed(_children(row))]


def _insertion(row: Any, origin: Origin) -> Edit:
    fields = Map()
    if not isinstance(row, Map):
        fields.put("value", row, origin)
        return Edit("insert", origin, (), fields)
    for key, value in row.items():
        if key != "id" and not (
            key == "config" and is_set(row.get("group")) and isinstance(value, Seq)
        ):
            fields.put(key, _copied(value, origin), row.at[key])
    return Edit("insert", row.at.get("id", origin), (), fields)


def _copied(value: Any, origin: Origin) -> Any:
    """A value as it is now. Through an alias, later entries may change it, or put it in itself."""
    budget = MAX_VALUES

    def copy(value: Any, depth: int) -> Any:
        nonlocal budget
        if not isinstance(value, Map | Seq):
            return value
        budget -= len(value)
        if budget < 0 or depth > MAX_DEPTH:
            raise _endless(origin)
        twin: Any = type(value)()
        twin.at = value.at.copy()
        if isinstance(value, Map):
            twin.update({key: copy(item, depth + 1) for key, item in value.items()})
        else:
            twin.extend(copy(item, depth + 1) for item in value)
        return twin

    return copy(value, 0)


def _endless(origin: Origin) -> DiagnosticError:
    message, hint = "this row holds itself, through an alias", "write the aliased row out"
    return DiagnosticError(Diagnostic("SYNTAX", message, origin, hint))


def _not_a_list(origin: Origin) -> DiagnosticError:
    hint = "start each row with `- `"
    return DiagnosticError(
        Diagnostic("INVALID_VALUE", "`insert` must be a list of rows", origin, hint)
    )
