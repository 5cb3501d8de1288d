"""The commits that changed a lock, or one field in it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tackroom.runtime.values import JsonObject, short

from ..model.values import MISSING
from .contrast import contrast
from .difference import Difference
from .text import paint, some, spell, table

_DIGITS = 9
_BRIEF = 60


class Commit(NamedTuple):
    """`parents` are the nearest earlier commits that changed the lock. `date` is in ISO 8601."""

    id: str
    parents: Sequence[str]
    author: str
    date: str
    subject: str

    def to_json(self) -> JsonObject:
        return {
            "commit": self.id,
            "author": self.author,
            "date": self.date,
            "subject": self.subject,
        }

    def cells(self) -> list[str]:
        return [paint(self.id[:_DIGITS], "note"), paint(self.date[:10]), paint(self.author)]


class LockCommit(NamedTuple):
    """A lock that is deleted or unreadable has no `digest` or `version`."""

    commit: Commit
    digest: str | None
    version: str | None
    note: str
    changes: Sequence[Difference]

    def to_json(self) -> JsonObject:
        fields = {"digest": self.digest, "version": self.version, "note": self.note or None}
        changes = [change.to_json() for change in self.changes]
        return {**self.commit.to_json(), **fields, "changes": changes}


class Blamed(NamedTuple):
    """A field's value from one commit on. A value that is not committed yet has no `commit`."""

    commit: Commit | None
    value: Any

    def to_json(self) -> JsonObject:
        nobody = dict.fromkeys(("commit", "author", "date", "subject"))
        value = {"value": None, "unset": True} if self.value is MISSING else {"value": self.value}
        return {**(self.commit.to_json() if self.commit else nobody), **value}


def commits_text(commits: Sequence[LockCommit]) -> list[str]:
    lines = []
    for each in commits:
        changes = some([_brief(change) for change in each.changes], 3)
        what = ": ".join(filter(None, (each.note, changes))) or "only the layout"
        lines.append([*each.commit.cells(), short(each.digest or "-"), paint(what)])
    return table(lines, ("COMMIT", "DATE", "AUTHOR", "DIGEST", "WHAT"))


def _brief(change: Difference) -> str:
    if change.kind in ("field", "version", "swapped", "binding", "profile"):
        is_short = len(change.summary) <= _BRIEF
        return f"{change.subject} {change.summary}" if is_short else change.subject
    if change.kind in ("added", "removed", "enabled", "disabled"):
        return f"{change.kind} {change.subject}"
    return f"{change.subject} ({change.kind})"


def blame_text(changes: Sequence[Blamed]) -> Iterator[str]:
    lines, before = [], MISSING
    for commit, value in changes:
        who = commit.cells() if commit else [paint("uncommitted", "warning"), "", ""]
        what = spell(value, _BRIEF)
        if before is not MISSING:
            sides = contrast(before, value).split(" -> ", 1)
            what = " -> ".join(s if len(s) <= _BRIEF else f"{s[:_BRIEF]}..." for s in sides)
        lines.append([*who, paint(what), paint(commit.subject if commit else "", "dim")])
        before = value
    if lines:
        yield from ("", paint("Commits, oldest first", "name"), *table(lines, indent="  "))
