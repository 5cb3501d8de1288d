"""Compiles a dsh profile. It fails where dsh's dump fails, unless asked to be thorough."""

from pathlib import Path
from typing import Any

from ..compile import Compiled
from ..diagnostics import Diagnostic
from ..passes.outcome import Outcome
from ..passes.policy import check_policy
from ..passes.validate import check_dropped
from ..sources.inputs import Inputs, Options
from .apply import Tree
from .checks import audit_packages, audit_settings, check_host_copies, check_rows
from .profile import DshProfile


class _DshCompiled(Compiled):
    def __init__(
        self, inputs: Inputs, tree: Tree, outcome: Outcome, found: list[Diagnostic]
    ) -> None:
        order = [row.id for row in outcome.rows.values() if not row.disabled_by]
        super().__init__(inputs, outcome, order, found)
        self._tree = tree

    def rows(self) -> list[Any]:
        return self._tree.to_json()


def compile_dsh(root: Path, options: Options) -> Compiled:
    profile = DshProfile(root, options)
    inputs, tree = profile.inputs, Tree(profile.release)
    inputs.complete = all(d.code == "POLICY_VIOLATION" for d in inputs.diagnostics)
    outcome = sealed = Outcome({}, {}, {})
    with inputs.collecting():
        for layer in inputs.layers:
            if layer.is_late and inputs.rules and sealed is outcome:
                sealed = tree.rows()
            tree.apply(layer)
        tree.check_finite()
        final = tree.rows()
        outcome, sealed = final, final if sealed is outcome else sealed
    profile.add_plugin_code(outcome.rows.values())
    found = [*profile.skips, *(tree.skips if inputs.complete else ())]
    if inputs.complete:
        found += check_policy(inputs.rules, outcome, sealed, {})
    if options.thorough or options.auditing:
        own = {f"bundle:{b.name}" for b in inputs.bundles.values() if "dsh" in b.source}
        dropped = [
            d._replace(hint="dsh does not merge: repeat the keys that you mean to keep")
            for d in check_dropped(tree.dropped())
        ]
        silent = [
            *profile.traps,
            *tree.traps,
            *dropped,
            *check_rows(outcome.rows),
            *check_host_copies(profile),
        ]
        found += [
            d
            for d in silent
            if not (d.origin and d.origin.layer in own and d.code == "DROPPED_KEYS")
        ]
    if options.auditing:  # What would fail `check` is a finding here, and stops nothing.
        found += [*audit_packages(profile), *audit_settings(profile.home)]
        found = [
            d._replace(severity="warning")
            if d.severity == "error"
            and not (d.origin and d.origin.layer == "policy")
            and d.code != "POLICY_VIOLATION"
            else d
            for d in found
        ]
    elif options.thorough:
        found = [d._replace(severity="error") if d in profile.skips else d for d in found]
    return _DshCompiled(inputs, tree, outcome, found)
