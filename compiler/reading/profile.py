"""`profile.yml`."""

import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..model.codes import ACCEPTABLE
from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.lock import LockedAcceptance
from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Wanted
from ..model.values import Map, Secret, items_of
from ..version import VERSION
from .policy import Policy, read_policy
from .shapes import check_shape
from .sources import Listed, check_listed, listed_source
from .yaml12 import Reader


class Acceptance(NamedTuple):
    """One item of `accept`. `layer` and `row` are patterns, and None matches any."""

    origin: Origin
    code: str
    reason: str
    layer: str | None = None
    row: str | None = None
    until: str | None = None

    def locked(self) -> LockedAcceptance:
        by, file = self.origin.layer, self.origin.source.label
        return LockedAcceptance(self.code, self.reason, by, file, self.layer, self.row, self.until)

    @classmethod
    def of(cls, locked: LockedAcceptance) -> "Acceptance":
        origin = Origin(SourceFile(locked.by, locked.file))
        return cls(origin, locked.code, locked.reason, locked.layer, locked.row, locked.until)


class Profile(NamedTuple):
    """`lock_home` and `lock_python` are None if the profile leaves them to its ancestors."""

    name: str
    version: str
    is_abstract: bool
    extends: list[Listed]
    bundles: list[Listed]
    lock_home: bool | None
    lock_python: bool | None
    policy: Policy
    accept: list[Acceptance]
    origin: Origin

    @property
    def sources(self) -> list[Wanted]:
        """All that it lists: ancestors, bundles, and the folders of the policies it includes."""
        listed = [item.wanted for item in (*self.extends, *self.bundles)]
        return [*listed, *(include.folder for include in self.policy.includes)]


def read_profile(source: SourceFile) -> Profile:
    """Raises `DiagnosticError` with every fault of the file."""
    reader, start = Reader(source, check_keys=True), Origin(source, 1, 1)
    document = reader.read()
    # The version comes first, since what a later one added would be reported as mistakes.
    faults = reader.diagnostics or [*_check_version(document)]
    faults = faults or check_shape(document, "profile", start)
    if faults := faults or [*_check_items(document, start)]:
        raise DiagnosticError(*faults)
    policy = Policy([], [])
    if "policy" in document:
        policy = read_policy(document["policy"], document.at["policy"])
    return Profile(
        name=document["name"],
        version=document.get("version", "0.0.0"),
        is_abstract=document.get("abstract", False),
        extends=[Listed(listed_source(item), at) for item, at in items_of(document, "extends")],
        bundles=[Listed(listed_source(item), at) for item, at in items_of(document, "bundles")],
        lock_home=document.get("lock_home"),
        lock_python=document.get("python", {}).get("lock"),
        policy=policy,
        accept=[Acceptance(at, **item) for item, at in items_of(document, "accept")],
        origin=document.at["name"],
    )


def _check_version(document: object) -> Iterator[Diagnostic]:
    if not isinstance(document, Map) or not isinstance(wanted := document.get("tackroom"), str):
        return
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    origin = document.at["tackroom"].of_value()
    try:
        fits = SpecifierSet(wanted).contains(VERSION, prereleases=True)
    except InvalidSpecifier:
        hint = 'follow PEP 440, such as ">=0.2,<0.3"'
        yield Diagnostic("INVALID_VALUE", f"{wanted!r} is no range of versions", origin, hint)
        return
    if not fits:
        message = f"this profile is for tackroom {wanted}, and this is {VERSION}"
        hint = f"install a version in that range; or, once it is tried with {VERSION}, widen it"
        yield Diagnostic("UNSUPPORTED_VERSION", message, origin, hint)


def _check_items(document: Map, start: Origin) -> Iterator[Diagnostic]:
    if not ("bundles" in document or document.get("extends") or document.get("abstract")):
        hint = "add `bundles`, or `extends`"
        yield Diagnostic("INVALID_VALUE", "the profile lacks the key 'bundles'", start, hint)
    for key in ("extends", "bundles"):
        for item, origin in items_of(document, key):
            yield from check_listed(item, origin)
    for item, _ in items_of(document, "accept"):
        if item["code"] not in ACCEPTABLE:
            message = f"no finding that can be accepted has the code {item['code']!r}"
            hint = suggest(item["code"].upper(), ACCEPTABLE)
            yield Diagnostic("INVALID_VALUE", message, item.at["code"].of_value(), hint)
        if isinstance(item["reason"], Secret):
            message = "this reason holds a credential, and the lock and the audit would too"
            hint = "delete it; if it is no secret, tag the reason `!plain`"
            yield Diagnostic("LITERAL_CREDENTIAL", message, item.at["reason"].of_value(), hint)
        if "until" in item and not _is_date(item["until"]):
            message, hint = f"{item['until']!r} is no date", "write YEAR-MONTH-DAY, as 2027-06-01"
            yield Diagnostic("INVALID_VALUE", message, item.at["until"].of_value(), hint)


def _is_date(text: str) -> bool:
    try:
        datetime.date.fromisoformat(text)
    except ValueError:
        return False
    return re.fullmatch(r"\d{4}-\d\d-\d\d", text) is not None
