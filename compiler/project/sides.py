"""Puts a lock together with what its dialect knows, for the reports."""

from collections.abc import Iterable, Mapping

from tackroom.runtime.manifest.content import Content

from ..dialects.choice import dialect_of_lock
from ..dialects.compiled import Compiled
from ..locking.replay import fit_to_show, outcome_of, sealed_outcome_of
from ..model.diagnostics import Diagnostic
from ..model.lock import Lock
from ..passes.acceptance import Acceptances
from ..passes.outcome import Outcome
from ..passes.policy import check_policy
from ..reading.locked_rules import rules_of
from ..reading.profile import Acceptance
from ..reports.audit import Audit
from ..reports.diff import Side
from ..sources.inputs import Inputs


def side_of(lock: Lock, contents: Mapping[str, Content] = {}) -> Side:
    return Side(lock, dialect_of_lock(lock).powers(lock, outcome_of(lock)), contents)


def compiled_side(compiled: Compiled) -> Side:
    """Unlike a lock alone, it knows the line of each change."""
    lock = compiled.lock
    return Side(lock, dialect_of_lock(lock).powers(lock, compiled.outcome), compiled.contents)


def violations(lock: Lock, outcome: Outcome, outside: Inputs) -> list[Diagnostic]:
    """Hold a lock without sources to rules from outside it."""
    outside.check_locked_sources(lock)
    powers, sealed = dialect_of_lock(lock).powers(lock, outcome), sealed_outcome_of(lock)
    breaches = check_policy(
        outside.rules, powers, sealed, shipped=lock.shipped_layers, locks_python=bool(lock.python)
    )
    return [*outside.diagnostics, *breaches]


def audit_of(
    lock: Lock, outcome: Outcome, more: Iterable[Diagnostic] = (), inputs: Inputs | None = None
) -> Audit:
    """`more` are the findings that only the sources or a policy can give.

    `inputs` have the rules and acceptances with their lines, or else those outside the lock.
    """
    dialect, outcome = dialect_of_lock(lock), fit_to_show(lock, outcome)
    powers = dialect.powers(lock, outcome)
    has_sources = inputs is not None and bool(inputs.bundles)
    rules = list(inputs.rules) if inputs else []
    entries = inputs.accept if inputs and has_sources else [*map(Acceptance.of, lock.accept)]
    if not has_sources:
        rules += rules_of(lock.policy)
    acceptances = Acceptances(entries, rules, lock.ancestors, outcome)
    found = [*more, *dialect.findings(lock, powers)]
    are_all = has_sources and not (inputs and inputs.is_abstract)
    unused = acceptances.unused(found, are_all=are_all)
    return Audit(lock, powers, [*acceptances.apply(found), *unused], rules)
