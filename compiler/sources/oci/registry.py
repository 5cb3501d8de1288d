"""One repository of a registry. Whatever it gives has been held to its digest and size."""

import contextlib
import hashlib
import json
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import sha256, short

from ...model.references import TAG, Reference
from ..files import write_atomically
from ..options import Options
from ..places import OCI_CACHE
from ..store import DIGEST
from . import manifests
from .manifests import Blob, Descriptor, Manifest, Parcel, mismatch, read_manifest

if TYPE_CHECKING:
    import httpx

    from .connection import Answer, Connection

_KINDS = manifests.MANIFEST, manifests.INDEX, manifests.DOCKER_MANIFEST, manifests.DOCKER_INDEX
_ACCEPT = {"Accept": ", ".join(_KINDS)}
_VERSION_TAG = re.compile(r"v?\d+(\.\d+\S*)?")
_MOST_PAGES = 1000


class Registry:
    """It reads the home's cache first, and adds to that only when told to `keep`."""

    def __init__(self, reference: Reference, options: Options, *, to_push: bool = False) -> None:
        self.reference, self._options, self._to_push = reference, options, to_push
        self._cache = options.home / OCI_CACHE
        self._fetched: dict[Path, bytes] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_connection" in vars(self):
            self._connection.close()

    def manifest(self, digest: str | None = None) -> Manifest:
        """That with this digest, or else the reference's. Offline, a tag is as it was last seen."""
        label, digest = str(self.reference), digest or self.reference.digest
        note = self._cache / "tags" / hashlib.sha256(label.encode()).hexdigest()
        if not digest and self._options.offline and note.is_file():
            digest = note.read_text(errors="replace")
        if not (data := self._cached(digest) if digest else None):
            answer = self._get(f"manifests/{digest or self.reference.name}", _ACCEPT)
            data, claimed = answer.body, digest or answer.headers.get("docker-content-digest", "")
            if DIGEST.fullmatch(claimed) and sha256(data) != claimed:
                raise mismatch(label, claimed)
            self._fetched[self._path_of(sha256(data))] = data
            if not digest:
                self._fetched[note] = sha256(data).encode()
        return read_manifest(data, label)

    def blob(self, descriptor: Descriptor, limit: int) -> bytes:
        if descriptor.size > limit:
            message = f"{self.reference} holds a file past the limit of {limit / 2**20:,.0f} MiB"
            raise TackroomError("UNSAFE_ARCHIVE", message, "nothing was kept")
        if (data := self._cached(descriptor.digest)) is None:
            data = self._get(f"blobs/{descriptor.digest}", limit=descriptor.size).body
            self._fetched[self._path_of(descriptor.digest)] = data
        return descriptor.check(data, str(self.reference))

    def keep(self) -> None:
        with contextlib.suppress(OSError):  # The home may be read-only.
            for path, data in self._fetched.items():
                write_atomically(path, data)

    def tags(self) -> list[str]:
        connection, tags = self._connection, list[str]()
        url = connection.url("tags/list")
        for _ in range(_MOST_PAGES):
            answer = self._get(url)
            try:
                listed = json.loads(answer.body).get("tags") or ()
                tags += [tag for tag in listed if re.fullmatch(TAG, tag, re.ASCII)]
            except (ValueError, AttributeError, TypeError):
                raise connection.failure("its list of tags cannot be read") from None
            if not (link := re.search(r'<([^>]*)>[^,]*rel="?next', answer.headers.get("link", ""))):
                return tags
            url = connection.follow(answer, link[1])
        raise connection.failure("its list of tags has no end")

    def push(self, parcel: Parcel, *, force: bool) -> Reference:
        """The manifest goes last, so a tag never names what is not all there."""
        connection, manifest, tag = self._connection, parcel.manifest, self.reference.name
        if not force and _VERSION_TAG.fullmatch(tag):
            self._refuse_to_move(manifest)
        for blob in parcel.blobs:
            self._push_blob(blob)
        url, headers = connection.url(f"manifests/{tag}"), {"Content-Type": manifest.media_type}
        answer = connection.retrying(lambda: connection.ask("PUT", url, headers, manifest.data))
        if answer.status not in (200, 201):
            raise connection.refusal(answer)
        if answer.headers.get("docker-content-digest", manifest.digest) != manifest.digest:
            raise connection.failure("it changed the manifest", "use a registry for OCI artifacts")
        return self.reference._replace(digest=manifest.digest)

    def _refuse_to_move(self, manifest: Blob) -> None:
        connection = self._connection
        url = connection.url(f"manifests/{self.reference.name}")
        answer = connection.retrying(lambda: connection.ask("GET", url, _ACCEPT))
        if answer.status not in (200, 404):
            raise connection.refusal(answer)
        if answer.status == 200 and answer.body != manifest.data:
            message = f"{self.reference} is already {short(sha256(answer.body))}, which differs"
            hint = "raise the version; or move the tag with --force, which moves nobody's pin"
            raise TackroomError("ALREADY_EXISTS", message, hint)

    def _push_blob(self, blob: Blob) -> None:
        connection, digest = self._connection, blob.digest

        def upload() -> None:
            """All of it is tried again, since a registry drops an upload that broke off."""
            if connection.ask("HEAD", connection.url(f"blobs/{digest}")).status == 200:
                return
            begun = connection.ask("POST", connection.url("blobs/uploads/"))
            if begun.status != 202 or "location" not in begun.headers:
                raise connection.refusal(begun)
            name = blob.title or short(digest)
            self._options.listener.progress("Pushing", f"{name} ({len(blob.data) / 1024:,.0f} KiB)")
            url = connection.follow(begun, begun.headers["location"]).copy_add_param(
                "digest", digest
            )
            done = connection.ask(
                "PUT", url, {"Content-Type": "application/octet-stream"}, blob.data
            )
            if done.status != 201:
                raise connection.refusal(done)

        connection.retrying(upload)

    @cached_property
    def _connection(self) -> "Connection":
        from .connection import Connection

        if self._options.offline:
            message = f"{self.reference} is not in this home"
            raise TackroomError("OFFLINE", message, "run once without --offline")
        return Connection(self.reference, self._options, "pull,push" if self._to_push else "pull")

    def _get(
        self, where: "str | httpx.URL", headers: dict[str, str] | None = None, **limit: int
    ) -> "Answer":
        connection = self._connection
        url = connection.url(where) if isinstance(where, str) else where
        answer = connection.retrying(
            lambda: connection.ask("GET", url, headers or {}, b"", **limit)
        )
        if answer.status != 200:
            raise connection.refusal(answer)
        return answer

    def _path_of(self, digest: str) -> Path:
        return self._cache / "blobs" / digest.removeprefix("sha256:")

    def _cached(self, digest: str) -> bytes | None:
        with contextlib.suppress(OSError):
            if DIGEST.fullmatch(digest):
                data = self._path_of(digest).read_bytes()
                return data if sha256(data) == digest else None
        return None
