"""Checks values against JSON Schemas, and words each fault with the place that caused it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from tackroom.runtime.validation import Deferred, Validator
from tackroom.runtime.values import FieldPath, JsonObject, format_path

from ..model.diagnostics import Diagnostic, DiagnosticError, suggest
from ..model.origins import Origin, SourceFile
from ..model.values import MISSING, Map, Secret, Seq, follow, plain
from .config_schema import declared
from .credentials import mask
from .yaml12 import Reader

SCHEMAS = Path(__file__).parent.parent.parent / "schemas"

_NAMES = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
}
_NOT_EMPTY = (("minItems", 1), ("minLength", 1), ("minProperties", 1), ("pattern", r"\S"))
_LONGEST_SHOWN = 300
_ALIASES = {"set": "merge", "plugin": "name", "enabled": "disabled", "delete": "remove"}


class Fault(NamedTuple):
    """`path` leads to the offending value, or for "unknown" and "missing" to the key."""

    kind: str
    path: FieldPath
    message: str
    origin: Origin
    hint: str


@cache
def file_schema(name: str) -> Validator:
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_bytes())
    schema.pop("$id", None)
    return Validator(schema)


def read_checked(source: SourceFile, kind: str) -> Any:
    """Read a whole file of one kind, such as "profile", or raise all that is wrong with it."""
    reader = Reader(source)
    value = reader.read()
    found = reader.diagnostics or check_shape(value, kind, Origin(source, 1, 1))
    if found:
        raise DiagnosticError(*found)
    return value


def check_shape(value: object, kind: str, origin: Origin) -> list[Diagnostic]:
    return [as_diagnostic(f) for f in find_faults(file_schema(kind), value, origin, f"the {kind}")]


def as_diagnostic(fault: Fault) -> Diagnostic:
    code = "UNKNOWN_KEY" if fault.kind == "unknown" else "INVALID_VALUE"
    return Diagnostic(code, fault.message, fault.origin, fault.hint)


def find_faults(validator: Validator, value: object, origin: Origin, whole: str) -> list[Fault]:
    """`whole` names the value itself in messages."""
    faults = {
        (fault.path, fault.kind): fault
        for error in validator.faults(value)
        for fault in _explain(error, validator.schema, value, origin, whole)
    }
    # A misspelt key is one mistake, not also a missing key.
    meant = {(f.path[:-1], f.hint) for f in faults.values() if f.kind == "unknown"}
    return [
        fault
        for fault in faults.values()
        if fault.kind != "missing"
        or (fault.path[:-1], f"did you mean {fault.path[-1]!r}?") not in meant
    ]


def describe(value: object) -> str:
    """A value as a message quotes it."""
    if isinstance(value, Secret):
        return "a masked credential"
    if isinstance(value, dict | list) and not isinstance(value, Deferred):
        return _NAMES["object" if isinstance(value, dict) else "array"]
    text = json.dumps(mask(value) if _may_hold_secret(value) else plain(value), ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."


def shown(value: object) -> str:
    """A value in a message that compares two, so lists and mappings are spelt out."""
    if value is MISSING:
        return "unset"
    if not isinstance(value, dict | list):
        return describe(value)
    text = json.dumps(plain(value), ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def _may_hold_secret(value: object) -> TypeGuard[str]:
    return _lacks_space(value) or (isinstance(value, str) and ":" in value and "@" in value)


def _lacks_space(value: object) -> TypeGuard[str]:
    """On a line of its own, `key:value` is one text."""
    return isinstance(value, str) and re.match(r"[A-Za-z_][\w.-]*:[^\s/]", value) is not None


def _explain(
    error: Any, root: JsonObject, top: object, start: Origin, whole: str
) -> Iterator[Fault]:
    path: FieldPath = tuple(error.absolute_path)
    value, origin = follow(top, path, start)
    named = path[next((i for i, step in enumerate(path) if isinstance(step, str)), len(path)) :]
    name = f"`{format_path(named)}`" if named else "an entry" if path else whole
    rule, keyword = error.validator_value, error.validator
    if keyword in ("additionalProperties", "unevaluatedProperties") and isinstance(value, Map):
        known, patterns = declared(error.schema, root), error.schema.get("patternProperties", ())
        unknown = [
            k for k in value if k not in known and not any(re.search(p, k) for p in patterns)
        ]
        for key in unknown:
            message = f"{name} has no key {mask(key)!r}"
            yield Fault("unknown", (*path, key), message, value.at[key], _key_hint(key, known))
        if unknown or rule is False:
            return
    if keyword == "required":
        for key in rule:
            if key not in error.instance:
                message = f"{name} lacks the key {key!r}"
                yield Fault("missing", (*path, key), message, origin, f"add `{key}`")
        return
    if keyword in ("anyOf", "oneOf") and error.context:
        deeper = [e for e in error.context if e.validator != "type" or e.relative_path]
        if len({e.relative_schema_path[0] for e in deeper}) == 1:
            for inner in deeper:
                yield from _explain(inner, root, top, start, whole)
            return
    wanted, hint = _wanted(keyword, rule, error.instance, error.schema)
    message = f"{name} must {wanted}, not {describe(error.instance)}"
    if (keyword, rule) in _NOT_EMPTY:
        message = f"{name} must hold something, and is empty"
    yield Fault("value", path, message, origin.of_value(), hint)


def _key_hint(key: str, known: JsonObject) -> str:
    if ":" in key or "=" in key:
        return "write `key: value`, with a space after the colon"
    return suggest(_ALIASES[key] if _ALIASES.get(key) in known else key, known)


def _wanted(keyword: str | None, rule: Any, value: object, schema: Any) -> tuple[str, str]:
    described = isinstance(schema, dict) and schema.get("description")
    hint = f"it means: {described}" if described else "correct the value"
    match keyword:
        case "type":
            types = [rule] if isinstance(rule, str) else rule
            return "be " + " or ".join(_NAMES[t] for t in types), _type_hint(types, value) or hint
        case "enum" | "const":
            options = [describe(option) for option in (rule if keyword == "enum" else [rule])]
            words = [option.strip('"') for option in options]
            return "be " + " or ".join(options), suggest(value, words, "write one of those")
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            bounds = {"minimum": "at least", "maximum": "at most", "exclusiveMinimum": "above"}
            return f"be {bounds.get(keyword, 'below')} {rule}", hint
        case "pattern" if "x-form" in schema:
            return f"be {schema['x-form']}", hint
        case "pattern":
            return "match " + rule.removesuffix(r"(?!\n)"), hint
        case None:
            return "be left out", "remove it"
    return f"satisfy `{keyword}: {json.dumps(plain(rule))[:200]}`", hint


def _type_hint(types: list[str], value: object) -> str | None:
    if "boolean" in types:
        return "write `true` or `false`, without quotes"
    if value is None:
        return "give it a value, or delete the line; check the indentation of what follows"
    if "string" in types and not isinstance(value, Map | Seq):
        return "put it in quotes"
    if isinstance(value, str) and {"integer", "number"} & set(types):
        return "write plain digits, without quotes, separators or units"
    if "array" in types:
        return "start each item with `- `, or put the items in [brackets]"
    if "object" in types and _lacks_space(value):
        return "a space is missing: write `key: value`"
    return "write `key: value` pairs" if "object" in types else None
