"""Compares two manifests by meaning."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.manifest.references import find_references, kind_of
from tackroom.runtime.values import FieldPath, JsonObject, first_difference, format_path, short

from ..origins import MISSING, Origin, Source, plain
from ..passes.outcome import Outcome
from ..passes.policy import GUARD_SERVICES
from ..passes.rows import Row
from .security import declaration, is_guard, is_sensitive
from .text import count, markdown_table, paint, paint_layer, spell, table


class Side(NamedTuple):
    """With `contents`, a change of code names the files."""

    manifest: Manifest
    outcome: Outcome
    contents: Mapping[str, Content] = {}


class Difference(NamedTuple):
    """One change. `subject` is a row's id, a field such as `model.config.model`, or a bundle."""

    kind: str
    subject: str
    summary: str
    before: Any = None
    after: Any = None
    origin: Origin | None = None
    security: bool = False

    def to_json(self) -> JsonObject:
        fields = self._asdict()
        origin = fields.pop("origin")
        return fields | (origin.to_json() if origin else dict.fromkeys(("layer", "file", "line")))


def compare(old: Side, new: Side) -> list[Difference]:
    """Every change, those that bear on security first. Empty exactly if the digests are equal."""
    if old.manifest.digest == new.manifest.digest:
        return []
    found = [*_policy(old, new), *_rows(old, new), *_bundles(old, new), *_outline(old, new)]
    if not found:
        found = list(_origins(old, new))
    return sorted(found, key=lambda difference: not difference.security)


def _changed(kind: str, subject: str, before: Any, after: Any, **more: Any) -> Difference:
    summary = _contrast(before, after)
    values = [None if value is MISSING else plain(value) for value in (before, after)]
    return Difference(kind, subject, summary, values[0], values[1], **more)


def _contrast(before: Any, after: Any) -> str:
    """Both values. Of long ones it leaves out only what they share, so no change is hidden."""
    old, new = spell(before), spell(after)
    if len(old) + len(new) <= 120:
        return f"{old} -> {new}"
    if isinstance(before, list) and isinstance(after, list):
        was, now = Counter(map(spell, before)), Counter(map(spell, after))
        if moves := [*(f"+ {item}" for item in now - was), *(f"- {item}" for item in was - now)]:
            return ", ".join(moves)
    head = max(0, _shared(old, new) - 20)
    tail = max(0, _shared(old[head:][::-1], new[head:][::-1]) - 20)
    sides = ("..." * bool(head) + s[head : len(s) - tail] + "..." * bool(tail) for s in (old, new))
    return " -> ".join(sides)


def _shared(old: str, new: str) -> int:
    """The length of the start that two texts have in common."""
    unequal = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(unequal, min(len(old), len(new)))


def _rows(old: Side, new: Side) -> Iterator[Difference]:
    for name, row in old.outcome.rows.items():
        if name not in new.outcome.rows:
            gone = new.outcome.removed.get(name)
            origin, plugin = (
                gone.edits[-1].origin if gone else row.introduced,
                row.plugin or "group",
            )
            guard = is_guard(old.manifest, row)
            yield Difference("removed", name, plugin, plugin, None, origin, guard)
    for name, row in new.outcome.rows.items():
        declared = declaration(new.manifest, row)
        powerful = is_sensitive(new.manifest, row) or bool(declared.get("tools"))
        if before := old.outcome.rows.get(name):
            yield from _row(old, before, new, row, powerful)
            continue
        plugin = row.plugin or "group"
        extras = [
            f"{key}: {', '.join(declared[key])}" for key in ("tools", "access") if key in declared
        ]
        summary = "; ".join([plugin, *extras, *["disabled"] * bool(row.disabled_by)])
        after = {"plugin": plugin, "config": plain(row.config)}
        yield Difference("added", name, summary, None, after, row.introduced, powerful)


def _row(old: Side, before: Row, new: Side, row: Row, powerful: bool) -> Iterator[Difference]:
    guard = is_guard(old.manifest, before)
    sensitive = guard or is_sensitive(new.manifest, row)

    def cause(path: FieldPath) -> Origin:
        """The edit that wrote the new value; or, if an edit merely went away, that one."""
        now, then = ([c for c in r.history(path) if c.op != "default"] for r in (row, before))
        keys = [[(c.origin.layer, c.op, c.value) for c in side] for side in (now, then)]
        if len(now) < len(then) and keys[0] == keys[1][: len(now)]:
            return then[-1].origin
        return now[-1].origin if now else row.get(path)[1]

    if before.plugin != row.plugin:
        names = before.plugin or "group", row.plugin or "group"
        yield _changed(
            "swapped", row.id, *names, origin=cause(("name",)), security=guard or powerful
        )
    if bool(before.disabled_by) != bool(row.disabled_by):
        kind = "disabled" if row.disabled_by else "enabled"
        origin: Origin | None = row.disabled_by or cause(("disabled",))
        security = guard or (powerful and not row.disabled_by)
        yield Difference(kind, row.id, row.plugin or "group", origin=origin, security=security)
    parents = [side.parent.id if side.parent else None for side in (before, row)]
    if parents[0] != parents[1]:
        yield _changed("moved", row.id, *parents, origin=row.introduced, security=sensitive)
    for key in {**before.fields, **row.fields}:
        values = [side.fields.get(key, MISSING) for side in (before, row)]
        if key in ("name", "bind", "group") or (
            key == "disabled" and not any(map(kind_of, values))
        ):
            continue
        for path, was, now in _fields(values[0], values[1], (key,)):
            subject = format_path((row.id, *path))
            security = sensitive or any("$js" in found for _, found in find_references(now))
            yield _changed("field", subject, was, now, origin=cause(path), security=security)
    bound = [side.outcome.bindings.get(row.id, {}) for side in (old, new)]
    for key in {**bound[0], **bound[1]} if all(bound) else ():
        was, now = (", ".join(side.get(key, ())) or None for side in bound)
        if was != now:
            value, at = row.get(("bind", key))
            origin, security = None if value is MISSING else at, key in GUARD_SERVICES or sensitive
            yield _changed(
                "binding", f"{row.id}: {key}", was, now, origin=origin, security=security
            )
    for key in ("access", "tools") if before.plugin == row.plugin else ():
        was, now = (declaration(s.manifest, r).get(key, []) for s, r in ((old, before), (new, row)))
        if was != now:
            yield _changed(key, row.id, was, now, security=True)


def _fields(old: Any, new: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any, Any]]:
    if all(isinstance(side, dict) and not kind_of(side) for side in (old, new)):
        for key in {**old, **new}:
            yield from _fields(old.get(key, MISSING), new.get(key, MISSING), (*path, key))
    elif first_difference(plain(old), plain(new)) is not None:
        yield path, old, new


def _bundles(old: Side, new: Side) -> Iterator[Difference]:
    before, after = old.manifest.bundles, new.manifest.bundles
    for name in {**before, **after}:
        subject = f"bundle {name}"
        if name not in before or name not in after:
            bundle = after.get(name) or before[name]
            kind = "added" if name in after else "removed"
            summary = f"{bundle['version']} from {describe_source(bundle['source'])}"
            yield Difference(
                kind, subject, summary, before.get(name), after.get(name), None, name in after
            )
            continue
        was, now = before[name], after[name]
        if was["version"] != now["version"]:
            yield _changed("version", subject, was["version"], now["version"])
        if was["source"] != now["source"]:
            summary = " -> ".join(describe_source(side["source"]) for side in (was, now))
            yield Difference("source", subject, summary, was["source"], now["source"], None, True)
        if was["digest"] != now["digest"]:
            origin = Origin(Source(f"bundle:{name}", now["source"].get("path", f"<{name}>")))
            yield _code(subject, old, was, new, now)._replace(origin=origin, security=True)
    files = [side.manifest.document["files"] for side in (old, new)]
    if files[0]["digest"] != files[1]["digest"]:
        yield _code("!path files", old, files[0], new, files[1])._replace(kind="files")


def _code(subject: str, old: Side, was: JsonObject, new: Side, now: JsonObject) -> Difference:
    summary = f"{short(was['digest'])} -> {short(now['digest'])}"
    before, after = old.contents.get(was["digest"]), new.contents.get(now["digest"])
    if before and after:
        names = sorted({**before.files, **after.files})
        changed = [name for name in names if before.files.get(name) != after.files.get(name)]
        more = f" and {len(changed) - 8} more" if len(changed) > 8 else ""
        summary += f" ({', '.join(changed[:8])}{more})"
    return Difference("code", subject, summary, was["digest"], now["digest"])


def describe_source(source: JsonObject) -> str:
    if "git" in source:
        return f"{source['git']} at {source['commit'][:12]}"
    if "url" in source:
        return f"{source['url']} ({source['sha256'][:12]})"
    if "path" in source or "package" in source:
        return " ".join(source.values())
    return " ".join(f"{key} {value}" for key, value in source.items())


def _policy(old: Side, new: Side) -> Iterator[Difference]:
    before, after = (side.manifest.document["policy"] for side in (old, new))
    for kind in after:
        for rule in before[kind]:
            if rule not in after[kind]:
                yield Difference("removed", f"policy {kind}", spell(rule), rule, None, None, True)
        for rule in after[kind]:
            if rule not in before[kind]:
                yield Difference("added", f"policy {kind}", spell(rule), None, rule, None, True)


def _outline(old: Side, new: Side) -> Iterator[Difference]:
    before, after = old.manifest.document, new.manifest.document
    for key in ("name", "version", "api", "dsh"):
        for path, was, now in _fields(before.get(key), after.get(key), (key,)):
            yield _changed("profile", format_path(path), was, now)
    shared = old.outcome.rows.keys() & new.outcome.rows.keys()
    orders = [[name for name in side.outcome.rows if name in shared] for side in (old, new)]
    if moved := first_difference(orders[0], orders[1]):
        was, now = (order[int(moved[0])] for order in orders)
        yield Difference("order", now, f"now comes before {was}", orders[0], orders[1])


def _origins(old: Side, new: Side) -> Iterator[Difference]:
    """With nothing else changed, the digests differ only in who wrote what."""
    before, after = old.manifest.document, new.manifest.document
    rows = {row["id"]: row["provenance"] for row in before["rows"]}
    changed = [row for row in after["rows"] if row["provenance"] != rows[row["id"]]]
    for row in changed:
        layers = [
            [f"{e['layer']} {e['op']}" for e in p["edits"] if e["op"] != "default"]
            for p in (rows[row["id"]], row["provenance"])
        ]
        summary = f"same values, written by [{', '.join(layers[0])}] -> [{', '.join(layers[1])}]"
        yield Difference("origin", row["id"], summary, layers[0], layers[1])
    if not changed:
        path = first_difference({**before, "digest": ""}, {**after, "digest": ""}) or ("digest",)
        yield Difference("origin", format_path(path), "differs, with no effect on any row")


def diff_text(differences: Sequence[Difference]) -> Iterator[str]:
    marks = {"added": ("+", "added"), "removed": ("-", "removed")}
    for title, security in (("Security", True), ("Other", False)):
        lines = [
            [
                paint(f"{mark} {d.kind}", style),
                paint(d.subject, "name"),
                paint(d.summary),
                f"{paint_layer(d.origin.layer)} {paint(d.origin.place, 'dim')}" if d.origin else "",
            ]
            for d in differences
            if d.security is security
            for mark, style in [marks.get(d.kind, ("~", ""))]
        ]
        if lines and any(d.security for d in differences):
            yield paint(title, "warning" if security else "name")
        yield from table(lines, indent="  ")


def diff_markdown(differences: Sequence[Difference]) -> Iterator[str]:
    yield f"### tackroom: {count(len(differences), 'change') if differences else 'no changes'}"
    for title, security in (("Security changes", True), ("Other changes", False)):
        rows = [
            (d.kind, d.subject, d.summary, f"{d.origin.layer} ({d.origin})" if d.origin else "")
            for d in differences
            if d.security is security
        ]
        if rows:
            head = ("Change", "Of", "Detail", "Layer")
            yield from ("", f"**{title}**", "", *markdown_table(head, rows))
