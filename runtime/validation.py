"""JSON Schema checks that cost nothing while values are valid.

Importing `jsonschema` takes longer than a whole compile. So a schema that keeps to common
keywords is first turned into a plain predicate. `jsonschema` decides everything which that
predicate does not accept, and words every fault.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from .values import JsonObject

if TYPE_CHECKING:
    from jsonschema import ValidationError

Test = Callable[[Any], bool]

_TYPES: dict[str, Test] = {
    "string": lambda value: isinstance(value, str),
    "integer": lambda value: type(value) is int,
    "number": lambda value: type(value) in (int, float),
    "boolean": lambda value: type(value) is bool,
    "null": lambda value: value is None,
    "array": lambda value: isinstance(value, list),
    "object": lambda value: isinstance(value, dict),
}
# Keywords that constrain nothing, with the type that each must have.
_NOTES: dict[str, type] = {
    "title": str,
    "description": str,
    "$comment": str,
    "$schema": str,
    "format": str,
    "examples": list,
    "default": object,
    "deprecated": bool,
}
_BOUNDS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "minimum": ("number", lambda value, bound: value >= bound),
    "maximum": ("number", lambda value, bound: value <= bound),
    "exclusiveMinimum": ("number", lambda value, bound: value > bound),
    "exclusiveMaximum": ("number", lambda value, bound: value < bound),
}
_SIZES: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "minLength": ("string", lambda value, bound: len(value) >= bound),
    "maxLength": ("string", lambda value, bound: len(value) <= bound),
    "minItems": ("array", lambda value, bound: len(value) >= bound),
    "maxItems": ("array", lambda value, bound: len(value) <= bound),
}


class Deferred(dict[str, Any]):
    """A value that is known only at boot. It passes every schema."""

    __slots__ = ()


class Validator:
    """Checks values against one JSON Schema (2020-12), and never fetches a `$ref`."""

    def __init__(self, schema: JsonObject) -> None:
        self.schema = schema
        try:
            self._accepts: Test | None = _Predicates(schema).build(schema)
        except _UnusualError:
            self._accepts = None

    def faults(self, value: object) -> "list[ValidationError]":
        """Every way in which the value breaks the schema."""
        if self._accepts and self._accepts(value):
            return []
        from referencing import Registry

        return list(_full_validator()(self.schema, registry=Registry()).iter_errors(value))

    def schema_faults(self) -> "list[ValidationError]":
        """Every way in which the schema itself is not JSON Schema."""
        if self._accepts:
            return []
        from jsonschema import Draft202012Validator as Draft

        meta = Draft(Draft.META_SCHEMA, format_checker=Draft.FORMAT_CHECKER)
        return list(meta.iter_errors(dict(self.schema)))


@cache
def _full_validator() -> Any:
    from jsonschema import Draft202012Validator, validators

    def unless_deferred(keyword: Any) -> Any:
        def check(validator: Any, rule: Any, value: Any, schema: Any) -> Iterator[Any]:
            if not isinstance(value, Deferred):
                yield from keyword(validator, rule, value, schema) or ()

        return check

    keywords = {
        name: unless_deferred(check) for name, check in Draft202012Validator.VALIDATORS.items()
    }
    return validators.extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]


class _UnusualError(Exception):
    """The schema is malformed, or uses a keyword that is left to `jsonschema`."""


def _need(condition: object) -> None:
    if not condition:
        raise _UnusualError


def _names(rule: object) -> list[str]:
    if not isinstance(rule, list) or not all(isinstance(name, str) for name in rule):
        raise _UnusualError
    _need(len(set(rule)) == len(rule))
    return rule


class _Predicates:
    """Builds tests that say True only for a valid value. False decides nothing."""

    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._definitions: dict[str, Test] = {}

    def build(self, schema: Any) -> Test:
        if isinstance(schema, bool):
            return lambda _: schema
        _need(isinstance(schema, dict))
        built = [self._keyword(key, rule, schema) for key, rule in schema.items()]
        tests = [test for test in built if test]

        def accepts(value: object) -> bool:
            for test in tests:
                if not test(value):
                    return isinstance(value, Deferred)
            return True

        return accepts

    def _keyword(self, key: str, rule: Any, schema: JsonObject) -> Test | None:
        if key in _NOTES or key.startswith("x-"):
            _need(isinstance(rule, _NOTES.get(key, object)))
            return None
        if key in _BOUNDS or key in _SIZES:
            if key in _BOUNDS:
                _need(_TYPES["number"](rule))
                kind, holds = _BOUNDS[key]
            else:
                _need(type(rule) is int and rule >= 0)
                kind, holds = _SIZES[key]
            applies = _TYPES[kind]
            return lambda value: not applies(value) or holds(value, rule)
        match key:
            case "type":
                names = _names([rule] if isinstance(rule, str) else rule)
                _need(names and _TYPES.keys() >= set(names))
                kinds = [_TYPES[name] for name in names]
                if len(kinds) == 1:
                    return kinds[0]
                return lambda v: any(kind(v) for kind in kinds)
            case "enum" | "const":
                options = [rule] if key == "const" else rule
                _need(isinstance(options, list))
                _need(not any(isinstance(option, list | dict) for option in options))
                return lambda v: any(type(v) is type(option) and v == option for option in options)
            case "pattern":
                try:
                    search = re.compile(rule).search
                except (re.error, TypeError):
                    raise _UnusualError from None
                return lambda v: not isinstance(v, str) or search(v) is not None
            case "required":
                required = set(_names(rule))
                return lambda v: not isinstance(v, dict) or v.keys() >= required
            case "properties":
                known = self._each(rule)
                return lambda v: (
                    not isinstance(v, dict) or all(known[k](v[k]) for k in v if k in known)
                )
            case "additionalProperties":
                rest, listed = self.build(rule), schema.get("properties", {})
                return lambda v: (
                    not isinstance(v, dict) or all(rest(v[k]) for k in v if k not in listed)
                )
            case "propertyNames" | "items":
                each = self.build(rule)
                container = list if key == "items" else dict
                return lambda v: not isinstance(v, container) or all(map(each, v))
            case "anyOf":
                _need(isinstance(rule, list) and rule)
                choices = [self.build(choice) for choice in rule]
                return lambda v: any(choice(v) for choice in choices)
            case "$defs" if schema is self._root:
                self._definitions.update(self._each(rule))
                return None
            case "$ref" if isinstance(rule, str) and re.fullmatch(r"#/\$defs/[\w-]+", rule):
                name, definitions = rule.rpartition("/")[2], self._root.get("$defs")
                _need(isinstance(definitions, dict) and name in definitions)
                return lambda v: self._definitions[name](v)
        raise _UnusualError

    def _each(self, schemas: Any) -> dict[str, Test]:
        _need(isinstance(schemas, dict))
        return {name: self.build(schema) for name, schema in schemas.items()}
