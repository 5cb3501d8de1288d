"""Checks the names of tools: those that rows register, and those that their configs list."""

from collections.abc import Iterable, Iterator

from ..model.diagnostics import Diagnostic, Related, nearest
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


def check_listed(powers: Powers, catalogue: Catalogue) -> Iterator[Diagnostic]:
    """Warn of each listed name that matches no tool.

    A tool of a disabled row, or of a bundle that could be added, counts: a baseline may deny it.
    """
    rows = powers.outcome.rows.values()
    listed = [(row, item) for row in rows for item in powers.listed_tools(row) if row.is_enabled]
    if not listed:
        return
    by_row = {row.id: powers.tools(row.before_removal()) for row in powers.outcome.every_row}
    known = {name for names in by_row.values() for name in names}
    known |= _fixed_names(name for plugin in powers.declarations.values() for name in plugin.tools)
    for row, item in listed:
        if item.pattern in known or any(map(item.touches, known)):
            continue
        shipped = (name for plugin in catalogue().values() for name in plugin.locked.tools)
        if not any(map(item.touches, _fixed_names(shipped))):
            message = f"row {row.id!r}: `{item.key}` lists {item.pattern!r}, which matches no tool"
            hint = _hint(item, known, by_row)
            yield Diagnostic("UNKNOWN_TOOL", message, item.origin, hint, severity="warning")


def _fixed_names(templates: Iterable[str]) -> set[str]:
    return {name for name in templates if "{" not in name}


def _hint(item: Listed, known: set[str], by_row: dict[str, list[str]]) -> str:
    if tools := by_row.get(item.pattern):
        return f"{item.pattern!r} is a row; did you mean {' and '.join(map(repr, tools))}?"
    lower = {name.lower(): name for name in sorted(known)}
    if found := nearest(item.pattern.lower(), lower):
        return f"did you mean {lower[found]!r}?"
    return "remove it; or, if a plugin registers it, list it under `tools` in that bundle.yml"
