"""`profile.yml`."""

from typing import NamedTuple

from ..model.diagnostics import DiagnosticError
from ..model.origins import Origin, SourceFile
from ..model.source_kinds import Wanted
from .policy import Rule, read_policy
from .shapes import read_checked
from .sources import check_listed, listed_source


class Listed(NamedTuple):
    """One item of `bundles`."""

    wanted: Wanted
    origin: Origin


class Profile(NamedTuple):
    name: str
    version: str
    bundles: list[Listed]
    lock_home: bool
    rules: list[Rule]


def read_profile(source: SourceFile) -> Profile:
    """Raises `DiagnosticError` with every fault of the file."""
    document = read_checked(source, "profile")
    items = list(zip(document["bundles"], document["bundles"].at, strict=True))
    if faults := [fault for item, origin in items for fault in check_listed(item, origin)]:
        raise DiagnosticError(*faults)
    rules = read_policy(document["policy"], document.at["policy"]) if "policy" in document else []
    return Profile(
        name=document["name"],
        version=document.get("version", "0.0.0"),
        bundles=[Listed(listed_source(item), origin) for item, origin in items],
        lock_home=document.get("lock_home", True),
        rules=rules,
    )
