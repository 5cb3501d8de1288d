"""All that a reading took from the disk. While none of it has changed, the reading holds."""

import os
from collections.abc import Callable
from typing import Any

from tackroom.runtime.values import JsonObject, sha256

from ...reading.text import MAX_BYTES
from .resolution import Missing, Resolved, Resolver


class Evidence:
    """`is_shipped` is set for dsh's own code, whose imports are taken to be installed."""

    def __init__(self, resolver: Resolver, *, is_shipped: bool) -> None:
        self.is_shipped, self._resolver = is_shipped, resolver
        self.is_lasting = True
        self._digests: dict[str, str | None] = {}
        self._names: dict[tuple[str, str, str], str | bool] = {}

    def read(self, path: str) -> bytes | None:
        data = read_code(path)
        self._digests[path] = None if data is None else sha256(data)
        return data

    def resolve(self, name: str, folder: str, condition: str) -> Resolved:
        found = self._resolver.resolve(name, folder, condition)
        self._names[name, folder, condition] = _outcome(found)
        return found

    def to_json(self) -> JsonObject:
        names = [[*asked, found] for asked, found in self._names.items()]
        return {"files": self._digests, "names": names}


def still_holds(kept: Any, resolver: Resolver, digest: Callable[[str], str | None]) -> bool:
    """Whether the files and names in some `Evidence.to_json` are as they were."""
    return all(digest(path) == was for path, was in kept["files"].items()) and all(
        _outcome(resolver.resolve(name, folder, condition)) == was
        for name, folder, condition, was in kept["names"]
    )


def digest_of(path: str) -> str | None:
    data = read_code(path)
    return None if data is None else sha256(data)


def read_code(path: str) -> bytes | None:
    """None if it is too large, or no regular file that can be read."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > MAX_BYTES:
            return None
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _outcome(found: Resolved) -> str | bool:
    return found if isinstance(found, str) else isinstance(found, Missing)
