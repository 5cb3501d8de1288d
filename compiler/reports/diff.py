"""Compares two locks by meaning."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import FieldPath, JsonObject, first_difference, format_path, short

from ..locking.document import bundle_json, record_json
from ..model.lock import Lock, LockedAncestor, LockedBundle, Part, Provenance
from ..model.origins import Origin, SourceFile
from ..model.values import EXPRESSION, MISSING, find_references, kind_of, plain
from ..passes.credentials import screened
from ..passes.outcome import Outcome
from ..passes.powers import Powers
from ..passes.rows import Change, Row
from .contrast import contrast
from .diff_packages import compare_packages, compare_tools
from .diff_rules import compare_rules
from .difference import Difference as Difference


class Side(NamedTuple):
    """With `contents`, a change of code names the files."""

    lock: Lock
    powers: Powers
    contents: Mapping[str, Content] = {}

    @property
    def outcome(self) -> Outcome:
        return self.powers.outcome

    def content(self, part: Part) -> Content | None:
        nothing = Content({})
        return nothing if part.digest == nothing.digest else self.contents.get(part.digest)

    def is_powerful(self, row: Row) -> bool:
        declared = self.powers.declared(row)
        brings_code = bool(declared.tools or declared.dependencies)
        return brings_code or self.powers.is_sensitive(row) or self.powers.runs_commands(row)

    def facts(self, row: Row) -> dict[str, list[str]]:
        """What a row's declaration lets it do."""
        return {
            "tools": self.powers.tools(row),
            "access": self.powers.access(row),
            "dependencies": list(self.powers.declared(row).dependencies),
        }


def compare(old: Side, new: Side) -> list[Difference]:
    """Every change, those that bear on security first. Empty exactly if the digests are equal."""
    if old.lock.digest == new.lock.digest:
        return []
    found = [*compare_rules(old.lock, new.lock), *_rows(old, new), *_bundles(old, new)]
    found += [*compare_packages(old.lock, new.lock), *compare_tools(old.lock, new.lock)]
    found += [*_ancestors(old.lock, new.lock), *_outline(old, new)]
    if not found:
        found = list(_origins(old.lock, new.lock))
    return sorted(found, key=lambda difference: not difference.security)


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
    for name, row in old.outcome.rows.items():
        if name not in new.outcome.rows:
            gone = new.outcome.removed.get(name)
            origin = gone.edits[-1].origin if gone else row.introduced
            plugin, is_guard = row.plugin or "group", old.powers.is_guard(row)
            yield Difference("removed", name, plugin, plugin, None, origin, is_guard)
    for name, row in new.outcome.rows.items():
        if before := old.outcome.rows.get(name):
            yield from _RowChanges(old, before, new, row).all()
        else:
            yield _added(new, row)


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

    def __init__(self, old: Side, before: Row, new: Side, row: Row) -> None:
        self._old, self._before, self._new, self._row = old, before, new, row
        self._was_guard = old.powers.is_guard(before)
        self._is_sensitive = self._was_guard or new.powers.is_sensitive(row)

    def all(self) -> list[Difference]:
        return [*self._standing(), *self._fields(), *self._bindings(), *self._declarations()]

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
                subject, security = format_path((row.id, *path)), self._is_sensitive or runs_code
                was, now = _shown(self._old, path, was), _shown(self._new, path, now)
                yield _changed("field", subject, was, now, self._cause(path), security=security)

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
        if name not in before:
            yield Difference("added", subject, summary, after=bundle_json(bundle), security=True)
        elif name not in after:
            yield Difference("removed", subject, summary, before=bundle_json(bundle))
        else:
            yield from _bundle(subject, old, before[name], new, bundle)
    if old.lock.files.digest != new.lock.files.digest:
        yield _content("files", "!path files", old, old.lock.files, new, new.lock.files)


def _bundle(
    subject: str, old: Side, was: LockedBundle, new: Side, now: LockedBundle
) -> Iterator[Difference]:
    if was.version != now.version:
        yield _changed("version", subject, was.version, now.version)
    if was.source != now.source:
        yield _source(subject, was, now)
    if was.askers != now.askers:
        before, after = ([" ".join(asker).strip() for asker in each.askers] for each in (was, now))
        summary = f"asked for by {', '.join(before)} -> {', '.join(after)}"
        yield Difference("origin", subject, summary, before, after)
    if was.digest != now.digest:
        origin = Origin(SourceFile(f"bundle:{now.name}", now.source.folder or f"<{now.name}>"))
        yield _content("code", subject, old, was, new, now)._replace(origin=origin, security=True)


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


def _content(kind: str, subject: str, old: Side, was: Part, new: Side, now: Part) -> Difference:
    summary = f"{short(was.digest)} -> {short(now.digest)}"
    before, after = old.content(was), new.content(now)
    if before and after:
        changed = before.differing_files(after.files)
        more = f" and {len(changed) - 8} more" if len(changed) > 8 else ""
        summary += f" ({', '.join(changed[:8])}{more})"
    return Difference(kind, subject, summary, was.digest, now.digest)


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
