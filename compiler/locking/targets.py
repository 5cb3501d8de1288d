"""What `diff` and `rollback` take: a lock, an archive, a generation, a digest, a pin or git:REV."""

import contextlib
import re
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Manifest

from ..diagnostics import suggest
from ..reading.text import nearby
from ..sources.places import ARCHIVE_SUFFIX, LOCK
from .history import History
from .locked import (
    Finder,
    Snapshot,
    is_archive,
    lock_as_text,
    parts_of,
    read_manifest,
    read_pins,
    source_names,
)


def pin_path(root: Path, name: str) -> Path:
    return root / "pins" / f"{name}{ARCHIVE_SUFFIX}"


def find_target(name: str, root: Path, home: Path) -> Snapshot:
    """A snapshot with all of its content that can be found. A bare lock may have no sources."""
    snapshot = _find(name, root, History(root, home))
    missing = {p["digest"] for p in parts_of(snapshot.manifest).values()} - snapshot.contents.keys()
    found = Finder(root, home).contents(snapshot.manifest) if missing else {}
    return snapshot._replace(contents={**found, **snapshot.contents})


def _find(name: str, root: Path, history: History) -> Snapshot:
    if name.startswith("git:"):
        return _from_git(root, name[4:])
    if "/" not in name and pin_path(root, name).is_file():
        return _from_file(pin_path(root, name), root, history)
    if name.isdecimal() and int(name) in history.numbers():
        return history.snapshot(history.generation(int(name)))
    if (path := root / LOCK if name == "lock" else Path(name)).is_file() or name == "lock":
        return _from_file(path, root, history)
    if re.fullmatch("(sha256:)?[0-9a-f]{4,64}", name) and (
        found := _with_digest(name, root, history)
    ):
        return found
    known = [
        path.name.removesuffix(ARCHIVE_SUFFIX) for path in root.glob(f"pins/*{ARCHIVE_SUFFIX}")
    ]
    hint = "give a lock, an archive, a pin, git:REV, or a number or digest from `tackroom history`"
    raise TackroomError(
        "UNKNOWN_TARGET", f"nothing is known as {name!r}", suggest(name, known, hint)
    )


def _from_file(path: Path, root: Path, history: History) -> Snapshot:
    if is_archive(path):
        from ..shipping.archive import read_archive

        return read_archive(path)
    manifest = read_manifest(path)
    beside = Finder(path.absolute().parent, history.home).contents(manifest)
    return _with_digest(manifest.digest, root, history) or Snapshot(path.read_bytes(), {}, beside)


def _with_digest(prefix: str, root: Path, history: History) -> Snapshot | None:
    wanted, matches = "sha256:" + prefix.removeprefix("sha256:"), {}
    for _, snapshot in read_pins(root):
        if snapshot.manifest.digest.startswith(wanted):
            matches[snapshot.manifest.digest] = snapshot
    # A saved state comes last, as its sources may have been edited since it was locked.
    for generation in sorted(history.generations(), key=lambda g: g.note == "lock"):
        digest = manifest.digest if (manifest := generation.manifest) else ""
        if digest.startswith(wanted) and (generation.note == "lock" or digest not in matches):
            matches[digest] = history.snapshot(generation)
    if len(matches) > 1:
        raise TackroomError(
            "UNKNOWN_TARGET", f"{len(matches)} digests start with {prefix}", "give more digits"
        )
    return next(iter(matches.values()), None)


def _from_git(root: Path, rev: str) -> Snapshot:
    from ..sources.git import git, read_tree, resolve
    from ..sources.unpack import as_content

    try:
        commit = resolve(root, rev)
    except TackroomError as error:
        hint = error.hint or "check the name; in CI, fetch it first, as with `fetch-depth: 0`"
        raise TackroomError(
            "UNKNOWN_TARGET", f"git does not know {rev!r} in {nearby(root)}: {error.message}", hint
        ) from None

    def blob(name: str) -> dict[str, bytes]:
        wanted = f"{commit}:./{name}\n".encode()
        head, _, data = git(
            root, "cat-file", "--batch", "--follow-symlinks", feed=wanted
        ).partition(b"\n")
        if head.split()[0] in (b"symlink", b"dangling", b"loop"):
            message = f"at {rev}, {name} is a link to something that the repository lacks"
            raise TackroomError("UNKNOWN_TARGET", message, "use a pin or a generation")
        return {name: data[:-1]} if head.split()[1] == b"blob" else {}

    def folder(name: str) -> dict[str, bytes]:
        with contextlib.suppress(TackroomError):
            return read_tree(root, f"{commit}:./{name}", f"git:{rev}")
        return {}

    if not (lock := blob(LOCK).get(LOCK)):
        hint = "choose a revision in which the lock is committed"
        raise TackroomError("UNKNOWN_TARGET", f"{rev} has no {nearby(root / LOCK)}", hint)
    manifest = Manifest.parse(lock_as_text(lock), f"{LOCK} at {rev}")
    contents: list[Content] = []
    for part in parts_of(manifest).values():
        files = folder(part["source"]["path"]) if "path" in part.get("source", ()) else {}
        for path in part.get("paths", ()):
            prefix = "" if path == "." else f"{path}/"
            files |= blob(path) or {prefix + name: data for name, data in folder(path).items()}
        contents += [content for content in [as_content(files)] if content.digest == part["digest"]]
    sources = {name: data for file in source_names(manifest) for name, data in blob(file).items()}
    return Snapshot(lock, sources, {content.digest: content for content in contents})
