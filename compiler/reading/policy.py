"""Policies, from `profile.yml` or files of their own. They add up, and none loosens another."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from tackroom.runtime.values import FieldPath, canonical, format_path, parse_path

from ..model.diagnostics import Diagnostic, DiagnosticError
from ..model.lock import Assertion, LockedPolicy
from ..model.origins import Origin, SourceFile
from ..model.values import Map, located, plain
from .shapes import check_shape
from .yaml12 import Reader


class Rule(NamedTuple):
    """One line of a policy. `allow` rules have patterns as their `value`, and no row."""

    kind: str
    origin: Origin
    row: str = ""
    path: FieldPath = ()
    value: Any = None

    @property
    def field(self) -> str:
        return format_path((self.row, *self.path))

    @property
    def meaning(self) -> tuple[str, str, bytes]:
        """Equal for two rules that say the same, wherever they stand."""
        return self.kind, self.field, canonical(plain(self.value))


def read_policy_file(source: SourceFile) -> list[Rule]:
    """Read a policy, which may stand alone or under the key `policy`."""
    reader = Reader(source)
    document = reader.read()
    if reader.diagnostics:
        raise DiagnosticError(*reader.diagnostics)
    if isinstance(document, Map) and document.keys() == {"policy"}:
        document = document["policy"]
    return read_policy(document, Origin(source, 1, 1))


def read_policy(document: Any, origin: Origin) -> list[Rule]:
    """Raises `DiagnosticError`: one bad line must not leave the rest unenforced in silence."""
    if faults := check_shape(document, "policy", origin):
        raise DiagnosticError(*faults)
    allow, equals = document.get("allow", Map()), document.get("equals", Map())
    rules = [Rule(f"allow.{key}", allow.at[key], value=list(allow[key])) for key in allow]
    fields = [("equals", key, equals.at[key], equals[key]) for key in equals]
    for kind in ("require", "seal"):
        if listed := document.get(kind):
            fields += [(kind, text, at, None) for text, at in zip(listed, listed.at, strict=True)]
    for kind, text, at, value in fields:
        try:
            row, *path = (text,) if kind == "require" else parse_path(text)
        except ValueError as error:
            faults.append(Diagnostic("INVALID_VALUE", str(error), at, "write ROW.config.key"))
        else:
            rules.append(Rule(kind, at, str(row), tuple(path), value))
    if faults:
        raise DiagnosticError(*faults)
    return rules


def lock_policy(rules: Iterable[Rule], files: Iterable[str]) -> LockedPolicy:
    """Each rule once, in an order that does not depend on where it was written."""
    distinct = {rule.meaning: rule for rule in rules}.values()
    allowed = [
        {rule.kind.removeprefix("allow."): plain(rule.value)}
        for rule in distinct
        if rule.kind.startswith("allow.")
    ]
    asserted = [Assertion(r.field, plain(r.value)) for r in distinct if r.kind == "equals"]
    return LockedPolicy(
        allow=tuple(sorted(allowed, key=canonical)),
        require=tuple(sorted(rule.row for rule in distinct if rule.kind == "require")),
        seal=tuple(sorted(rule.field for rule in distinct if rule.kind == "seal")),
        equals=tuple(sorted(asserted, key=lambda assertion: canonical(assertion._asdict()))),
        files=tuple(sorted(files)),
    )


def rules_of(policy: LockedPolicy, origin: Origin) -> list[Rule]:
    """Undo `lock_policy`."""
    documents: list[Any] = [{"require": list(policy.require), "seal": list(policy.seal)}]
    documents += [{"allow": allow} for allow in policy.allow]
    documents += [{"equals": {field: value}} for field, value in policy.equals]
    return [rule for part in documents for rule in read_policy(located(part, origin), origin)]
