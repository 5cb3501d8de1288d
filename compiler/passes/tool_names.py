"""Checks the names of tools: those that rows register, and those that their configs list."""

from collections.abc import Iterable, Iterator, Mapping

from tackroom.runtime.manifest.recorded import is_text

from ..model.diagnostics import Diagnostic, Related, nearest
from ..model.lock import LockedPlugin, RecordedTools
from ..reading.policy import Rule
from .powers import Listed, Powers
from .rows import Row
from .validate import Catalogue


def check_duplicates(powers: Powers) -> Iterator[Diagnostic]:
    """Report two enabled rows of one scope that register a tool of one name."""
    owners: dict[tuple[Row | None, str], Row] = {}
    for row in powers.outcome.rows.values():
        for tool in powers.tools(row):
            if row.disabled_by or tool.endswith("*"):  # Two families need share no member.
                continue
            if (first := owners.setdefault((row.parent, tool), row)) is not row:
                message = f"rows {first.id!r} and {row.id!r} both register the tool {tool!r}"
                related = [Related(f"{first.id!r} is inserted here", first.introduced)]
                hint = f"disable one: `- {{id: {first.id}, disabled: true}}`"
                yield Diagnostic("DUPLICATE_TOOL", message, row.introduced, hint, related)


def check_recorded(powers: Powers, recorded: RecordedTools | None) -> Iterator[Diagnostic]:
    """Warn of each row with tools that came after the probe, as a locked boot withholds them."""
    for row in powers.outcome.rows.values():
        if recorded is not None and row.is_enabled and powers.tools(row) and row.id not in recorded:
            message = (
                f"the tools of row {row.id!r} are not recorded, so a locked run withholds them"
            )
            hint = "run `tackroom lock --probe`"
            found = Diagnostic("UNPROBED", message, row.introduced, hint, severity="warning")
            yield found.about(row.id)


def check_listed(
    powers: Powers, catalogue: Catalogue, recorded: RecordedTools
) -> Iterator[Diagnostic]:
    """Warn of each listed name that matches no tool.

    A tool of a disabled row, or of a bundle that could be added, counts: a baseline may deny it.
    But an absent shell is taken for a slip if the list passes over the one that is here.
    The names that a probe has `recorded` take the place of a row's pattern.
    """
    rows = powers.outcome.rows.values()
    listed = [(row, item) for row in rows for item in powers.listed_tools(row) if row.is_enabled]
    if not listed:
        return
    by_row = {row.id: powers.tools(row.before_removal()) for row in powers.outcome.every_row}
    for row_id in recorded.keys() & by_row.keys():
        by_row[row_id] = [name for name in recorded[row_id] if not is_text(name)]
    known = {name for names in by_row.values() for name in names}
    known |= _fixed_names(name for plugin in powers.declarations.values() for name in plugin.tools)
    for row, item in listed:
        if item.pattern in known or any(map(item.touches, known)):
            continue
        shipped = (plugin.locked for plugin in catalogue().values())
        absent = [
            plugin for plugin in shipped if any(map(item.touches, _fixed_names(plugin.tools)))
        ]
        if not absent:
            hint = _hint(item, known, by_row)
        elif any(plugin.commands for plugin in absent) and (free := _shells_left(powers, row)):
            hint = f"did you mean {free[0]!r}?"
        else:
            continue
        message = f"row {row.id!r}: `{item.key}` lists {item.pattern!r}, which matches no tool"
        warning = Diagnostic("UNKNOWN_TOOL", message, item.origin, hint, severity="warning")
        yield warning.about(row.id)


def _shells_left(powers: Powers, lister: Row) -> list[str]:
    """The enabled tools that exist to run commands, and that none of a row's lists names."""
    listed = list(powers.listed_tools(lister))
    rows = [row for row in powers.outcome.rows.values() if row.is_enabled]
    shells = [name for row in rows if powers.declared(row).commands for name in powers.tools(row)]
    return [name for name in shells if not any(item.covers(name) for item in listed)]


def check_denied_names(
    rules: Iterable[Rule], powers: Powers, catalogue: Catalogue
) -> Iterator[Diagnostic]:
    """Warn of each name in a policy's `deny` that looks like a slip for one that exists.

    Any other unknown name may be meant for a profile with other bundles.
    """
    by_row = {row.id: powers.tools(row.before_removal()) for row in powers.outcome.every_row}

    def known(kind: str, plugins: Mapping[str, LockedPlugin]) -> set[str]:
        if kind == "deny.plugins":
            return set(plugins)
        return _fixed_names(name for plugin in plugins.values() for name in plugin.tools)

    for rule in rules:
        if rule.kind not in ("deny.tools", "deny.plugins"):
            continue
        names = known(rule.kind, powers.declarations)
        if rule.kind == "deny.tools":
            names.update(*by_row.values())
        for pattern in rule.value:
            item = Listed(rule.kind, pattern, rule.origin)
            if any(map(item.touches, names)):
                continue
            names |= known(rule.kind, {name: each.locked for name, each in catalogue().items()})
            if any(map(item.touches, names)):
                continue
            if rule.kind == "deny.plugins":
                code, what, hint = "UNKNOWN_KEY", "plugin", _plugin_meant(pattern, names, powers)
            elif pattern in by_row or nearest(pattern.lower(), sorted(names)):
                code, what, hint = "UNKNOWN_TOOL", "tool", _hint(item, names, by_row)
            else:
                continue
            if hint:
                message = f"`{rule.kind}` lists {pattern!r}, which matches no {what}"
                yield Diagnostic(code, message, rule.origin, hint, severity="warning")


def _plugin_meant(pattern: str, names: set[str], powers: Powers) -> str | None:
    """A hint, if a pattern that matches none of `names` looks like a slip."""
    row = powers.outcome.find(pattern)
    if row and row.plugins_ever:
        return f"did you mean {row.plugins_ever[-1]!r}?"
    if set("/*?[").isdisjoint(pattern):  # Every plugin's name has a slash.
        return f"for all of a bundle's, write '{pattern}/*'"
    meant = nearest(pattern.lower(), sorted(names))
    return f"did you mean {meant!r}?" if meant else None


def _fixed_names(templates: Iterable[str]) -> set[str]:
    """Without families of names, which only a row can stand for."""
    return {name for name in templates if "{" not in name and not name.endswith("*")}


def _hint(item: Listed, known: set[str], by_row: dict[str, list[str]]) -> str:
    if tools := by_row.get(item.pattern):
        return f"{item.pattern!r} is a row; did you mean {' and '.join(map(repr, tools))}?"
    lower = {name.lower(): name for name in sorted(known)}
    name, _, _ = item.pattern.partition("(")  # Other harnesses take `Bash(rm:*)`.
    if found := nearest(name.lower(), lower):
        return f"did you mean {lower[found]!r}?"
    return "remove it; or, if a plugin registers it, list it under `tools` in that bundle.yml"
