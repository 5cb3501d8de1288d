"""A row is the list of edits that made it. Replaying them gives any field's history."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, first_difference, format_path

from ..model.origins import Origin
from ..model.stages import is_late
from ..model.values import MISSING, Map, Seq, follow, plain


class Edit(NamedTuple):
    """One operation on the fields at `path`. A `value` of `MISSING` deletes them."""

    op: str
    origin: Origin
    path: FieldPath
    value: Any


class RowLog(NamedTuple):
    """All that it takes to make a row again."""

    id: str
    parent: str | None
    edits: Sequence[Edit]

    def as_written(self) -> "RowLog":
        """Without the defaults that were filled in after the last layer had applied."""
        edits = list(self.edits)
        while edits and edits[-1].op == "default":
            edits.pop()
        return self._replace(edits=edits)

    def as_sealed(self) -> "RowLog":
        """As the profile's patch left it: up to the first edit by a home or CLI layer."""
        early = itertools.takewhile(lambda edit: not is_late(edit.origin.layer), self.edits)
        return self._replace(edits=list(early))


class Change(NamedTuple):
    """What an edit did to one field. `value` is the field afterwards, or `MISSING`."""

    op: str
    origin: Origin
    value: Any


class EditError(Exception):
    """An edit does not fit the value that it meets."""

    def __init__(self, origin: Origin, message: str, hint: str) -> None:
        self.origin, self.message, self.hint = origin, message, hint


class Row:
    """`fields` holds `name`, `config`, `disabled`, `standby`, `bind` and `group`, with origins."""

    def __init__(self, row_id: str, parent: "Row | None" = None) -> None:
        self.id, self.parent = row_id, parent
        self.depth: int = parent.depth + 1 if parent else 1
        self.children: dict[str, Row] = {}
        self.edits: list[Edit] = []
        self.fields = Map()
        self.introduced: Origin
        self.removed: Origin | None = None

    @property
    def plugin(self) -> str | None:
        name = self.fields.get("name")
        return name if isinstance(name, str) and not self.fields.get("group") else None

    @property
    def first_plugin(self) -> Any:
        """The `name` with which the row was first inserted."""
        return self.edits[0].value.get("name")

    @property
    def plugins_ever(self) -> list[str]:
        """Every plugin that the row has had, oldest first."""
        names = []
        for edit in self.edits:
            if edit.op == "insert":
                names.append(edit.value.get("name"))
            elif edit.path == ("name",):
                names.append(edit.value)
        return [name for name in names if isinstance(name, str)]

    @property
    def is_enabled(self) -> bool:
        return not (self.removed or self.disabled_by)

    @property
    def is_on_standby(self) -> bool:
        """Whether it is left to the needs of other rows to say if this one is enabled."""
        return bool(self.fields.get("standby")) and "disabled" not in self.fields

    @property
    def is_group(self) -> bool:
        return bool(self.fields.get("group"))

    @property
    def group_id(self) -> str | None:
        return self.parent.id if self.parent else None

    @property
    def config(self) -> Any:
        return self.fields.get("config", {})

    @property
    def disabled_by(self) -> Origin | None:
        """The line that turns this row off, in itself or in a group around it."""
        if (flag := self.fields.get("disabled")) and not isinstance(flag, Deferred):
            return self.fields.at["disabled"]
        return self.parent.disabled_by if self.parent else None

    def get(self, path: FieldPath) -> tuple[Any, Origin]:
        return follow(self.fields, path, self.introduced)

    def apply(self, edit: Edit) -> None:
        """Make one edit, or raise `EditError`. The edit's own value is never changed."""
        if edit.op == "insert":
            self.fields, self.introduced, self.removed = edit.value, edit.origin, None
        elif edit.op == "remove":
            self.fields, self.removed = Map(), edit.origin
        else:
            self.fields = _edited(self.fields, edit, 0)
        self.edits.append(edit)

    def fill_gaps(self, defaults: Iterable[Edit]) -> None:
        """Apply those of some defaults whose fields are unset."""
        for edit in defaults:
            if self.get(edit.path)[0] is MISSING:
                with contextlib.suppress(EditError):  # What held that field is not here.
                    self.apply(edit)

    def history(self, path: FieldPath) -> list[Change]:
        """Each edit that wrote, restated or deleted the field at `path`, oldest first."""
        replay, changes = Row(self.id), []
        value, origin = MISSING, None
        for edit in self.edits:
            replay.apply(edit)
            after, at = replay.get(path)
            if after is MISSING:
                if value is not MISSING:
                    changes.append(Change(edit.op, _deleted_at(edit, path), MISSING))
            elif at is not origin or first_difference(plain(after), value) is not None:
                changes.append(Change(edit.op, at if path else edit.origin, plain(after)))
            value, origin = after if after is MISSING else plain(after), at
        return changes

    def before_removal(self) -> "Row":
        """The row as it last stood."""
        if not self.removed:
            return self
        earlier = Row(self.id, self.parent)
        for edit in self.edits[:-1]:
            earlier.apply(edit)
        return earlier

    def walk(self) -> Iterator["Row"]:
        yield self
        for child in self.children.values():
            yield from child.walk()


def leaves(value: Any, path: FieldPath, origin: Origin) -> Iterator[tuple[FieldPath, Any, Origin]]:
    """Each innermost field. A list is one field, unless several layers wrote its items."""
    if isinstance(value, Map) and value:
        for key, item in value.items():
            yield from leaves(item, (*path, key), value.at[key])
    elif isinstance(value, Seq) and len({at.source for at in value.at}) > 1:
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index), value.at[index])
    else:
        yield path, value, origin


def fields_of(row: Row) -> Iterator[tuple[FieldPath, Any, Origin]]:
    """Each innermost field of a row, with the origin of its final value."""
    for key, value in row.fields.items():
        if value != {}:
            yield from leaves(value, (key,), row.fields.at[key])


def changing_layers(row: Row) -> Sequence[Origin]:
    """The first edit by each layer that changed the row after it was introduced."""
    firsts: dict[str, Origin] = {}
    for edit in row.edits:
        if edit.op != "default" and edit.origin is not row.introduced:
            firsts.setdefault(edit.origin.layer, edit.origin)
    return list(firsts.values())


def _deleted_at(edit: Edit, path: FieldPath) -> Origin:
    inner = path[len(edit.path) :] if edit.op == "merge" else ()
    return follow(edit.value, inner, edit.origin)[1]


def _own(value: Any) -> Any:
    """A container that is safe to change: what was read may be shared through an alias."""
    if isinstance(value, Map | Seq) and value.owned:
        return value
    copy: Any = Map()
    if isinstance(value, Seq):
        copy = Seq()
        copy.extend(value)
        copy.at = value.at.copy()
    elif isinstance(value, Map):
        copy.update(value)
        copy.at = value.at.copy()
    copy.owned = True
    return copy


def _edited(value: Any, edit: Edit, depth: int) -> Any:
    if depth == len(edit.path):
        if edit.op in ("merge", "bind"):
            return _merged(value, edit.value)
        if edit.op in ("append", "drop"):
            _check_lists(value, edit.value, edit.path, edit.op)
            return (_appended if edit.op == "append" else _dropped)(value, edit.value)
        return edit.value
    step = edit.path[depth]
    if isinstance(value, Seq) and str(step).isdecimal():
        step = int(step)
    if isinstance(step, int):
        fits = isinstance(value, Seq) and step < len(value)
    else:
        fits = value is MISSING or value is None or isinstance(value, Map)
    if not fits:
        message = f"`{format_path(edit.path[:depth])}` has no part {format_path((step,))}"
        raise EditError(edit.origin, message, "set the whole value instead")
    holder = _own(value)
    old = holder[step] if isinstance(step, int) else holder.get(step, MISSING)
    if old is MISSING and edit.value is MISSING:
        return value
    if (new := _edited(old, edit, depth + 1)) is MISSING:
        del holder[step], holder.at[step]
    else:
        holder[step] = new
        # A default fills a gap, and takes no credit for what stands around it.
        if edit.op != "default" or old is MISSING:
            holder.at[step] = edit.origin
    return holder


def _merged(value: Any, patch: Any) -> Any:
    """RFC 7386. A reference is not a `Map`, so it is one atom."""
    if not isinstance(patch, Map):
        return patch
    target = _own(value if isinstance(value, Map) else None)
    for key, item in patch.items():
        if item is None:
            target.pop(key, None)
        else:
            target.put(key, _merged(target.get(key), item), patch.at[key])
    return target


def _appended(value: Any, patch: Map) -> Any:
    target = _own(value)
    for key, items in patch.items():
        if isinstance(items, Map):
            grown = _appended(target.get(key), items)
        else:
            grown = _own(target.get(key) or Seq())
            grown += items
            grown.at += items.at
        target.put(key, grown, patch.at[key])
    return target


def _dropped(value: Any, patch: Map) -> Any:
    target = _own(value)
    for key, items in patch.items():
        if not (old := target.get(key)):
            continue
        if isinstance(items, Map):
            target[key] = _dropped(old, items)
            continue
        kept = Seq()
        for item, origin in zip(old, old.at, strict=True):
            if not is_among(item, items):
                kept.add(item, origin)
        if len(kept) < len(old):
            target.put(key, kept, patch.at[key])
    return target


def is_among(item: Any, items: Iterable[Any]) -> bool:
    """By JSON's equality, in which `1` is not `true`."""
    return any(first_difference(plain(item), plain(other)) is None for other in items)


def _check_lists(value: Any, patch: Map, path: FieldPath, op: str) -> None:
    for key, items in patch.items():
        old = value.get(key) if isinstance(value, Map) else None
        name = format_path((*path, key))
        if not isinstance(items, Map | Seq):
            message = f"`{op}` needs a list for `{name}`"
            raise EditError(patch.at[key].of_value(), message, "put the item in [brackets]")
        if old is not None and type(old) is not type(items):
            message = f"`{name}` is not a {'list' if isinstance(items, Seq) else 'mapping'}"
            done = "appended" if op == "append" else "dropped"
            raise EditError(patch.at[key], f"{message}, so nothing can be {done}", "use `merge`")
        if isinstance(items, Map):
            _check_lists(old, items, (*path, key), op)
