"""What every kind of rule says when it is broken."""

from typing import NamedTuple

from ...model.diagnostics import Diagnostic, Related
from ...model.origins import Origin
from ...reading.policy import Rule


class Breach(NamedTuple):
    """What a layer did against a rule, and where."""

    what: str
    origin: Origin


def violation(rule: Rule, message: str, origin: Origin) -> Diagnostic:
    hint = f"undo this in {origin.layer}, or have the policy's owner change `{rule.kind}`"
    if origin is rule.origin:
        hint = f"make the profile comply, or have the policy's owner change `{rule.kind}`"
    return Diagnostic("POLICY_VIOLATION", message, origin, hint, [Related("the rule", rule.origin)])
