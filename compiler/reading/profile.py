"""`profile.yml`."""

from collections.abc import Iterator
from typing import NamedTuple

from tackroom.runtime.values import JsonObject

from ..diagnostics import Diagnostic, DiagnosticError
from ..origins import Map, Origin, Source
from .policy import Rule, read_policy
from .shapes import read_checked

_OPTIONS = {"path": (), "git": ("rev", "subdir"), "url": ("sha256", "subdir")}


class Listed(NamedTuple):
    """One item of `bundles`. A bare name is `{"name": ...}`."""

    spec: JsonObject
    origin: Origin


class Profile(NamedTuple):
    name: str
    version: str
    bundles: list[Listed]
    lock_home: bool
    rules: list[Rule]


def read_profile(source: Source) -> Profile:
    """Raises `DiagnosticError` with every fault of the file."""
    document = read_checked(source, "profile")
    items = document["bundles"]
    listed = [
        Listed({"name": item} if isinstance(item, str) else item, origin)
        for item, origin in zip(items, items.at, strict=True)
    ]
    if faults := [fault for item in listed for fault in _check(item)]:
        raise DiagnosticError(*faults)
    rules = read_policy(document["policy"], document.at["policy"]) if "policy" in document else []
    version, lock_home = document.get("version", "0.0.0"), document.get("lock_home", True)
    return Profile(document["name"], version, listed, lock_home, rules)


def _check(listed: Listed) -> Iterator[Diagnostic]:
    if not isinstance(spec := listed.spec, Map):
        return
    kinds = [key for key in spec if key in _OPTIONS]
    if len(kinds) != 1:
        message = "a bundle's source is exactly one of `path`, `git` and `url`"
        yield Diagnostic("INVALID_VALUE", message, listed.origin, "give each its own `- ` item")
        return
    for key in spec:
        if key not in (kinds[0], *_OPTIONS[kinds[0]]):
            message = f"`{key}` does not apply to a `{kinds[0]}` source"
            yield Diagnostic("UNKNOWN_KEY", message, spec.at[key], "remove it")
