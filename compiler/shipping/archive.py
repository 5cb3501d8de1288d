"""The archive: a lock, its sources, every bundle's content and a bill of materials."""

import io
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.values import sha256

from ..locking.lockfile import parse_lock
from ..model.lock import Fetched, LockedFiles, Part, Snapshot
from ..reading.text import nearby
from ..sources.inherited import is_inherited
from ..sources.places import LOCK
from ..sources.unpack import read_tar

T = TypeVar("T")
SUMS, SBOM = "SHA256SUMS", "sbom.cdx.json"


def pack(snapshot: Snapshot) -> bytes:
    """The same snapshot gives the same bytes: no time, owner, mode or folder goes in."""
    from .sbom import bill_of_materials

    files = dict(snapshot.sources)
    files[LOCK] = snapshot.lock_bytes
    files[SBOM] = json.dumps(bill_of_materials(snapshot.lock), indent=2).encode()
    for part in snapshot.lock.parts:
        for name, data in snapshot.contents[part.digest].files.items():
            files[_folder(part) + name] = data
    files[SUMS] = Content(files).listing.encode()
    return pack_files(files)


def pack_files(files: Mapping[str, bytes]) -> bytes:
    import tarfile

    import zstandard

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    read_tar(buffer.getvalue(), "the archive")  # What could not be read back is not written.
    return zstandard.ZstdCompressor(level=10, write_checksum=True).compress(buffer.getvalue())


def read_archive(path: Path, source_names: Collection[str], data: bytes | None = None) -> Snapshot:
    """Read an archive, or the one in a wheel, and refuse it if any file differs from its lock.

    `source_names` are the names that a profile's own files may have. `data` is the file's
    content, if that has been read already.
    """
    label = nearby(path)
    if data is None:
        data = Path(label).read_bytes()  # By its label, which an `OSError` then shows.
    if data.startswith(b"PK"):
        from .wheel import archive_in

        data = archive_in(data, label)
    files = read_tar(data, label)
    if LOCK not in files:
        raise TackroomError(
            "INVALID_ARCHIVE", f"{label} holds no {LOCK}", "make one with `tackroom build`"
        )
    lock = parse_lock(files[LOCK], f"{LOCK} in {label}")
    contents = {part: Content(_below(files, _folder(part))) for part in lock.parts}
    if faults := list(_differences(files, contents, {*source_names, LOCK, SBOM})):
        message = "\n".join([f"{label} differs from its lock:", *faults])
        raise TackroomError("DIGEST_MISMATCH", message, "get a fresh copy, or build it again")
    sources = {
        name: data for name, data in files.items() if name in source_names or is_inherited(name)
    }
    by_digest = {content.digest: content for content in contents.values()}
    return Snapshot(lock, files[LOCK], sources, by_digest)


def _differences(
    files: Mapping[str, bytes], contents: Mapping[Part, Content], top_names: Collection[str]
) -> Iterator[str]:
    """The lock has one digest for a bundle. `SHA256SUMS` spells it out, and names the files."""
    listed = _sums(files.get(SUMS, b"").decode(errors="replace"))
    actual = _sums(Content({name: data for name, data in files.items() if name != SUMS}).listing)
    folders = tuple(map(_folder, contents))
    for name in sorted({**listed, **actual}):
        belongs = name in top_names or is_inherited(name) or name.startswith(folders)
        if name not in actual:
            yield f"{name} is missing"
        elif name not in listed or not belongs:
            yield f"{name} was added"
        elif listed[name] != actual[name]:
            yield f"{name} was changed"
    for part, content in contents.items():
        sums = _below(listed, _folder(part))
        claimed = "".join(f"{digest}  {name}\n" for name, digest in sums.items())
        if part.digest not in (content.digest, sha256(claimed.encode())):
            yield f"{_folder(part)} was changed, and {SUMS} with it"


def _sums(listing: str) -> dict[str, str]:
    return {line[66:]: line[:64] for line in listing.split("\n") if line}


def _below(files: Mapping[str, T], folder: str) -> dict[str, T]:
    return {
        name.removeprefix(folder): item for name, item in files.items() if name.startswith(folder)
    }


def _folder(part: Part) -> str:
    if isinstance(part, Fetched):
        return f"fetched/{part.digest.removeprefix('sha256:')[:16]}/"
    return "files/" if isinstance(part, LockedFiles) else f"bundles/{part.name}/"
