"""What every kind of rule says when it is broken."""

from typing import NamedTuple

from ...model.diagnostics import Diagnostic, Related
from ...model.origins import Origin
from ...model.stages import Stage
from ...reading.policy import Rule


class Breach(NamedTuple):
    """What a layer did against a rule, and where."""

    what: str
    origin: Origin


def violation(rule: Rule, message: str, origin: Origin) -> Diagnostic:
    way_out = f"undo this in {origin.layer}"
    if origin is rule.origin:
        way_out = "make the profile comply"
    elif origin.stage is Stage.BUNDLE and origin.source.label.startswith("<"):  # Not the user's.
        way_out = f"change this row in a patch, or do without {origin.layer}"
        if rule.kind == "allow.sources":
            way_out = f"list that bundle from an allowed source, or do without {origin.layer}"
    hint = f"{way_out}, or have the policy's owner change `{rule.kind}`"
    return Diagnostic("POLICY_VIOLATION", message, origin, hint, [Related("the rule", rule.origin)])
