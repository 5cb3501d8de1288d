"""The rules about every row: `allow.plugins`, and `deny`."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from ...model.origins import Origin
from ...reading.policy import Rule
from ..powers import Listed, Powers
from ..rows import Row
from .baseline import Baseline
from .wording import Breach


def forbidden(rule: Rule, final: Powers, baselines: list[Baseline]) -> Iterator[Breach]:
    for row in final.outcome.rows.values():
        if not row.plugin or not row.is_enabled or _is_spared(rule, row, baselines):
            continue
        if what := _offence(rule, row, row.plugin, final):
            yield Breach(what, _brought_by(row, baselines[0]))
        elif rule.kind == "deny.tools" and row.id in rule.spared:  # At run time, the id decides.
            what = f"`except` spares {row.id!r}, and {row.plugin} takes that id"
            yield Breach(what, _brought_by(row, baselines[0]))


def _offence(rule: Rule, row: Row, plugin: str, powers: Powers) -> str | None:
    if rule.kind.endswith(".plugins"):
        is_listed = any(fnmatchcase(plugin, pattern) for pattern in rule.value)
        if rule.kind == "allow.plugins":
            return None if is_listed else f"the plugin {plugin} is not allowed"
        return f"{row.id!r} has the plugin {plugin}, which is denied" if is_listed else None
    if rule.kind == "deny.tools":
        listed = [Listed("tools", pattern, rule.origin) for pattern in rule.value]
        names = [name for name in powers.tools(row) if any(item.covers(name) for item in listed)]
        return f"{row.id!r} registers {', '.join(names)}, which is denied" if names else None
    own = [kind for kind in powers.declared(row).access if kind in rule.value]
    if own:
        return f"{row.id!r} has access to {' and '.join(own)}, which is denied"
    kinds = [kind for kind in powers.command_access(row) if kind in rule.value]
    if kinds:
        left_open = f"which its sandbox leaves open to {' and '.join(kinds)}"
        return f"{row.id!r} runs commands, {left_open}, and that access is denied"
    return None


def _is_spared(rule: Rule, row: Row, baselines: list[Baseline]) -> bool:
    """An exception is for the row that its author saw, and not for whatever takes that id."""
    if row.id not in rule.spared:
        return False
    for baseline in baselines:
        if seen := baseline.outcome.find(row.id):
            return seen.before_removal().plugin == row.plugin
    return False


def _brought_by(row: Row, baseline: Baseline) -> Origin:
    """The line that gave a row its plugin, or a later one that enabled it."""
    if "disabled" in row.fields and baseline.is_later(row.fields.at["disabled"].layer):
        return row.fields.at["disabled"]
    return row.fields.at["name"].of_value()
