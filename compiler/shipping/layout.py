"""An image as one file: the tar of an OCI image layout."""

import io
import posixpath
import tarfile
from collections.abc import Mapping
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import canonical

from ..sources.oci.manifests import INDEX, Blob, Descriptor, Manifest, Parcel, read_manifest

_MARKER = "oci-layout"


def pack_layout(image: Parcel, tag: str) -> bytes:
    named = {"annotations": {"org.opencontainers.image.ref.name": tag}}
    index = {
        "schemaVersion": 2,
        "mediaType": INDEX,
        "manifests": [{**image.manifest.to_json(), **named}],
    }
    files = {_MARKER: canonical({"imageLayoutVersion": "1.0.0"}), "index.json": canonical(index)}
    files |= {_name_of(blob.digest): blob.data for blob in (image.manifest, *image.blobs)}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def is_layout(data: bytes) -> bool:
    """Whether a file that starts so is an image that tackroom built."""
    return data.startswith(f"{_MARKER}\0".encode())


class Layout:
    """It gives manifests and blobs as a `Registry` does, held to their digests."""

    def __init__(self, files: Mapping[str, bytes], label: str) -> None:
        self._files, self._label = files, label

    @classmethod
    def of_tar(cls, data: bytes, label: str) -> "Layout":
        files = {}
        try:
            with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
                for member in archive:
                    if member.isfile() and (file := archive.extractfile(member)):
                        files[posixpath.normpath(member.name)] = file.read()
        except tarfile.TarError:
            files = {}
        return cls(files, label)

    @classmethod
    def of_folder(cls, folder: Path, label: str) -> "Layout":
        paths = [*folder.glob("index.json"), *folder.glob("blobs/sha256/*")]
        return cls(
            {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}, label
        )

    def manifest(self, digest: str | None = None) -> Manifest:
        """That with this digest, or else the one that the index lists."""
        if digest:
            data = self._file(_name_of(digest))
            checked = Descriptor("", digest, len(data)).check(data, self._label)
            return read_manifest(checked, self._label)
        index = read_manifest(self._file("index.json"), self._label)
        return self.manifest(index.manifests[0].digest) if len(index.manifests) == 1 else index

    def blob(self, descriptor: Descriptor, limit: int = 0) -> bytes:
        return descriptor.check(self._file(_name_of(descriptor.digest)), self._label)

    def parcel(self) -> Parcel:
        manifest = self.manifest()
        if not manifest.config:
            raise self._invalid("holds more than one image")
        blobs = [
            Blob(each.media_type, self.blob(each)) for each in (manifest.config, *manifest.layers)
        ]
        return Parcel(Blob(manifest.media_type, manifest.data), blobs)

    def _file(self, name: str) -> bytes:
        if name not in self._files:
            raise self._invalid(f"is no OCI image layout, or is damaged: it lacks {name}")
        return self._files[name]

    def _invalid(self, what: str) -> TackroomError:
        hint = "`build --format image` writes one, and so does `skopeo copy` to oci-archive:FILE"
        return TackroomError("INVALID_ARCHIVE", f"{self._label} {what}", hint)


def _name_of(digest: str) -> str:
    return "blobs/" + digest.replace(":", "/")
