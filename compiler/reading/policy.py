"""Policies, from `profile.yml` or files of their own. They add up, and none loosens another."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tackroom.runtime.values import FieldPath, JsonObject, canonical, format_path, parse_path

from ..diagnostics import Diagnostic, DiagnosticError
from ..origins import Map, Origin, Source, located, plain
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


def read_policy_file(source: Source) -> list[Rule]:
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


def policy_to_json(rules: Sequence[Rule]) -> JsonObject:
    def of(kind: str) -> Iterable[Rule]:
        return (rule for rule in rules if rule.kind.startswith(kind))

    def distinct(items: Iterable[JsonObject]) -> list[JsonObject]:
        return [item for _, item in sorted({canonical(item): item for item in items}.items())]

    return {
        "allow": distinct({r.kind.removeprefix("allow."): plain(r.value)} for r in of("allow")),
        "require": sorted({rule.row for rule in of("require")}),
        "seal": sorted({rule.field for rule in of("seal")}),
        "equals": distinct({"field": r.field, "value": plain(r.value)} for r in of("equals")),
    }


def policy_from_json(policy: JsonObject, origin: Origin) -> list[Rule]:
    documents = [{"require": policy["require"], "seal": policy["seal"]}]
    documents += [{"allow": allow} for allow in policy["allow"]]
    documents += [{"equals": {item["field"]: item["value"]}} for item in policy["equals"]]
    return [rule for part in documents for rule in read_policy(located(part, origin), origin)]
