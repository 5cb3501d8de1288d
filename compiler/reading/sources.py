"""A bundle's source as it is written: in `profile.yml`, in a lock, or on the command line."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin
from ..model.references import Reference
from ..model.source_kinds import Foreign, Git, Installed, Local, Named, Oci, Shipped, Url, Wanted
from ..model.sources import CHOICES, OCI, Remote, Source
from ..model.values import Map
from ..model.versions import fits, is_range, parse_version, series_of, version_of_tag
from .credentials import public_url

# Each kind by the key that marks it, and the keys that may stand beside that one in a profile.
_LISTED: dict[str, type[Local | Git | Url | Oci]] = {
    "path": Local,
    "git": Git,
    "url": Url,
    "oci": Oci,
}
_OPTIONS = {
    "path": (),
    "git": ("rev", "version", "subdir"),
    "url": ("sha256", "subdir"),
    "oci": ("tag", "version", "digest", "subdir"),
}
_LOCKED: dict[str, type[Source]] = {**_LISTED, "tackroom": Shipped, "package": Installed}


def locked_source(fields: Mapping[str, str]) -> Source:
    """Read a source from a lock. Raises `TypeError` or `ValueError` if it is malformed."""
    for key, kind in _LOCKED.items():
        if key in fields:
            return kind(**fields)
    [(tool, detail)] = fields.items()
    return Foreign(tool, detail)


class Listed(NamedTuple):
    """One item of `bundles` or `extends`."""

    wanted: Wanted
    origin: Origin


def check_listed(item: str | Map, origin: Origin) -> Iterator[Diagnostic]:
    """Report what a schema cannot say of a source: keys that do not go together."""
    if isinstance(item, str):
        return
    kinds = [key for key in item if key in _LISTED]
    if len(kinds) != 1:
        *others, last = (f"`{key}`" for key in _LISTED)
        message = f"a source is exactly one of {', '.join(others)} and {last}"
        yield Diagnostic("INVALID_VALUE", message, origin, "give each its own `- ` item")
        return
    [kind] = kinds
    for key in item:
        if key != kind and key not in (*_OPTIONS[kind], *CHOICES):
            message = f"`{key}` does not apply to a `{kind}` source"
            yield Diagnostic("UNKNOWN_KEY", message, item.at[key], "remove it")
    for key in ("rev", "tag", "digest"):
        if "version" in item and key in item:
            hint = f"keep `version` to follow the tags, or `{key}` to stay at one revision"
            message = f"`version` and `{key}` exclude each other"
            yield Diagnostic("INVALID_VALUE", message, origin, hint)
    yield from check_range(item)


def check_range(item: Map) -> Iterator[Diagnostic]:
    if "version" in item and not is_range(text := item["version"]):
        hint = 'follow PEP 440, such as ">=1,<2"'
        if parse_version(plain := text.lstrip("^~").removeprefix("v")):
            meant = series_of(plain)
            if text.startswith("~") and "." in plain:  # In npm and Cargo, it admits only patches.
                meant = f"~={plain}" if plain.count(".") > 1 else f"~={plain}.0"
            hint = f'write "{meant}", or "=={plain}" for that one alone'
        origin = item.at["version"].of_value()
        yield Diagnostic("INVALID_VALUE", f"{text!r} is no range of versions", origin, hint)


def listed_source(item: str | Map) -> Wanted:
    """Read an item of `bundles` that has passed `check_listed`."""
    if isinstance(item, str):
        return Named(item)
    [kind] = (_LISTED[key] for key in item if key in _LISTED)
    return kind(**item)


def identity_of(source: Remote) -> Remote:
    """A source without its pin, without any credential, and under no other name."""
    source = replace(source, name=None, prefix=None)
    return source.with_pin(None).with_address(public_url(source.address))


def place_of(source: Remote) -> Remote:
    """A source without any version, pin or credential."""
    return identity_of(source).at_tag(None)


def as_locked(source: Source) -> Source:
    """A source without any credential."""
    return source.with_address(public_url(source.address)) if isinstance(source, Remote) else source


def could_lock_as(wanted: Wanted, name: str, source: Source) -> bool:
    """Say whether an item of `bundles` could have given the locked bundle `name`.

    Where a path leads, and which bundle a package offers, depend on the machine that locked it.
    """
    if isinstance(wanted, Named):
        return wanted.name == name if source.is_shipped else isinstance(source, Installed)
    if wanted.choices != source.choices:
        return False
    if isinstance(wanted, Local):
        return isinstance(source, Local)
    if not isinstance(source, Remote) or wanted.pin not in (None, source.pin):
        return False
    if wanted.range:
        version = version_of_tag(source.tag, source.inner_folder)
        is_within = version is not None and fits(version, [wanted.range])
        return is_within and place_of(wanted) == place_of(source)
    return identity_of(wanted) == identity_of(source)


def typed_source(
    text: str,
    profile: Path,
    rev: str | None = None,
    subdir: str | None = None,
    version: str | None = None,
) -> Wanted:
    """Tell what kind of source was typed. A path is made relative to the profile."""
    if text.startswith(OCI):
        host, repository, tag, digest = Reference.parse(text)
        if version and (rev or tag or digest):
            message = "--version excludes a tag or a digest"
            raise TackroomError("INVALID_VALUE", message, f"write {OCI}{host}/{repository}")
        return Oci(f"{host}/{repository}", rev or tag, subdir or None, digest, version)
    address, _, fragment = text.removeprefix("git+").partition("#")
    if pinned := re.fullmatch(r"(.*\.git)@([^:]+)", address):
        address, fragment = pinned[1], pinned[2]
    has_git_scheme = text.startswith(("git+", "git@", "git://", "ssh://", "file://"))
    looks_like_git = has_git_scheme or address.endswith(".git")
    is_here = Path(address).exists()
    if is_here:
        address = Path(os.path.relpath(address, profile)).as_posix()
        address = address if address.startswith("../") else f"./{address}"
    if looks_like_git or rev or version or (fragment and not is_here):
        return Git(address, rev or fragment or None, subdir or None, version=version)
    if re.match("https?://", text):
        return Url(text, subdir or None)
    if "/" in text or Path(text, "bundle.yml").exists() or (is_here and "." in text):
        return Local(address)
    return Named(text)
