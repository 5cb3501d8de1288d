"""The rules that still matter after boot: which tools are offered, and which values are fixed."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from ..values import FieldPath, parse_path
from .model import Distribution, Row

_IF_ANY = re.compile(r"""^([^."\[?]+|"[^"]*")\?""")  # As in `time?.config.command`.


class Policy:
    """The rules of the running lock, and those of the machine."""

    def __init__(self, distribution: Distribution) -> None:
        self._rows = distribution.manifest.rows
        in_lock = distribution.manifest.document.get("policy") or {}
        self._policies = [in_lock, distribution.outside_policy]
        self.tool_denials = [denial for denial in self._rules("deny") if denial.get("tools")]
        self.is_pinned = any(policy.get("pinned") for policy in self._policies)
        recorded = distribution.manifest.document.get("tools")
        self.recorded_tools = recorded if distribution.is_locked else None
        self.witness = distribution.witness
        # If so, a row must register its tools before it has loaded, and not in the background.
        self.awaits_tools = bool(self.witness) or (
            self.is_pinned and self.recorded_tools is not None
        )

    def denies_tool(self, row: Row, name: str) -> bool:
        return _denies(self.tool_denials, "tools", row, name)

    def denies_plugin(self, row: Row, plugin: str) -> bool:
        """Whether `deny.plugins` would keep this row from having that plugin."""
        return _denies(self._rules("deny"), "plugins", row, plugin)

    def forbids(self, row: Row, key: str, value: object) -> str | None:
        """The field of a rule that keeps a key of a row's config from taking another value."""
        wanted: FieldPath = (row.id, "config", key)
        for seal in (
            *({"row": field} for field in self._rules("seal")),
            *self._rules("seal_except"),
        ):
            spared = [(row.id, *parse_path(field)) for field in seal.get("except", ())]
            is_spared = _path(seal["row"])[0] == row.id and any(_holds(s, wanted) for s in spared)
            if self._covers(seal["row"], wanted) and not is_spared:
                return str(seal["row"])
        for rule in self._rules("equals"):
            if self._covers(rule["field"], wanted):
                return str(rule["field"])
        for rule in self._rules("one_of"):
            is_listed = _path(rule["field"]) == wanted and value in rule["value"]
            if self._covers(rule["field"], wanted) and not is_listed:
                return str(rule["field"])
        return None

    def _covers(self, field: str, wanted: FieldPath) -> bool:
        """Whether a rule's field holds the wanted one, in its own row or as a group around it."""
        path, group = _path(field), self._rows[str(wanted[0])].parent
        while group and path not in ((group,), (group, "config")):
            group = self._rows[group].parent
        return bool(group) or _holds(path, wanted)

    def _rules(self, kind: str) -> Iterator[Any]:
        for policy in self._policies:
            yield from policy.get(kind, ())


def _denies(denials: Iterable[Any], kind: str, row: Row, name: str) -> bool:
    return any(
        fnmatchcase(name, pattern)
        for denial in denials
        if row.id not in denial.get("except", ())
        for pattern in denial.get(kind, ())
    )


def _path(field: str) -> FieldPath:
    return parse_path(_IF_ANY.sub(r"\1", field))


def _holds(outer: FieldPath, inner: FieldPath) -> bool:
    return inner[: len(outer)] == outer
