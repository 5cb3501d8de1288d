"""Runs the passes in order: compose, fill defaults, negotiate, validate, enforce the policy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..model.diagnostics import Diagnostic
from ..model.layers import Layer
from ..model.lock import RecordedTools
from ..model.memo import NO_MEMO, Memo
from ..reading.bundle import Plugin
from ..reading.policy import Rule
from .compose import Composition
from .defaults import fill_defaults
from .lineage import layers_as_left
from .negotiate import Addable, Negotiation
from .order import boot_order
from .outcome import Outcome
from .packages import check_packages
from .policy import Baseline, check_policy
from .powers import Declarations, Powers
from .rows import EditError, RowLog
from .tool_names import check_denied_names, check_duplicates, check_listed, check_recorded
from .validate import Catalogue, check_dropped, check_rows


class Stack(NamedTuple):
    """Layers, and the rows of a lock if they apply on top of one.

    `lineages` names, for each ancestor's layer, all the layers that are that ancestor's.
    """

    layers: Sequence[Layer]
    earlier: Sequence[RowLog] = ()
    lineages: Mapping[str, Sequence[str]] = {}
    is_abstract: bool = False
    locks_python: bool = False
    tools: RecordedTools | None = None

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
    addable: Addable = tuple
    memo: Memo = NO_MEMO


def resolve(stack: Stack, known: Known, rules: Sequence[Rule]) -> Resolved:
    plugins, catalogue = known.plugins, known.catalogue
    composition, negotiation, outcome = _bind(stack, known)
    powers = Powers(outcome, known.declarations)
    order, cycles = boot_order(outcome.rows, outcome.bindings)
    found = [
        *composition.diagnostics,
        *check_rows(outcome.rows, plugins, catalogue, may_lack_keys=stack.is_abstract),
        *check_dropped(composition.dropped),
        *check_packages(powers),
        *check_duplicates(powers),
        *check_listed(powers, catalogue, stack.tools or {}),
        *check_recorded(powers, stack.tools),
        *negotiation.diagnostics,
        *cycles,
    ]
    if rules:
        early = stack.as_sealed()
        sealed = _bind(early, known)[2] if early else outcome
        inherited = _inherited_baselines(stack, known, rules, outcome)
        found += check_policy(
            rules,
            powers,
            sealed,
            plugins,
            known.shipped,
            inherited,
            is_abstract=stack.is_abstract,
            locks_python=stack.locks_python,
        )
        found += check_denied_names(rules, powers, catalogue)

    def in_order(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
        return sorted(diagnostics, key=lambda d: composition.rank(d.origin))

    return Resolved(outcome, order, in_order(composition.diagnostics), in_order(found))


def _inherited_baselines(
    stack: Stack, known: Known, rules: Sequence[Rule], final: Outcome
) -> dict[str, Baseline]:
    """The rows as each ancestor that has rules left them."""

    def baseline(lineage: Sequence[str], ruled: Iterable[str]) -> Baseline:
        layers = layers_as_left(lineage, stack.layers, ruled)
        is_own = all(layer.name in lineage and not layer.secrets for layer in layers)
        # Profiles share an ancestor's layers. The result keeps them, so their ids stay theirs.
        key = ("baseline", *(id(layer.entries) for layer in layers), *known.plugins.values())
        memo = known.memo if is_own else NO_MEMO
        _, outcome = memo.get(key, lambda: (layers, _bind(Stack(layers), known)[2]))
        powers = Powers(outcome, known.declarations)
        return Baseline(powers, final, lambda layer: layer not in lineage, partial=True)

    ruled: dict[str, list[str]] = {}
    for rule in rules:
        if rule.origin.layer in stack.lineages and rule.rows:
            ruled.setdefault(rule.origin.layer, []).extend(rule.rows)
    return {layer: baseline(stack.lineages[layer], rows) for layer, rows in ruled.items()}


def _bind(stack: Stack, known: Known) -> tuple[Composition, Negotiation, Outcome]:
    plugins = known.plugins
    composition = Composition(stack.layers, plugins, stack.earlier)
    for row in composition.rows.values():
        if plugin := plugins.get(row.plugin or ""):
            try:
                fill_defaults(row, plugin)
            except EditError as error:
                fault = Diagnostic("SYNTAX", error.message, error.origin, error.hint)
                composition.diagnostics.append(fault)
    negotiation = Negotiation(composition, plugins, known.catalogue, known.addable)
    outcome = Outcome(composition.rows, composition.removed, negotiation.bindings)
    return composition, negotiation, outcome
