"""Schema defaults enter a row as edits, so that they have an origin like any other value."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.credentials import could_be_secret, is_credential
from tackroom.runtime.values import FieldPath, format_path

from ..model.values import MISSING, Map, Secret, Seq
from ..reading.bundle import Plugin
from ..reading.config_schema import facets, flatten, parts, schema_at
from ..reading.yaml12 import MAX_DEPTH
from .rows import Edit, EditError, Row

_MAX_DEFAULTS = 10_000


def fill_defaults(row: Row, plugin: Plugin) -> None:
    """Give every absent key its default, in each mapping that the config has.

    Raises `EditError` if the defaults multiply without reasonable end.
    """
    root, budget = plugin.schema, len(row.edits) + _MAX_DEFAULTS

    def fill(schema: Any, path: FieldPath, filling: frozenset[int]) -> None:
        if len(row.edits) > budget or len(path) > MAX_DEPTH:
            message = f"the defaults of {plugin.name} expand past {_MAX_DEFAULTS:,} values"
            raise EditError(plugin.origin, message, "nest fewer defaults in one another")
        for facet in _certain_facets(schema, root):
            value = row.get(path)[0]
            absent = [
                key
                for key in facet.get("properties", ())
                if isinstance(value, Map) and key not in value
            ]
            # `filling` stops a recursive schema whose default holds itself.
            for key in absent:
                if id(inner := facet["properties"][key]) not in filling:
                    _put(row, inner, plugin, (*path, key))
            value = row.get(path)[0]
            steps: Any = value.items() if isinstance(value, Map) else enumerate(value)
            for step, item in list(steps):
                for inner in parts(facet, step) if isinstance(item, Map | Seq) else ():
                    fill(inner, (*path, step), filling | {id(inner)} if step in absent else filling)

    fill(root, ("config",), frozenset())


def _certain_facets(schema: Any, root: Any) -> Iterator[Any]:
    """Those that surely apply to a mapping or a list. Of "this or null", that is "this"."""
    for facet in facets(schema, root):
        yield facet
        choices = facet.get("anyOf") or facet.get("oneOf") or ()
        others = [c for c in choices if flatten(c, root).get("type") != "null"]
        yield from facets(others[0], root) if len(others) == 1 else ()


def seed_defaults(row: Row, plugin: Plugin, path: FieldPath) -> None:
    """Fill in the absent defaults along one path in the config, unless they are empty."""
    for depth in range(1, len(path) + 1):
        holder, _ = row.get(("config", *path[: depth - 1]))
        if isinstance(holder, Map) and path[depth - 1] not in holder:
            schema = schema_at(plugin.schema, path[:depth])
            if flatten(schema, plugin.schema).get("default"):
                _put(row, schema, plugin, ("config", *path[:depth]))


def _put(row: Row, schema: Any, plugin: Plugin, path: FieldPath) -> bool:
    for facet in facets(schema, plugin.schema):
        if "default" in facet and row.get(path)[0] is MISSING:
            value = facet["default"]
            if isinstance(value, str) and _is_secret(value, plugin, path):
                value = Secret(value)
            row.apply(Edit("default", facet.at["default"], path, value))
            return True
    return False


def _is_secret(text: str, plugin: Plugin, path: FieldPath) -> bool:
    if text in plugin.origin.source.vouched:
        return False
    is_declared = format_path(path[1:]) in plugin.locked.credentials
    return (is_declared and could_be_secret(text)) or is_credential(str(path[-1]), text)
