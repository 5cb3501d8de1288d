"""Makes a target whole, so that it can be compared, booted or shipped as an archive can."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import short

from ..dialects.choice import dialect_of_lock
from ..locking.lockfile import lock_text
from ..model.diagnostics import DiagnosticError
from ..model.lock import Lock, Snapshot
from ..reports.diff import Side
from ..sources.ancestry import packaged_folder
from ..sources.inherited import PROFILE_FILES, included_name, inherited_name, is_inherited
from ..sources.inputs import Inputs
from ..sources.options import Options
from ..sources.policies import add_outside_policies
from .admission import admit_fetched
from .kept import Kept


def is_whole(snapshot: Snapshot) -> bool:
    return all(part.digest in snapshot.contents for part in snapshot.lock.parts)


def made_whole(name: str, snapshot: Snapshot, kept: Kept, options: Options) -> Snapshot:
    """Fetch the content that it lacks, and add the sources that lie in that content."""
    lock = snapshot.lock
    missing = [part for part in lock.parts if part.digest not in snapshot.contents]
    if missing:
        _check_sources(lock, kept, options)
    try:
        fetched = kept.finder.require(lock, options, missing)
    except TackroomError as error:
        if error.code != "DIGEST_MISMATCH":
            raise
        hint = (error.hint or "").partition(", or run `tackroom lock`")[0]
        if hint == "restore it":
            hint = "choose a state that was committed together with its lock, or a pin"
        raise TackroomError(error.code, f"in {name}, {error.message}", hint) from None
    snapshot = snapshot._replace(contents={**snapshot.contents, **fetched})
    if not _has_sources(snapshot):
        return snapshot
    return snapshot._replace(sources={**dict(_outside_sources(snapshot)), **snapshot.sources})


def fit_to_ship(name: str, snapshot: Snapshot, options: Options) -> Snapshot:
    """Refuse a state of which `verify` would refuse the archive."""
    if not _has_sources(snapshot):
        message = f"only the lock of {name} is left, and an artifact holds its sources too"
        raise TackroomError("UNKNOWN_TARGET", message, "use a generation, a pin or git:REV")
    try:
        dialect_of_lock(snapshot.lock).verify_sources(snapshot, options.without_layers())
    except TackroomError as error:
        if error.code != "DIGEST_MISMATCH":
            raise
        message = f"the lock of {name} was out of date: {error.message.partition(': ')[2]}"
        hint = "choose a state in which the lock changed; `tackroom history --git` lists those"
        raise TackroomError("LOCK_DRIFT", message, hint) from None
    return snapshot._replace(lock_bytes=lock_text(snapshot.lock).encode())


def with_changed_files(side: Side, other: Side, kept: Kept, options: Options) -> Side:
    """Fetch what a side lacks of the parts that the other does not share, or tell why not."""
    lock, contents = side.lock, dict(side.contents)
    shared = {part.digest for part in other.lock.boot_parts}
    for part in lock.boot_parts:
        if part.digest in contents or part.digest in shared:
            continue
        try:
            _check_sources(lock, kept, options)
            contents |= kept.finder.require(lock, options, [part])
        except TackroomError as error:
            why = "no copy is left" if error.code == "DIGEST_MISMATCH" else error.message
            options.listener.note(
                f"the words of {part.name} at {short(part.digest)} cannot be shown: {why}"
            )
    return side._replace(contents=contents)


def _check_sources(lock: Lock, kept: Kept, options: Options) -> None:
    """An old lock must not lead to a source that a policy forbids, or that is not signed."""
    inputs = Inputs(None, options)
    add_outside_policies(inputs)
    inputs.check_locked_sources(lock)
    if inputs.diagnostics:
        raise DiagnosticError(*inputs.diagnostics)
    admit_fetched(lock, kept.root, options)


def _has_sources(snapshot: Snapshot) -> bool:
    return not all(map(is_inherited, snapshot.sources))


def _outside_sources(snapshot: Snapshot) -> Iterator[tuple[str, bytes]]:
    """The files of the ancestors and policies that no commit of the profile holds."""
    packaged: dict[str, Path] = {}
    for ancestor in snapshot.lock.ancestors:
        if ancestor.digest:
            files = snapshot.contents[ancestor.digest].files
        elif not ancestor.source.folder and (folder := packaged_folder(ancestor)):
            packaged[ancestor.layer] = folder
            paths = [folder / name for name in PROFILE_FILES]
            files = {path.name: path.read_bytes() for path in paths if path.is_file()}
        else:
            continue
        for name in files.keys() & PROFILE_FILES:
            yield inherited_name(ancestor, name), files[name]
    for stated in snapshot.lock.policy.stated:
        name = posixpath.basename(stated.file)
        if stated.given or not stated.file.startswith("<policy>/"):
            continue
        if stated.digest:
            if (data := snapshot.contents[stated.digest].files.get(name)) is not None:
                yield included_name(stated.file), data
        elif stated.layer in packaged and (packaged[stated.layer] / name).is_file():
            yield included_name(stated.file), (packaged[stated.layer] / name).read_bytes()
