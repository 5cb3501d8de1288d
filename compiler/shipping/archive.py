"""The archive: a lock, its sources, every bundle's content and a bill of materials."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import sha256

from ..locking.locked import DSH_SOURCES, FILES, SOURCE_NAMES, Snapshot, lock_as_text, parts_of
from ..origins import Source
from ..reading.credentials import in_comment, public_url
from ..reading.profile import read_profile
from ..reading.text import decode, encoding_of, nearby
from ..sources.places import LOCK
from ..sources.unpack import read_tar

T = TypeVar("T")
SUMS, SBOM = "SHA256SUMS", "sbom.cdx.json"


def pack(snapshot: Snapshot) -> bytes:
    """The same snapshot gives the same bytes: no time, owner, mode or folder goes in."""
    import tarfile

    import zstandard

    from .sbom import bill_of_materials

    manifest = snapshot.manifest
    files = {name: _without_credentials(name, data) for name, data in snapshot.sources.items()}
    files |= {LOCK: snapshot.lock, SBOM: json.dumps(bill_of_materials(manifest), indent=2).encode()}
    for name, part in parts_of(manifest).items():
        files |= {
            _folder(name) + file: data
            for file, data in snapshot.contents[part["digest"]].files.items()
        }
    files[SUMS] = Content(files).listing.encode()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    read_tar(buffer.getvalue(), "the archive")  # What could not be read back is not written.
    return zstandard.ZstdCompressor(level=10, write_checksum=True).compress(buffer.getvalue())


def read_archive(path: Path) -> Snapshot:
    """Read an archive, or the one in a wheel, and refuse it if any file differs from its lock."""
    label, data = nearby(path), path.read_bytes()
    if data.startswith(b"PK"):
        from .wheel import archive_in

        data = archive_in(data, label)
    files = read_tar(data, label)
    if LOCK not in files:
        raise TackroomError(
            "INVALID_ARCHIVE", f"{label} holds no {LOCK}", "make one with `tackroom build`"
        )
    manifest = Manifest.parse(lock_as_text(files[LOCK]), f"{LOCK} in {label}")
    contents = {name: Content(_below(files, _folder(name))) for name in parts_of(manifest)}
    if faults := list(_differences(files, manifest, contents)):
        message = "\n".join([f"{label} differs from its lock:", *faults])
        raise TackroomError("DIGEST_MISMATCH", message, "get a fresh copy, or build it again")
    sources = {name: data for name, data in files.items() if name in SOURCE_NAMES}
    return Snapshot(
        files[LOCK], sources, {content.digest: content for content in contents.values()}
    )


def _differences(
    files: Mapping[str, bytes], manifest: Manifest, contents: Mapping[str, Content]
) -> Iterator[str]:
    """The lock has one digest for a bundle. `SHA256SUMS` spells it out, and names the files."""
    listed = _sums(files.get(SUMS, b"").decode(errors="replace"))
    actual = _sums(Content({name: data for name, data in files.items() if name != SUMS}).listing)
    folders = tuple(map(_folder, contents))
    for name in sorted({**listed, **actual}):
        if name not in actual:
            yield f"{name} is missing"
        elif name not in listed or not (
            name in (*SOURCE_NAMES, LOCK, SBOM) or name.startswith(folders)
        ):
            yield f"{name} was added"
        elif listed[name] != actual[name]:
            yield f"{name} was changed"
    for name, part in parts_of(manifest).items():
        claimed = "".join(
            f"{digest}  {file}\n" for file, digest in _below(listed, _folder(name)).items()
        )
        if part["digest"] not in (contents[name].digest, sha256(claimed.encode())):
            yield f"{_folder(name)} was changed, and {SUMS} with it"


def _sums(listing: str) -> dict[str, str]:
    return {line[66:]: line[:64] for line in listing.split("\n") if line}


def _below(files: Mapping[str, T], folder: str) -> dict[str, T]:
    return {
        name.removeprefix(folder): item for name, item in files.items() if name.startswith(folder)
    }


def _folder(part: str) -> str:
    return "files/" if part == FILES else f"bundles/{part}/"


def _without_credentials(name: str, data: bytes) -> bytes:
    """The URL of a source may hold a password. An artifact may not."""

    def private_urls(data: bytes) -> list[str]:
        if name in DSH_SOURCES:
            urls = re.findall(r"\w+://[^\s/\"]+@[^\s\"']+", data.decode(encoding, "replace"))
        else:
            listed = read_profile(decode(data, Source("profile", name))).bundles
            urls = [spec[key] for spec, _ in listed for key in ("git", "url") if key in spec]
        return [url for url in urls if public_url(url) != url]

    encoding = encoding_of(data)
    if line := in_comment(data.decode(encoding, "replace")):
        message = f"a comment at {name}:{line} holds a credential, and the archive would too"
        raise TackroomError("LITERAL_CREDENTIAL", message, "delete it")
    if "patch." in name or not (urls := private_urls(data)):
        return data
    text = data.decode(encoding)
    for url in urls:
        text = text.replace(url, public_url(url))
    if private_urls(clean := text.encode(encoding)):
        message = f"a URL in {name} holds a credential that cannot be taken out"
        raise TackroomError("LITERAL_CREDENTIAL", message, "write it on one line, with no escapes")
    return clean
