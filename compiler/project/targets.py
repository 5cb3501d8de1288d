"""What `diff` and `rollback` take: a file, a generation, a digest, a pin, git:REV or oci://."""

import re
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..locking.history import History, readable_lock
from ..locking.lockfile import as_text, parse_lock, read_lock
from ..model.diagnostics import suggest
from ..model.lock import Snapshot
from ..model.sources import OCI
from ..sources.options import Options
from ..sources.places import LOCK, is_archive
from .kept import Kept, open_archive
from .publishing import pulled_copy


def find_target(name: str, kept: Kept, history: History, options: Options) -> Snapshot:
    """A snapshot with all of its content that can be found. A bare lock may have no sources."""
    if name.startswith(OCI):
        return open_archive(pulled_copy(name, options))
    snapshot = _find(name, kept, history)
    if all(part.digest in snapshot.contents for part in snapshot.lock.parts):
        return snapshot
    return snapshot._replace(contents={**kept.finder.contents(snapshot.lock), **snapshot.contents})


def _find(name: str, kept: Kept, history: History) -> Snapshot:
    if name.startswith("git:"):
        from .revisions import snapshot_at

        return snapshot_at(kept.root, name.removeprefix("git:"))
    if "/" not in name and kept.pin_path(name).is_file():
        return _from_file(kept.pin_path(name), kept, history)
    if generation := history.named(name):
        return Snapshot(parse_lock(generation.lock), *history.state(generation))
    if name == "lock":
        return _from_file(kept.root / LOCK, kept, history)
    if Path(name).is_file():
        return _from_file(Path(name), kept, history)
    is_digest = re.fullmatch("(sha256:)?[0-9a-f]{4,64}", name)
    if is_digest and (found := _with_digest(name, kept, history)):
        return found
    hint = "give a lock, an archive, a pin, git:REV, or a number or digest from `tackroom history`"
    message = f"nothing is known as {name!r}"
    raise TackroomError("UNKNOWN_TARGET", message, suggest(name, kept.pin_names(), hint))


def _from_file(path: Path, kept: Kept, history: History) -> Snapshot:
    if is_archive(path):
        return open_archive(path)
    lock = read_lock(path)
    if known := _with_digest(lock.digest, kept, history):
        return known
    beside = Kept(path.absolute().parent, history.home)
    return Snapshot(lock, path.read_bytes(), {}, beside.finder.contents(lock))


def _with_digest(prefix: str, kept: Kept, history: History) -> Snapshot | None:
    wanted = "sha256:" + prefix.removeprefix("sha256:")
    matches = {
        pin.lock.digest: pin for pin in kept.pins.values() if pin.lock.digest.startswith(wanted)
    }
    for generation in history.generations():
        lock = readable_lock(generation.lock) if wanted in as_text(generation.lock) else None
        if not lock or not lock.digest.startswith(wanted):
            continue
        # The sources of a saved state may have been edited since it was locked, so it is taken
        # only if nothing else has its digest.
        if generation.note == "lock" or lock.digest not in matches:
            matches[lock.digest] = Snapshot(lock, *history.state(generation))
    if len(matches) > 1:
        message = f"{len(matches)} digests start with {prefix}"
        raise TackroomError("UNKNOWN_TARGET", message, "give more digits")
    return next(iter(matches.values()), None)
