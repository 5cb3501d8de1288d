"""Holds a row's config to its plugin's schema, by schemastery's rules.

They differ from JSON Schema's: null counts as absent, an absent mapping as an empty one, and an
unknown key passes.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, format_path

from ...model.diagnostics import Diagnostic, nearest, suggest
from ...model.values import MISSING, Secret
from ...passes.rows import Row
from ...reading.shapes import describe
from .declared import Shape
from .names import ONLY_DSH, UNCHECKED

_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "array": ((list,), "a list"),
    "object": ((dict,), "a mapping"),
    "dict": ((dict,), "a mapping"),
}
# Sets of characters, of which the last may repeat. They mean the same to Python, and never hang it.
_SIMPLE_PATTERN = r"/\^((?:\[(?:a-z|A-Z|0-9|[_.])+-?\])+(?:[*+]|\{[01],[1-9]\d{0,3}\})?)\$/"
_SET_AT_BOOT = ("agent-presets", ("config", "roots"))  # dsh overwrites it as it starts.


def check_config(row: Row, shape: Shape) -> Iterator[Diagnostic]:
    """Errors are what dsh refuses. Warnings are keys that it would pass over.

    Notes are values whose schema could not be read.
    """
    return _Config(row).faults(row.fields.get("config"), shape, ("config",))


class _Config:
    def __init__(self, row: Row) -> None:
        self._row = row

    def faults(self, value: Any, shape: Shape, path: FieldPath) -> Iterator[Diagnostic]:
        kind = shape.get("kind")
        if isinstance(value, Deferred | Secret) or (self._row.id, path) == _SET_AT_BOOT:
            return
        if value is None:
            if shape.get("required"):
                yield self._lacking(path)
            elif kind == "object" and not shape.get("has_default"):
                yield from self._keys({}, shape, path)
        elif kind is None:
            yield self._unknown(path, "schema")
        elif kind == "union":
            yield from self._union(value, shape, path)
        elif not _is_of_kind(value, shape):
            yield self._wrong(path, value, _wanted(shape), "correct the value")
        elif kind == "number":
            yield from self._number(value, shape, path)
        elif kind == "string":
            yield from self._text(value, shape, path)
        elif kind == "object":
            yield from self._keys(value, shape, path)
        elif kind in ("array", "dict"):
            for key, item in enumerate(value) if kind == "array" else value.items():
                yield from self.faults(item, shape["parts"][0], (*path, key))

    def _number(self, value: float, shape: Shape, path: FieldPath) -> Iterator[Diagnostic]:
        """Steps count from the minimum. Only the usual one, of whole numbers, is checked."""
        least, most = shape.get("min", -math.inf), shape.get("max", math.inf)
        if value < least:
            yield self._wrong(path, value, f"at least {least:.15g}", "raise it")
        elif value > most:
            yield self._wrong(path, value, f"at most {most:.15g}", "lower it")
        elif shape.get("step") == 1 and shape.get("min", 0) % 1 == 0 and value % 1 != 0:
            yield self._wrong(path, value, "a whole number", "round it")

    def _text(self, value: str, shape: Shape, path: FieldPath) -> Iterator[Diagnostic]:
        least, most = shape.get("min", 0), shape.get("max", math.inf)
        length = len(value.encode("utf-16-le", "surrogatepass")) // 2  # As JavaScript counts.
        if length < least:
            yield self._wrong(path, value, f"of length {least:.15g} or more", "lengthen it")
        elif length > most:
            yield self._wrong(path, value, f"of length {most:.15g} or less", "shorten it")
        elif "pattern" in shape:
            simple = re.fullmatch(_SIMPLE_PATTERN, shape["pattern"])
            if not simple:
                yield self._unknown(path, "pattern")
            elif not re.fullmatch(simple[1], value):
                yield self._wrong(path, value, f"of the form {simple[0]}", "correct the value")

    def _keys(self, value: dict[str, Any], shape: Shape, path: FieldPath) -> Iterator[Diagnostic]:
        known = shape["keys"]
        for key, inner in known.items():
            yield from self.faults(value.get(key), inner, (*path, key))
        for key in () if shape["has_more"] else value:
            if key not in known and key != "<<":
                message = f"row {self._row.id!r}: {_name(path)} has no key {key!r}"
                origin, hint = self._row.get((*path, key))[1], suggest(key, known)
                yield Diagnostic("INVALID_CONFIG", message, origin, hint, severity="warning")

    def _union(self, value: Any, shape: Shape, path: FieldPath) -> list[Diagnostic]:
        """The faults of the choice that was most likely meant, if none fits."""
        choices = shape["parts"]
        tried = [list(self.faults(value, choice, path)) for choice in choices]
        if fitting := [each for each in tried if all(d.severity != "error" for d in each)]:
            return min(fitting, key=len)
        pairs = zip(choices, tried, strict=True)
        if likely := [(choice, faults) for choice, faults in pairs if _is_of_kind(value, choice)]:
            return min(likely, key=lambda pair: (_misses(value, pair[0]), len(pair[1])))[1]
        words = [each["value"] for each in choices if isinstance(each.get("value"), str)]
        hint = suggest(value, words, "write one of those")
        return [self._wrong(path, value, _wanted(shape), hint)]

    def _lacking(self, path: FieldPath) -> Diagnostic:
        row, key = self._row, str(path[-1])
        whole = _name(path[:-1]) if len(path) > 1 else "it"
        message = f"row {row.id!r}: {whole} lacks the key {key!r}"
        holder, origin = row.get(path[:-1])
        changes, hint = row.history(path), f"add `{key}`"
        if isinstance(holder, dict) and key not in holder and (typo := nearest(key, holder)):
            hint += f", or correct `{typo}` if that is meant"
        elif changes and changes[-1].value is MISSING:
            origin, hint = changes[-1].origin, "dsh does not merge: give the key again here"
        return Diagnostic("INVALID_CONFIG", message, origin, hint)

    def _unknown(self, path: FieldPath, what: str) -> Diagnostic:
        message = f"row {self._row.id!r}: {_name(path)} was not held to its {what}"
        return Diagnostic(UNCHECKED, message, self._row.get(path)[1], ONLY_DSH, severity="note")

    def _wrong(self, path: FieldPath, value: object, wanted: str, hint: str) -> Diagnostic:
        message = f"row {self._row.id!r}: {_name(path)} must be {wanted}, not {describe(value)}"
        return Diagnostic("INVALID_CONFIG", message, self._row.get(path)[1].of_value(), hint)


def _name(path: FieldPath) -> str:
    return f"`{format_path(path[1:])}`" if len(path) > 1 else "the config"


def _is_of_kind(value: object, shape: Shape) -> bool:
    """To Python, but not to JavaScript, true is a number."""
    kind = shape.get("kind", "")
    if kind == "const":
        same_type = isinstance(value, bool) == isinstance(shape["value"], bool)
        return same_type and bool(value == shape["value"])
    if kind not in _KINDS:
        return True
    return isinstance(value, _KINDS[kind][0]) and isinstance(value, bool) == (kind == "boolean")


def _misses(value: Any, shape: Shape) -> int:
    """How many of an object's constants, which tell the choices of a union apart, differ."""
    constants = {key: each for key, each in shape.get("keys", {}).items() if "value" in each}
    return sum(key in value and not _is_of_kind(value[key], constants[key]) for key in constants)


def _wanted(shape: Shape) -> str:
    if shape["kind"] == "union":
        return " or ".join(dict.fromkeys(map(_wanted, shape["parts"])))
    if shape["kind"] != "const":
        return _KINDS[shape["kind"]][1]
    value = shape["value"]
    return f"{value:.15g}" if isinstance(value, float) else describe(value)
