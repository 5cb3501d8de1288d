"""Rules that do not hold what their author meant."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from tackroom.runtime.values import FieldPath, format_path

from ...model.diagnostics import Diagnostic, Related, suggest
from ...model.stages import Stage
from ...model.values import MISSING
from ...reading.bundle import Plugin
from ...reading.config_schema import declared, schema_at
from ...reading.policy import Rule
from ...reading.shapes import shown
from ..features import overlap
from ..outcome import Outcome
from ..rows import Change, Row, fields_of, leaves


def lacks_row(rule: Rule, outcome: Outcome) -> Diagnostic:
    message = f"`{rule.kind}` names the row {rule.row!r}, which the profile lacks"
    otherwise = f"insert the row; or, if it need not be there, write `{rule.row}?` in the policy"
    hint = suggest(rule.row, outcome.rows, otherwise)
    return Diagnostic("POLICY_VIOLATION", message, rule.origin, hint)


def aimless(rule: Rule, row: Row, plugins: Mapping[str, Plugin]) -> Iterator[Diagnostic]:
    """Report each field of a rule that its row cannot have, since naming it has no effect."""
    for path in () if row.removed else (rule.path, *rule.spared_paths):
        if mistake := _no_such_field(rule._replace(path=path), row, plugins.get(row.plugin or "")):
            yield mistake


def _no_such_field(rule: Rule, row: Row, plugin: Plugin | None) -> Diagnostic | None:
    if not rule.path or row.get(rule.path)[0] is not MISSING or rule.path == ("disabled",):
        return None
    if not plugin:  # Without a schema, an unset field cannot be told from a misspelt one.
        holder = row.get(rule.path[:-1])[0]
        hint = suggest(rule.path[-1], holder if isinstance(holder, dict) else (), "name its parent")
        message = f"`{rule.kind}` names {rule.field}, which no layer sets"
        return (
            Diagnostic("UNKNOWN_KEY", message, rule.origin, hint) if rule.kind == "seal" else None
        )
    known: Iterable[str] = ("config", "name", "disabled", "bind")
    if rule.path[0] == "config":
        root = plugin.validator.schema
        if schema_at(root, rule.path[1:]) is not None or _is_free(root, rule.path[1:]):
            return None
        known = declared(schema_at(root, rule.path[1:-1]), root)
    elif str(rule.path[0]) in known:
        return None
    message = f"`{rule.kind}` names {rule.field}, but {plugin.name} has no such field"
    hint = suggest(rule.path[-1], known, f"write {rule.row}.config.KEY")
    return Diagnostic("UNKNOWN_KEY", message, rule.origin, hint)


def _is_free(root: Any, path: FieldPath) -> bool:
    """Whether a path leads into a mapping that takes any key."""
    for depth in range(len(path) - 1, -1, -1):
        if (schema := schema_at(root, path[:depth])) is not None:
            return schema is True or (
                schema.get("type", "object") == "object"
                and schema.get("additionalProperties", schema.get("unevaluatedProperties"))
                is not False
            )
    return False


def sealed_by_bundle(
    rule: Rule, row: Row, shipped: Collection[str], asserted: Collection[tuple[str, FieldPath]]
) -> Iterator[Diagnostic]:
    """Warn of each sealed value that a bundle wrote into a row of another layer.

    `row` is as the seal found it. `shipped` are the layers of the shipped bundles, and `asserted`
    the fields whose values a policy states.
    """
    for member in row.walk() if not rule.path else [row]:
        owners = {member.edits[0].origin.layer, *shipped}
        origins = (edit.origin for edit in member.edits if edit.op != "default")
        strangers = {at.layer for at in origins if at.stage is Stage.BUNDLE} - owners
        for path, change in _last_changes(member, rule.path) if strangers else ():
            is_stated = any((member.id, path[:end]) in asserted for end in range(len(path) + 1))
            is_spared = member is row and any(path[: len(s)] == s for s in rule.spared_paths)
            if change.origin.layer in strangers and not is_stated and not is_spared:
                field = format_path((member.id, *path))
                value = shown(member.get(path)[0])
                message = f"{field} is sealed as {value}, which {change.origin.layer} chose"
                hint = "state the value that you mean in the profile's patch"
                related = [Related("the rule", rule.origin)]
                yield Diagnostic(
                    "SEALED_BY_BUNDLE", message, change.origin, hint, related, "warning"
                ).about(member.id)


def _last_changes(row: Row, sealed: FieldPath) -> Iterator[tuple[FieldPath, Change]]:
    """Each field under a seal that an entry set or deleted, with the last such change."""
    written = [edit for edit in row.edits if edit.op != "default"]
    ever = [path for edit in written for path, _, _ in leaves(edit.value, edit.path, edit.origin)]
    gone_or_default = [path for path in ever if len(path) > 1 and not _is_written(row, path)]
    paths = [*(path for path, _, _ in fields_of(row)), *gone_or_default]
    for path in dict.fromkeys([("name",)] if row.removed else paths):
        if overlap(path, sealed) or path in (("name",), ("disabled",)):
            changes = [change for change in row.history(path) if change.op != "default"]
            yield from ((path, change) for change in changes[-1:])


def _is_written(row: Row, path: FieldPath) -> bool:
    value, origin = row.get(path)
    defaults = (edit.origin for edit in row.edits if edit.op == "default")
    return value is not MISSING and not any(at is origin for at in defaults)
