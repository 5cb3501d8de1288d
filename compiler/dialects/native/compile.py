"""Runs the passes over inputs."""

from functools import partial

from ...model.diagnostics import fails
from ...passes.acceptance import Acceptances
from ...passes.credentials import check_credentials, mark_credentials
from ...passes.packages import programs, python_requirements
from ...passes.powers import Powers
from ...passes.resolve import Known, Stack, resolve
from ...passes.skills import check_skills
from ...sources.bundles import addable_bundles, shipped_plugins, with_later_declarations
from ...sources.inputs import Inputs
from ...sources.options import Purpose
from ..compiled import Compiled

# Another bundle may mend these: one that a descendant brings, or one that failed to load.
_LEFT_TO_DESCENDANTS = (
    "UNKNOWN_ROW",
    "UNKNOWN_PLUGIN",
    "MISSING_PROVIDER",
    "UNSUPPORTED_CAPABILITY",
    "UNKNOWN_TOOL",
)
_FOLLOW_ON = (*_LEFT_TO_DESCENDANTS, "POLICY_VIOLATION")
_CREDENTIAL_HINT = "write `!env NAME` and set that variable; if this is no secret, tag it `!plain`"


def compile_inputs(inputs: Inputs, purpose: Purpose) -> Compiled:
    known = known_of(inputs)
    inputs.layers = mark_credentials(inputs.layers, known.declarations, inputs.locked_rows)
    stack = Stack(
        inputs.layers,
        inputs.locked_rows,
        inputs.lineages,
        inputs.is_abstract,
        inputs.locks_python or bool(inputs.python),
        inputs.tools,
    )
    resolved = resolve(stack, known, inputs.rules)
    found = resolved.diagnostics
    if purpose is Purpose.BUNDLES_ONLY:  # The profile's patch may be what completes their rows.
        found = resolved.edit_faults
    elif not inputs.complete:
        found = [diagnostic for diagnostic in found if diagnostic.code not in _FOLLOW_ON]
    elif inputs.is_abstract:
        found = [diagnostic for diagnostic in found if diagnostic.code not in _LEFT_TO_DESCENDANTS]
    if purpose not in (Purpose.BUNDLES_ONLY, Purpose.RUN) and not inputs.is_locked:
        broken = list(check_skills(resolved.outcome, inputs.plugins, inputs.files_of))
        if purpose is not Purpose.CHECK:  # The agent runs without such a skill.
            broken = [diagnostic._replace(severity="warning") for diagnostic in broken]
        found = [*found, *broken]
    if purpose is not Purpose.AUDIT and inputs.accept:  # An audit shows what was accepted.
        acceptances = Acceptances(inputs.accept, inputs.rules, inputs.ancestors, resolved.outcome)
        found = [diagnostic for diagnostic in acceptances.apply(found) if not diagnostic.accepted]
        inputs.diagnostics = [d for d in acceptances.apply(inputs.diagnostics) if not d.accepted]
    if purpose is not Purpose.BUNDLES_ONLY and not inputs.is_abstract:
        _add_packages(
            inputs, Powers(resolved.outcome, known.declarations), is_sound=not fails(found)
        )
    credentials = check_credentials(inputs.layers, resolved.outcome, _CREDENTIAL_HINT)
    diagnostics = [*inputs.diagnostics, *found, *credentials]
    return Compiled(inputs, resolved.outcome, resolved.boot_order, diagnostics)


def _add_packages(inputs: Inputs, powers: Powers, *, is_sound: bool) -> None:
    run = list(programs(powers))
    if not run and not inputs.locks_python:
        return
    from ...sources.packages.pins import pin_packages

    if not is_sound or fails(inputs.diagnostics):  # No registry is asked on behalf of a mistake.
        inputs.options = inputs.options._replace(resolve=False, upgrade=())
    pin_packages(inputs, list(python_requirements(powers.outcome, inputs.plugins)), run)


def known_of(inputs: Inputs) -> Known:
    sources = {name: bundle.source for name, bundle in inputs.bundles.items()}
    declared = {name: plugin.locked for name, plugin in inputs.plugins.items()}
    shipped = [f"bundle:{name}" for name, source in sources.items() if source.is_shipped]
    declarations = with_later_declarations(declared, sources)
    addable = partial(addable_bundles, inputs.root, inputs.bundles.values())
    return Known(
        inputs.plugins, declarations, shipped, shipped_plugins, addable, inputs.options.memo
    )
