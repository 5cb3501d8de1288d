"""Rules as a lock holds them, and back."""

from collections.abc import Iterable
from typing import Any

from tackroom.runtime.values import JsonObject, canonical

from ..model.lock import Assertion, LockedPolicy, StatedRules
from ..model.origins import Origin, SourceFile
from ..model.values import located
from .policy import SIGNERS, Rule, read_policy


def as_policies(rules: Iterable[Rule]) -> tuple[JsonObject, ...]:
    """Each rule once, in an order that does not depend on where it was written."""
    distinct = {rule.meaning: rule.to_policy() for rule in rules}
    return tuple(distinct[meaning] for meaning in sorted(distinct))


def lock_policy(rules: Iterable[Rule], stated: Iterable[StatedRules] = ()) -> LockedPolicy:
    policies = as_policies(rules)

    def of_kind(kind: str) -> list[Any]:
        return [policy[kind] for policy in policies if kind in policy]

    def assertions(kind: str) -> tuple[Assertion, ...]:
        listed = [Assertion(*pair) for fields in of_kind(kind) for pair in fields.items()]
        return tuple(sorted(listed, key=lambda assertion: canonical(assertion._asdict())))

    seals = [item for [item] in of_kind("seal")]
    files = sorted(stated, key=lambda each: (each.layer, each.given or "", each.file))
    return LockedPolicy(
        allow=tuple(of_kind("allow")),
        require=tuple(sorted(item for [item] in of_kind("require"))),
        seal=tuple(sorted(item for item in seals if isinstance(item, str))),
        seal_except=tuple(item for item in seals if not isinstance(item, str)),
        equals=assertions("equals"),
        one_of=assertions("one_of"),
        deny=tuple(of_kind("deny")),
        never_accept=tuple(item for [item] in of_kind("never_accept")),
        pinned=any(of_kind("pinned")),
        signers=tuple(of_kind(SIGNERS)),
        files=tuple(sorted({each.given for each in files if each.given})),
        stated=tuple(files),
    )


def stated_rules(stated: StatedRules) -> list[Rule]:
    return _read(stated.rules, Origin(SourceFile(stated.layer, stated.file)))


def rules_of(policy: LockedPolicy) -> list[Rule]:
    """Undo `lock_policy`. A rule that no other file states is the profile's own."""
    stated = [rule for each in policy.stated for rule in stated_rules(each)]
    policies: list[JsonObject] = [
        {"pinned": policy.pinned},
        {"require": list(policy.require)},
        {"seal": [*policy.seal, *policy.seal_except]},
        {"never_accept": list(policy.never_accept)},
        *({"allow": lists} for lists in policy.allow),
        *({"deny": lists} for lists in policy.deny),
        *({SIGNERS: keys} for keys in policy.signers),
        *({"equals": {field: value}} for field, value in policy.equals),
        *({"one_of": {field: values}} for field, values in policy.one_of),
    ]
    elsewhere = {rule.meaning for rule in stated}
    every = _read(policies, Origin(SourceFile("profile", "profile.yml")))
    return [*stated, *(rule for rule in every if rule.meaning not in elsewhere)]


def _read(policies: Iterable[JsonObject], origin: Origin) -> list[Rule]:
    rules = []
    for policy in policies:
        if SIGNERS in policy:  # It has its keys, which a policy's file cannot hold.
            rules.append(Rule(SIGNERS, origin, value=policy[SIGNERS]))
        else:
            rules += read_policy(located(policy, origin), origin).rules
    return rules
