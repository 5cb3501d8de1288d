"""Compares two locks by meaning."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.values import FieldPath, JsonObject, first_difference, format_path

from ..locking.document import bundle_json, record_json
from ..model.lock import Lock, LockedAncestor, LockedBundle, Provenance
from ..model.origins import Origin
from ..model.values import EXPRESSION, MISSING, find_references, kind_of, plain
from ..passes.credentials import declared_keys, screened
from ..passes.features import config_path, overlap
from ..passes.rows import Change, Row
from .contrast import contrast
from .diff_files import FileChanges
from .diff_packages import compare_packages, compare_tools
from .diff_rules import compare_rules
from .difference import Difference as Difference
from .difference import Texts
from .model_reading import ModelReading, text_of
from .side import Side as Side

_SHORT = 60  # Two texts of one line and this length can be read side by side.


def compare(old: Side, new: Side) -> list[Difference]:
    """Every change: of security, then of what the model reads. None if the digests are equal."""
    if old.lock.digest == new.lock.digest:
        return []
    found = [*compare_rules(old.lock, new.lock), *_rows(old, new), *_bundles(old, new)]
    found += [*compare_packages(old.lock, new.lock), *compare_tools(old.lock, new.lock)]
    found += [*_ancestors(old.lock, new.lock), *_outline(old, new)]
    if not found:
        found = list(_origins(old.lock, new.lock))
    keys = declared_keys([*old.lock.plugins.values(), *new.lock.plugins.values()])
    for index, difference in enumerate(found):
        texts = tuple(each._replace(credential_keys=keys) for each in difference.texts)
        found[index] = difference._replace(texts=texts)
    return sorted(found, key=lambda difference: difference.rank)


def _changed(
    kind: str,
    subject: str,
    before: Any,
    after: Any,
    origin: Origin | None = None,
    *,
    security: bool = False,
) -> Difference:
    was, now = (None if value is MISSING else plain(value) for value in (before, after))
    return Difference(kind, subject, contrast(before, after), was, now, origin, security)


def _shown(side: Side, path: FieldPath, value: Any) -> Any:
    return value if side.lock.is_screened else screened(value, str(path[-1]))


def _rows(old: Side, new: Side) -> Iterator[Difference]:
    reading = ModelReading(old, new)
    for name, row in old.outcome.rows.items():
        if name not in new.outcome.rows:
            gone = new.outcome.removed.get(name)
            origin = gone.edits[-1].origin if gone else row.introduced
            plugin, is_guard = row.plugin or "group", old.powers.is_guard(row)
            removed = Difference("removed", name, plugin, plugin, None, origin, is_guard)
            yield _with_words(removed, reading, row, None)
    for name, row in new.outcome.rows.items():
        if before := old.outcome.rows.get(name):
            yield from _RowChanges(old, before, new, row, reading).all()
        else:
            yield _with_words(_added(new, row), reading, None, row)


def _with_words(
    difference: Difference, reading: ModelReading, before: Row | None, after: Row | None
) -> Difference:
    """Add what the model reads of a row that comes, goes or is swapped."""
    old, new = (reading.values(row) if row and row.is_enabled else {} for row in (before, after))
    texts = []
    for path in {**old, **new}:
        if before and after and path in old and path in new:
            continue  # A change to it is one of a field.
        was, now = (text_of(side.get(path)) for side in (old, new))
        if was != now:
            texts.append(Texts(format_path((difference.subject, *path)), was, now))
    return difference._replace(model_reads=old.keys() != new.keys(), texts=tuple(texts))


def _added(side: Side, row: Row) -> Difference:
    plugin = row.plugin or "group"
    facts = [plugin]
    facts += [f"{kind}: {', '.join(listed)}" for kind, listed in side.facts(row).items() if listed]
    if row.disabled_by:
        facts.append("disabled")
    after = {"plugin": plugin, "config": plain(row.config)}
    summary = "; ".join(facts)
    return Difference("added", row.id, summary, None, after, row.introduced, side.is_powerful(row))


class _RowChanges:
    """What differs in a row that both sides have."""

    def __init__(self, old: Side, before: Row, new: Side, row: Row, reading: ModelReading) -> None:
        self._reading = reading
        self._old, self._before, self._new, self._row = old, before, new, row
        self._was_guard = old.powers.is_guard(before)
        self._is_sensitive = self._was_guard or new.powers.is_sensitive(row)

    def all(self) -> list[Difference]:
        standing = [
            _with_words(found, self._reading, self._before, self._row)
            if found.kind != "moved"
            else found
            for found in self._standing()
        ]
        return [*standing, *self._fields(), *self._bindings(), *self._declarations()]

    def _standing(self) -> Iterator[Difference]:
        before, row = self._before, self._row
        plugin, is_powerful = row.plugin or "group", self._new.is_powerful(row)
        if before.plugin != row.plugin:
            was, origin = before.plugin or "group", self._cause(("name",))
            security = self._was_guard or is_powerful
            yield _changed("swapped", row.id, was, plugin, origin, security=security)
        if row.disabled_by and not before.disabled_by:
            origin = row.disabled_by
            yield Difference("disabled", row.id, plugin, origin=origin, security=self._was_guard)
        elif before.disabled_by and not row.disabled_by:
            origin, security = self._cause(("disabled",)), self._was_guard or is_powerful
            yield Difference("enabled", row.id, plugin, origin=origin, security=security)
        left, joined = before.group_id, row.group_id
        if left != joined:
            security = self._is_sensitive
            yield _changed("moved", row.id, left, joined, row.introduced, security=security)

    def _fields(self) -> Iterator[Difference]:
        before, row = self._before, self._row
        for key in {**before.fields, **row.fields}:
            old, new = before.fields.get(key, MISSING), row.fields.get(key, MISSING)
            is_plain_switch = key == "disabled" and not kind_of(old) and not kind_of(new)
            if key in ("name", "bind", "group") or is_plain_switch:
                continue  # Those have kinds of their own.
            for path, was, now in _changed_fields(old, new, (key,)):
                runs_code = any(EXPRESSION in found for _, found in find_references(now))
                subject = format_path((row.id, *path))
                security = self._is_sensitive or runs_code or self._lists_tools(path)
                was, now = _shown(self._old, path, was), _shown(self._new, path, now)
                changed = _changed("field", subject, was, now, self._cause(path), security=security)
                yield self._with_texts(changed, path, was, now)

    def _lists_tools(self, path: FieldPath) -> bool:
        """Whether a field chooses among tools, as a subagent's `tool_filter` does."""
        keys = self._new.powers.declared(self._row).tool_names
        return any(overlap(path, config_path(key)) for key in keys)

    def _with_texts(self, changed: Difference, path: FieldPath, was: Any, now: Any) -> Difference:
        """Add the texts of a field that the model reads, or that is too long for one line."""
        is_read = any(self._reading.reads(row, path) for row in (self._before, self._row))
        texts = [text_of(value) for value in (was, now)]
        are_texts = isinstance(was, str) or isinstance(now, str)
        is_long = are_texts and any(len(text) > _SHORT or b"\n" in text for text in texts if text)
        if any(texts) and (is_read or is_long):
            changed = changed._replace(texts=(Texts(changed.subject, texts[0], texts[1]),))
        return changed._replace(model_reads=is_read)

    def _bindings(self) -> Iterator[Difference]:
        row = self._row
        old, new = (side.outcome.bindings.get(row.id) for side in (self._old, self._new))
        if not old or not new:
            return
        for key in {**old, **new}:
            was, now = (", ".join(side.get(key, ())) or None for side in (old, new))
            if was != now:
                chosen, at = row.get(("bind", key))
                origin = None if chosen is MISSING else at
                security = key in self._new.powers.guard_services or self._is_sensitive
                yield _changed("binding", f"{row.id}: {key}", was, now, origin, security=security)

    def _declarations(self) -> Iterator[Difference]:
        old, new = self._old.facts(self._before), self._new.facts(self._row)
        for kind, now in new.items():
            if old[kind] != now:
                yield _changed(kind, self._row.id, old[kind], now, security=True)
        if self._before.plugin == self._row.plugin:
            sides = _guarding(self._old, self._before), _guarding(self._new, self._row)
            for path, before, after in _changed_fields(*sides, ()):
                subject = f"{self._row.id}: {format_path(path)}"
                yield _changed("declaration", subject, before, after, security=True)

    def _cause(self, path: FieldPath) -> Origin:
        """The edit that wrote the new value; or, if an edit merely went away, that one."""
        now, then = _written(self._row, path), _written(self._before, path)
        if len(now) < len(then) and _gist(now) == _gist(then[: len(now)]):
            return then[-1].origin
        return now[-1].origin if now else self._row.get(path)[1]


def _guarding(side: Side, row: Row) -> JsonObject:
    """The declarations on which the audit's findings rest."""
    declared = side.powers.declared(row)
    return {
        "guard": declared.guard,
        "commands": declared.commands,
        "widens": list(declared.widens),
        "narrows": list(declared.narrows),
        "credentials": list(declared.credentials),
    }


def _written(row: Row, path: FieldPath) -> list[Change]:
    return [change for change in row.history(path) if change.op != "default"]


def _gist(changes: list[Change]) -> list[object]:
    return [(change.origin.layer, change.op, change.value) for change in changes]


def _changed_fields(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Any]]:
    if all(isinstance(side, dict) and not kind_of(side) for side in (old, new)):
        for key in {**old, **new}:
            yield from _changed_fields(old.get(key, MISSING), new.get(key, MISSING), (*path, key))
    elif first_difference(plain(old), plain(new)) is not None:
        yield path, old, new


def _bundles(old: Side, new: Side) -> Iterator[Difference]:
    before, after = old.lock.bundles, new.lock.bundles
    for name, bundle in {**before, **after}.items():
        subject, summary = f"bundle {name}", f"{bundle.version} from {bundle.source.describe()}"
        files = FileChanges(old, before.get(name), new, after.get(name))
        if name not in before:
            texts = () if bundle.source.is_shipped else files.texts(files.code)
            fields = bundle_json(bundle)
            yield Difference("added", subject, summary, after=fields, security=True, texts=texts)
        elif name not in after:
            yield Difference("removed", subject, summary, before=bundle_json(bundle))
        else:
            yield from _bundle(subject, before[name], bundle, files)
        yield from files.read_by_model()
    files = FileChanges(old, old.lock.files, new, new.lock.files)
    yield from (*files.rest("!path files"), *files.read_by_model())


def _bundle(
    subject: str, was: LockedBundle, now: LockedBundle, files: FileChanges
) -> Iterator[Difference]:
    if was.version != now.version:
        yield _changed("version", subject, was.version, now.version)
    if was.source != now.source:
        moved = _source(subject, was, now)
        is_same_publisher = was.source.address and was.source.address == now.source.address
        is_same_code = is_same_publisher and files.are_known and not files.code
        yield moved._replace(security=False) if is_same_code else moved
    if was.askers != now.askers:
        before, after = ([" ".join(asker).strip() for asker in each.askers] for each in (was, now))
        summary = f"asked for by {', '.join(before)} -> {', '.join(after)}"
        yield Difference("origin", subject, summary, before, after)
    yield from files.rest(subject)


def _source(
    subject: str, was: LockedBundle | LockedAncestor, now: LockedBundle | LockedAncestor
) -> Difference:
    old, new = was.source.to_json(), now.source.to_json()
    summary = f"{was.source.describe()} -> {now.source.describe()}"
    is_same_place = was.source.describe() == now.source.describe()
    if is_same_place:  # As when `rev` becomes another name of the same commit.
        changed = _changed_fields(old, new, ())
        summary = ", ".join(
            f"{path[0]} {contrast(before, after)}" for path, before, after in changed
        )
    is_same_code = is_same_place and was.digest == now.digest
    return Difference("source", subject, summary, old, new, security=not is_same_code)


def _ancestors(old: Lock, new: Lock) -> Iterator[Difference]:
    """What an ancestor does shows in the rows and rules, so its own changes are not of security."""
    before, after = ({each.name: each for each in lock.ancestors} for lock in (old, new))
    for name, ancestor in {**before, **after}.items():
        subject, fields = f"ancestor {name}", record_json(ancestor)
        summary = f"{ancestor.version} from {ancestor.source.describe()}"
        if name not in before:
            yield Difference("added", subject, summary, after=fields)
        elif name not in after:
            yield Difference("removed", subject, summary, before=fields)
        else:
            if before[name].version != ancestor.version:
                yield _changed("version", subject, before[name].version, ancestor.version)
            if before[name].source != ancestor.source:
                yield _source(subject, before[name], ancestor)


def _outline(old: Side, new: Side) -> Iterator[Difference]:
    before, after = (
        {"name": lock.name, "version": lock.version, "api": lock.api, "format": lock.format}
        | dict(lock.extras)
        for lock in (old.lock, new.lock)
    )
    for key in {**before, **after}:
        for path, was, now in _changed_fields(before.get(key), after.get(key), (key,)):
            yield _changed("profile", format_path(path), was, now)
    old_order = [name for name in old.outcome.rows if name in new.outcome.rows]
    new_order = [name for name in new.outcome.rows if name in old.outcome.rows]
    for was, now in zip(old_order, new_order, strict=True):
        if was != now:
            yield Difference("order", now, f"now comes before {was}", old_order, new_order)
            return


def _origins(old: Lock, new: Lock) -> Iterator[Difference]:
    """With nothing else changed, the digests differ only in who wrote what."""
    earlier = {row.id: row.provenance for row in old.rows}
    changed = [row for row in new.rows if row.provenance != earlier[row.id]]
    for row in changed:
        was, now = _writers(earlier[row.id]), _writers(row.provenance)
        summary = f"same values, written by [{', '.join(was)}] -> [{', '.join(now)}]"
        yield Difference("origin", row.id, summary, was, now)
    if not changed:
        before, after = ({**lock.manifest.document, "digest": ""} for lock in (old, new))
        path = first_difference(before, after) or ("digest",)
        yield Difference("origin", format_path(path), "differs, with no effect on any row")


def _writers(provenance: Provenance) -> list[str]:
    return [f"{edit.layer} {edit.op}" for edit in provenance.edits if edit.op != "default"]
