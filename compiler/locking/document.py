"""The lock's JSON: built from rows, printed for review, and replayed into rows again."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from tackroom.runtime.manifest.model import API, FORMAT, Manifest
from tackroom.runtime.manifest.references import find_references
from tackroom.runtime.values import FieldPath, JsonObject, format_path, parse_path

from ..origins import MISSING, Origin, Source, find_secrets, located, plain
from ..passes.outcome import Outcome
from ..passes.rows import Edit, EditError, Row, leaves
from ..passes.validate import reference_schema
from ..reading.bundle import Plugin
from ..reading.patch import is_late
from ..reading.policy import policy_to_json
from ..sources.inputs import Inputs

_WIDTH = 120
_encode = json.JSONEncoder(ensure_ascii=False).encode


def build_manifest(inputs: Inputs, outcome: Outcome, order: list[str]) -> Manifest:
    used = {row.plugin for row in outcome.rows.values()}
    return Manifest.seal(
        {
            "format": FORMAT,
            "api": API,
            "name": inputs.name,
            "version": inputs.version,
            **inputs.extras,
            "bundles": [
                {
                    "name": b.name,
                    "version": b.version,
                    "source": b.source,
                    "digest": b.content.digest,
                }
                for b in inputs.bundles.values()
            ],
            "files": {"digest": inputs.content().digest, "paths": sorted(inputs.paths)},
            "layers": [
                {"name": layer.name, "file": layer.source.label}
                | ({"entries": _sorted(layer.entries)} if layer.is_late else {})
                for layer in inputs.layers
            ],
            "plugins": {
                name: inputs.plugins[name].declaration()
                for name in sorted(inputs.plugins.keys() & used)
            },
            "rows": [_row(row, outcome, inputs.plugins) for row in outcome.rows.values()],
            "removed": [_row(row, outcome, {}) for row in outcome.removed.values()],
            "boot_order": order,
            "policy": {**policy_to_json(inputs.rules), "files": sorted(inputs.policy_files)},
        }
    )


def _row(row: Row, outcome: Outcome, plugins: Mapping[str, Plugin]) -> JsonObject:
    locked = {
        "id": row.id,
        "parent": row.parent.id if row.parent else None,
        "plugin": row.plugin,
        "disabled": bool(row.disabled_by),
        "config": _sorted(row.config),
        "bindings": outcome.bindings.get(row.id, {}),
    }
    if plugin := plugins.get(row.plugin or ""):
        schemas = {
            format_path(("config", *path)): plain(reference_schema(plugin, path))
            for path, _ in find_references(row.config)
        }
        locked |= {"reference_schemas": schemas} if schemas else {}
    fields = {format_path(path): _place(at) for path, _, at in fields_of(row)}
    locked["provenance"] = {
        "introduced_by": _place(row.introduced),
        "fields": dict(sorted(fields.items())),
        "edits": [_edit(edit) for edit in row.edits],
    }
    return locked


def fields_of(row: Row) -> Iterator[tuple[FieldPath, Any, Origin]]:
    """Each innermost field of a row, with the origin of its final value."""
    for key, value in row.fields.items():
        if value != {}:
            yield from leaves(value, (key,), row.fields.at[key])


def _edit(edit: Edit) -> JsonObject:
    field = {"field": format_path(edit.path)} if edit.path else {}
    value = {} if edit.value is MISSING else {"value": _sorted(edit.value)}
    return {**_place(edit.origin), "op": edit.op, **field, **value}


def _place(origin: Origin) -> JsonObject:
    return {"layer": origin.layer, "file": origin.source.label}


def _sorted(value: Any) -> Any:
    """Plain JSON with sorted keys. Their order is not digested, so nothing may rest on it."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else plain(value)


def secrets_of(rows: Mapping[str, Row]) -> dict[tuple[str, str], str]:
    """The literal credentials that the manifest masks, by row and field."""
    return {
        (row.id, format_path(path)): text
        for row in rows.values()
        for path, text in find_secrets(row.config, ("config",))
    }


def lock_text(manifest: Manifest) -> str:
    """Indented JSON, in which whatever fits on a line keeps to one, so that diffs stay short."""

    def render(value: Any, indent: str, room: int) -> str:
        if not value or not isinstance(value, dict | list):
            return _encode(value)
        if len(value) < 20 and indent and _fits(value, room) >= 0:
            return _encode(value)
        inner = indent + "  "
        if isinstance(value, list):
            lines = [inner + render(item, inner, _WIDTH - len(inner)) for item in value]
            return "[\n" + ",\n".join(lines) + f"\n{indent}]"
        heads = ((f"{inner}{_encode(key)}: ", key, item) for key, item in value.items())
        lines = [
            head + render(v, inner, 0 if k == "config" else _WIDTH - len(head))
            for head, k, v in heads
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"

    return render(manifest.document, "", 0) + "\n"


def _fits(value: Any, room: int) -> int:
    """Roughly the room left after a value. Scalars count alike, so a new value keeps the layout."""
    if not isinstance(value, dict | list):
        return room - 12
    for key in value:
        if (
            room := _fits(value[key], room - len(key) - 4)
            if isinstance(value, dict)
            else _fits(key, room)
        ) < 0:
            break
    return room


def outcome_of(manifest: Manifest, *, late: bool = True) -> Outcome:
    """Replay a lock's edits into rows, which know their layers and files but no lines.

    Without `late`, the edits of home and CLI layers are left out.
    """
    sources: dict[tuple[str, str], Source] = {}
    rows: dict[str, Row] = {}
    removed: dict[str, Row] = {}
    document = manifest.document
    for locked in (*document["rows"], *document["removed"]):
        row = Row(locked["id"], rows.get(locked["parent"]))
        for edit in locked["provenance"]["edits"]:
            place = edit["layer"], edit["file"]
            origin = Origin(sources.setdefault(place, Source(*place)))
            path = parse_path(edit["field"]) if "field" in edit else ()
            value = located(edit["value"], origin) if "value" in edit else MISSING
            unneeded = edit["op"] == "default" and not (row.edits and row.get(path)[0] is MISSING)
            if late or not (is_late(origin.layer) or unneeded):
                with contextlib.suppress(EditError):  # Only a default for a left-out edit fails.
                    row.apply(Edit(edit["op"], origin, path, value))
        if row.edits:
            (removed if row.removed else rows)[row.id] = row
            if row.parent and not row.removed:
                row.parent.children[row.id] = row
    return Outcome(rows, removed, {row["id"]: row["bindings"] for row in document["rows"]})
