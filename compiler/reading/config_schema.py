"""What the compiler reads out of a plugin's config schema, besides validity."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from tackroom.runtime.values import FieldPath, JsonObject

_OPENERS = {"additionalProperties", "unevaluatedProperties"}
_BRANCHES = ("allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas")


def resolve(pointer: str, root: Any) -> Any:
    """Follow a `$ref` within one schema. Gives None if it leads to no schema."""
    if not pointer.startswith("#"):
        return None
    if pointer[1:2] not in ("", "/"):
        return next(_anchored(root, pointer[1:]), None)
    for step in unquote(pointer).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(root, list):
            root = {str(index): item for index, item in enumerate(root)}
        root = root.get(key) if isinstance(root, dict) else None
    return root if isinstance(root, dict | bool) else None


def _anchored(value: Any, name: str) -> Iterator[Any]:
    if isinstance(value, dict) and name in (value.get("$anchor"), value.get("$dynamicAnchor")):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _anchored(item, name)


def facets(schema: Any, root: JsonObject, branches: tuple[str, ...] = ("allOf",)) -> Iterator[Any]:
    """A schema, and those that apply to the same value through `$ref` and some combinators."""
    waiting, seen = [schema], set()
    while waiting:
        if isinstance(facet := waiting.pop(0), dict) and id(facet) not in seen:
            seen.add(id(facet))
            yield facet
            if isinstance(facet.get("$ref"), str):
                waiting.append(resolve(facet["$ref"], root))
            for keyword in branches:
                more = facet.get(keyword)
                more = list(more.values()) if more and keyword == "dependentSchemas" else more
                waiting += more if isinstance(more, list) else [more]


def declared(schema: Any, root: JsonObject) -> dict[str, Any]:
    """The keys that a schema names, in any branch, each with its own schema."""
    found = facets(schema, root, _BRANCHES)
    return {key: inner for facet in found for key, inner in facet.get("properties", {}).items()}


def schema_at(root: JsonObject, path: FieldPath) -> Any:
    """The schema of the value at a path, or None if nothing describes it."""
    schema: Any = root
    for step in path:
        found = [part for facet in facets(schema, root, _BRANCHES) for part in parts(facet, step)]
        if not (found := [part for part in found if part is not False]):
            return None
        typed = [part for part in found if part is not True] or found
        schema = typed[0] if len(typed) == 1 else {"anyOf": typed}
    return schema


def parts(facet: JsonObject, step: str | int) -> list[Any]:
    """The schemas that one facet gives to a key or an index."""
    if isinstance(step, int):
        first = facet.get("prefixItems", [])
        return first[step : step + 1] or ([facet["items"]] if "items" in facet else [])
    patterns = facet.get("patternProperties", {})
    found = [inner for pattern, inner in patterns.items() if re.search(pattern, step)]
    if step in facet.get("properties", ()):
        return [facet["properties"][step], *found]
    return found or ([facet["additionalProperties"]] if "additionalProperties" in facet else [])


def flatten(schema: Any, root: JsonObject) -> dict[str, Any]:
    """The keywords of a schema and of what it refers to, as one mapping."""
    merged: dict[str, Any] = {}
    for facet in facets(schema, root):
        merged = facet | merged
    return {key: rule for key, rule in merged.items() if key not in ("$ref", "allOf")}


def closed(root: JsonObject) -> dict[str, Any]:
    """Make unknown keys errors wherever a schema lists keys and is silent about the others."""

    def close(schema: Any, whole_value: bool) -> Any:
        if not isinstance(schema, dict):
            return schema
        new = dict(schema)
        for keyword, inner in schema.items():
            if keyword in (
                "properties",
                "patternProperties",
                "dependentSchemas",
                "$defs",
                "definitions",
            ):
                applies = keyword.endswith("roperties")
                new[keyword] = {key: close(item, applies) for key, item in inner.items()}
            elif keyword in ("items", "prefixItems", "additionalProperties", *_BRANCHES):
                applies = keyword not in _BRANCHES
                many = isinstance(inner, list)
                new[keyword] = [close(i, applies) for i in inner] if many else close(inner, applies)
        every = list(facets(schema, root, _BRANCHES))
        silent = not any(_OPENERS & facet.keys() for facet in every)
        if whole_value and silent and (schema is root or declared(schema, root)):
            new["unevaluatedProperties" if len(every) > 1 else "additionalProperties"] = False
        return new

    result: dict[str, Any] = close(root, True)
    result.pop("$schema", None)
    return result
