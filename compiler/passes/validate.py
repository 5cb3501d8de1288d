"""Checks each row against its plugin's declaration."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from tackroom.runtime.validation import Validator
from tackroom.runtime.values import format_path

from ..model.diagnostics import Diagnostic, Related, suggest
from ..model.origins import Origin
from ..model.values import Map, Seq, find_references
from ..reading.bundle import Plugin
from ..reading.config_schema import declared, flatten, schema_at
from ..reading.shapes import find_faults, shown
from .compose import Dropped
from .rows import Row

Catalogue = Callable[[], Mapping[str, Plugin]]  # The plugins of every shipped bundle, on demand.

_PLACEHOLDER = re.compile(r"\$\{(?:env:)?(?P<name>[A-Z_][A-Z0-9_]*)(?P<default>:-[^}]*)?\}")


def check_rows(
    rows: Mapping[str, Row],
    plugins: Mapping[str, Plugin],
    catalogue: Catalogue,
    *,
    may_lack_keys: bool = False,
) -> Iterator[Diagnostic]:
    hints: dict[str, str] = {}
    for row in rows.values():
        yield from _check_standby(row, plugins.get(row.plugin or ""))
        if row.is_group:
            continue
        if row.plugin is None:
            hint = "add `name: BUNDLE/PLUGIN`; `tackroom plugins` lists them"
            yield Diagnostic("INVALID_VALUE", f"row {row.id!r} has no name", row.introduced, hint)
        elif plugin := plugins.get(row.plugin):
            faults = list(_check_config(row, plugin, may_lack_keys or bool(row.disabled_by)))
            yield from faults or _check_placeholders(row)
            yield from _check_groups(row, plugin, rows)
        else:
            if row.plugin not in hints:
                hints[row.plugin] = _plugin_hint(row.plugin, plugins, catalogue)
            message = f"no bundle of this profile has a plugin {row.plugin!r}"
            origin = row.fields.at["name"].of_value()
            yield Diagnostic("UNKNOWN_PLUGIN", message, origin, hints[row.plugin])


def _check_standby(row: Row, plugin: Plugin | None) -> Iterator[Diagnostic]:
    if row.fields.get("standby") and (row.is_group or (plugin and not plugin.provides)):
        message = f"row {row.id!r} provides no service, so no need can take it off standby"
        yield Diagnostic("INVALID_VALUE", message, row.fields.at["standby"], "use `disabled`")


def _plugin_hint(name: str, plugins: Mapping[str, Plugin], catalogue: Catalogue) -> str:
    bundle = name.partition("/")[0]
    if name in catalogue():
        return f"add `{bundle}` to `bundles` in profile.yml"
    full = next((known for known in plugins if known.partition("/")[2] == name), name)
    return suggest(full, plugins, "`tackroom plugins` lists the plugins, as BUNDLE/PLUGIN")


def _check_config(row: Row, plugin: Plugin, may_lack_keys: bool) -> Iterator[Diagnostic]:
    try:
        faults = find_faults(plugin.validator, row.config, row.fields.at["config"], "the config")
    except RecursionError:
        message = f"the config schema of {plugin.name} refers to itself without end"
        yield Diagnostic("SYNTAX", message, plugin.origin, "break the cycle of `$ref`s")
        return
    for fault in faults:
        if fault.kind == "missing" and may_lack_keys:
            continue  # Whoever enables the row, or extends the profile, can give the rest.
        origin, hint = fault.origin, fault.hint
        if fault.kind == "missing":
            changes = row.history(("config", *fault.path))
            origin = changes[-1].origin if changes else origin
            hint = "this took it out; give it again, or use `merge`" if changes else hint
        related = [Related(f"the schema of {plugin.name}", plugin.origin)]
        message = f"row {row.id!r}: {fault.message}"
        yield Diagnostic("INVALID_CONFIG", message, origin, hint, related)
    for path, reference in find_references(row.config):
        if (default := reference.get("default")) is not None:
            origin = row.get(("config", *path))[1]
            name = f"the default of `{format_path(path)}`"
            for fault in find_faults(
                Validator(reference_schema(plugin, path)), default, origin, name
            ):
                message = f"row {row.id!r}: {fault.message}"
                yield Diagnostic("INVALID_CONFIG", message, fault.origin, fault.hint)


def reference_schema(plugin: Plugin, path: tuple[str | int, ...]) -> dict[str, Any]:
    """The schema that a referenced value must fit at boot, able to stand alone."""
    root = plugin.validator.schema
    rules = flatten(schema_at(root, path), root)
    kept = {key: rule for key, rule in rules.items() if key not in ("description", "default")}
    if "'$ref'" in repr(kept):
        kept |= {
            key: root[key] for key in ("$defs", "definitions", "properties") if key in root
        } | kept
    return kept


def _check_groups(row: Row, plugin: Plugin, rows: Mapping[str, Row]) -> Iterator[Diagnostic]:
    """A key whose schema has `x-group: true` must name an enabled group."""
    for key, schema in declared(plugin.schema, plugin.schema).items():
        wanted = row.config.get(key)
        if isinstance(schema, dict) and schema.get("x-group") and isinstance(wanted, str):
            groups = [r.id for r in rows.values() if r.is_group and not r.disabled_by]
            if wanted not in groups and not row.disabled_by:
                message = f"row {row.id!r}: `{key}` names {wanted!r}, which is no enabled group"
                hint = suggest(wanted, groups, None if groups else "add the `presets` bundle")
                yield Diagnostic("INVALID_CONFIG", message, row.config.at[key].of_value(), hint)


def _check_placeholders(row: Row) -> Iterator[Diagnostic]:
    """Warn of `${NAME}`, which other agents expand. In prose or a shell's script it is meant."""
    for text, origin in _texts(row.config, row.introduced):
        found = _PLACEHOLDER.search(text)
        if not found or origin.source.is_of_setup or text in origin.source.vouched:
            continue
        if len(_PLACEHOLDER.sub("x", text).split()) > 2:
            continue
        name = found["name"]
        reference = f"!env [{name}, DEFAULT]" if found["default"] else f"!env {name}"
        written = f"`{reference}`" if found[0] == text else f"`!join`, with `{reference}` as a part"
        message = f"row {row.id!r} gets ${{{name}}} as it is written, since nothing is expanded"
        hint = f"write {written}; if the text is meant, tag it `!plain`"
        warning = Diagnostic("UNEXPANDED_VARIABLE", message, origin.of_value(), hint, (), "warning")
        yield warning.about(row.id)


def _texts(value: object, origin: Origin) -> Iterator[tuple[str, Origin]]:
    if isinstance(value, Map):
        for key, item in value.items():
            yield from _texts(item, value.at[key])
    elif isinstance(value, Seq):
        for index, item in enumerate(value):
            if not index or value[index - 1] != "-c":
                yield from _texts(item, value.at[index])
    elif isinstance(value, str) and "${" in value:
        yield value, origin


def check_dropped(dropped: Iterable[Dropped]) -> Iterator[Diagnostic]:
    """Warn of each `config` that lost keys, with what they were and what holds now."""
    for row, origin, keys in dropped:
        if row.removed:
            continue
        lost = [
            f"{format_path(path[1:])} (was {shown(old)}, now {shown(row.get(path)[0])})"
            for path, old, _ in keys[:10]
        ]
        more = f" and {len(keys) - 10} more" if len(keys) > 10 else ""
        yield Diagnostic(
            "DROPPED_KEYS",
            f"`config` replaces the whole config of {row.id!r}, and drops {', '.join(lost)}{more}",
            origin,
            "write `merge` instead of `config` to keep the other keys",
            [Related(f"{format_path(path[1:])} was set here", at) for path, _, at in keys[:10]],
            "warning",
        ).about(row.id)
