"""Holds an outcome to each rule."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache

from ...model.diagnostics import Diagnostic
from ...reading.bundle import Plugin
from ...reading.policy import Rule
from ..floating import floating_code
from ..outcome import Outcome
from ..powers import Powers
from ..rows import Row
from .baseline import Baseline
from .breaches import changes_against
from .denials import forbidden
from .mistakes import aimless, lacks_excepted, lacks_row, sealed_by_bundle
from .stand_ins import StandIns
from .wording import violation

_SAYS = {
    "seal": "is sealed",
    "require": "is required",
    "equals": "is asserted",
    "one_of": "is restricted",
}


def check_policy(
    rules: Iterable[Rule],
    final: Powers,
    sealed: Outcome,
    plugins: Mapping[str, Plugin] = {},
    shipped: Collection[str] = (),
    inherited: Mapping[str, Baseline] = {},
    *,
    is_abstract: bool = False,
    locks_python: bool = False,
) -> Iterator[Diagnostic]:
    """`sealed` is the outcome once the profile's patch has applied, before home and CLI layers.

    `plugins` have the schemas that tell a misspelt field from an unset one. `shipped` are the
    layers of the bundles that come with the tool itself. `inherited` has the baseline of each
    ancestor's layer. An abstract profile is held only to what no descendant could mend.
    """
    own, outcome = Baseline(Powers(sealed, final.declarations), final.outcome), final.outcome
    distinct: dict[object, Rule] = {}
    for rule in rules:
        distinct.setdefault((rule.meaning, inherited.get(rule.origin.layer)), rule)
    asserted = {(rule.row, rule.path) for rule in distinct.values() if rule.kind == "equals"}
    stand_ins = cache(lambda baseline: StandIns(final, baseline))

    def breaches(rule: Rule, baselines: list[Baseline]) -> Iterator[Diagnostic]:
        for baseline in baselines:
            found = [*changes_against(rule, outcome, baseline)] or stand_ins(baseline).of(rule)
            for what, origin in found:
                yield violation(rule, f"{rule.field} {_SAYS[rule.kind]}, and {what}", origin)
            if found:
                return

    def check_seal(rule: Rule, baselines: list[Baseline]) -> Iterator[Diagnostic]:
        baselines = [baseline for baseline in baselines if baseline.outcome.find(rule.row)]
        seen = baselines[0].outcome if baselines else sealed
        if not (row := seen.find(rule.row)):
            yield from lacks_row(rule, seen, is_abstract=is_abstract)
        elif mistakes := [*aimless(rule, row, plugins)]:
            yield from mistakes
        else:
            yield from breaches(rule, baselines)
            yield from sealed_by_bundle(rule, row, shipped, asserted)

    def check_row(rule: Rule, baselines: list[Baseline]) -> Iterator[Diagnostic]:
        if not (row := outcome.find(rule.row)):
            yield from lacks_row(rule, outcome, is_abstract=is_abstract)
        elif mistakes := [*aimless(rule, row, plugins)]:
            yield from mistakes
        elif not is_abstract and not _is_excused(rule, row):
            yield from breaches(rule, baselines)

    yield from lacks_excepted(distinct.values(), outcome)
    for rule in distinct.values():
        baselines = [inherited[rule.origin.layer], own] if rule.origin.layer in inherited else [own]
        if sealed is outcome and rule.row in baselines[0].outcome.rows:
            del baselines[1:]  # No layer follows the profile, so its own has nothing to add.
        if rule.kind == "seal":
            yield from check_seal(rule, baselines)
        elif rule.row:
            yield from check_row(rule, baselines)
        elif rule.kind == "pinned" and not is_abstract:
            for _, what, origin, hint in floating_code(final, locks_python=locks_python):
                found = violation(rule, f"the policy says `pinned`, and {what}", origin)
                yield found._replace(hint=hint)
        elif rule.kind.startswith(("deny.", "allow.plugins")) and not is_abstract:
            yield from (violation(rule, *breach) for breach in forbidden(rule, final, baselines))


def _is_excused(rule: Rule, row: Row) -> bool:
    """With a `?`, a value binds only a row that runs."""
    return rule.optional and rule.kind != "require" and not row.is_enabled
