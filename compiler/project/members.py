"""The profiles that a workspace's file lists, or that several `-p` name."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic, DiagnosticError, nearest
from ..reading.text import nearby, read_source
from ..reading.workspace import Pattern, read_workspace
from ..sources.folder import is_abstract
from ..sources.places import DISTROS, LOCK, SHIPPED, WORKSPACE, find_workspace, names_in
from .finding import find_place, holds_project


class Member(NamedTuple):
    """`path` is what reports call it. A `-p` that names nothing has the error for its `place`."""

    path: str
    place: Path | TackroomError

    @property
    def is_only_extended(self) -> bool:
        """An abstract profile with a lock is not, since that lock can still be booted."""
        if not isinstance(self.place, Path):
            return False
        try:
            return is_abstract(self.place) and not (self.place / LOCK).exists()
        except OSError:  # The work on it reports the cause.
            return False


class Listing(NamedTuple):
    """A workspace's file, and the patterns in it."""

    file: Path
    patterns: Sequence[Pattern]

    @classmethod
    def above(cls, folder: Path) -> "Listing":
        """The nearest one, in a folder or above it."""
        if not (file := find_workspace(Path(os.path.abspath(folder)))):
            message = f"there is no {WORKSPACE}.yml in this folder or above it"
            hint = "write one that holds `profiles: [profiles/*]`, or name each profile with -p"
            raise TackroomError("NO_WORKSPACE", message, hint)
        return cls(file, read_workspace(read_source(file, "workspace", file.name)))

    @property
    def root(self) -> Path:
        return self.file.parent

    def members(self) -> list[Member]:
        """Each once, pattern by pattern. Raises for every pattern that matches no profile."""
        members: dict[str, Member] = {}
        real_root, faults = os.path.realpath(self.root), []
        for pattern in self.patterns:
            matched = glob.glob(pattern.text, root_dir=self.root, recursive=True)
            paths = sorted(Path(path).as_posix() for path in matched)
            folders = [path for path in paths if self._is_member(path)]
            if not folders:
                message = f"{pattern.text} matches no profile"
                hint = self._way_out(pattern.text, paths)
                faults.append(Diagnostic("NO_PROFILE", message, pattern.origin, hint))
            for path in folders:
                place = self.root / path
                real = os.path.realpath(place)
                if real not in members or real == os.path.join(real_root, os.path.normpath(path)):
                    members[real] = Member(path, place)  # A folder's own path wins over a link's.
        if faults:
            raise DiagnosticError(*faults)
        return list(members.values())

    def _is_member(self, path: str) -> bool:
        try:
            return "node_modules" not in path.split("/") and holds_project(self.root / path)
        except PermissionError:  # It may be a profile, so the work on it reports the cause.
            return True

    def _way_out(self, pattern: str, matched: Sequence[str]) -> str:
        if pattern.startswith("!"):
            return "no pattern leaves profiles out: narrow the others, or list each folder"
        if matched and not any((self.root / path).is_dir() for path in matched):
            return "a pattern names folders, so leave out the file's name"
        for path in matched:
            if any(self._is_member(f"{path}/{name}") for name in names_in(self.root / path)):
                return f"did you mean {pattern + '/*'!r}?"
        if "," in pattern or " " in pattern:
            return "give each pattern as an item of its own, as in [agents/*, teams/*]"
        first, slash, rest = pattern.partition("/")
        if not (self.root / first).exists() and (meant := nearest(first, names_in(self.root))):
            return f"did you mean {meant + slash + rest!r}?"
        return "a pattern names folders that hold a profile.yml, from this file: mend or remove it"


def named_members(names: Sequence[str], home: Path) -> list[Member]:
    """What several `-p` name, each once however it is spelt."""
    members: dict[str, Member] = {}
    for name in names:
        try:
            place = find_place(name, home)
        except TackroomError as error:
            members[name] = Member(name, error)
        else:
            path = SHIPPED + place.name if place.parent == DISTROS else nearby(place)
            members.setdefault(os.path.realpath(place), Member(path, place))
    return list(members.values())
