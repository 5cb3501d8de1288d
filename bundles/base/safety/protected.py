"""The paths that decide what runs later, outside the sandbox: the home, the profile and git's."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

HOME_FILES = ("patch.yml", "patch.yaml", "AGENTS.md")
# `commondir` tells git to take its hooks and config from another folder.
GIT_FILES = ("hooks", "config", "config.worktree", "commondir")
# As a disk that ignores case would match them.
IN_ANY_REPOSITORY = re.compile(
    r"/\.git(/((modules|worktrees)/.+/)?(hooks(/.*)?|config(\.worktree)?|commondir))?$", re.I
)


def resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def outermost(paths: Collection[Path]) -> list[Path]:
    """Those that lie inside no other."""
    known = set(paths)
    return sorted(path for path in known if known.isdisjoint(path.parents))


class Protected:
    """What is protected at this moment, for a session that may write in the folders `writable`.

    A folder that holds one of those is not protected as a whole, or no work could be done there.
    Its parts are listed beside it, and they still are.
    """

    def __init__(
        self, home: Path, profile: Iterable[Path], workspace: Path, writable: Sequence[Path]
    ) -> None:
        in_home = [*(home / name for name in HOME_FILES), *_children(home)]
        self._targets = {}
        for path in (home, *in_home, *profile, *_of_repository(workspace)):
            target = resolved(path)
            if not any(folder.is_relative_to(target) for folder in writable):
                self._targets[path] = target
        self._present = {path for path in self._targets if os.path.exists(path)}

    @property
    def existing(self) -> set[Path]:
        return {self._targets[path] for path in self._present}

    def covers(self, given: Path) -> bool:
        target = resolved(given)
        spellings = Path(os.path.abspath(given)).as_posix(), target.as_posix()
        if any(map(IN_ANY_REPOSITORY.search, spellings)):
            return True
        return any(target.is_relative_to(path) for path in self._targets.values())

    def unguarded_changes(self) -> list[Path]:
        """Those that have since appeared or been repointed, which no mount can prevent."""
        mounted = self.existing
        changed = []
        for path, target in self._targets.items():
            if not mounted.isdisjoint(target.parents) and resolved(path) == target:
                continue
            if resolved(path) != target or (path not in self._present and os.path.exists(path)):
                changed.append(path)
        return changed


def _of_repository(workspace: Path) -> Iterator[Path]:
    """Git's own files, for the repository that the workspace is in."""
    entries = (folder / ".git" for folder in (workspace, *workspace.parents))
    entry = next(filter(os.path.exists, entries), None)
    if entry is None:
        return
    if entry.is_file():
        yield entry
    folder = _named_in(entry, r"gitdir: (.+)") or entry
    yield from _of_git_folder(_named_in(folder / "commondir", r"(.+)") or folder)


def _of_git_folder(folder: Path) -> Iterator[Path]:
    yield from (folder / name for name in GIT_FILES)
    yield from (hook for hook in _children(folder / "hooks") if hook.is_symlink())
    checkout = _named_in(folder / "config", r"\s*worktree = (.+)")
    if checkout and os.path.isfile(checkout / ".git"):
        yield checkout / ".git"
    for worktree in _children(folder / "worktrees"):
        yield from (worktree / "config.worktree", worktree / "commondir")
        entry = _named_in(worktree / "gitdir", r"(.+/\.git)")
        if entry and os.path.isfile(entry):
            yield entry
        yield from _of_submodules(worktree / "modules")
    yield from _of_submodules(folder / "modules")


def _of_submodules(modules: Path) -> Iterator[Path]:
    """A submodule's name may hold slashes, so its git folder may lie at any depth."""
    for child in _children(modules):
        if not child.is_symlink():
            is_git_folder = os.path.exists(child / "HEAD")
            yield from _of_git_folder(child) if is_git_folder else _of_submodules(child)


def _named_in(file: Path, line: str) -> Path | None:
    """The path that a line of one of git's files gives, from that file's folder."""
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return None
    with file.open("rb") as opened:
        text = os.fsdecode(opened.read(2**16)).replace("\0", "")
    found = re.search(f"^{line}$", text, re.MULTILINE)
    return resolved(file.parent / found[1].strip()) if found else None


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
