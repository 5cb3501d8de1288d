"""Opens a lock, and finds the exact content that it names."""

import contextlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, read_files
from tackroom.runtime.manifest.model import Distribution, Manifest
from tackroom.runtime.values import JsonObject, short

from ..reading.text import encoding_of, nearby
from ..sources.bundles import Found, find_bundle
from ..sources.inputs import Options
from ..sources.places import ARCHIVE_SUFFIX, LOCK, dsh_only
from ..sources.store import ContentStore
from ..sources.unpack import ZSTD_MAGIC

FILES = "the profile's files"
OWN_SOURCES = ("profile.yml", "profile.yaml", "patch.yml", "patch.yaml")
DSH_SOURCES = ("package.json", "cordis.patch.yml", "pnpm-lock.yaml")
SOURCE_NAMES = (*OWN_SOURCES, *DSH_SOURCES)


class Snapshot(NamedTuple):
    """A lock, the profile's sources byte for byte, and content by digest."""

    lock: bytes
    sources: Mapping[str, bytes]
    contents: Mapping[str, Content]

    @property
    def manifest(self) -> Manifest:
        return Manifest.parse(lock_as_text(self.lock))


def lock_as_text(data: bytes) -> str:
    """A lock reads the same after a checkout or an editor changed its line ends."""
    return data.decode(encoding_of(data), "replace").replace("\r\n", "\n")


def read_manifest(path: Path) -> Manifest:
    if not path.is_file():
        raise TackroomError("NO_LOCK", f"there is no {nearby(path)}", "run `tackroom lock`")
    return Manifest.parse(lock_as_text(path.read_bytes()), nearby(path))


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        magic = file.read(4) in (ZSTD_MAGIC, b"PK\x03\x04")
    return magic or path.name.endswith((ARCHIVE_SUFFIX, ".whl"))


def parts_of(manifest: Manifest) -> dict[str, JsonObject]:
    """What is kept with a lock: each bundle by name, and the profile's `!path` files."""
    if "dsh" in manifest.document:  # Its packages are dsh's and pnpm's to install.
        return {}
    return {**manifest.bundles, FILES: manifest.document["files"]}


def source_names(manifest: Manifest) -> tuple[str, ...]:
    return DSH_SOURCES if "dsh" in manifest.document else OWN_SOURCES


def is_fetched(part: JsonObject) -> bool:
    return not {"git", "url"}.isdisjoint(part.get("source", ()))


class Finder:
    """Looks for locked content in the working copy, then in the store, then in `pins/`."""

    def __init__(self, root: Path, home: Path) -> None:
        self._root, self._store = root, ContentStore(home)

    def find(self, part: JsonObject) -> tuple[Content, str | None] | None:
        """The content, and where it was found if the working copy differs from it."""
        working = self.working_copy(part)
        if working and working.digest == part["digest"]:
            return working, None
        if stored := self._store.get(part["digest"]):
            return stored, None if is_fetched(part) else "the store"
        return self._pinned.get(part["digest"])

    def contents(self, manifest: Manifest) -> dict[str, Content]:
        """All that can be found."""
        found = (self.find(part) for part in parts_of(manifest).values())
        return {content.digest: content for content, _ in filter(None, found)}

    def require(self, manifest: Manifest, options: Options) -> dict[str, Content]:
        """All of it, fetching pinned sources if need be, or an error that names what is missing."""
        contents = {}
        for name, part in parts_of(manifest).items():
            found = self.find(part)
            if not found and is_fetched(part):
                from ..sources.fetch import fetch_pinned

                found = fetch_pinned(part["source"], self._root, options), None
            if not found or found[0].digest != part["digest"]:
                raise _not_found(name, part)
            contents[part["digest"]], where = found
            if where:
                options.tell(
                    f"Using the copy of {name} in {where}: the working copy differs from the lock"
                )
        return contents

    def working_copy(self, part: JsonObject) -> Content | None:
        with contextlib.suppress(OSError, TackroomError):
            if "paths" in part:
                found = (read_files(self._root, self._root / path) for path in part["paths"])
                return Content({name: data for files in found for name, data in files}, self._root)
            spec = part["source"] if "path" in part["source"] else {"name": part["name"]}
            if not is_fetched(part):
                return find_bundle(spec, self._root, _no_fetching)[0]
        return None

    @cached_property
    def _pinned(self) -> dict[str, tuple[Content, str]]:
        return {
            digest: (content, f"pins/{name}")
            for name, snapshot in read_pins(self._root)
            for digest, content in snapshot.contents.items()
        }


def read_pins(root: Path) -> Iterator[tuple[str, Snapshot]]:
    """The sound archives in `pins/`, by file name."""
    for path in sorted((root / "pins").glob(f"*{ARCHIVE_SUFFIX}")):
        from ..shipping.archive import read_archive

        with contextlib.suppress(TackroomError):
            yield path.name, read_archive(path)


def open_locked(place: Path, options: Options) -> Distribution:
    """Open an archive, a lock or a profile's lock for boot, or refuse."""
    store = ContentStore(options.home)
    if is_archive(place):
        from ..shipping.archive import read_archive

        snapshot = read_archive(place)
        if "dsh" in snapshot.manifest.document:
            raise dsh_only("run")
        return Distribution(snapshot.manifest, store.place(snapshot.contents))
    root = (place if place.is_dir() else place.parent).absolute()
    manifest = read_manifest(place / LOCK if place.is_dir() else place)
    if "dsh" in manifest.document:
        raise dsh_only("run")
    return Distribution(
        manifest, store.place(Finder(root, options.home).require(manifest, options))
    )


def _not_found(name: str, part: JsonObject) -> TackroomError:
    source, move_on = part.get("source", {}), "or run `tackroom lock` to accept what is here now"
    hint = f"restore it, {move_on}"
    if "tackroom" in source or "package" in source:
        package, version = source.get("package", "tackroom"), source.get("version")
        hint = f"install {package} {version or source['tackroom']}, {move_on}"
    message = f"{name} differs from the lock ({short(part['digest'])}), and no stored copy matches"
    return TackroomError("DIGEST_MISMATCH", message, hint)


def _no_fetching(spec: JsonObject) -> Found:
    raise TackroomError("OFFLINE", "a fetched bundle has no working copy")
