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


def lacks_row(rule: Rule, outcome: Outcome, *, is_abstract: bool) -> Iterator[Diagnostic]:
    """Judge a rule whose row is not there. With a `?`, only a likely slip is reported."""
    message = f"`{rule.kind}` names the row {rule.row!r}, which the profile lacks"
    if not set(rule.row).isdisjoint("*?"):
        hint = "a row's id takes no wildcard: name each row"
        yield Diagnostic("POLICY_VIOLATION", message, rule.origin, hint)
    elif rule.kind == "require" and "." in rule.row:
        hint = "`require` takes whole rows: hold a field with `equals` or `seal`"
        yield Diagnostic("POLICY_VIOLATION", message, rule.origin, hint)
    elif not rule.optional and not is_abstract:
        otherwise = (
            f"insert the row; or, if it need not be there, write `{rule.row}?` in the policy"
        )
        hint = suggest(rule.row, outcome.rows, otherwise)
        yield Diagnostic("POLICY_VIOLATION", message, rule.origin, hint)
    elif meant := next((row for row in outcome.rows if _is_slip(rule.row, row)), None):
        hint = f"did you mean {meant!r}?"
        yield Diagnostic("UNKNOWN_KEY", message, rule.origin, hint, severity="warning")


def lacks_excepted(rules: Iterable[Rule], outcome: Outcome) -> Iterator[Diagnostic]:
    """Judge each absent row of a `deny.except` as if it had a `?`."""
    excepted = {
        (rule.origin.source, name): Rule("deny.except", rule.origin, name, optional=True)
        for rule in rules
        for name in rule.spared
        if not rule.row and not outcome.find(name)
    }
    for rule in excepted.values():
        yield from lacks_row(rule, outcome, is_abstract=False)


def _is_slip(written: str, meant: str) -> bool:
    """Whether they differ only in case, by two swapped letters, or by one letter more or less.

    This is far stricter than `nearest`, since ids such as `tool-web` and `tool-read` are alike.
    """
    shorter, longer = sorted((written.lower(), meant.lower()), key=len)
    if len(shorter) == len(longer):
        apart = [(one, other) for one, other in zip(shorter, longer, strict=True) if one != other]
        return not apart or (
            len(apart) == 2 and apart[0] == apart[1][::-1] and apart[0][0].isalpha()
        )
    return any(
        char.isalpha() and longer[:index] + longer[index + 1 :] == shorter
        for index, char in enumerate(longer)
    )


def aimless(rule: Rule, row: Row, plugins: Mapping[str, Plugin]) -> Iterator[Diagnostic]:
    """Report each field of a rule that its row cannot have, since naming it has no effect."""
    if row.removed:
        return
    plugin = plugins.get(row.plugin or "")
    if mistake := _no_such_field(rule, row, plugin):
        yield mistake
    for path in rule.spared_paths:
        if mistake := _no_such_field(rule._replace(path=path), row, plugin):
            yield mistake
        elif rule.path and not _spares_part(path, rule.path):
            message = f"`except` names {format_path(path)}, which is no part of {rule.field}"
            hint = "name a field inside the sealed one, or seal the whole row"
            yield Diagnostic("INVALID_VALUE", message, rule.origin, hint)


def _spares_part(spared: FieldPath, sealed: FieldPath) -> bool:
    """A seal on any field also holds its row's plugin, switch and bindings."""
    return spared[0] != "config" or (len(spared) > len(sealed) and overlap(spared, sealed))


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
    root = plugin.validator.schema
    if rule.path[0] == "config":
        if schema_at(root, rule.path[1:]) is not None or _is_free(root, rule.path[1:]):
            return None
        known = declared(schema_at(root, rule.path[1:-1]), root)
    elif str(rule.path[0]) in known:
        return None
    message = f"`{rule.kind}` names {rule.field}, but {plugin.name} has no such field"
    hint = suggest(rule.path[-1], known, f"write {rule.row}.config.KEY")
    if rule.path[0] in declared(root, root):
        hint = f"put `config.` before {format_path(rule.path)}"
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
