"""Finds the exact content that a lock names."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, read_files
from tackroom.runtime.values import short

from ..model.lock import Lock, LockedAncestor, LockedFiles, Part
from ..model.sources import Remote
from ..sources.bundles import working_copy
from ..sources.options import Options
from ..sources.store import ContentStore


class Copy(NamedTuple):
    """`place` says where it was found, if it stands in for a working copy that differs."""

    content: Content
    place: str | None = None


class Finder:
    """Looks in the working copy, then in the store, and then asks `in_pins` for the digest."""

    def __init__(self, root: Path, home: Path, in_pins: Callable[[str], Copy | None]) -> None:
        self._root, self._store, self._in_pins = root, ContentStore(home), in_pins

    def find(self, part: Part) -> Copy | None:
        working = self.working_copy(part)
        if working and working.digest == part.digest:
            return Copy(working)
        if stored := self._store.get(part.digest):
            return Copy(stored, None if _remote(part) else "the store")
        return self._in_pins(part.digest)

    def contents(self, lock: Lock) -> dict[str, Content]:
        """All that can be found, by digest."""
        copies = {part.digest: self.find(part) for part in lock.parts}
        return {digest: copy.content for digest, copy in copies.items() if copy}

    def require(
        self, lock: Lock, options: Options, parts: Iterable[Part] | None = None
    ) -> dict[str, Content]:
        """These parts, or else all that boot needs, fetched if need be. Raises if one is lost."""
        contents = {}
        for part in lock.boot_parts if parts is None else parts:
            copy = self.find(part) or self._fetch(part, lock, options)
            if not copy or copy.content.digest != part.digest:
                raise _not_found(part)
            if copy.place:
                used = f"the copy of {part.name} in {copy.place}"
                if isinstance(part, LockedFiles) or not isinstance(part.source, Remote):
                    used += ": the working copy differs from the lock"
                options.listener.progress("Using", used)
            contents[part.digest] = copy.content
        return contents

    def _fetch(self, part: Part, lock: Lock, options: Options) -> Copy | None:
        from ..sources.fetch import fetch_locked

        if isinstance(part, LockedFiles):  # Some may lie beside a fetched ancestor.
            for fetched in lock.fetched:
                if not self._store.get(fetched.digest):
                    self._fetch(fetched, lock, options)
            return self.find(part)
        local = [each.source.folder for each in lock.ancestors if each.source.folder]
        folders = [self._root, *(self._root / folder for folder in local)]
        remote = _remote(part)
        return Copy(fetch_locked(remote, folders, options)) if remote else None

    def working_copy(self, part: Part) -> Content | None:
        with contextlib.suppress(OSError, TackroomError):
            if not isinstance(part, LockedFiles):
                return working_copy(part, self._root)
            files: dict[str, bytes] = {}
            for path in part.paths:
                owner, inner = part.locate(path)
                folder = self._folder_of(owner) if owner else self._root
                prefix = f"{owner.files_folder}/" if owner else ""
                for name, data in read_files(folder, folder / inner) if folder else ():
                    files[prefix + name] = data
            is_in_one_folder = not any(part.locate(path)[0] for path in part.paths)
            return Content(files, self._root if is_in_one_folder else None)
        return None

    def _folder_of(self, ancestor: LockedAncestor) -> Path | None:
        from ..sources.ancestry import packaged_folder

        if ancestor.source.folder:
            return self._root / ancestor.source.folder
        if ancestor.digest:
            stored = self._store.get(ancestor.digest)
            return stored.root if stored else None
        return packaged_folder(ancestor)


def _remote(part: Part) -> Remote | None:
    if not isinstance(part, LockedFiles) and isinstance(part.source, Remote):
        return part.source
    return None


def _not_found(part: Part) -> TackroomError:
    release = None if isinstance(part, LockedFiles) else part.source.release
    remedy = f"install {release}" if release else "restore it"
    return TackroomError(
        "DIGEST_MISMATCH",
        f"{part.name} differs from the lock ({short(part.digest)}), and no stored copy matches",
        f"{remedy}, or run `tackroom lock` to accept what is here now",
    )
