"""A JSON Schema for one profile's patches, with its row ids and its plugins' configs."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tackroom.runtime.values import JsonObject

from ..model.diagnostics import CompileError
from ..model.values import plain
from ..passes.rows import Row
from ..project import Project
from ..reading.bundle import Plugin
from ..reading.shapes import SCHEMAS, file_schema
from ..sources.files import write_atomically
from .scaffold import SCHEMA_FOLDER

_REFERENCE = {
    "type": "object",
    "anyOf": [
        {"required": [kind]} for kind in ("$env", "$home", "$cwd", "$path", "$file", "$join")
    ],
}


def patch_schema(project: Project) -> JsonObject:
    """A fault in a patch is no obstacle, since the schema helps to mend it."""
    compiled = project.reopened(use_home=False).attempt()
    if not compiled.inputs.complete:
        raise CompileError(compiled.diagnostics)
    return schema_of(compiled.outcome.rows, compiled.inputs.plugins)


def write_schemas(root: Path, for_patches: JsonObject) -> None:
    folder = root / SCHEMA_FOLDER
    write_atomically(folder / "patch.schema.json", json.dumps(for_patches).encode())
    write_atomically(folder / "profile.schema.json", (SCHEMAS / "profile.schema.json").read_bytes())


def schema_of(rows: Mapping[str, Row], plugins: Mapping[str, Plugin]) -> JsonObject:
    schema: Any = copy.deepcopy(file_schema("patch").schema)
    definitions = schema["$defs"] | {"reference": _REFERENCE}
    entry, row = definitions["entry"], definitions["row"]
    for holder, key in ((entry, "name"), (entry, "use"), (row, "name")):
        holder["properties"][key]["enum"] = sorted(plugins)
    optional = {"required": ["optional"], "properties": {"optional": {"const": True}}}
    entry["allOf"] = [{"if": optional, "else": {"properties": {"id": {"enum": list(rows)}}}}]
    row["allOf"] = []
    for name, plugin in plugins.items():
        whole, part = (f"{name.replace('/', '.')}.{form}" for form in ("config", "merge"))
        definitions[whole] = _adapted(plain(plugin.validator.schema), whole, partial=False)
        definitions[part] = _adapted(plain(plugin.validator.schema), part, partial=True)
        config = {"config": {"$ref": f"#/$defs/{whole}"}}
        fields = {
            "properties": config
            | {op: {"$ref": f"#/$defs/{part}"} for op in ("merge", "drop", "append")}
        }
        row["allOf"].append({"if": _has("name", [name]), "then": {"properties": config}})
        entry["allOf"].append({"if": _has("use", [name]), "then": fields})
        if ids := [found.id for found in rows.values() if found.plugin == name]:
            entry["allOf"].append(
                {"if": _has("id", ids) | {"not": {"required": ["use"]}}, "then": fields}
            )
    row["allOf"] = row["allOf"] or [True]
    return {**schema, "$defs": definitions}


def _has(key: str, values: list[str]) -> dict[str, Any]:
    return {"required": [key], "properties": {key: {"enum": values}}}


def _adapted(schema: Any, home: str, *, partial: bool) -> Any:
    """Move a schema under `$defs`, and let a reference, or in a merge null, stand for any value."""
    if isinstance(schema, list):
        return [_adapted(item, home, partial=partial) for item in schema]
    if not isinstance(schema, dict):
        return schema

    def value(inner: Any) -> Any:
        notes = {
            k: inner[k]
            for k in ("description", "default")
            if isinstance(inner, dict) and k in inner
        }
        choices = [_adapted(inner, home, partial=partial), {"$ref": "#/$defs/reference"}]
        if partial:
            choices.append({"type": "null"})
        return {**notes, "anyOf": choices}

    new: dict[str, Any] = {}
    for key, rule in schema.items():
        if key == "properties":
            new[key] = {name: value(inner) for name, inner in rule.items()}
        elif key in ("items", "additionalProperties") and isinstance(rule, dict):
            new[key] = value(rule)
        elif key == "$ref":
            new[key] = f"#/$defs/{home}{rule[1:]}"
        elif key in ("$defs", "definitions"):
            new[key] = {
                name: _adapted(inner, home, partial=partial) for name, inner in rule.items()
            }
        elif key != "$id" and not (partial and key == "required"):
            literal = key in ("default", "const", "enum", "examples")
            new[key] = rule if literal else _adapted(rule, home, partial=partial)
    return new
