"""Plans a rollback: which files change, and the generations that make it undoable."""

import contextlib
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import is_shipped, normalise
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject

from ..sources.places import LOCK, is_dsh_profile
from .history import Files, Generation, History
from .journal import commit
from .locked import DSH_SOURCES, OWN_SOURCES, Finder, Snapshot, lock_as_text, parts_of, source_names
from .targets import find_target


class Rollback:
    """`files` is all that would change. Nothing does until `perform`."""

    def __init__(self, history: History, name: str | None, *, with_bundles: bool) -> None:
        self._history, self._root = history, history.root
        self._finder = Finder(history.root, history.home)
        self._own = DSH_SOURCES if is_dsh_profile(self._root) else OWN_SOURCES
        self.present, self.before = self._read_present()
        generation = self._generation(name)
        self.label = (
            name if name and not generation else f"generation {generation and generation.number}"
        )
        self.target = (
            history.snapshot(generation)
            if generation
            else find_target(name or "", self._root, history.home)
        )
        self.after = generation.manifest if generation else self.target.manifest
        if not self.target.sources or (self.after and source_names(self.after) != self._own):
            hint = "use a generation, a pin, an archive or git:REV of this profile"
            raise TackroomError(
                "UNKNOWN_TARGET", f"{self.label} has no sources for this profile", hint
            )
        wanted: dict[str, bytes | None] = {
            name: self.target.sources.get(name) for name in self._own
        }
        wanted[LOCK] = self.target.lock or None
        # Undoing a rollback that restored bundles puts those back too.
        undo = generation.undo if generation and (with_bundles or not name) else {}
        self._restores_bundles = with_bundles or bool(undo)
        if self._restores_bundles:
            wanted = self._bundle_files(undo) | wanted
        self.files: Files = {
            name: data for name, data in wanted.items() if self._read(name) != data
        }

    def perform(self) -> Generation:
        """Save the present state, and change the files. Gives the generation that undoes it."""
        history, undo = self._history, {}
        if self._restores_bundles:
            names = [
                name for m in (self.before, self.after) if m for name in self._working_files(m)
            ]
            changed = [name for name in self.files if name not in (*self._own, LOCK)]
            undo = {name: self._read(name) for name in (*names, *changed)}
        latest = history.latest()
        saved = history.draft(self.present, "saved before a rollback")._replace(undo=undo)
        is_known = latest and not undo and (latest.lock, latest.sources) == self.present[:2]
        restored = history.draft(self.target, f"rollback to {self.label}")
        if latest and is_known:
            commit(history, self.files, [restored])
            return latest
        commit(history, self.files, [saved, restored._replace(number=saved.number + 1)])
        return saved

    def leftovers(self) -> Iterator[str]:
        """What will still differ from the restored lock."""
        for name, part in parts_of(self.after).items() if self.after else ():
            is_local = _folder_of(part) is not None
            locked, working = (
                self.target.contents.get(part["digest"]),
                self._finder.working_copy(part),
            )
            if (
                not locked
                and not self._finder.find(part)
                and (is_local or "tackroom" in part["source"])
            ):
                yield f"no copy of {name} as it was locked is left, so `run --locked` will refuse"
            elif is_local and locked and not self._restores_bundles:
                files = working.files if working else {}
                differing = [
                    n
                    for n in sorted({**files, **locked.files})
                    if files.get(n) != locked.files.get(n)
                ]
                if differing := [n for n in differing if not n.startswith("@")]:
                    yield (
                        f"{part.get('source', {}).get('path', name)} differs from the restored lock"
                        f" ({', '.join(differing[:8])}) and is left alone; `run --locked` boots the"
                        " stored copy, and --with-bundles restores it"
                    )

    def _generation(self, name: str | None) -> Generation | None:
        history = self._history
        if name:
            return (
                history.generation(int(name))
                if name.isdecimal() and int(name) in history.numbers()
                else None
            )
        numbers, latest = history.numbers(), history.latest()
        if latest and lock_as_text(latest.lock) != lock_as_text(self.present.lock):
            return latest  # The lock came from elsewhere since, as by `git pull`.
        if len(numbers) < 2:
            hint = "name a target: a pin, git:REV, or a number from `tackroom history`"
            raise TackroomError("UNKNOWN_TARGET", "this profile has no previous generation", hint)
        return history.generation(numbers[-2])

    def _read_present(self) -> tuple[Snapshot, Manifest | None]:
        sources = {name: data for name in self._own if (data := self._read(name)) is not None}
        present = Snapshot(self._read(LOCK) or b"", sources, {})
        with contextlib.suppress(TackroomError):
            return present._replace(
                contents=self._finder.contents(present.manifest)
            ), present.manifest
        return present, None

    def _bundle_files(self, undo: Files) -> dict[str, bytes | None]:
        """Every file of the target's local bundles, and None for those that it does not have."""
        wanted: dict[str, bytes | None] = dict.fromkeys(
            self._working_files(self.after) if self.after else ()
        )
        if undo or not self.after:
            return wanted | dict(undo)
        trusted = (
            {_folder_of(part) for part in parts_of(self.before).values()} if self.before else set()
        )
        for name, part in parts_of(self.after).items():
            if (folder := _folder_of(part)) is None:
                continue
            if not (content := self.target.contents.get(part["digest"])):
                hint = "roll back without --with-bundles, or choose a pin"
                raise TackroomError(
                    "DIGEST_MISMATCH", f"no copy of {name} as it was locked is left", hint
                )
            for file, data in content.files.items():
                if not file.startswith("@") or folder:
                    path = self._checked(
                        posixpath.join(folder, file),
                        file,
                        outside=bool(folder) and folder in trusted,
                    )
                    here = self._read(path)
                    wanted[path] = here if here is not None and normalise(here) == data else data
        return wanted

    def _checked(self, path: str, file: str, *, outside: bool) -> str:
        """A target may be a stranger's, so outside the profile it reaches only locked bundles."""
        inside = Path(os.path.realpath(self._root / path)).is_relative_to(
            os.path.realpath(self._root)
        )
        hidden = any(part.startswith(".") and part != ".." for part in path.split("/"))
        if not is_shipped(file) or not (outside or (inside and not hidden)):
            hint = "roll back without --with-bundles"
            raise TackroomError(
                "UNSAFE_PATH",
                f"{self.label} would write {path}, outside the profile's bundles",
                hint,
            )
        return path

    def _working_files(self, manifest: Manifest) -> Iterator[str]:
        for part in parts_of(manifest).values():
            if (folder := _folder_of(part)) is not None and (
                working := self._finder.working_copy(part)
            ):
                yield from (posixpath.join(folder, name) for name in working.files)

    def _read(self, name: str) -> bytes | None:
        return (self._root / name).read_bytes() if (self._root / name).is_file() else None


def _folder_of(part: JsonObject) -> str | None:
    """Where a part lies, from the profile; None if it is shipped, installed or fetched."""
    return "" if "paths" in part else part["source"].get("path")
