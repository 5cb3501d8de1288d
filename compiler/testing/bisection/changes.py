"""Cuts what differs between two targets into changes that can each be made alone."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from tackroom.runtime.values import FieldPath, first_difference, format_path, parse_path

from ...dialects.compiled import Compiled
from ...model.lock import LockedFiles
from ...model.origins import Origin, SourceFile
from ...model.values import MISSING, plain
from ...passes.rows import Row
from ...project.sides import compiled_side
from ...reports.contrast import contrast
from ...reports.diff import Difference, compare
from ...reports.diff_packages import compare_packages
from ...reports.diff_rules import compare_rules


class Kind(Enum):
    """In the order in which changes are tried, which puts most before those that need them."""

    POLICY = auto()
    PACKAGES = auto()
    BUNDLE = auto()
    ROW = auto()  # It came, went, moved or has another plugin.
    FIELD = auto()
    FILE = auto()
    ORDER = auto()


class Change(NamedTuple):
    """`name` is a bundle's, a row's or a file's."""

    kind: Kind
    name: str = ""
    path: FieldPath = ()


Changes = dict[Change, list[Difference]]
_Found = Iterator[tuple[Change, list[Difference]]]


def find_changes(good: Compiled, bad: Compiled) -> Changes:
    """Each with the lines of `diff` that name it.

    What merely follows from them is left out, such as a binding. So is a bundle or a `!path` that
    only one side has: every mixture gets it, and it acts only through a row.
    """
    differences = compare(compiled_side(good), compiled_side(bad))
    found = [
        (Change(Kind.POLICY), list(compare_rules(good.lock, bad.lock))),
        (Change(Kind.PACKAGES), list(compare_packages(good.lock, bad.lock))),
        *_bundles(good, bad, differences),
        *_rows(good, bad, differences),
        *_files(good, bad, differences),
        (Change(Kind.ORDER), [each for each in differences if each.kind == "order"]),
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


def _bundles(good: Compiled, bad: Compiled, differences: Sequence[Difference]) -> _Found:
    for name, bundle in bad.lock.bundles.items():
        if good.lock.bundles.get(name, bundle).digest == bundle.digest:
            continue
        subject = f"bundle {name}"
        words = [each for each in differences if each.subject.endswith(f" of {name}")]
        named = [*_about(differences, subject, "code"), *words]
        yield Change(Kind.BUNDLE, name), named or _about(differences, subject, "version", "docs")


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


def _files(good: Compiled, bad: Compiled, differences: Sequence[Difference]) -> _Found:
    old, new = good.inputs.files, bad.inputs.files
    for name in good.inputs.content().differing_files(new):
        if not (lies_in(good.lock.files, name) and lies_in(bad.lock.files, name)):
            continue
        owner, inner = bad.lock.files.locate(name)
        subject = f"{inner} of {owner.name}" if owner else name
        named = _about(differences, subject, "text", "added", "removed")
        difference = named[0] if named else Difference("files", "!path files", name)
        source = (
            SourceFile(owner.layer, owner.label(inner)) if owner else SourceFile("profile", name)
        )
        line = _first_differing_line(old.get(name, b""), new[name]) if name in new else None
        origin = (difference.origin or Origin(source))._replace(line=line)
        yield Change(Kind.FILE, name), [difference._replace(origin=origin)]


def _first_differing_line(old: bytes, new: bytes) -> int:
    pairs = itertools.zip_longest(old.split(b"\n"), new.split(b"\n"))
    return next((number for number, (was, now) in enumerate(pairs, 1) if was != now), 1)
