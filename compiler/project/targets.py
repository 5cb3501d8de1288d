"""What names a state of a profile: a file, a generation, a digest, a pin, a commit or a run."""

import re
from collections.abc import Collection
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import short

from ..locking.history import History, readable_lock
from ..locking.lockfile import as_text, parse_lock, read_lock
from ..model.diagnostics import suggest
from ..model.lock import Snapshot
from ..model.sources import OCI
from ..sources.options import Options, Run
from ..sources.places import LOCK, is_archive
from .admission import admit_archive
from .commits import committed, committed_contents
from .finding import STATE_PREFIXES
from .kept import Kept, open_archive
from .publishing import pulled_copy
from .revisions import is_local, snapshot_at


class Targets:
    """Those of the profile, lock or archive at `place`."""

    def __init__(self, place: Path, kept: Kept, options: Options) -> None:
        self._place, self._kept, self._options = place, kept, options
        self._history = History(kept.root, options.home)

    def find(self, name: str, *, to_compare: bool = False) -> Snapshot:
        """A snapshot with all of its content that is at hand. A bare lock may have no sources.

        A build must pass the rule `signers`, unless it is a file that is only to be compared.
        """
        if self.is_build(name):
            path = pulled_copy(name, self._options) if name.startswith(OCI) else Path(name)
            data = path.read_bytes()
            if not to_compare:
                admit_archive(path, data, self._options)
            return open_archive(path, data)
        snapshot = self._find(name)
        if all(part.digest in snapshot.contents for part in snapshot.lock.parts):
            return snapshot
        contents = {**self._kept.finder.contents(snapshot.lock), **snapshot.contents}
        lost = [p for p in snapshot.lock.parts if p.digest not in contents and is_local(p)]
        if lost:
            contents |= committed_contents(self._kept.root, lost)
        return snapshot._replace(contents=contents)

    def is_build(self, name: str) -> bool:
        """Whether it names an archive by its path or its place in a registry."""
        if name.startswith(OCI):
            return True
        is_own = name == "lock" or name.startswith(STATE_PREFIXES) or self._is_pin(name)
        return not is_own and not self._history.named(name) and is_archive(Path(name))

    def _is_pin(self, name: str) -> bool:
        return "/" not in name and self._kept.pin_path(name).is_file()

    def _find(self, name: str) -> Snapshot:
        kept, options = self._kept, self._options
        if name.startswith("git:"):
            return snapshot_at(kept.root, name.removeprefix("git:"))
        if name.startswith("session:") and (session := name.removeprefix("session:")):
            return self._of_run(options.runs.of_session(self._place, options, session))
        if self._is_pin(name):
            return self._from_file(kept.pin_path(name))
        if generation := self._history.named(name):
            return Snapshot(parse_lock(generation.lock), *self._history.state(generation))
        if name == "lock":
            return self._from_file(kept.root / LOCK)
        if Path(name).is_file():
            return self._from_file(Path(name))
        hint = "give a lock, an archive, a pin, git:REV, session:ID, a generation or a digest"
        if re.fullmatch("(sha256:)?[0-9a-f]{4,64}", name):
            prefix = "sha256:" + name.removeprefix("sha256:")
            if found := self._with_digest(prefix):
                return found
            if runs := options.runs.with_digest(self._place, options, prefix):
                _refuse_several(runs, prefix)
                return self._of_run(runs[0])
            hint = f"a commit is git:{name}; `tackroom history`, also with --git, lists the digests"
        message = f"nothing is known as {name!r}"
        raise TackroomError("UNKNOWN_TARGET", message, suggest(name, kept.pin_names(), hint))

    def _of_run(self, run: Run) -> Snapshot:
        if known := self._with_digest(run.digest):
            return known
        if not run.text:
            message = f"the session ran under {short(run.digest)}, and no copy of that lock is left"
            hint = "fetch the commit that has it, or name the archive that was run"
            raise TackroomError("UNKNOWN_TARGET", message, hint)
        data = run.text.encode()
        return Snapshot(parse_lock(data, "the session's lock"), data, {}, {})

    def _from_file(self, path: Path) -> Snapshot:
        if is_archive(path):
            return open_archive(path)
        lock = read_lock(path)
        if known := self._with_digest(lock.digest):
            return known
        beside = Kept(path.absolute().parent, self._options.home)
        return Snapshot(lock, path.read_bytes(), {}, beside.finder.contents(lock))

    def _with_digest(self, prefix: str) -> Snapshot | None:
        """Among the pins and the generations, and else among the commits."""
        pins = self._kept.pins.values()
        matches = {pin.lock.digest: pin for pin in pins if pin.lock.digest.startswith(prefix)}
        for generation in self._history.generations():
            lock = readable_lock(generation.lock) if prefix in as_text(generation.lock) else None
            if not lock or not lock.digest.startswith(prefix):
                continue
            # The sources of a saved state may have been edited since it was locked, so it is taken
            # only if nothing else has its digest.
            if generation.note == "lock" or lock.digest not in matches:
                matches[lock.digest] = Snapshot(lock, *self._history.state(generation))
        found = list(matches.values()) or committed(self._kept.root, prefix)
        _refuse_several(found, prefix)
        return found[0] if found else None


def _refuse_several(matches: Collection[object], prefix: str) -> None:
    if len(matches) > 1:
        message = f"{len(matches)} digests start with {prefix.removeprefix('sha256:')}"
        raise TackroomError("UNKNOWN_TARGET", message, "give more digits")
