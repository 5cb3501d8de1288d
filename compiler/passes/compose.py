"""Applies layers, in order, to an empty list of rows."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tackroom.runtime.values import FieldPath, format_path, parse_path

from ..model.diagnostics import Diagnostic, Related, suggest
from ..model.layers import Layer
from ..model.origins import Origin
from ..model.values import MISSING, Map, Seq, kind_of
from ..reading.bundle import Plugin
from ..reading.config_schema import declared, schema_at
from ..reading.shapes import describe
from ..reading.yaml12 import MAX_DEPTH
from .defaults import seed_defaults
from .rows import Edit, EditError, Row, RowLog, is_among

_MAX_SUGGESTIONS = 100
_OPERATIONS = ("use", "config", "merge", "drop", "append", "set", "bind")  # As they apply.


class Dropped(NamedTuple):
    """Keys that a whole new `config` left out, each with its old value and origin."""

    row: Row
    origin: Origin
    keys: list[tuple[FieldPath, Any, Origin]]


class Composition:
    """The rows that some layers make. `rows` lists them in order, groups before their children.

    The layers apply to the `earlier` rows, which come from a lock, or else to no rows at all.
    """

    def __init__(
        self,
        layers: Iterable[Layer],
        plugins: Mapping[str, Plugin],
        earlier: Iterable[RowLog] = (),
    ) -> None:
        self.removed: dict[str, Row] = {}
        self.dropped: list[Dropped] = []
        self.diagnostics: list[Diagnostic] = []
        self._plugins = plugins
        self._top: dict[str, Row] = {}
        self._index: dict[str, Row] = {}
        self._order: dict[str, int] = {}
        for log in earlier:
            self._restore(log)
        for layer in layers:
            self._order[layer.name] = len(self._order)
            for entry in layer.entries:
                try:
                    self._apply(entry)
                except EditError as error:
                    self._report("INVALID_CONFIG", error.message, error.origin, error.hint)
        self.rows = {row.id: row for top in self._top.values() for row in top.walk()}

    def rank(self, origin: Origin | None) -> tuple[int, int]:
        """A key that sorts places in the order in which they applied."""
        if origin is None:
            return -1, 0
        return self._order.get(origin.layer, -1), origin.line or 0

    def _restore(self, log: RowLog) -> None:
        row = Row(log.id, self._index.get(log.parent or "") or self.removed.get(log.parent or ""))
        for edit in log.edits:
            self._edit(row, edit)
        if row.removed:
            self.removed[row.id] = row
        else:
            self._add(row)

    def _add(self, row: Row) -> None:
        siblings = row.parent.children if row.parent else self._top
        siblings[row.id] = self._index[row.id] = row

    def _forget(self, row: Row) -> None:
        """Take a row out as if it had never been, which is how one on standby gives way."""
        siblings = row.parent.children if row.parent else self._top
        del siblings[row.id], self._index[row.id]

    def _edit(self, row: Row, edit: Edit) -> None:
        # In the lock of another dialect, a config may be any value.
        replaces_keys = (
            edit.op == "config" and isinstance(row.config, Map) and isinstance(edit.value, Map)
        )
        if replaces_keys and (keys := list(left_out(row.config, edit.value, edit.path))):
            self.dropped.append(Dropped(row, edit.origin, keys))
        row.apply(edit)

    def _apply(self, entry: Map) -> None:
        if "id" not in entry:
            self._insert(entry["insert"], None)
        elif (row := self._target(entry)) is None:
            return
        elif "insert" in entry:
            if row.is_group:
                self._insert(entry["insert"], row)
            else:
                hint = "leave out `id` to insert at the top level"
                self._report(
                    "INVALID_VALUE", f"row {row.id!r} is not a group", entry.at["id"], hint
                )
        elif entry.get("remove"):
            self._remove(row, entry.at["remove"])
        else:
            self._change(row, entry)

    def _target(self, entry: Map) -> Row | None:
        row_id, origin = entry["id"], entry.at["id"].of_value()
        row = self._index.get(row_id)
        if row is None and not entry.get("optional"):
            related, hint = [], "insert it first, or add `optional: true`"
            if (gone := self.removed.get(row_id)) and gone.removed:
                related = [Related(f"{gone.removed.layer} removed it", gone.removed)]
            elif "name" in entry:
                hint = "to add a row, put it in a list under `- insert:`"
            elif len(self.diagnostics) < _MAX_SUGGESTIONS:
                hint = suggest(row_id, self._index, hint)
            message = f"no earlier layer has a row {row_id!r}"
            self._report("UNKNOWN_ROW", message, origin, hint, related)
        if row and "name" in entry and entry["name"] != row.fields.get("name"):
            message = f"row {row_id!r} is {row.plugin or 'a group'}, not {entry['name']}"
            hint = f"`name` only guards an entry; to swap the plugin, write `use: {entry['name']}`"
            related = [Related("named here", row.get(("name",))[1])]
            self._report("NAME_MISMATCH", message, entry.at["name"].of_value(), hint, related)
            return None
        return row

    def _insert(self, rows: Seq, parent: Row | None) -> None:
        for given in rows:
            if not isinstance(given, Map) or "id" not in given:
                continue  # The reader has reported it.
            row_id, origin = given["id"], given.at["id"]
            taken = self._index.get(row_id)
            if taken and taken.plugin and taken.is_on_standby and len(taken.edits) == 1:
                self._forget(taken)
            elif taken and given.get("standby"):
                continue
            elif taken:
                message = f"{origin.layer} inserts {row_id!r}, which {taken.introduced.layer} has"
                hint = (
                    "to change that row, write an entry by id:"
                    f" `- {{id: {row_id}, merge: {{...}}}}`;"
                    " to add a second, choose another id"
                )
                if origin.source.is_of_setup or taken.introduced.source.is_of_setup:
                    layer = (origin if origin.source.is_of_setup else taken.introduced).layer
                    name = layer.removeprefix("bundle:")
                    hint = f"add `prefix: {name}-` to the item of `bundles` that gives {name}"
                related = [Related("first inserted here", taken.introduced)]
                self._report("DUPLICATE_ROW", message, origin.of_value(), hint, related)
                continue
            if parent and parent.depth >= MAX_DEPTH:
                raise EditError(
                    origin, f"groups are nested more than {MAX_DEPTH} deep", "flatten them"
                )
            row = Row(row_id, parent)
            self._add(row)
            if earlier := self.removed.pop(row_id, None):
                row.edits = earlier.edits
            row.apply(Edit("insert", origin, (), self._fields(given)))
            if row.is_group and isinstance(children := given.get("config"), Seq):
                self._insert(children, row)

    def _fields(self, given: Map) -> Map:
        fields, group, config = Map(), given.get("group"), given.get("config")
        if config is not None and config != {} and isinstance(config, Seq) != bool(group):
            what = "a list of rows in a group" if group else "a mapping"
            hint = "a row that holds other rows has `group: true`, and no other row does"
            self._report("INVALID_VALUE", f"`config` must be {what}", given.at["config"], hint)
        for key, value in given.items():
            if key != "id" and (key != "config" or (not group and isinstance(value, Map))):
                fields.put(key, value, given.at[key])
        if not group and "config" not in fields:
            fields.put("config", Map(), given.at["id"])
        return fields

    def _remove(self, row: Row, origin: Origin) -> None:
        del (row.parent.children if row.parent else self._top)[row.id]
        for inner in row.walk():
            inner.apply(Edit("remove", origin, (), MISSING))
            self.removed[inner.id] = self._index.pop(inner.id)

    def _change(self, row: Row, entry: Map) -> None:
        ops = [op for op in _OPERATIONS if op in entry]
        if row.is_group and ops:
            message = f"row {row.id!r} is a group, so `{ops[0]}` does not apply to it"
            hint = "patch its rows by their own ids, or add one with `insert` and this `id`"
            self._report("INVALID_VALUE", message, entry.at[ops[0]], hint)
            ops = []
        for op in ops:
            origin, value = entry.at[op], entry[op]
            if op == "use":
                row.apply(Edit(op, origin, ("name",), value))
                row.apply(Edit(op, origin, ("config",), Map()))
                if "bind" in row.fields:
                    row.apply(Edit(op, origin, ("bind",), MISSING))
            elif op == "set":
                path, new = parse_path(value["path"]), value["value"]
                self._seed(row, [path[1:-1]])
                if new is None:
                    self._check_deletion(row, path, origin)
                row.apply(Edit(op, origin, path, MISSING if new is None else new))
            else:
                if op in ("append", "drop", "merge"):
                    self._seed(row, _extended(value, (), lists=op != "merge"))
                if op == "drop":
                    self._check_drop(row, value)
                start = ("bind" if op == "bind" else "config",)
                if op in ("merge", "bind"):
                    for path, at in _deletions(value, start):
                        self._check_deletion(row, path, at)
                self._edit(row, Edit(op, origin, start, value))
        if "disabled" in entry:
            row.apply(Edit("disabled", entry.at["disabled"], ("disabled",), entry["disabled"]))

    def _check_deletion(self, row: Row, path: FieldPath, origin: Origin) -> None:
        """Warn of a null for a key that neither the row nor its plugin knows: it does nothing."""
        plugin = self._plugins.get(row.plugin or "")
        if not plugin or row.get(path)[0] is not MISSING:
            return
        if path[0] == "bind":
            known = list(plugin.requires)
        else:
            known = list(declared(schema_at(plugin.schema, path[1:-1]), plugin.schema))
        if path[-1] in known:
            return
        holder = row.get(path[:-1])[0]
        known += holder if isinstance(holder, Map) else ()
        field = describe(format_path(path))
        message = f"row {row.id!r} has no {field} to delete"
        hint = suggest(path[-1], known, "give it a value, as `key: value`, or remove it")
        self._warn("UNKNOWN_KEY", message, origin, hint, row)

    def _check_drop(self, row: Row, patch: Map) -> None:
        """Warn of each item that its list does not have."""
        for path, items in _lists(patch, ("config",)):
            present = row.get(path)[0]
            if present is not MISSING and not isinstance(present, Seq):
                continue  # The edit itself says so.
            present = present if isinstance(present, Seq) else []
            for item, origin in zip(items, items.at, strict=True):
                if not is_among(item, present):
                    field = format_path(path[1:])
                    message = f"row {row.id!r} has no {describe(item)} in `{field}` to drop"
                    words = [each for each in present if type(each) is str]
                    hint = suggest(item, words, "remove it, or check the key's spelling")
                    if kind_of(item) == "$path":
                        hint = "a `!path` is beside its own patch: set the whole list with `merge`"
                    self._warn("NO_SUCH_ITEM", message, origin, hint, row)

    def _warn(self, code: str, message: str, origin: Origin, hint: str, row: Row) -> None:
        self.diagnostics.append(
            Diagnostic(code, message, origin, hint, (), "warning").about(row.id)
        )

    def _seed(self, row: Row, paths: Iterable[FieldPath]) -> None:
        """Put the schema's default in place first, so that an edit adds to it."""
        if plugin := self._plugins.get(row.plugin or ""):
            for path in paths:
                seed_defaults(row, plugin, path)

    def _report(
        self, code: str, message: str, origin: Origin, hint: str, related: Any = ()
    ) -> None:
        self.diagnostics.append(Diagnostic(code, message, origin, hint, related))


def _deletions(patch: Map, path: FieldPath) -> Iterator[tuple[FieldPath, Origin]]:
    for key, value in patch.items():
        if value is None:
            yield (*path, key), patch.at[key]
        elif isinstance(value, Map):
            yield from _deletions(value, (*path, key))


def _lists(patch: Map, path: FieldPath) -> Iterator[tuple[FieldPath, Seq]]:
    for key, value in patch.items():
        if isinstance(value, Map):
            yield from _lists(value, (*path, key))
        elif isinstance(value, Seq):
            yield (*path, key), value


def _extended(patch: Map, path: FieldPath, *, lists: bool) -> Iterator[FieldPath]:
    for key, value in patch.items():
        if isinstance(value, Map):
            yield (*path, key)
            yield from _extended(value, (*path, key), lists=lists)
        elif lists:
            yield (*path, key)


def left_out(old: Map, new: Map, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Origin]]:
    for key, value in old.items():
        if key not in new:
            yield (*path, key), value, old.at[key]
        elif isinstance(value, Map) and isinstance(new[key], Map):
            yield from left_out(value, new[key], (*path, key))
