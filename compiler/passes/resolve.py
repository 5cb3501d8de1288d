"""Runs the passes in order: compose, fill defaults, negotiate, validate, enforce the policy."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..model.diagnostics import Diagnostic
from ..model.layers import Layer
from ..reading.bundle import Plugin
from ..reading.policy import Rule
from .compose import Composition
from .defaults import fill_defaults
from .negotiate import Negotiation
from .order import boot_order
from .outcome import Outcome
from .policy import check_policy
from .powers import Declarations, Powers
from .rows import EditError, RowLog
from .tool_names import check_duplicates, check_listed
from .validate import Catalogue, check_dropped, check_rows


class Stack(NamedTuple):
    """Layers, and the rows of a lock if they apply on top of one."""

    layers: Sequence[Layer]
    earlier: Sequence[RowLog] = ()

    def as_sealed(self) -> "Stack | None":
        """The stack without its home and CLI layers; None if it has none."""
        layers = [layer for layer in self.layers if not layer.is_late]
        if len(layers) == len(self.layers) and not self.earlier:
            return None
        earlier = [log.as_sealed() for log in self.earlier]
        return Stack(layers, [log for log in earlier if log.edits])


class Resolved(NamedTuple):
    """`edit_faults` are those of the entries alone. `diagnostics` holds those and all others."""

    outcome: Outcome
    boot_order: list[str]
    edit_faults: list[Diagnostic]
    diagnostics: list[Diagnostic]


class Known(NamedTuple):
    """What the bundles say. `shipped` are the layers of those that come with tackroom."""

    plugins: Mapping[str, Plugin]
    declarations: Declarations
    shipped: Collection[str]
    catalogue: Catalogue


def resolve(stack: Stack, known: Known, rules: Sequence[Rule]) -> Resolved:
    plugins, catalogue = known.plugins, known.catalogue
    composition, negotiation, outcome = _bind(stack, plugins, catalogue)
    powers = Powers(outcome, known.declarations)
    order, cycles = boot_order(outcome.rows, outcome.bindings)
    found = [
        *composition.diagnostics,
        *check_rows(outcome.rows, plugins, catalogue),
        *check_dropped(composition.dropped),
        *check_duplicates(powers),
        *check_listed(powers, catalogue),
        *negotiation.diagnostics,
        *cycles,
    ]
    if rules:
        early = stack.as_sealed()
        sealed = _bind(early, plugins, catalogue)[2] if early else outcome
        found += check_policy(rules, powers, sealed, plugins, known.shipped)

    def in_order(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
        return sorted(diagnostics, key=lambda d: composition.rank(d.origin))

    return Resolved(outcome, order, in_order(composition.diagnostics), in_order(found))


def _bind(
    stack: Stack, plugins: Mapping[str, Plugin], catalogue: Catalogue
) -> tuple[Composition, Negotiation, Outcome]:
    composition = Composition(stack.layers, plugins, stack.earlier)
    for row in composition.rows.values():
        if plugin := plugins.get(row.plugin or ""):
            try:
                fill_defaults(row, plugin)
            except EditError as error:
                fault = Diagnostic("SYNTAX", error.message, error.origin, error.hint)
                composition.diagnostics.append(fault)
    negotiation = Negotiation(composition, plugins, catalogue)
    outcome = Outcome(composition.rows, composition.removed, negotiation.bindings)
    return composition, negotiation, outcome
