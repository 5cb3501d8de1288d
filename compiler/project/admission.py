"""What the rule `signers` lets boot."""

from collections.abc import Sequence
from pathlib import Path

from ..model.diagnostics import DiagnosticError
from ..model.lock import Lock
from ..model.signers import Signed
from ..reading.locked_rules import rules_of
from ..reading.policy import Rule
from ..reading.text import nearby
from ..sources.inputs import Inputs
from ..sources.options import Options
from ..sources.policies import add_outside_policies, has_machine_policy
from ..sources.trust import refusal, require_signed, signer_rules


def outside_signers(options: Options) -> list[Rule]:
    """The rules of the machine and of `--policy` files. An archive's own cannot vouch for it."""
    if not (options.policies or options.enforced or has_machine_policy()):
        return []
    inputs = Inputs(None, options)
    add_outside_policies(inputs)
    if inputs.diagnostics:
        raise DiagnosticError(*inputs.diagnostics)
    return signer_rules(inputs.rules)


def admit_archive(path: Path, data: bytes, options: Options) -> None:
    """`data` are the very bytes that will be unpacked."""
    if rules := outside_signers(options):
        from ..sources.signatures import signed_beside

        require_signed(rules, signed_beside(path, data), nearby(path))


def admit_pulled(label: str, signatures: Sequence[Signed], options: Options) -> None:
    require_signed(outside_signers(options), signatures, label)


def admit_unbuilt(label: str, options: Options) -> None:
    """Under the machine's rule only a signed build boots. Else unpacking one would evade it."""
    for rule in outside_signers(options._replace(policies=(), enforced=())):
        hint = "this machine runs only signed builds: give -p one that `build --sign` made"
        named = "this folder" if label == "." else label
        raise refusal(rule, f"{named} is not a signed archive", hint)


def admit_fetched(lock: Lock, root: Path, options: Options) -> None:
    """Hold what a lock fetches to the rules, even if the store has it already."""
    rules = outside_signers(options)
    if lock.policy.signers:
        rules += signer_rules(rules_of(lock.policy))
    if rules:
        from ..sources.fetch import vouch_for_locked

        vouch_for_locked(lock, rules, root, options)
