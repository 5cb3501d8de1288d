"""The rule `signers`: reading the keys that it names, and holding signatures to it."""

import base64
import json
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ..model.diagnostics import Diagnostic, DiagnosticError, Related
from ..model.signers import Signed, Signers
from ..reading.policy import SIGNERS, Rule
from .files import write_atomically
from .site import Site, is_outside


def signer_rules(rules: Iterable[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.kind == SIGNERS]


def with_keys(rule: Rule, site: Site) -> Rule:
    """Put the keys themselves into a rule, so that a lock holds them."""
    from .signatures import read_signers

    names = rule.value
    for name in names.values():
        if site.source.folder is None and is_outside(posixpath.normpath(name.replace("\\", "/"))):
            message = f"{name} lies outside the folder of this policy"
            raise TackroomError("UNSAFE_PATH", message, "put the file beside the policy")
    revoked = site.folder / names["revoked"] if "revoked" in names else None
    signers = read_signers(site.folder / names["file"], revoked)
    keys = {"keys": list(signers.keys), "revoked_keys": list(signers.revoked)}
    return rule._replace(value={**names, **keys})


def require_signed(rules: Iterable[Rule], signatures: Sequence[Signed], label: str) -> None:
    """Raise unless each of these `signers` rules admits one of the signatures."""
    for rule in rules:
        from .signatures import find_signer

        keys, revoked = (tuple(rule.value.get(key, ())) for key in ("keys", "revoked_keys"))
        try:
            find_signer(signatures, Signers(rule.value["file"], keys, revoked), label)
        except TackroomError as error:
            if error.code == "MISSING_DEPENDENCY":
                raise
            raise refusal(rule, error.message, error.hint) from None


def refusal(rule: Rule, what: str, hint: str | None) -> DiagnosticError:
    message, related = f"the policy has `signers`, and {what}", [Related("the rule", rule.origin)]
    return DiagnosticError(Diagnostic("POLICY_VIOLATION", message, None, hint, related))


def keep_signatures(path: Path, signatures: Sequence[Signed]) -> None:
    """Each is kept with its message, so that it can be checked again by other keys, offline."""
    listed = [
        [base64.b64encode(message).decode(), base64.b64encode(signature).decode(), namespace]
        for message, signature, namespace in signatures
    ]
    write_atomically(path, json.dumps(listed).encode())


def read_signatures(path: Path) -> list[Signed] | None:
    try:
        return [
            Signed(base64.b64decode(message), base64.b64decode(signature), namespace)
            for message, signature, namespace in json.loads(path.read_bytes())
        ]
    except (OSError, ValueError, TypeError):
        return None
