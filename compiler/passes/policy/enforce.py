"""Holds an outcome to each rule."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase

from ...model.diagnostics import Diagnostic
from ...reading.bundle import Plugin
from ...reading.policy import Rule
from ..outcome import Outcome
from ..powers import Powers
from .breaches import changes_against
from .mistakes import aimless, sealed_by_bundle
from .stand_ins import StandIns
from .wording import Breach, violation

_SAYS = {"seal": "is sealed", "require": "is required", "equals": "is asserted"}


def check_policy(
    rules: Iterable[Rule],
    final: Powers,
    sealed: Outcome,
    plugins: Mapping[str, Plugin] = {},
    shipped: Collection[str] = (),
) -> Iterator[Diagnostic]:
    """`sealed` is the outcome once the profile's patch has applied, before home and CLI layers.

    `plugins` have the schemas that tell a misspelt field from an unset one. `shipped` are the
    layers of the bundles that come with the tool itself.
    """
    distinct: dict[object, Rule] = {}
    for rule in rules:
        distinct.setdefault(rule.meaning, rule)
    asserted = {(rule.row, rule.path) for rule in distinct.values() if rule.kind == "equals"}
    outcome, stand_ins = final.outcome, StandIns(final, Powers(sealed, final.declarations))
    for rule in distinct.values():
        if rule.kind == "allow.plugins":
            yield from (violation(rule, *breach) for breach in _disallowed(rule, outcome))
        elif not rule.row:
            continue
        elif mistake := aimless(rule, sealed if rule.kind == "seal" else outcome, plugins):
            yield mistake
        else:
            for what, origin in [*changes_against(rule, outcome, sealed)] or stand_ins.of(rule):
                yield violation(rule, f"{rule.field} {_SAYS[rule.kind]}, and {what}", origin)
            if rule.kind == "seal":
                row = sealed.rows.get(rule.row) or sealed.removed[rule.row]
                yield from sealed_by_bundle(rule, row, shipped, asserted)


def _disallowed(rule: Rule, final: Outcome) -> Iterator[Breach]:
    for row in final.rows.values():
        if (
            row.plugin
            and not row.disabled_by
            and not any(fnmatchcase(row.plugin, p) for p in rule.value)
        ):
            origin = row.fields.at["name"].of_value()
            yield Breach(f"the plugin {row.plugin} is not allowed", origin)
