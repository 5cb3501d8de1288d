"""Enforces policy on outcomes, not on operations, so that no route gets around it."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import FieldPath, first_difference, format_path

from ..model.diagnostics import Diagnostic, Related, suggest
from ..model.origins import Origin
from ..model.stages import is_late
from ..model.values import MISSING, find_references, is_changeable_at_boot
from ..reading.bundle import Plugin
from ..reading.config_schema import declared, schema_at
from ..reading.policy import Rule
from ..reading.shapes import describe
from .outcome import Outcome
from .rows import Row

GUARD_SERVICES = frozenset({"approval", "permissions", "sandbox"})
Breach = tuple[str, Origin]


def check_policy(
    rules: Iterable[Rule], final: Outcome, sealed: Outcome, plugins: Mapping[str, Plugin]
) -> Iterator[Diagnostic]:
    """`sealed` is the outcome once the profile's patch has applied, before home and CLI layers."""
    distinct: dict[object, Rule] = {}
    for rule in rules:
        distinct.setdefault(rule.meaning, rule)
    for rule in distinct.values():
        if rule.kind == "allow.plugins":
            breaches = _disallowed(rule, final)
        elif not rule.row:
            continue
        elif mistake := _mistake(rule, sealed if rule.kind == "seal" else final, plugins):
            yield mistake
            continue
        else:
            breaches = _breaches(rule, final, sealed, plugins)
        for message, origin in breaches:
            yield _violation(rule, message, origin)


def _violation(rule: Rule, message: str, origin: Origin) -> Diagnostic:
    hint = f"undo this in {origin.layer}, or have the policy's owner change `{rule.kind}`"
    if origin is rule.origin:
        hint = f"make the profile comply, or have the policy's owner change `{rule.kind}`"
    return Diagnostic("POLICY_VIOLATION", message, origin, hint, [Related("the rule", rule.origin)])


def check_source(rules: Iterable[Rule], url: str, listed: Origin | None) -> Iterator[Diagnostic]:
    for rule in rules:
        if rule.kind == "allow.sources" and not _allows_source(rule.value, url):
            yield _violation(rule, f"the source {url} is not allowed", listed or rule.origin)


def _allows_source(patterns: Sequence[str], url: str) -> bool:
    """Match host and path apart, so that a `*` in a host cannot reach into the path."""

    def parts(text: str) -> tuple[str, str]:
        scheme, separator, rest = text.partition("://")
        host, _, path = (rest if separator else text).partition("/")
        return f"{scheme if separator else ''}://{host}", path

    host, path = parts(url.replace("%2e", ".").replace("%2E", "."))
    path = posixpath.normpath(f"/{path}")[1:]
    return any(
        pattern == "*" or (fnmatchcase(host, hosts) and fnmatchcase(path, paths or "*"))
        for pattern in patterns
        for hosts, paths in [parts(pattern)]
    )


def _disallowed(rule: Rule, final: Outcome) -> Iterator[Breach]:
    for row in final.rows.values():
        if (
            row.plugin
            and not row.disabled_by
            and not any(fnmatchcase(row.plugin, p) for p in rule.value)
        ):
            yield f"the plugin {row.plugin} is not allowed", row.fields.at["name"].of_value()


def _mistake(rule: Rule, outcome: Outcome, plugins: Mapping[str, Plugin]) -> Diagnostic | None:
    """Report a rule that names no row or field, since it could never be broken."""
    if rule.row in outcome.removed:
        return None
    if not (row := outcome.rows.get(rule.row)):
        message = f"`{rule.kind}` names the row {rule.row!r}, which the profile lacks"
        hint = suggest(rule.row, outcome.rows, "insert the row, or change the policy")
        return Diagnostic("POLICY_VIOLATION", message, rule.origin, hint)
    plugin = plugins.get(row.plugin or "")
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


def _breaches(
    rule: Rule, final: Outcome, sealed: Outcome, plugins: Mapping[str, Plugin]
) -> Iterator[Breach]:
    says = {"seal": "is sealed", "require": "is required", "equals": "is asserted"}[rule.kind]
    row, before = final.rows.get(rule.row), sealed.rows.get(rule.row)
    if rule.kind == "seal" and not before:
        if row:
            yield f"{rule.field} {says} as removed, and it is inserted again", row.introduced
        return
    if not row:
        yield f"{rule.field} {says}, and its row is removed", _removal(final, rule.row)
        return
    found: Iterable[Breach]
    if final.is_shadowed(row.id):
        found = [("another row takes its id", row.introduced)]
    elif rule.kind == "seal" and before:
        found = _unsealed(rule.path, before, row, final, sealed)
    elif rule.kind == "require":
        found = _not_kept(row)
    else:
        found = _unequal(rule, row)
    offers = plugins[row.plugin].provides if row.plugin and row.plugin in plugins else ()
    for what, origin in [*found] or _bypassed(row, set(offers), final, sealed):
        yield f"{rule.field} {says}, and {what}", origin


def _removal(outcome: Outcome, row_id: str) -> Origin:
    return outcome.removed[row_id].edits[-1].origin


def _not_kept(row: Row) -> Iterator[Breach]:
    if off := row.disabled_by:
        yield f"{off.layer} disables it", off
    elif isinstance(row.fields.get("disabled"), Deferred):
        yield "an expression may disable it", row.fields.at["disabled"]
    if row.fields.get("name") != row.first_plugin:
        yield f"it is {row.plugin} instead of {row.first_plugin}", row.get(("name",))[1]


def _unequal(rule: Rule, row: Row) -> Iterator[Breach]:
    value = _value(row, rule.path)
    if first_difference(None if value is MISSING else value, rule.value) is not None:
        yield f"it is {_shown(value)}, not {describe(rule.value)}", _blame(row, rule.path)
    elif (off := row.disabled_by) and rule.path != ("disabled",):
        yield f"{off.layer} disables its row", off


def _unsealed(
    path: FieldPath, before: Row, row: Row, final: Outcome, sealed: Outcome
) -> Iterator[Breach]:
    old, new = _value(before, path), _value(row, path)
    for inner, reference in find_references(None if old is MISSING else old):
        if is_changeable_at_boot(reference):
            origin = before.get((*path, *inner))[1]
            yield f"it holds {describe(reference)}, which anyone can change at boot", origin
    if bool(before.disabled_by) != bool(row.disabled_by):
        origin = row.disabled_by or _enabled_at(row)
        yield f"{origin.layer} {'dis' if row.disabled_by else 'en'}ables its row", origin
    elif isinstance(flag := row.fields.get("disabled"), Deferred) and flag != before.fields.get(
        "disabled"
    ):
        yield "an expression may disable its row", row.fields.at["disabled"]
    elif before.plugin != row.plugin or before.is_group != row.is_group:
        yield f"its plugin becomes {row.plugin}", row.get(("name",))[1]
    elif (before.parent and before.parent.id) != (row.parent and row.parent.id):
        yield "its row moves to another group", row.introduced
    elif (inner_path := first_difference(old, new)) is not None:
        full = (*path, *inner_path)
        change = f"from {_shown(_value(before, full))} to {_shown(_value(row, full))}"
        origin = _blame(row, full)
        yield f"{origin.layer} changes {format_path(full)} {change}", origin
    elif _rewired(before, row, final, sealed):
        yield "its row is bound to other providers", _last_late_edit(final)
    elif not path:
        for name in {**before.children, **row.children}:
            if name not in before.children:
                yield f"{name!r} joins the group", row.children[name].introduced
            elif name not in row.children:
                moved = final.rows.get(name)
                yield f"{name!r} leaves it", moved.introduced if moved else _removal(final, name)
            else:
                yield from _unsealed((), before.children[name], row.children[name], final, sealed)


def _rewired(before: Row, row: Row, final: Outcome, sealed: Outcome) -> bool:
    """Other providers are fine only as the result of a change to the row's unsealed config."""
    if final.bindings.get(row.id) == sealed.bindings.get(row.id):
        return False
    return before.config == row.config or before.fields.get("bind") != row.fields.get("bind")


def _bypassed(row: Row, offers: set[str], final: Outcome, sealed: Outcome) -> Iterator[Breach]:
    """Report rows that were rebound from a guarded provider to another one.

    The profile's own patch may rebind most services. No layer may rebind a guard's.
    """
    served = {k for needs in sealed.bindings.values() for k, by in needs.items() if row.id in by}
    for consumer, needs in final.bindings.items() if not row.disabled_by else ():
        for key in sorted((served | (offers & GUARD_SERVICES)) & needs.keys()):
            earlier = sealed.bindings.get(consumer, {}).get(key, [row.id])
            if row.id not in needs[key] and (row.id in earlier or key in GUARD_SERVICES):
                value, origin = final.rows[consumer].get(("bind", key))
                if value is MISSING and not needs[key]:
                    continue  # Negotiation has failed, and says why.
                origin = final.rows[needs[key][0]].introduced if value is MISSING else origin
                yield f"{consumer!r} takes {key!r} from elsewhere", origin


def _value(row: Row, path: FieldPath) -> Any:
    value = row.get(path)[0]
    if not path:
        return {key: item for key, item in value.items() if item or key == "config"}
    return False if value is MISSING and path == ("disabled",) else value


def _shown(value: object) -> str:
    return "unset" if value is MISSING else describe(value)


def _blame(row: Row, path: FieldPath) -> Origin:
    """The last edit of a field that a person wrote, rather than the default that followed it."""
    changes = row.history(path)
    written = [change for change in changes if change.op != "default"] or changes
    return written[-1].origin if written else row.introduced


def _enabled_at(row: Row) -> Origin:
    origin = _blame(row, ("disabled",))
    return origin if is_late(origin.layer) or not row.parent else _enabled_at(row.parent)


def _last_late_edit(final: Outcome) -> Origin:
    edits = [edit for row in (*final.removed.values(), *final.rows.values()) for edit in row.edits]
    late = [edit for edit in edits if is_late(edit.origin.layer)] or edits
    return next((edit for edit in reversed(late) if edit.op == "bind"), late[-1]).origin
