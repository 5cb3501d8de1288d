"""Plans a rollback: which files change, and the generations that make it undoable."""

import os
import posixpath
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import is_shipped, normalise, rule_for

from ..model.lock import Lock, LockedFiles, Part
from ..model.sources import path_in
from ..sources.inherited import is_inherited, working_paths
from ..sources.places import LOCK
from .finder import Finder
from .history import Files, Generation, History, State, readable_lock
from .journal import Step


class Target(NamedTuple):
    """A state to return to. `undo` is as in its generation, if those files are to be restored."""

    label: str
    state: State
    undo: Files = {}


def previous_generation(history: History) -> Generation:
    """What a rollback with no target returns to."""
    numbers, latest = history.numbers(), history.latest()
    if latest and not latest.has_lock(_read(history.root / LOCK) or b""):
        return latest  # The lock came from elsewhere since, as by `git pull`.
    if len(numbers) < 2:
        hint = "name a target: a pin, git:REV, or a number from `tackroom history`"
        raise TackroomError("UNKNOWN_TARGET", "this profile has no previous generation", hint)
    return history.generation(numbers[-2])


class Rollback:
    """`files` is all that would change. Nothing does until its `step` is committed.

    `before` and `after` are the present lock and the target's, where those can be read. `wanted`
    has the files that are right already too. `with_inherited` restores ancestors and policies.
    """

    def __init__(
        self,
        history: History,
        finder: Finder,
        source_names: Collection[str],
        target: Target,
        *,
        with_bundles: bool,
        with_inherited: bool = False,
    ) -> None:
        self._history, self._root, self._finder = history, history.root, finder
        self._own = [*source_names, LOCK]
        self.label, self.target = target.label, target.state
        own = {name for name in self.target.sources if not is_inherited(name)}
        if not own or not own <= set(source_names):
            message = f"{self.label} has no sources for this profile"
            hint = "use a generation, a pin, an archive or git:REV of this profile"
            raise TackroomError("UNKNOWN_TARGET", message, hint)
        lock_bytes = self._read(LOCK) or b""
        self.before = readable_lock(lock_bytes)
        self.after = readable_lock(self.target.lock_bytes)
        paths = {name: name for name in source_names}
        paths |= working_paths(self.before) if self.before else {}
        found = {name: self._read(path) for name, path in paths.items()}
        sources = {name: data for name, data in found.items() if data is not None}
        contents = finder.contents(self.before) if self.before else {}
        self.present = State(lock_bytes, sources, contents)

        self._restores_bundles = with_bundles or bool(target.undo)
        self._restores_inherited = self._restores_bundles or with_inherited
        wanted = self._bundle_files(target.undo) if self._restores_bundles else {}
        if self._restores_inherited:
            wanted |= self._inherited_files()
        wanted |= {name: self.target.sources.get(name) for name in source_names}
        wanted[LOCK] = self.target.lock_bytes or None
        self.wanted: Files = wanted
        self.files: Files = {
            name: data for name, data in wanted.items() if self._read(name) != data
        }

    def step(self, note: str) -> tuple[Step, Generation]:
        """What saves the present state and changes the files, and the generation that undoes it."""
        history, undo = self._history, {}
        in_generation = {*self._own, *(working_paths(self.before).values() if self.before else ())}
        if self._restores_bundles or not in_generation.issuperset(self.files):
            names = [*self._working_files(self.before), *self._working_files(self.after)]
            names += [name for name in self.files if name not in self._own]
            undo = {name: self._read(name) for name in names}
        latest = history.latest()
        saved = history.draft(self.present, "saved before a rollback")._replace(undo=undo)
        restored = history.draft(self.target, note)
        differing = differing_files(self._root, self._finder, self.target)
        restored = restored._replace(is_partial=any(path not in self.files for path in differing))
        if latest and not undo and (latest.lock, latest.sources) == (saved.lock, saved.sources):
            return Step(history, self.files, [restored]), latest
        return Step(history, self.files, [saved, restored._replace(number=saved.number + 1)]), saved

    def leftovers(self) -> Iterator[str]:
        """What will still differ from the restored lock."""
        shared = ", ".join(_differing_inherited(self._root, self.after, self.target))
        if shared and not self._restores_inherited:
            yield (
                f"what other profiles may share is left alone, though it differs ({shared});"
                " `run --locked` and `build` use the restored lock, and --with-bundles restores"
                " those too"
            )
        for part in self.after.boot_parts if self.after else ():
            folder, locked = _folder_of(part), self.target.contents.get(part.digest)
            is_shipped_bundle = not isinstance(part, LockedFiles) and part.source.is_shipped
            if not locked and (folder is not None or is_shipped_bundle):
                if not self._finder.find(part):
                    effect = "so `run --locked` will refuse"
                    yield f"no copy of {part.name} as it was locked is left, {effect}"
            elif locked and folder is not None and not self._restores_bundles:
                working = self._finder.working_copy(part)
                differing = locked.differing_files(working.files if working else {})
                if names := [path for name in differing if (path := _path_of(part, name))]:
                    names = [name.removeprefix(f"{folder}/") for name in names]
                    yield (
                        f"{folder or 'what `!path` names'} differs from the restored lock"
                        f" ({', '.join(names[:8])}) and is left alone; `run --locked` and `build`"
                        " use the stored copy, and --with-bundles restores it"
                    )

    def _bundle_files(self, undo: Files) -> dict[str, bytes | None]:
        """Every file of the target's local bundles, and None for those that it does not have."""
        wanted: dict[str, bytes | None] = dict.fromkeys(self._working_files(self.after))
        if undo or not self.after:
            return wanted | dict(undo)
        locked_now = set(self.before.local_folders) if self.before else set()
        for part in self.after.boot_parts:
            folder = _folder_of(part)
            if folder is None:
                continue
            if not (content := self.target.contents.get(part.digest)):
                message = f"no copy of {part.name} as it was locked is left"
                hint = "roll back without --with-bundles, or choose a pin"
                raise TackroomError("DIGEST_MISMATCH", message, hint)
            counts = is_shipped if isinstance(part, LockedFiles) else rule_for(content.files)
            for name, data in content.files.items():
                if path := _path_of(part, name):
                    owner = part.locate(name)[0] if isinstance(part, LockedFiles) else None
                    is_trusted = (owner.source.folder if owner else folder) in locked_now
                    self._check_writable(path, counts(name), is_trusted)
                    here = self._read(path)
                    is_same = here is not None and normalise(here) == data
                    wanted[path] = here if is_same else data
        return wanted

    def _inherited_files(self) -> dict[str, bytes | None]:
        trusted = working_paths(self.before).values() if self.before else ()
        files = _differing_inherited(self._root, self.after, self.target)
        for path in files:
            self._check_writable(path, is_shipped(posixpath.basename(path)), path in trusted)
        paths = working_paths(self.after).values() if self.after else ()
        return {path: self._read(path) for path in paths} | files

    def _check_writable(self, path: str, is_content: bool, is_trusted: bool) -> None:
        if not is_content or not (is_trusted or self._is_plainly_inside(path)):
            message = f"{self.label} would write {path}, which is no part of the profile now"
            hint = "roll back this profile alone, and without --with-bundles"
            raise TackroomError("UNSAFE_PATH", message, hint)

    def _is_plainly_inside(self, path: str) -> bool:
        """A target may be a stranger's, so it may write no dot-file and nothing outside."""
        real = Path(os.path.realpath(self._root / path))
        is_hidden = any(step.startswith(".") and step != ".." for step in path.split("/"))
        return real.is_relative_to(os.path.realpath(self._root)) and not is_hidden

    def _working_files(self, lock: Lock | None) -> Iterator[str]:
        for part in lock.parts if lock else ():
            if _folder_of(part) is not None and (working := self._finder.working_copy(part)):
                yield from filter(None, (_path_of(part, name) for name in working.files))

    def _read(self, name: str) -> bytes | None:
        return _read(self._root / name)


def differing_files(root: Path, finder: Finder, state: State) -> list[str]:
    """The working files of a state's local bundles, `!path` values and ancestors that differ."""
    lock = readable_lock(state.lock_bytes)
    paths = list(_differing_inherited(root, lock, state))
    for part in lock.boot_parts if lock else ():
        if _folder_of(part) is not None and (locked := state.contents.get(part.digest)):
            working = finder.working_copy(part)
            names = locked.differing_files(working.files if working else {})
            paths += filter(None, (_path_of(part, name) for name in names))
    return paths


def _differing_inherited(root: Path, lock: Lock | None, state: State) -> dict[str, bytes | None]:
    """A state's files of local ancestors and policies, where those here differ."""
    differing = {}
    for name, path in working_paths(lock).items() if lock else ():
        data, here = state.sources.get(name), _read(root / path)
        if (data and normalise(data)) != (here and normalise(here)) and (data or here):
            differing[path] = data
    return differing


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _folder_of(part: Part) -> str | None:
    """Where a part lies, from the profile; None if it is shipped, installed or fetched."""
    return "" if isinstance(part, LockedFiles) else part.source.folder


def _path_of(part: Part, name: str) -> str | None:
    """Where a part's file lies, from the profile. None if it came from elsewhere, as the home."""
    if isinstance(part, LockedFiles):
        return part.working_path(name)
    return path_in(part.source.folder, name) if part.source.folder else None
