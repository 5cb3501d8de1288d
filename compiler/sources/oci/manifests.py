"""Descriptors and manifests, as the OCI image specification has them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import JsonObject, canonical, sha256

from ..store import DIGEST

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"
DOCKER_CONFIG = "application/vnd.docker.container.image.v1+json"
TITLE = "org.opencontainers.image.title"
VERSION = "org.opencontainers.image.version"
LOCK_DIGEST = "dev.tackroom.lock.digest"


class Descriptor(NamedTuple):
    """What a manifest says of a blob, or an index of a manifest."""

    media_type: str
    digest: str
    size: int
    title: str = ""
    platform: str = ""

    def check(self, data: bytes, label: str) -> bytes:
        if len(data) != self.size or sha256(data) != self.digest:
            raise mismatch(label, self.digest)
        return data


class Blob(NamedTuple):
    media_type: str
    data: bytes
    title: str = ""

    @property
    def digest(self) -> str:
        return sha256(self.data)

    def to_json(self) -> JsonObject:
        titled = {"annotations": {TITLE: self.title}} if self.title else {}
        return {
            "mediaType": self.media_type,
            "digest": self.digest,
            "size": len(self.data),
        } | titled


class Manifest(NamedTuple):
    """A manifest has a `config` and `layers`. An index has only `manifests`."""

    data: bytes
    media_type: str
    config: Descriptor | None
    layers: Sequence[Descriptor]
    manifests: Sequence[Descriptor]

    @property
    def digest(self) -> str:
        return sha256(self.data)

    @property
    def is_image(self) -> bool:
        return not self.config or self.config.media_type in (CONFIG, DOCKER_CONFIG)


class Parcel(NamedTuple):
    """A manifest with every blob that it names."""

    manifest: Blob
    blobs: Sequence[Blob]

    @classmethod
    def of(cls, config: Blob, layers: Sequence[Blob], annotations: Mapping[str, str]) -> "Parcel":
        document = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": config.to_json(),
            "layers": [layer.to_json() for layer in layers],
            "annotations": dict(annotations),
        }
        return cls(Blob(MANIFEST, canonical(document)), [config, *layers])


def read_manifest(data: bytes, label: str) -> Manifest:
    try:
        document = json.loads(data)
        if "manifests" in document:
            listed = [_descriptor(each) for each in document["manifests"]]
            return Manifest(data, document.get("mediaType", INDEX), None, (), listed)
        layers = [_descriptor(each) for each in document["layers"]]
        config = _descriptor(document["config"])
        return Manifest(data, document.get("mediaType", MANIFEST), config, layers, ())
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        message = f"{label} has no OCI manifest that can be read"
        raise TackroomError("INVALID_ARCHIVE", message, "push it again") from None


def _descriptor(fields: dict[str, Any]) -> Descriptor:
    """Its digest goes into URLs and paths, so nothing but a SHA-256 digest passes."""
    if not DIGEST.fullmatch(fields["digest"]) or int(fields["size"]) < 0:
        raise ValueError(fields)
    title, platform = (fields.get("annotations") or {}).get(TITLE, ""), fields.get("platform")
    named = f"{platform['os']}/{platform['architecture']}" if platform else ""
    media_type, size = str(fields["mediaType"]), int(fields["size"])
    return Descriptor(media_type, fields["digest"], size, str(title), named)


def mismatch(label: str, digest: str) -> TackroomError:
    message = f"{label} gave other bytes than those of {digest}"
    hint = "nothing was kept; tell its owner, since it is damaged or was tampered with"
    return TackroomError("DIGEST_MISMATCH", message, hint)
