"""What an auditor should look at in a native profile, as far as its lock shows it."""

from ...model.diagnostics import Diagnostic
from ...model.lock import Lock
from ...passes.floating import floating_code, unlocked_reading
from ...passes.powers import Powers
from ...reports.findings import foreign_edits, left_to_environment, overridden
from ...reports.guards import Guards


def find_all(lock: Lock, powers: Powers) -> list[Diagnostic]:
    guards, shipped = Guards(powers), lock.shipped_layers

    def is_shipped(found: Diagnostic) -> bool:
        return found.origin is not None and found.origin.layer in shipped

    found: list[Diagnostic] = []
    for row in powers.outcome.every_row:
        found += guards.check(row)
        found += left_to_environment(row, powers)
        # Shipped bundles build on each other, and are there to be overridden.
        found += [d._replace(severity="note") if is_shipped(d) else d for d in foreign_edits(row)]
        found += [d for d in overridden(row) if not is_shipped(d)]
    floating = floating_code(powers, locks_python=bool(lock.python))
    for row, what, origin, hint in (*floating, *unlocked_reading(powers)):
        found.append(Diagnostic("UNLOCKED", what, origin, hint, severity="note").about(row.id))
    return found
