"""The commits of a git repository that changed a profile's lock."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import FieldPath, first_difference

from ..locking.history import readable_lock
from ..locking.replay import fit_to_show, outcome_of
from ..model.lock import Lock, Part, Snapshot
from ..model.values import MISSING, plain
from ..reading.text import nearby
from ..reports.commits import Blamed, Commit, LockCommit
from ..reports.diff import Difference, Side, compare
from ..sources.git import git
from ..sources.options import Listener
from ..sources.places import LOCK
from .kept import Kept
from .revisions import contents_at, snapshot_at
from .sides import side_of

_AT_ONCE = 50  # Locks that one call of git reads.


class LockLog:
    """`commits` are those that lead to `tips`, newest first. Their parents are among them."""

    def __init__(self, root: Path, *tips: str) -> None:
        self._root = root
        try:
            form = "--format=%H%x00%P%x00%aN%x00%aI%x00%s"
            listed = git(root, "rev-list", "--parents", "--date-order", form, *tips, "--", LOCK)
        except TackroomError as error:
            message = f"git has no history of {nearby(root / LOCK)}: {error.message}"
            hint = error.hint or "run this in a clone, in which the lock is committed"
            raise TackroomError("GIT_FAILED", message, hint) from None
        self.commits: dict[str, Commit] = {}
        for line in listed.decode(errors="replace").split("\n"):
            if "\0" in line:  # The other lines only repeat the ids.
                name, parents, author, date, subject = line.split("\0", 4)
                self.commits[name] = Commit(name, parents.split(), author, date, subject)
        self._names = list(self.commits)
        self._batch = lru_cache(maxsize=4)(self._read_batch)
        self.lock_at = lru_cache(maxsize=8)(self._lock_at)

    def bytes_at(self, name: str) -> bytes:
        """Empty where the commit deleted the lock."""
        number, index = divmod(self._numbers[name], _AT_ONCE)
        return self._batch(number)[index]

    def naming(self, digest: str) -> Iterator[str]:
        """The commits whose lock holds a digest, or the start of one, anywhere."""
        return (name for name in self.commits if digest.encode() in self.bytes_at(name))

    def warn_if_shallow(self, listener: Listener) -> None:
        if git(self._root, "rev-parse", "--is-shallow-repository").strip() == b"true":
            listener.note(
                "this clone is shallow, so its oldest commit stands for all before it;"
                " `git fetch --unshallow` gets those"
            )

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._names)}

    def _lock_at(self, name: str) -> Lock | None:
        return readable_lock(self.bytes_at(name))

    def _read_batch(self, number: int) -> list[bytes]:
        names = self._names[number * _AT_ONCE : (number + 1) * _AT_ONCE]
        wanted = "".join(f"{name}:./{LOCK}\n" for name in names).encode()
        answer = io.BytesIO(git(self._root, "cat-file", "--batch", feed=wanted))
        found = []
        for _ in names:
            size = answer.readline().split()[-1]
            found.append(answer.read(int(size) + 1)[:-1] if size.isdigit() else b"")
        return found

    def readable_parents(self, name: str) -> list[str]:
        """A lock that is damaged or deleted, as by a bad merge, is passed over."""
        found, seen, waiting = [], set(), list(self.commits[name].parents)
        while waiting:
            parent = waiting.pop(0)
            if parent in seen or parent not in self.commits:
                continue
            seen.add(parent)
            if self.lock_at(parent):
                found.append(parent)
            else:
                waiting[:0] = self.commits[parent].parents
        return found


def lock_commits(kept: Kept, listener: Listener, most: int | None) -> list[LockCommit]:
    """The last so many, oldest first."""
    log = LockLog(kept.root, "HEAD")
    log.warn_if_shallow(listener)
    found = []
    try:
        for number, commit in enumerate(list(log.commits.values())[:most], 1):
            listener.status(
                f"Comparing {number:,}/{min(most or len(log.commits), len(log.commits)):,}"
            )
            found.append(_described(commit, log, kept))
    finally:
        listener.status("")
    return found[::-1]


def _described(commit: Commit, log: LockLog, kept: Kept) -> LockCommit:
    if not (lock := log.lock_at(commit.id)):
        note = "the lock cannot be read" if log.bytes_at(commit.id) else "the lock was deleted"
        return LockCommit(commit, None, None, note, [])
    against = [
        _changes(kept, parent, earlier, commit.id, lock)
        for parent in log.readable_parents(commit.id)
        if (earlier := log.lock_at(parent))
    ]
    if not against:
        return LockCommit(commit, lock.digest, lock.version, "the first lock", [])
    changes, *others = against
    for other in others:  # What a merge took from one side is listed with that side's commit.
        subjects = {change.subject for change in other}
        changes = [change for change in changes if change.subject in subjects]
    return LockCommit(commit, lock.digest, lock.version, "merge" if others else "", changes)


def _changes(kept: Kept, parent: str, before: Lock, name: str, after: Lock) -> list[Difference]:
    def side(commit: str, lock: Lock, other: Lock) -> Side:
        shared = {part.digest for part in other.boot_parts}
        changed = [part for part in lock.boot_parts if part.digest not in shared]
        contents = contents_at(kept.root, commit, changed)
        for part in changed:
            if part.digest not in contents and (copy := kept.finder.find(part)):
                contents[part.digest] = copy.content
        return side_of(lock, contents)

    changes = compare(side(parent, before, after), side(name, after, before))
    return [change._replace(texts=()) for change in changes]


def blame(
    root: Path, row: str, path: FieldPath, present: object, listener: Listener
) -> list[Blamed]:
    """Each change that led to a field's `present` value, oldest first.

    Through a merge it follows the side whose value was kept.
    """
    log = LockLog(root, "HEAD")
    log.warn_if_shallow(listener)

    @cache
    def value_at(name: str) -> object:
        lock = log.lock_at(name)
        found = fit_to_show(lock, outcome_of(lock)).rows.get(row) if lock else None
        return plain(found.get(path)[0]) if found else MISSING

    name = next(iter(log.commits), None)
    if name and not log.lock_at(name):
        name = next(iter(log.readable_parents(name)), None)
    changes = []
    if not _is_same(value_at(name) if name else MISSING, plain(present)):
        changes.append(Blamed(None, plain(present)))
    while name:
        value, parents = value_at(name), log.readable_parents(name)
        heir = next((each for each in parents if _is_same(value_at(each), value)), None)
        if not heir and (parents or value is not MISSING):
            changes.append(Blamed(log.commits[name], value))
        name = heir or next(iter(parents), None)
    return changes[::-1]


def _is_same(one: object, other: object) -> bool:
    return one is other or first_difference(one, other) is None


def committed(root: Path, prefix: str) -> list[Snapshot]:
    """The states, on any branch, whose lock's digest starts so. None outside a repository."""
    found: dict[str, Snapshot] = {}
    with contextlib.suppress(TackroomError):
        log = LockLog(root, "--all")
        for name in log.naming(prefix):
            lock = log.lock_at(name)
            if lock and lock.digest.startswith(prefix) and lock.digest not in found:
                found[lock.digest] = snapshot_at(root, name)
                if lock.digest == prefix:
                    break
    return list(found.values())


def committed_contents(root: Path, parts: Sequence[Part]) -> dict[str, Content]:
    """Those of some local bundles and files that were committed with any lock."""
    found: dict[str, Content] = {}
    with contextlib.suppress(TackroomError):
        log = LockLog(root, "--all")
        for part in parts:
            copies = (contents_at(root, name, [part]) for name in log.naming(part.digest))
            found |= next(filter(None, copies), {})
    return found
