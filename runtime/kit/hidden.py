"""Tells whether a path is one that the sandbox hides.

This module imports only the standard library, so that a bare interpreter can use it.
"""

import os
from collections.abc import Iterable
from pathlib import Path

__all__ = ["Hidden"]


class Hidden:
    """Some resolved paths, and the files that are there at this moment."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._paths = frozenset(map(Path, paths))
        self._files = frozenset(filter(None, map(_identity, self._paths)))

    def covers(self, path: str | Path) -> bool:
        """Say whether a path leads to or into one of them, under whatever name."""
        if not self._paths:
            return False
        resolved = Path(os.path.realpath(path))
        places = (resolved, *resolved.parents)
        return any(place in self._paths or _identity(place) in self._files for place in places)

    def covers_entry(self, entry: os.DirEntry[str]) -> bool:
        """The same, more quickly, for an entry of a folder that is known not to be covered."""
        if entry.is_symlink():
            return self.covers(entry.path)
        return bool(self._files) and _identity(entry.path) in self._files

    def covers_open(self, descriptor: int) -> bool:
        """The same for an open file, since a link may have changed between check and opening."""
        return self.covers(f"/proc/self/fd/{descriptor}")

    def has_more_than(self, earlier: "Hidden") -> bool:
        """Say whether one has appeared or been replaced. A running process can read that one."""
        return not self._files <= earlier._files


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
