"""The lock's JSON. This is the one place where it becomes typed values, and they become it."""

from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import FORMAT, Manifest
from tackroom.runtime.values import JsonObject

from ..model.lock import (
    Lock,
    LockBody,
    LockedBundle,
    LockedEdit,
    LockedPolicy,
    LockedRow,
)
from ..model.packages import Environment
from ..model.sources import Source
from ..model.values import MISSING
from ..reading.sources import locked_source

if TYPE_CHECKING:
    import cattrs

T = TypeVar("T")
REWRITE = "restore it from version control, or run `tackroom lock` to write it again"


def lock_of(manifest: Manifest, name: str = "the lock") -> Lock:
    """Type a manifest's JSON. Raises `INVALID_LOCK` if it does not have a lock's shape."""
    from cattrs import BaseValidationError

    from tackroom.runtime.structuring import misfits

    fields: dict[str, Any] = {"extras": {}}
    for key, value in manifest.document.items():
        if key in LockBody._fields and key != "extras":
            fields[key] = value
        elif key not in ("format", "digest"):
            fields["extras"][key] = value
    try:
        return Lock(_converter().structure(fields, LockBody), manifest)
    except BaseValidationError as error:
        message = f"{name} is not a tackroom lock: {next(misfits(error))}"
        raise TackroomError("INVALID_LOCK", message, REWRITE) from None


def record_of(fields: Any, kind: type[T]) -> T:
    """Type one part of a lock's JSON. Raises `ValueError` if it is malformed."""
    from cattrs import BaseValidationError

    try:
        return _converter().structure(fields, kind)
    except BaseValidationError as error:
        raise ValueError(f"it is not a {kind.__name__}") from error


@cache
def _converter() -> "cattrs.Converter":
    """Made at first use: importing cattrs takes longer than a compile, which needs none of it."""
    from tackroom.runtime.structuring import strict_converter

    converter = strict_converter()
    converter.register_structure_hook(
        Source, lambda fields, _: locked_source(converter.structure(fields, dict[str, str]))
    )
    return converter


def seal(body: LockBody) -> Lock:
    """Give a lock its JSON and its digest. Keys keep this order, and some are left out if empty."""
    document = {
        "format": FORMAT,
        "api": body.api,
        "name": body.name,
        "version": body.version,
        **body.extras,
        **_unless_empty(ancestors=[record_json(ancestor) for ancestor in body.ancestors]),
        "bundles": [bundle_json(bundle) for bundle in body.bundles],
        "files": {"digest": body.files.digest, "paths": list(body.files.paths)},
        "layers": [record_json(layer) for layer in body.layers],
        "plugins": {name: record_json(plugin) for name, plugin in body.plugins.items()},
        "rows": [_row_json(row) for row in body.rows],
        "removed": [_row_json(row) for row in body.removed],
        "boot_order": list(body.boot_order),
        "policy": policy_json(body.policy)
        | _unless_empty(stated=[record_json(stated) for stated in body.policy.stated]),
        **_unless_empty(accept=[record_json(acceptance) for acceptance in body.accept]),
    }
    if body.tools is not None:
        document["tools"] = body.tools
    if body.python:
        document["python"] = environment_json(body.python)
    if body.programs:
        document["programs"] = {spec: environment_json(e) for spec, e in body.programs.items()}
    return Lock(body, Manifest.seal(document))


def bundle_json(bundle: LockedBundle) -> JsonObject:
    askers = [record_json(asker) for asker in bundle.asked_by]
    return record_json(bundle) | _unless_empty(asked_by=askers)


def environment_json(environment: Environment) -> JsonObject:
    packages = [record_json(package) for package in environment.packages]
    return record_json(environment) | {"packages": packages}


def policy_json(policy: LockedPolicy) -> dict[str, Any]:
    """The rules by kind, without `stated`."""
    lists = record_json(policy._replace(stated=()))
    for kind in lists.keys() & {"equals", "one_of"}:
        lists[kind] = [assertion._asdict() for assertion in lists[kind]]
    return lists


def record_json(record: Any) -> dict[str, Any]:
    """One of the lock's named tuples, without the fields that have their defaults."""
    defaults, fields = record._field_defaults, {}
    for key, value in record._asdict().items():
        if key in defaults and value == defaults[key]:
            continue
        if isinstance(value, Source):
            value = value.to_json()
        fields[key] = list(value) if isinstance(value, tuple) else value
    return fields


def _unless_empty(**lists: list[Any]) -> dict[str, list[Any]]:
    return {key: items for key, items in lists.items() if items}


def _row_json(row: LockedRow) -> JsonObject:
    fields = {
        "id": row.id,
        "parent": row.parent,
        "plugin": row.plugin,
        "disabled": row.disabled,
        "config": row.config,
        "bindings": row.bindings,
    }
    if row.reference_schemas:
        fields["reference_schemas"] = row.reference_schemas
    fields["provenance"] = {
        "introduced_by": row.provenance.introduced_by._asdict(),
        "fields": {field: author._asdict() for field, author in row.provenance.fields.items()},
        "edits": [_edit_json(edit) for edit in row.provenance.edits],
    }
    return fields


def _edit_json(edit: LockedEdit) -> JsonObject:
    fields = edit._asdict()
    if edit.field is None:
        del fields["field"]
    if edit.value is MISSING:
        del fields["value"]
    return fields
