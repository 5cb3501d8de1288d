"""Gives a tool's schema the plain object at its root that hosted providers insist on.

Anthropic and OpenAI refuse the whole request if any tool has `oneOf`, `anyOf` or `allOf` there.
The folded schema allows all that the original does, and often more. A call is still checked against
the original, by the pipeline or by the tool's server.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from tackroom.runtime import JsonObject
from tackroom.runtime.session import ToolSchema

_COMBINERS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = frozenset({*_COMBINERS, "$ref", "not", "enum", "const"})
# These speak of the root's own properties, and would refuse those that folding adds.
_CLOSING = ("additionalProperties", "unevaluatedProperties")
_INTO_BRANCH = re.compile(r"#/(allOf|anyOf|oneOf)/(\d+)")


class _Shape(NamedTuple):
    """What a schema says of an object: the schema of each property, and which are required."""

    properties: Mapping[str, Any] = {}
    required: Sequence[str] = ()


def plain_tools(tools: Sequence[ToolSchema]) -> list[ToolSchema]:
    return [{**tool, "parameters": _mended(_plain(tool["parameters"]))} for tool in tools]


def _mended(schema: Any) -> Any:
    """A copy without two slips that are refused at any depth: no `items`, and `required: null`."""
    if not isinstance(schema, Mapping):
        return schema
    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions") and isinstance(value, Mapping):
            copy[keyword] = {name: _mended(part) for name, part in value.items()}
        elif keyword in _COMBINERS:
            copy[keyword] = [_mended(branch) for branch in _listed(schema, keyword)]
        elif keyword in ("items", "additionalProperties"):
            copy[keyword] = _mended(value)
        elif keyword == "required" and value is None:  # As Go writes an empty list.
            del copy[keyword]
    if schema.get("type") == "array" or "array" in _listed(schema, "type"):
        copy.setdefault("items", {})
    return copy


def _plain(schema: JsonObject) -> JsonObject:
    if _REFUSED_AT_ROOT.isdisjoint(schema):
        return {**schema, "type": "object", "properties": schema.get("properties") or {}}
    shapes = _Shapes(schema)
    shape = shapes.of(schema)
    folded = {k: v for k, v in schema.items() if k not in _REFUSED_AT_ROOT and k not in _CLOSING}
    folded |= {"type": "object", "properties": shape.properties}
    if shape.required:
        folded["required"] = shape.required
    if notes := list(_notes(schema, shapes)):
        folded["description"] = " ".join([str(schema.get("description", "")), *notes]).strip()
    return _with_branches_kept(folded, schema)


class _Shapes:
    """Works out the shapes of one schema's parts. A part that is no valid schema says nothing."""

    def __init__(self, root: JsonObject) -> None:
        self._root = root
        self._referenced: dict[str, _Shape] = {}

    def of(self, schema: object) -> _Shape:
        if not isinstance(schema, Mapping):
            return _Shape()
        properties = schema.get("properties")
        required = [name for name in _listed(schema, "required") if isinstance(name, str)]
        parts = [_Shape(properties if isinstance(properties, Mapping) else {}, required)]
        if isinstance(reference := schema.get("$ref"), str):
            parts.append(self._of_reference(reference))
        parts += map(self.of, _listed(schema, "allOf"))
        for keyword in ("anyOf", "oneOf"):
            if choices := [self.of(branch) for branch in _listed(schema, keyword)]:
                parts.append(_any_of(choices))
        required = list(dict.fromkeys(name for part in parts for name in part.required))
        return _Shape(_properties(parts), required)

    def _of_reference(self, reference: str) -> _Shape:
        if reference not in self._referenced:
            self._referenced[reference] = _Shape()  # For a schema that leads back to itself.
            self._referenced[reference] = self.of(_target(self._root, reference))
        return self._referenced[reference]


def _any_of(choices: Sequence[_Shape]) -> _Shape:
    always = [name for name in choices[0].required if all(name in c.required for c in choices)]
    return _Shape(_properties(choices), always)


def _properties(shapes: Sequence[_Shape]) -> dict[str, Any]:
    """Each property of any shape. One that is defined in several ways may take any of them."""
    ways: dict[str, list[Any]] = {}
    for shape in shapes:
        for name, schema in shape.properties.items():
            if schema not in ways.setdefault(name, []):
                ways[name].append(schema)
    return {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in ways.items()}


def _notes(schema: JsonObject, shapes: _Shapes) -> Iterator[str]:
    """Say in words which arguments go together, since the folded schema cannot."""
    for keyword in ("anyOf", "oneOf"):
        sets = [", ".join(shapes.of(branch).required) for branch in _listed(schema, keyword)]
        distinct = [f"({names})" for names in dict.fromkeys(sets)]
        if len(distinct) > 1 and all(sets):
            yield f"Give one of these sets of arguments: {' or '.join(distinct)}."


def _with_branches_kept(folded: dict[str, Any], original: JsonObject) -> JsonObject:
    """A `$ref` may point into a branch that is gone. Such a branch moves to `$defs`."""
    kept: dict[str, Any] = {}

    def repointed(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [repointed(item) for item in value]
        if not isinstance(value, Mapping):
            return value
        copy = {key: repointed(item) for key, item in value.items()}
        if into := _INTO_BRANCH.match(str(value.get("$ref"))):
            name = f"root-{into[1]}-{into[2]}"
            copy["$ref"] = f"#/$defs/{name}{into.string[into.end() :]}"
            if name not in kept:
                kept[name] = {}  # The branch may point into itself.
                kept[name] = repointed(_target(original, into[0]) or {})
        return copy

    moved: dict[str, Any] = repointed(folded)
    if kept:
        others = moved.get("$defs")
        moved["$defs"] = {**others, **kept} if isinstance(others, Mapping) else kept
    return moved


def _target(root: JsonObject, reference: str) -> Any:
    """What a JSON Pointer into this same schema leads to, or None."""
    start, *steps = unquote(reference).split("/")
    value: Any = root if start == "#" else None
    try:
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            value = value[key] if isinstance(value, Mapping) else value[int(key)]
    except (LookupError, ValueError, TypeError):
        return None
    return value


def _listed(schema: JsonObject, keyword: str) -> Sequence[Any]:
    value = schema.get(keyword)
    return value if isinstance(value, list | tuple) else ()
