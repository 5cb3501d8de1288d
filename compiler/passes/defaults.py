"""Schema defaults enter a row as edits, so that they have an origin like any other value."""

from typing import Any

from tackroom.runtime.values import FieldPath

from ..origins import MISSING, Map, Secret, Seq
from ..reading.bundle import Plugin
from ..reading.config_schema import facets, flatten, schema_at
from ..reading.credentials import is_credential
from ..reading.yaml12 import MAX_DEPTH
from .rows import Edit, Row


def fill_defaults(row: Row, plugin: Plugin) -> None:
    """Give every absent key its default, in each mapping that the config has."""
    root = plugin.schema

    def fill(schema: Any, value: Any, path: FieldPath, filling: frozenset[int]) -> None:
        for facet in facets(schema, root) if len(path) < MAX_DEPTH else ():
            if isinstance(value, Seq) and "items" in facet:
                for index, item in enumerate(value):
                    if isinstance(item, Map | Seq):
                        fill(facet["items"], item, (*path, index), filling)
            elif isinstance(value, Map):
                known = facet.get("properties", {})
                for key, inner in known.items():
                    if key in value:
                        if isinstance(value[key], Map | Seq):
                            fill(inner, value[key], (*path, key), filling)
                    # `filling` stops a recursive schema whose default holds itself.
                    elif id(inner) not in filling and _put(row, inner, root, (*path, key)):
                        value = row.get(path)[0]
                        fill(inner, value[key], (*path, key), filling | {id(inner)})
                if isinstance(rest := facet.get("additionalProperties"), Map):
                    for key in [key for key in value if key not in known]:
                        fill(rest, value[key], (*path, key), filling)

    fill(root, row.config, ("config",), frozenset())


def seed_defaults(row: Row, plugin: Plugin, path: FieldPath) -> None:
    """Fill in the absent defaults along one path in the config, unless they are empty."""
    for depth in range(1, len(path) + 1):
        holder, _ = row.get(("config", *path[: depth - 1]))
        if isinstance(holder, Map) and path[depth - 1] not in holder:
            schema = schema_at(plugin.schema, path[:depth])
            if flatten(schema, plugin.schema).get("default"):
                _put(row, schema, plugin.schema, ("config", *path[:depth]))


def _put(row: Row, schema: Any, root: Any, path: FieldPath) -> bool:
    for facet in facets(schema, root):
        if "default" in facet and row.get(path)[0] is MISSING:
            value = facet["default"]
            if isinstance(value, str) and is_credential(str(path[-1]), value):
                value = Secret(value)
            row.apply(Edit("default", facet.at["default"], path, value))
            return True
    return False
