"""Compiles a dsh profile. It fails where dsh's dump fails; `check` and `audit` look further."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tackroom.runtime.manifest.model import Distribution

from ...locking.building import build_lock
from ...model.diagnostics import Diagnostic
from ...model.lock import Lock
from ...model.stages import GIVEN_POLICY, MACHINE_POLICY
from ...passes.credentials import check_credentials, mark_credentials
from ...passes.outcome import Bindings, Outcome
from ...passes.policy import check_policy
from ...passes.powers import Powers
from ...passes.validate import check_dropped
from ...sources.inputs import Inputs
from ...sources.options import Options, Purpose
from ..compiled import Compiled, Surroundings
from .apply import RowTree
from .checks import audit_packages, audit_settings, check_host_copies, check_rows
from .names import not_runnable, own_layers
from .profile import DshProfile

if TYPE_CHECKING:
    from .forecast import Forecast

_CREDENTIAL_HINT = "write `!!js process.env.NAME` and set that variable"


class ForecastOutcome(Outcome):
    """Rows whose plugins are read only once somebody asks for their bindings."""

    def __init__(self, profile: DshProfile, rows: Outcome) -> None:
        self.rows, self.removed, self._profile = rows.rows, rows.removed, profile

    @cached_property
    def forecast(self) -> "Forecast":
        from .forecast import Forecast

        return Forecast(self._profile, self.rows)

    @cached_property
    def bindings(self) -> Bindings:  # type: ignore[override]
        if blind := self.forecast.blindness:
            self._profile.inputs.options.listener.note(f"{blind.message}; {blind.hint}")
        return self.forecast.bindings


class _CompiledDsh(Compiled):
    def __init__(
        self, inputs: Inputs, tree: RowTree, outcome: Outcome, diagnostics: Iterable[Diagnostic]
    ) -> None:
        order = [row.id for row in outcome.rows.values() if not row.disabled_by]
        super().__init__(inputs, outcome, order, diagnostics)
        self._tree = tree

    @cached_property
    def draft(self) -> Lock:
        """It holds no bindings, so that it is the same with and without the extra."""
        rows = Outcome(self.outcome.rows, self.outcome.removed, {})
        return build_lock(self.inputs, rows, self._boot_order)

    @cached_property
    def distribution(self) -> Distribution:
        raise not_runnable("run")

    def rows_json(self) -> list[Any]:
        return self._tree.to_json()


def compile_dsh(around: Surroundings, options: Options, purpose: Purpose) -> Compiled:
    profile = DshProfile(around.root, options, purpose, around.previous)
    inputs, tree = profile.inputs, RowTree(profile.release)
    inputs.complete = all(d.code == "POLICY_VIOLATION" for d in inputs.diagnostics)
    inputs.layers = mark_credentials(inputs.layers, {})
    outcome = sealed = Outcome({}, {}, {})
    with inputs.collecting():
        outcome, sealed = _compose(tree, inputs)
    profile.add_plugin_code(outcome.rows.values())
    skipped_bundles = profile.skips
    if purpose is Purpose.CHECK:
        skipped_bundles = [d._replace(severity="error") for d in skipped_bundles]
    found = list(skipped_bundles)
    if inputs.complete:
        own = own_layers(inputs.bundles.values())
        found += tree.skips
        found += check_policy(inputs.rules, Powers(outcome, {}), sealed, shipped=own)
    if inputs.complete and purpose is not Purpose.LOCK:
        outcome = ForecastOutcome(profile, outcome)
    if purpose in (Purpose.CHECK, Purpose.AUDIT):
        found += _passed_over(profile, tree, outcome)
    if purpose is Purpose.AUDIT:
        found += [*audit_packages(profile), *audit_settings(profile.home)]
        found = [_as_finding(diagnostic) for diagnostic in found]
    credentials = check_credentials(inputs.layers, outcome, _CREDENTIAL_HINT)
    return _CompiledDsh(inputs, tree, outcome, [*inputs.diagnostics, *found, *credentials])


def _compose(tree: RowTree, inputs: Inputs) -> tuple[Outcome, Outcome]:
    """The final rows, and those that the profile's own patch left for the policy to seal."""
    sealed = None
    for layer in inputs.layers:
        if layer.is_late and inputs.rules and sealed is None:
            sealed = tree.rows()
        tree.apply(layer)
    tree.check_finite()
    final = tree.rows()
    return final, sealed or final


def _passed_over(profile: DshProfile, tree: RowTree, outcome: Outcome) -> list[Diagnostic]:
    """What dsh does not mention, or finds only at boot."""
    own = own_layers(profile.inputs.bundles.values())
    dropped = [
        found._replace(hint="dsh does not merge: repeat the keys that you mean to keep")
        for found in check_dropped(tree.dropped())
        if not (found.origin and found.origin.layer in own)
    ]
    rows, copies = check_rows(outcome.rows), check_host_copies(profile)
    at_boot = outcome.forecast.diagnostics() if isinstance(outcome, ForecastOutcome) else ()
    return [*profile.traps, *tree.traps, *dropped, *rows, *copies, *at_boot]


def _as_finding(found: Diagnostic) -> Diagnostic:
    """What would fail `check` stops no audit, unless it is about the policy."""
    in_policy = found.origin is not None and found.origin.layer in (GIVEN_POLICY, MACHINE_POLICY)
    if found.severity != "error" or in_policy or found.code == "POLICY_VIOLATION":
        return found
    return found._replace(severity="warning")
