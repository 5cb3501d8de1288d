"""A profile as it was at a revision of its git repository."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

from ..dialects.choice import dialect_of_lock
from ..locking.lockfile import parse_lock
from ..model.lock import LockedFiles, Part, Snapshot
from ..reading.text import nearby
from ..sources.git import git, read_tree, resolve
from ..sources.inherited import working_paths
from ..sources.places import LOCK
from ..sources.unpack import as_content, content_of


def snapshot_at(root: Path, rev: str) -> Snapshot:
    revision = _Revision(root, rev)
    lock_bytes = revision.file(LOCK)
    if not lock_bytes:
        hint = "choose a revision in which the lock is committed"
        if below := revision.locked_folders():
            hint = f"name a profile, such as {below[0]}: `-p FOLDER`, or `-p FOLDER@git:{rev}`"
        raise TackroomError("UNKNOWN_TARGET", f"{rev} has no {nearby(root / LOCK)}", hint)
    lock = parse_lock(lock_bytes, f"{LOCK} at {rev}")
    paths = {name: name for name in dialect_of_lock(lock).source_names} | working_paths(lock)
    files = {name: revision.file(path) for name, path in paths.items()}
    sources = {name: data for name, data in files.items() if data is not None}
    return Snapshot(lock, lock_bytes, sources, revision.contents(lock.parts))


def contents_at(root: Path, rev: str, parts: Sequence[Part]) -> dict[str, Content]:
    """Those of some parts that a revision holds exactly, by digest."""
    return _Revision(root, rev).contents(parts) if any(map(is_local, parts)) else {}


def is_local(part: Part) -> bool:
    return isinstance(part, LockedFiles) or bool(part.source.folder)


def locked_at(root: Path, rev: str) -> list[str]:
    """The folders below `root` that had a lock, as paths from there."""
    return _Revision(root, rev).locked_folders()


class _Revision:
    """Reads paths, from the profile, at one commit."""

    def __init__(self, root: Path, rev: str) -> None:
        self._root, self._rev = root, rev
        try:
            self._commit = resolve(root, rev)
        except TackroomError as error:
            message = f"git does not know {rev!r} in {nearby(root)}: {error.message}"
            hint = error.hint or "check the name; in CI, fetch it first, as with `fetch-depth: 0`"
            raise TackroomError("UNKNOWN_TARGET", message, hint) from None

    def locked_folders(self) -> list[str]:
        listed = git(self._root, "ls-tree", "-rz", "--name-only", self._commit)
        paths = map(PurePosixPath, os.fsdecode(listed).split("\0"))
        return [str(path.parent) for path in paths if path.name == LOCK]

    def file(self, name: str) -> bytes | None:
        wanted = f"{self._commit}:./{name}\n".encode()
        answer = git(self._root, "cat-file", "--batch", "--follow-symlinks", feed=wanted)
        head, _, data = answer.partition(b"\n")
        first, second, *_ = head.split()
        if first in (b"symlink", b"dangling", b"loop"):
            message = f"at {self._rev}, {name} is a link to something that the repository lacks"
            raise TackroomError("UNKNOWN_TARGET", message, "use a pin or a generation")
        return data.removesuffix(b"\n") if second == b"blob" else None

    def contents(self, parts: Sequence[Part]) -> dict[str, Content]:
        found = {part.digest: as_content(self.files_of(part)) for part in parts}
        return {digest: content for digest, content in found.items() if content.digest == digest}

    def files_of(self, part: Part) -> dict[str, bytes]:
        if not isinstance(part, LockedFiles):
            return self._bundle(part.source.folder) if part.source.folder else {}
        files = {}
        for path in part.paths:
            if not (working := part.working_path(path)):
                continue
            if (data := self.file(working)) is not None:
                files[path] = data
            else:
                prefix = "" if path == "." else f"{path}/"
                files |= {prefix + name: data for name, data in self._folder(working).items()}
        return files

    def _bundle(self, path: str) -> dict[str, bytes]:
        if path.endswith(".json") and (data := self.file(path)) is not None:
            return {PurePosixPath(path).name: data}
        return content_of(self._folder(path), os.path.abspath(self._root / path)).files

    def _folder(self, name: str) -> dict[str, bytes]:
        with contextlib.suppress(TackroomError):
            return read_tree(
                self._root, f"{self._commit}:./{name}", f"git:{self._rev}", lambda _: None
            )
        return {}
