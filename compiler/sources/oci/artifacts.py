"""A file in a registry: one layer, with its signature and its provenance as further ones.

They share one manifest, so whatever copies the file copies its signature too.
"""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import canonical

from ...model.signers import SUFFIX, Signed
from ..keeping import MAX_BYTES
from ..places import ARCHIVE_SUFFIX, PROVENANCE_SUFFIX
from .manifests import Blob, Parcel
from .registry import Registry

Kind = Literal["distribution", "bundle", "profile"]
_SIGNATURE = "application/vnd.tackroom.signature.v1+sshsig"
# What may lie beside a file, by what its name adds to the file's.
BESIDE = {
    SUFFIX: _SIGNATURE,
    PROVENANCE_SUFFIX: "application/vnd.in-toto+json",
    PROVENANCE_SUFFIX + SUFFIX: _SIGNATURE,
}
_MOST_BESIDE = 2**22


class Artifact(NamedTuple):
    """`name` is fit to be a file's. `beside` has some of the keys of `BESIDE`."""

    name: str
    data: bytes
    beside: Mapping[str, bytes]

    @property
    def signatures(self) -> list[Signed]:
        return [Signed(self.data, self.beside[SUFFIX])] if SUFFIX in self.beside else []

    def parcel(self, kind: Kind, annotations: Mapping[str, str]) -> Parcel:
        config = Blob(f"application/vnd.tackroom.{kind}.config.v1+json", canonical(annotations))
        form = "zip" if self.data.startswith(b"PK") else "tar+zstd"
        layers = [Blob(f"application/vnd.tackroom.{kind}.v1.{form}", self.data, self.name)]
        layers += [Blob(BESIDE[end], data, self.name + end) for end, data in self.beside.items()]
        return Parcel.of(config, layers, annotations)


def pull_artifact(registry: Registry) -> tuple[Artifact, str]:
    """Gives the manifest's digest too. Layers go by their titles, so `oras push` can make one."""
    manifest, label = registry.manifest(), registry.reference
    files = [layer for layer in manifest.layers if not layer.title.endswith(tuple(BESIDE))]
    if manifest.is_image and not (len(files) == 1 and files[0].title):
        message = f"{label} is an image, and no archive or bundle"
        raise TackroomError("INVALID_ARCHIVE", message, "run it with your container runtime")
    if len(files) != 1:
        message = f"{label} holds {len(files)} files, where an archive or a bundle is one"
        raise TackroomError("INVALID_ARCHIVE", message, "publish it with `tackroom push`")
    [file] = files
    by_title = {layer.title: layer for layer in manifest.layers}
    beside = {
        end: registry.blob(by_title[file.title + end], _MOST_BESIDE)
        for end in BESIDE
        if file.title + end in by_title
    }
    name = file.title.rpartition("/")[2]
    if not re.fullmatch(r"\w[\w.+-]{0,199}\.(tar|tar\.\w+|tgz|whl)", name, re.ASCII):
        name = label.repository.rpartition("/")[2] + ARCHIVE_SUFFIX
    return Artifact(name, registry.blob(file, MAX_BYTES), beside), manifest.digest
