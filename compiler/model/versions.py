"""Ranges of versions, by PEP 440, and the versions that tags stand for."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.version import Version

_VERSION = r"v?(\d.*)"
_AFTER_FOLDER = r"(?:/|@|--?)"


def parse_version(text: str) -> "Version | None":
    from packaging.version import InvalidVersion, Version

    try:
        return Version(text)
    except InvalidVersion:
        return None


def is_range(text: str) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return bool(SpecifierSet(text))
    except InvalidSpecifier:
        return False


def fits(version: str, ranges: Iterable[str], *, is_offered: bool = False) -> bool:
    """Of versions that are only `is_offered`, a pre-release counts if a range names one."""
    from packaging.specifiers import SpecifierSet

    wanted, parsed = SpecifierSet(",".join(filter(None, ranges))), parse_version(version)
    if parsed is None:
        return not wanted
    return wanted.contains(parsed, prereleases=not is_offered or bool(wanted.prereleases))


def version_of_tag(tag: str | None, folder: str) -> str | None:
    """Of `v1.2.0` or `1.2.0`; for the folder `kb`, also of `kb/v1.2`, `kb-v1.2` or `kb@1.2`."""
    return _version_after("", tag) or _version_after(_prefix_of(folder), tag)


def versions_of_tags(tags: Iterable[str], folder: str) -> dict[str, str]:
    """Each version with its tag, the highest first. A folder's own tags hide the plain ones."""
    listed = sorted(tags)
    own = {_version_after(_prefix_of(folder), tag): tag for tag in listed}
    plain = {_version_after("", tag): tag for tag in listed}
    chosen = own if any(own) else plain
    found = {version: tag for version, tag in chosen.items() if version}
    return dict(sorted(found.items(), key=lambda item: _key(item[0]), reverse=True))


def series_of(version: str) -> str:
    """The range from a version up to the next one that may break its users."""
    major, minor, *_ = (*_key(version).release, 0)
    return f">={version},<{major + 1}" if major else f">={version},<0.{minor + 1}"


def is_later(version: str, than: str) -> bool:
    return _key(version) > _key(than)


def _key(version: str) -> "Version":
    from packaging.version import Version

    return parse_version(version) or Version("0")


def _prefix_of(folder: str) -> str:
    folder = folder.strip("./")
    names = {re.escape(folder), re.escape(folder.rpartition("/")[2])}
    return f"(?:{'|'.join(sorted(names))}){_AFTER_FOLDER}"


def _version_after(prefix: str, tag: str | None) -> str | None:
    found = re.fullmatch(prefix + _VERSION, tag or "")
    return found[1] if found and parse_version(found[1]) else None
