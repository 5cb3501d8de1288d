"""Makes a lock of what a compile has read and worked out."""

from collections.abc import Mapping, Sequence
from typing import Any

from tackroom.runtime.manifest.model import API
from tackroom.runtime.values import format_path

from ..model.layers import Layer
from ..model.lock import (
    Author,
    Lock,
    LockBody,
    LockedBundle,
    LockedEdit,
    LockedFiles,
    LockedLayer,
    LockedRow,
    Provenance,
    RecordedTools,
)
from ..model.origins import Origin
from ..model.stages import MACHINE_POLICY
from ..model.values import find_references, plain
from ..passes.outcome import Outcome
from ..passes.rows import Edit, Row, fields_of
from ..passes.validate import reference_schema
from ..reading.bundle import Plugin
from ..reading.locked_rules import lock_policy
from ..sources.inputs import Inputs
from .document import seal


def build_lock(inputs: Inputs, outcome: Outcome, boot_order: Sequence[str]) -> Lock:
    used = inputs.plugins.keys() & {name for row in outcome.every_row for name in row.plugins_ever}
    own_rules = [rule for rule in inputs.rules if rule.origin.layer != MACHINE_POLICY]
    askers = inputs.askers
    body = LockBody(
        api=API,
        name=inputs.name,
        version=inputs.version,
        extras=inputs.extras,
        bundles=tuple(
            LockedBundle(name, each.version, each.source, each.content.digest, askers.get(name, ()))
            for name, each in inputs.bundles.items()
        ),
        files=LockedFiles(inputs.content().digest, tuple(sorted(inputs.paths))),
        layers=(*inputs.locked_layers, *map(lock_layer, inputs.layers)),
        plugins={name: inputs.plugins[name].locked for name in sorted(used)},
        rows=tuple(_row(row, outcome, inputs.plugins) for row in outcome.rows.values()),
        removed=tuple(_row(row, outcome, {}) for row in outcome.removed.values()),
        boot_order=tuple(boot_order),
        policy=lock_policy(own_rules, inputs.stated),
        ancestors=tuple(inputs.ancestors),
        accept=tuple(acceptance.locked() for acceptance in inputs.accept),
        python=inputs.python,
        programs=inputs.programs,
        tools=_tools(inputs.tools, outcome),
    )
    return seal(body)


def _tools(recorded: RecordedTools | None, outcome: Outcome) -> RecordedTools | None:
    """Without the rows that are gone, which the file names until the next probe."""
    if recorded is None:
        return None
    return {row: _sorted(recorded[row]) for row in sorted(recorded) if row in outcome.rows}


def lock_layer(layer: Layer) -> LockedLayer:
    entries = _sorted(layer.entries) if layer.is_late else None
    return LockedLayer(layer.name, layer.source.label, entries)


def _row(row: Row, outcome: Outcome, plugins: Mapping[str, Plugin]) -> LockedRow:
    schemas = {}
    if plugin := plugins.get(row.plugin or ""):
        for path, _ in find_references(row.config):
            schemas[format_path(("config", *path))] = plain(reference_schema(plugin, path))
    fields = {format_path(path): _author(origin) for path, _, origin in fields_of(row)}
    return LockedRow(
        id=row.id,
        parent=row.group_id,
        plugin=row.plugin,
        disabled=bool(row.disabled_by),
        config=_sorted(row.config),
        bindings=outcome.bindings.get(row.id, {}),
        reference_schemas=schemas,
        provenance=Provenance(
            introduced_by=_author(row.introduced),
            fields=dict(sorted(fields.items())),
            edits=tuple(map(_edit, row.edits)),
        ),
    )


def _edit(edit: Edit) -> LockedEdit:
    field = format_path(edit.path) if edit.path else None
    return LockedEdit(*_author(edit.origin), edit.op, field, _sorted(edit.value))


def _author(origin: Origin) -> Author:
    return Author(origin.layer, origin.source.label)


def _sorted(value: Any) -> Any:
    """Plain JSON with sorted keys. Their order is not digested, so nothing may rest on it."""
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else plain(value)
