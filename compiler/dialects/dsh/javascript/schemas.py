"""Follows calls of schemastery, in which dsh's plugins describe their config."""

import math
from collections.abc import Sequence

from ..declared import Shape
from .values import UNDEFINED, Record, Regex, Schema, Special, Text, Value

_PLAIN = ("any", "string", "number", "boolean")
_CONSTRUCTORS = {Special.STRING: "string", Special.NUMBER: "number", Special.BOOLEAN: "boolean"}
_NOTES = frozenset(
    {"collapse", "comment", "deprecated", "description", "disabled", "experimental", "hidden"}
    | {"i18n", "link", "role"}
)


def shape_of(value: Value) -> Shape:
    """A constant, or a constructor such as `String`, stands for the schema that requires it."""
    if isinstance(value, Schema):
        return value.shape
    if isinstance(value, Special) and value in _CONSTRUCTORS:
        return {"kind": _CONSTRUCTORS[value], "required": True}
    constant = _constant(value)
    return {**constant, "required": True} if constant else {}


def _constant(value: Value) -> Shape:
    if isinstance(value, Text):
        return {"kind": "const", "value": value.value}
    return {"kind": "const", "value": value} if isinstance(value, bool | float) else {}


def make(method: str, arguments: Sequence[Value]) -> Shape:
    """What `Schema.METHOD(...)` gives."""
    first = arguments[0] if arguments else UNDEFINED
    if method in _PLAIN:
        return {"kind": method}
    if method == "natural":
        return {"kind": "number", "min": 0, "step": 1}
    if method == "percent":
        return {"kind": "number", "min": 0, "max": 1}
    if method == "const":
        return _constant(first)
    if method in ("array", "dict"):
        return {"kind": method, "parts": [shape_of(first)]}
    if method == "object" and isinstance(first, Record):
        keys = {key: shape_of(first.get(key)) for key in first.entries}
        return {"kind": "object", "keys": keys, "has_more": first.has_more}
    if method == "union" and isinstance(first, list):
        return {"kind": "union", "parts": [shape_of(each) for each in first]}
    if method == "intersect" and isinstance(first, list):
        return _joined([shape_of(each) for each in first])
    return {}


def _joined(shapes: Sequence[Shape]) -> Shape:
    """Objects as one object. Any other part may bring more keys."""
    objects = [each for each in shapes if each.get("kind") == "object"]
    if not objects:
        return {}
    keys = {key: shape for each in objects for key, shape in each["keys"].items()}
    has_more = len(objects) < len(shapes) or any(each["has_more"] for each in objects)
    has_default = shapes[0] is not objects[0] or objects[0].get("has_default", False)
    return {"kind": "object", "keys": keys, "has_more": has_more, "has_default": has_default}


def refine(shape: Shape, method: str, arguments: Sequence[Value]) -> Shape:
    """What `schema.METHOD(...)` gives. A method that is not known here may allow anything."""
    first = arguments[0] if arguments else UNDEFINED
    if method == "required":
        return {**shape, "required": first is UNDEFINED or first is True}
    if method == "default":
        return {**shape, "has_default": True}
    if method == "pattern":
        return {**shape, "pattern": first.literal if isinstance(first, Regex) else ""}
    if method == "min":
        return {**shape, "min": first if isinstance(first, float) else -math.inf}
    if method == "max":
        return {**shape, "max": first if isinstance(first, float) else math.inf}
    if method == "step":
        return {**shape, "step": first if isinstance(first, float) else 0}
    return shape if method in _NOTES else {}
