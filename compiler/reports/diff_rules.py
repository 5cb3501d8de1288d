"""Compares the rules and the accepted findings of two locks. Each change bears on security."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.values import canonical

from ..locking.document import policy_json, record_json
from ..model.lock import Lock, LockedPolicy
from ..model.origins import Origin
from ..model.stages import is_ancestor
from ..reading.locked_rules import lock_policy, rules_of
from ..reading.policy import Rule
from ..reading.profile import Acceptance
from .difference import Difference
from .text import spell


def compare_rules(old: Lock, new: Lock) -> Iterator[Difference]:
    if (old.policy, old.accept) == (new.policy, new.accept):
        return
    before, after = (_rules_by_subject(lock) for lock in (old, new))
    for subject in {**before, **after}:
        was, now = before.get(subject, []), after.get(subject, [])
        for rule, origin in was:
            if rule not in [each for each, _ in now]:
                yield Difference("removed", subject, spell(rule), rule, None, origin, True)
        for rule, origin in now:
            if rule not in [each for each, _ in was]:
                yield Difference("added", subject, spell(rule), None, rule, origin, True)
    yield from _moved_rules(old, new)


def is_about(difference: Difference, rule: Rule) -> bool:
    """Whether it tells that this rule came or went."""
    listed = _listed(lock_policy([rule])).get(difference.subject.removeprefix("policy "), ())
    return difference.before in listed or difference.after in listed


def _rules_by_subject(lock: Lock) -> dict[str, list[tuple[Any, Origin | None]]]:
    """Each rule and acceptance as JSON, with its place unless that is the profile's own."""
    places: dict[bytes, Origin] = {}
    for rule in rules_of(lock.policy):
        if rule.origin.layer != "profile":
            for kind, listed in _listed(lock_policy([rule])).items():
                places |= {canonical([kind, each]): rule.origin for each in listed}
    found: dict[str, list[tuple[Any, Origin | None]]] = {
        f"policy {kind}": [(rule, places.get(canonical([kind, rule]))) for rule in rules]
        for kind, rules in _listed(lock.policy).items()
    }
    found["accept"] = [(record_json(each), Acceptance.of(each).origin) for each in lock.accept]
    return found


def _listed(policy: LockedPolicy) -> dict[str, list[Any]]:
    return policy_json(policy) | {"pinned": [True] if policy.pinned else []}


def _moved_rules(old: Lock, new: Lock) -> Iterator[Difference]:
    """A rule binds the layers below its author, so a change of author changes what it means."""

    def authors(lock: Lock) -> dict[bytes, list[Rule]]:
        by_meaning: dict[bytes, list[Rule]] = {}
        for rule in rules_of(lock.policy):
            by_meaning.setdefault(rule.meaning, []).append(rule)
        return by_meaning

    before = authors(old) if old.ancestors else {}
    for meaning, rules in authors(new).items():
        was, now = ([r.origin.layer for r in side] for side in (before.get(meaning, ()), rules))
        if lost := [layer for layer in was if is_ancestor(layer) and layer not in now]:
            summary = f"{spell(rules[0].to_policy())} is no longer stated by {', '.join(lost)}"
            yield Difference("moved", "policy", summary, was, now, rules[0].origin, True)
