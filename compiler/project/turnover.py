"""The profiles that a workspace has gained and lost since a revision of its git repository."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..reports.diff import Difference
from ..reports.results import Result
from ..sources.options import Purpose
from .core import Project
from .members import Listing, Member
from .revisions import locked_at


class Turnover:
    """A profile was there if its lock was."""

    def __init__(self, listing: Listing, members: Sequence[Member], rev: str) -> None:
        self._listing = listing
        self._then = {self._real(path): path for path in locked_at(listing.root, rev)}
        self._now = {self._real(member.path) for member in members}

    def arrival(self, project: Project) -> Difference | None:
        if self._real(project.place) in self._then:
            return None
        lock = project.compile(Purpose.LOCK).lock
        summary = f"{lock.version}, with the bundles {', '.join(lock.bundles)}"
        return Difference(
            "added", f"profile {lock.name}", summary, after=lock.digest, security=True
        )

    def departures(self) -> Iterator[Result[bool]]:
        for real, path in self._then.items():
            was_member = any(pattern.matches(path) for pattern in self._listing.patterns)
            if was_member and real not in self._now:
                result: Result[bool] = Result(path, self._listing.root / path)
                result.changes.append(Difference("removed", f"profile {path}", "it is gone"))
                result.value = True
                yield result

    def _real(self, path: str | Path) -> str:
        return os.path.realpath(self._listing.root / path)
