"""Findings that a profile has accepted: by `accept`, or by asserting the value with `equals`."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal

from ..model.diagnostics import Diagnostic, Related
from ..model.lock import LockedAncestor
from ..model.origins import Origin
from ..model.stages import GIVEN_POLICY, MACHINE_POLICY
from ..model.values import Map, Seq
from ..reading.policy import Rule
from ..reading.profile import Acceptance
from .outcome import Outcome

_BY_EQUALS = ("LOOSENED_GUARD", "UNCOVERED_TOOL")


class Acceptances:
    """`entries` are those of a profile and its ancestors. `rules` are all that are in force."""

    def __init__(
        self,
        entries: Sequence[Acceptance],
        rules: Sequence[Rule],
        ancestors: Sequence[LockedAncestor],
        outcome: Outcome,
    ) -> None:
        self._entries, self._rules, self._outcome = entries, rules, outcome
        self._ancestors = {ancestor.layer: ancestor for ancestor in ancestors}
        self._today = datetime.datetime.now(datetime.UTC).date().isoformat()

    def apply(self, findings: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Make a note of each accepted warning, and tell why an acceptance fails where one does."""
        asserted = self._asserted()
        return [self._judge(d, asserted) if d.severity == "warning" else d for d in findings]

    def unused(self, findings: Sequence[Diagnostic], *, are_all: bool) -> Iterator[Diagnostic]:
        """Report each entry that matches nothing. Unless the findings `are_all`, it yet might."""
        for entry in self._entries:
            if not any(_matches(entry, found) for found in findings):
                # An ancestor's entry may be for its other descendants.
                is_own = are_all and entry.origin.layer == "profile"
                severity: Literal["warning", "note"] = "warning" if is_own else "note"
                alike = {d.origin.layer for d in findings if d.code == entry.code and d.origin}
                hint = "delete it"
                if layers := ", ".join(sorted(alike)):
                    hint += f", or check its `layer` and `row`: that code is found in {layers}"
                message = f"no finding matches this acceptance of {entry.code}"
                yield Diagnostic("UNUSED_ACCEPT", message, entry.origin, hint, severity=severity)

    def _judge(self, found: Diagnostic, asserted: dict[int, list[Rule]]) -> Diagnostic:
        bans = [r for r in self._rules if r.kind == "never_accept" and r.value == found.code]
        places = [found.origin, *(related.origin for related in found.related)]
        assertions = [rule for place in places for rule in asserted.get(id(place), ())]
        for rule in assertions if found.code in _BY_EQUALS else ():
            if all(self._is_at_or_above(rule.origin.layer, ban.origin.layer) for ban in bans):
                return found._replace(severity="note")
        entries = [entry for entry in self._entries if _matches(entry, found)]
        if bans:
            return found._replace(
                hint="undo it: the policy lets nobody accept this",
                related=[*found.related, Related("`never_accept` names it", bans[0].origin)],
            )
        for entry in entries:
            if not entry.until or entry.until >= self._today:
                return _accepted(found, entry)
        ended = [Related(f"its acceptance ended on {e.until}", e.origin) for e in entries]
        return found._replace(related=[*found.related, *ended]) if ended else found

    def _is_at_or_above(self, layer: str, other: str) -> bool:
        """Whether the rules of `layer` are beyond the reach of those of `other`."""
        if layer in (other, MACHINE_POLICY) or other == "profile":
            return True
        if layer == GIVEN_POLICY or other not in self._ancestors:
            return False
        return layer.removeprefix("profile:") in self._ancestors[other].extends

    def _asserted(self) -> dict[int, list[Rule]]:
        """The `equals` rules by the places of the values that they assert.

        The places go by identity, since in a lock alone all those of one file are equal.
        """
        asserted: dict[int, list[Rule]] = {}
        for rule in self._rules:
            if rule.kind == "equals" and (row := self._outcome.rows.get(rule.row)):
                changes = [change.origin for change in row.history(rule.path)]
                for origin in (*_origins(*row.get(rule.path)), *changes):
                    asserted.setdefault(id(origin), []).append(rule)
        return asserted


def _matches(entry: Acceptance, found: Diagnostic) -> bool:
    layer = found.origin.layer if found.origin else ""
    return (
        entry.code == found.code
        and fnmatchcase(layer, entry.layer or "*")
        and fnmatchcase(found.row or "", entry.row or "*")
    )


def _accepted(found: Diagnostic, entry: Acceptance) -> Diagnostic:
    term = f" until {entry.until}" if entry.until else ""
    return found._replace(
        severity="note",
        message=f"{found.message} (accepted{term}: {entry.reason})",
        hint=None,
        related=[*found.related, Related("accepted here", entry.origin)],
    ).about(found.row, {"reason": entry.reason, "until": entry.until, **entry.origin.to_json()})


def _origins(value: Any, origin: Origin) -> Iterator[Origin]:
    """The place of a value, and of everything in it."""
    yield origin
    if isinstance(value, Map):
        for key, item in value.items():
            yield from _origins(item, value.at[key])
    elif isinstance(value, Seq):
        for item, at in zip(value, value.at, strict=True):
            yield from _origins(item, at)
