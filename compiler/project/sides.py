"""Puts a lock together with what its dialect knows, for the reports."""

from collections.abc import Iterable, Mapping

from tackroom.runtime.manifest.content import Content

from ..dialects.choice import dialect_of_lock
from ..dialects.compiled import Compiled
from ..locking.replay import outcome_of
from ..model.diagnostics import Diagnostic
from ..model.lock import Lock
from ..passes.outcome import Outcome
from ..reports.audit import Audit
from ..reports.diff import Side


def side_of(lock: Lock, contents: Mapping[str, Content] = {}) -> Side:
    return Side(lock, dialect_of_lock(lock).powers(lock, outcome_of(lock)), contents)


def compiled_side(compiled: Compiled) -> Side:
    """Unlike a lock alone, it knows the line of each change."""
    lock = compiled.lock
    return Side(lock, dialect_of_lock(lock).powers(lock, compiled.outcome), compiled.contents)


def audit_of(lock: Lock, outcome: Outcome, more: Iterable[Diagnostic] = ()) -> Audit:
    """`more` are the findings that only the sources or a policy can give."""
    dialect = dialect_of_lock(lock)
    powers = dialect.powers(lock, outcome)
    return Audit(lock, powers, [*more, *dialect.findings(lock, powers)])
