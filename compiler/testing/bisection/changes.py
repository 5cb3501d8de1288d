"""Cuts what differs between two targets into changes that can each be made alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from tackroom.runtime.values import FieldPath, first_difference, format_path, parse_path

from ...dialects.compiled import Compiled
from ...model.lock import LockedFiles
from ...model.origins import Origin, SourceFile
from ...model.values import MISSING, plain
from ...passes.rows import Row
from ...project.sides import compiled_side
from ...reading.bundle import Bundle
from ...reports.contrast import contrast
from ...reports.diff import Difference, compare
from ...reports.diff_files import lines_changed
from ...reports.diff_packages import compare_packages
from ...reports.diff_rules import compare_rules, is_about
from .hunks import Hunk, first_differing_line, hunks_between, with_hunks

_PATCHES = ("patch.yml", "patch.yaml")  # What a bundle's patch does is among the rows' changes.


class Kind(Enum):
    POLICY = auto()
    PACKAGES = auto()
    BUNDLE = auto()  # It is fetched, installed or shipped, and so is taken whole.
    ROW = auto()  # It came, went, moved or has another plugin.
    FIELD = auto()
    FILE = auto()
    ORDER = auto()


class Change(NamedTuple):
    """`name` is a bundle's, a row's or a file's, and `path` a field's.

    A file lies in `bundle`, or else `!path` names it. Without a `hunk`, all of it changes.
    """

    kind: Kind
    name: str = ""
    path: FieldPath = ()
    bundle: str = ""
    hunk: Hunk | None = None


Changes = dict[Change, list[Difference]]
_Found = Iterator[tuple[Change, list[Difference]]]


def find_changes(good: Compiled, bad: Compiled) -> Changes:
    """Each with the lines of `diff` that name it, and most before those that need them.

    What merely follows from them is left out, such as a binding. So is a bundle or a `!path` that
    only one side has: every mixture gets it, and it acts only through a row.
    """
    differences = compare(compiled_side(good), compiled_side(bad))
    files = dict([*_bundle_files(good, bad, differences), *_path_files(good, bad, differences)])
    gone = [each for each in files if each.name not in bad.inputs.files_of(each.bundle).by_name]
    removals = {change: files.pop(change) for change in gone}
    found = [
        (Change(Kind.POLICY), list(_rules(good, bad))),
        (Change(Kind.PACKAGES), list(compare_packages(good.lock, bad.lock))),
        *_whole_bundles(good, bad, differences),
        *files.items(),
        *_rows(good, bad, differences),
        *removals.items(),
        (Change(Kind.ORDER), list(_order(bad, differences))),
    ]
    return {change: named for change, named in found if named}


def is_by_default(row: Row, path: FieldPath) -> bool:
    """Whether no layer has written a field."""
    return all(change.op == "default" for change in row.history(path))


def as_written(row: Row, path: FieldPath) -> Any:
    return MISSING if is_by_default(row, path) else row.get(path)[0]


def lies_in(files: LockedFiles, name: str) -> bool:
    return any(path in (".", name) or name.startswith(f"{path}/") for path in files.paths)


def _about(differences: Iterable[Difference], subject: str, *kinds: str) -> list[Difference]:
    return [each for each in differences if each.subject == subject and each.kind in kinds]


def _rules(good: Compiled, bad: Compiled) -> Iterator[Difference]:
    for difference in compare_rules(good.lock, bad.lock):
        rules = (good if difference.kind == "removed" else bad).inputs.rules
        origins = (rule.origin for rule in rules if is_about(difference, rule))
        if difference.subject != "accept":  # It bears on an audit alone.
            yield difference._replace(origin=next(origins, difference.origin))


def _order(bad: Compiled, differences: Sequence[Difference]) -> Iterator[Difference]:
    for difference in differences:
        if difference.kind == "order":
            yield difference._replace(origin=bad.outcome.rows[difference.subject].introduced)


def _changed_bundles(good: Compiled, bad: Compiled) -> Iterator[tuple[Bundle, Bundle]]:
    for name, new in bad.inputs.bundles.items():
        old = good.inputs.bundles.get(name, new)
        if old.content.digest != new.content.digest:
            yield old, new


def _are_local(*bundles: Bundle) -> bool:
    return all(bundle.source.folder for bundle in bundles)


def _whole_bundles(good: Compiled, bad: Compiled, differences: Sequence[Difference]) -> _Found:
    """Each is named at the line that asks for it, or in a lock at its own `bundle.yml`."""
    for old, new in _changed_bundles(good, bad):
        if _are_local(old, new):
            continue
        subject = f"bundle {new.name}"
        named = _about(differences, subject, "version") or _about(differences, subject, "source")
        named = named or _about(differences, subject, "code", "docs")
        named = named or [each for each in differences if each.subject.endswith(f" of {new.name}")]
        asking = [at for (name, _), at in bad.inputs.asked_at.items() if name == new.name]
        origin = asking[-1] if asking else new.origin
        yield Change(Kind.BUNDLE, new.name), [each._replace(origin=origin) for each in named[:1]]


def _rows(good: Compiled, bad: Compiled, differences: Sequence[Difference]) -> _Found:
    fields: dict[str, dict[FieldPath, Difference]] = {}
    for difference in differences:
        if difference.kind == "field":
            whole = parse_path(difference.subject)
            fields.setdefault(str(whole[0]), {})[whole[1:]] = difference
    for name in {**good.outcome.rows, **bad.outcome.rows}:
        old, new = good.outcome.rows.get(name), bad.outcome.rows.get(name)
        if not old or not new or (old.plugin, old.group_id) != (new.plugin, new.group_id):
            kinds = ("added", "removed", "swapped", "moved")
            yield Change(Kind.ROW, name), _about(differences, name, *kinds)[:1]
            continue
        for path, difference in fields.get(name, {}).items():
            is_on_both = all(row.get(path)[0] is not MISSING for row in (old, new))
            comes_with_bundle = not is_on_both and all(is_by_default(r, path) for r in (old, new))
            if path[0] != "disabled" and not comes_with_bundle:
                yield Change(Kind.FIELD, name, path), [difference]
        switched = _about(differences, name, "enabled", "disabled")
        rebound = [
            d for d in differences if d.kind == "binding" and d.subject.startswith(f"{name}:")
        ]
        for key, named in (("disabled", switched), ("bind", rebound)):
            was, now = as_written(old, (key,)), as_written(new, (key,))
            if first_difference(plain(was), plain(now)) is not None:
                yield Change(Kind.FIELD, name, (key,)), named or [_field(new, key, was, now)]


def _field(row: Row, key: str, was: Any, now: Any) -> Difference:
    before, after = (None if value is MISSING else plain(value) for value in (was, now))
    subject, origin = format_path((row.id, key)), row.get((key,))[1]
    return Difference("field", subject, contrast(was, now), before, after, origin)


def _bundle_files(good: Compiled, bad: Compiled, differences: Sequence[Difference]) -> _Found:
    for old, new in _changed_bundles(good, bad):
        if not _are_local(old, new):
            continue
        subject, digests = f"bundle {new.name}", (old.content.digest, new.content.digest)
        for name in old.content.differing_files(new.content.files):
            if name in _PATCHES:
                continue
            origin = Origin(SourceFile(f"bundle:{new.name}", f"{new.source.folder}/{name}"))
            code = Difference("code", subject, name, *digests, origin, security=True)
            words = _about(differences, f"{name} of {new.name}", "text", "added", "removed")
            change = Change(Kind.FILE, name, bundle=new.name)
            yield from _file(
                change, words[0] if words else code, old.content.files, new.content.files
            )


def _path_files(good: Compiled, bad: Compiled, differences: Sequence[Difference]) -> _Found:
    old, new = good.inputs.files, bad.inputs.files
    for name in good.inputs.content().differing_files(new):
        if not (lies_in(good.lock.files, name) and lies_in(bad.lock.files, name)):
            continue
        owner, inner = bad.lock.files.locate(name)
        subject, source = name, SourceFile("profile", name)
        if owner:
            subject, source = (
                f"{inner} of {owner.name}",
                SourceFile(owner.layer, owner.label(inner)),
            )
        other = Difference("files", "!path files", name, origin=Origin(source))
        words = _about(differences, subject, "text", "added", "removed")
        yield from _file(Change(Kind.FILE, name), words[0] if words else other, old, new)


def _file(
    change: Change, named: Difference, old: Mapping[str, bytes], new: Mapping[str, bytes]
) -> _Found:
    """A text that the model reads is cut into hunks. Code is not, as its parts need each other."""
    assert named.origin
    before, after = old.get(change.name, b""), new.get(change.name, b"")
    if named.kind != "text":
        line = first_differing_line(before, after)
        yield change, [named._replace(origin=named.origin._replace(line=line))]
        return
    for hunk in hunks_between(before, after):
        summary = lines_changed(before, with_hunks(before, [hunk]))
        origin = named.origin._replace(line=hunk.line)
        yield change._replace(hunk=hunk), [named._replace(summary=summary, origin=origin)]
