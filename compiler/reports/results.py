"""What one command came to for many profiles, and what of that they share."""

import os
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from tackroom.runtime.values import JsonObject

from ..model.diagnostics import Diagnostic, Related, fails
from ..model.origins import Origin
from .text import some

if TYPE_CHECKING:
    from .diff import Difference
    from .unified import Excerpts

T = TypeVar("T")
S = TypeVar("S")

NAMED = 10
_FEW = 3
_ANCESTOR = re.compile(r"\bprofile:[\w.-]*\w")
_PATH_UPWARDS = re.compile(r"(?<![\w./])\.\.(/[\w.@+-]+)*")
_INHERITED_FILES = re.compile(r"[0-9a-f]{12} -> [0-9a-f]{12} \((@[^,)]+(, @[^,)]+)*)\)")


class Result(Generic[T]):
    """One profile's part. `value` is None if the work on it could not be done.

    `name` is empty if it could not be read. `anchor` is the file that stands for the profile, in a
    report whose every line needs a place.
    """

    def __init__(self, path: str, folder: Path) -> None:
        self.name, self.path, self.folder, self.anchor = "", path, folder, path
        self.value: T | None = None
        self.diagnostics: list[Diagnostic] = []
        self.changes: list[Difference] = []
        self.notes: list[str] = []


class Shared(NamedTuple, Generic[S]):
    """Something that is reported once, and the profiles that it reaches."""

    item: S
    profiles: list[str]


class Results(Generic[T]):
    """`root` is the folder from which a report that is passed around names files."""

    def __init__(self, each: Sequence[Result[T]], root: Path, *, strict: bool) -> None:
        self.each, self.root, self._strict = each, root, strict

    @property
    def failed(self) -> list[Result[T]]:
        return [result for result in self.each if not self.is_ok(result)]

    @property
    def values(self) -> list[T]:
        return [result.value for result in self.each if result.value is not None]

    def is_ok(self, result: Result[T]) -> bool:
        return not fails(result.diagnostics, strict=self._strict)

    def label(self, result: Result[T]) -> str:
        """A profile's name or, if it has none of its own, its path."""
        return result.name if result.name and self._uses_of_name[result.name] == 1 else result.path

    @cached_property
    def _uses_of_name(self) -> Counter[str]:
        return Counter(result.name for result in self.each)

    def reach(self, profiles: Sequence[str], most: int = NAMED) -> str:
        """Some of the profiles, in a few words."""
        if len(profiles) == len(self.each) > _FEW:
            return f"all {len(profiles):,} profiles"
        return some(profiles, most)

    def share(
        self,
        items_of: Callable[[Result[T]], Iterable[S]],
        meaning: Callable[[S, Path], Hashable],
        merge: Callable[[Sequence[S]], S] = lambda alike: alike[0],
    ) -> list[Shared[S]]:
        """Group the items that mean the same, in the order in which they first appear.

        `meaning` is given an item, and the folder of the profile that has it.
        """
        groups: dict[Hashable, dict[str, S]] = {}
        for result in self.each:
            for item in items_of(result):
                group = groups.setdefault(meaning(item, result.folder), {})
                group.setdefault(self.label(result), item)
        return [Shared(merge(list(group.values())), list(group)) for group in groups.values()]

    def diagnostics(self) -> list[Shared[Diagnostic]]:
        """Errors first."""
        shared = self.share(lambda result: result.diagnostics, _fault_meaning, _merged)
        order = ("error", "warning", "note")
        return sorted(shared, key=lambda group: order.index(group.item.severity))

    def changes(self) -> "list[Shared[Difference]]":
        """By class, and among equals those that reach the most profiles."""
        shared = self.share(lambda result: result.changes, _change_meaning, _merged_changes)
        return sorted(shared, key=lambda group: (group.item.rank, -len(group.profiles)))

    def notes(self) -> list[Shared[str]]:
        return self.share(lambda result: result.notes, _gist)

    def to_json(
        self,
        describe: Callable[[T], JsonObject] = lambda _: {},
        *,
        with_changes: bool = False,
        excerpts: "Excerpts | None" = None,
    ) -> JsonObject:
        """Every profile with all of its own, and then each diagnostic and change once."""
        profiles = []
        for result in self.each:
            fields: dict[str, Any] = {"name": result.name or None, "path": result.path}
            fields["ok"] = self.is_ok(result)
            fields["diagnostics"] = [found.to_json() for found in result.diagnostics]
            if result.value is not None:
                fields |= describe(result.value)
            if with_changes:
                fields["changes"] = [change.to_json() for change in result.changes]
            profiles.append(fields)
        shared = [{**found.to_json(), "profiles": names} for found, names in self.diagnostics()]
        document = {"profiles": profiles, "diagnostics": shared}
        return {**document, "changes": self._changes_json(excerpts)} if with_changes else document

    def _changes_json(self, excerpts: "Excerpts | None") -> list[JsonObject]:
        """Each change once. The whole values may differ, so only each profile's list has those."""
        listed: list[JsonObject] = []
        for change, profiles in self.changes():
            fields = dict(excerpts.json_of(change) if excerpts else change.to_json())
            del fields["before"], fields["after"]
            listed.append({**fields, "profiles": profiles})
        return listed

    def cite(self, origin: Origin) -> str:
        """A file and line, with no path of this machine in it."""
        file = _short_name(origin) or os.path.relpath(origin.source.path, self.root)
        if file.startswith(".."):
            file = origin.source.label
        return f"{file}:{origin.line}" if origin.line and not file.startswith("--") else file


def is_own_lock(origin: Origin | None) -> bool:
    """Each profile has its own lock, but the same fault in many of them is one piece of news."""
    return origin is not None and origin.layer == "lock"


def _short_name(origin: Origin) -> str | None:
    """The name of what lies in no folder of the user's, such as `<base>/patch.yml` or `--set`."""
    names = (origin.source.label, origin.source.shown)
    return next((name for name in names if name.startswith(("<", "--"))), None)


def _place(origin: Origin | None) -> Hashable:
    """It leaves out the layer, since one file is `profile` to itself and `profile:X` to a child."""
    if origin is None or is_own_lock(origin):
        return None
    file = origin.source.label if origin.source.label.startswith("<") else origin.source.path
    return os.path.normpath(file), origin.line, origin.column


def _gist(text: str, folder: Path) -> str:
    """A text without what differs only because of the profile from which it is seen."""

    def resolved(found: re.Match[str]) -> str:
        path = os.path.normpath(folder / found[0])
        return path if os.path.exists(path) else found[0]

    return _PATH_UPWARDS.sub(resolved, _ANCESTOR.sub("profile", _without_digests(text)))


def _without_digests(text: str) -> str:
    """One digest covers all of a profile's `!path` files, so it differs for one edit upstream."""
    return _INHERITED_FILES.sub(r"\1", text)


def _fault_meaning(found: Diagnostic, folder: Path) -> Hashable:
    if not (place := _place(found.origin)):  # Then only the hint tells one cause from another.
        return found.severity, found.code, _gist(found.message, folder), found.hint
    # One line names one file, even a missing one, so the way to it does not matter.
    message = _PATH_UPWARDS.sub(lambda path: os.path.basename(path[0]), found.message)
    return found.severity, found.code, _gist(message, folder), place


def _change_meaning(change: "Difference", folder: Path) -> Hashable:
    summary = _gist(change.summary, folder)
    if change.kind == "code":  # Only a profile with a copy of the old code can name the files.
        summary = summary.partition(" (")[0]
    words = [texts[:3] for texts in change.texts if change.model_reads]
    return change.kind, change.subject, summary, change.rank, _place(change.origin), *words


def _merged_changes(alike: "Sequence[Difference]") -> "Difference":
    """One in which an ancestor goes by its name and, if any does, that names the changed files."""
    named = [change for change in alike if change.origin and change.origin.layer != "profile"]
    change = max(named or alike, key=lambda change: change.summary.endswith(")"))
    return change._replace(summary=_without_digests(change.summary))


def _merged(alike: Sequence[Diagnostic]) -> Diagnostic:
    """One with the related places of all. An ancestor goes by its name, not `profile`."""
    related: dict[Hashable, Related] = {}
    for found in alike:
        for other in found.related:
            related.setdefault((other.message, _place(other.origin)), other)
    named = (found for found in alike if found.origin and found.origin.layer != "profile")
    return next(named, alike[0])._replace(related=list(related.values()))
