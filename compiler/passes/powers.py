"""What each row can do, by what `bundle.yml` declares of its plugin, and never by its name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from tackroom.runtime.values import FieldPath

from ..model.lock import LockedPlugin
from ..model.origins import Origin
from ..model.values import MISSING, Seq
from .features import config_path, features_of, overlap
from .outcome import Outcome
from .rows import Row

Declarations = Mapping[str, LockedPlugin]

# The runtime's seams that exist to guard. Whoever provides one is a guard without saying so.
GUARD_SEAMS = frozenset({"approval", "permissions", "sandbox"})
SANDBOX = "sandbox"
_OPEN_TO_COMMANDS = ("files", "network")  # Unless a sandbox declares less.
_UNDECLARED = LockedPlugin()


class Listed(NamedTuple):
    """One item of a config's list of tool names. It may hold wildcards."""

    key: str
    pattern: str
    origin: Origin

    def covers(self, tool: str) -> bool:
        """Whether it matches a tool or, of a family such as `mcp__time__*`, every member."""
        if tool.endswith("*"):
            return self.pattern.endswith("*") and fnmatchcase(tool[:-1], self.pattern)
        return fnmatchcase(tool, self.pattern)

    def touches(self, tool: str) -> bool:
        """Whether it matches a tool, or could match some member of a family."""
        if not tool.endswith("*"):
            return self.covers(tool)
        starts = (self.pattern[:end] for end in range(len(self.pattern) + 1))
        return any(fnmatchcase(tool[:-1], start) for start in starts)


class Powers:
    """Judges the rows of one outcome. A dialect whose plugins declare nothing overrides it."""

    def __init__(self, outcome: Outcome, declarations: Declarations) -> None:
        self.outcome, self.declarations = outcome, declarations

    def declared(self, row: Row) -> LockedPlugin:
        return self.declarations.get(row.plugin or "", _UNDECLARED)

    @cached_property
    def guard_services(self) -> frozenset[str]:
        """The services that guards provide."""
        return GUARD_SEAMS.union(*(p.provides for p in self.declarations.values() if p.guard))

    def is_guard(self, row: Row) -> bool:
        """Whether a row guards the agent, or did so before it was swapped or removed."""
        declared = (self.declarations.get(name, _UNDECLARED) for name in row.plugins_ever)
        return any(p.guard or not GUARD_SEAMS.isdisjoint(p.provides) for p in declared)

    def is_stock(self, row: Row) -> bool:
        """Whether a row is just as its host program ships it. A table may leave such rows out."""
        return False

    def is_sensitive(self, row: Row) -> bool:
        """Whether a row guards, reaches outside the sandbox, or has keys that widen it."""
        declared = self.declared(row)
        return self.is_guard(row) or bool(declared.access or declared.widens or declared.narrows)

    def bears_on_security(self, row: Row, path: FieldPath) -> bool:
        """Whether a field is a guard's, or lies in or around a key that widens or narrows a row."""
        declared = self.declared(row)
        keys = (*declared.widens, *declared.narrows)
        return self.is_guard(row) or any(overlap(path, config_path(key)) for key in keys)

    def tools(self, row: Row) -> list[str]:
        """The tools that a row registers. A name that ends in `*` stands for a family."""
        return [_tool_name(template, row) for template in self.declared(row).tools]

    def listed_tools(self, row: Row, keys: Iterable[str] | None = None) -> Iterator[Listed]:
        """The tool names in a row's config: in all its lists of them, or only under `keys`."""
        for key in self.declared(row).tool_names:
            value, origin = row.get(config_path(key))
            if keys is not None and key not in keys:
                continue
            items = (
                zip(value, value.at, strict=True) if isinstance(value, Seq) else [(value, origin)]
            )
            yield from (Listed(key, item, at) for item, at in items if isinstance(item, str))

    def providers(self, row: Row, need: str | None = None) -> list[Row]:
        """The rows that serve one of a row's needs, or any."""
        bound = self.outcome.bindings.get(row.id, {})
        names = [name for key, names in bound.items() if need in (None, key) for name in names]
        return [self.outcome.rows[name] for name in names if name in self.outcome.rows]

    def runs_commands(self, row: Row) -> bool:
        return bool(self._runners(row))

    def outside_access(self, row: Row) -> list[str]:
        """What a row or a provider of it touches outside the sandbox, for which calls ask."""
        rows = (row, *self.providers(row))
        return list({kind: None for each in rows for kind in self.declared(each).access})

    def command_access(self, row: Row) -> list[str]:
        """What the sandbox leaves open to the commands that a row runs."""
        kinds: dict[str, None] = {}
        for runner in self._runners(row):
            sandboxes = self.providers(runner, SANDBOX)
            if not sandboxes:
                kinds |= dict.fromkeys(_OPEN_TO_COMMANDS)
            for sandbox in sandboxes:
                kinds |= dict.fromkeys(self._left_open(sandbox))
        return list(kinds)

    def _left_open(self, sandbox: Row) -> list[str]:
        """A key that the row lacks closes nothing. The sandbox of 0.1.0 has no such keys."""
        declared = self.declared(sandbox).leaves_open
        if declared is None:
            return list(_OPEN_TO_COMMANDS)
        keys = [key for kind in declared if not isinstance(kind, str) for key in kind.values()]
        unset = [key for key in keys if sandbox.get(config_path(key))[0] is MISSING]
        return [*features_of(sandbox, declared).known, *unset]

    def access(self, row: Row) -> list[str]:
        """What a row's own code touches, and what its commands can."""
        return list(dict.fromkeys([*self.declared(row).access, *self.command_access(row)]))

    def _runners(self, row: Row) -> list[Row]:
        """The rows that start processes for this one: itself, or providers that it is bound to."""
        if self.declared(row).commands is False:
            return []
        rows = [row, *self.providers(row)] if self._offers_tools(row) else [row]
        return [each for each in rows if _starts_processes(self.declared(each))]

    def _offers_tools(self, row: Row) -> bool:
        declared = self.declared(row)
        return bool(declared.tools) or "tools" in declared.requires


def _starts_processes(plugin: LockedPlugin) -> bool:
    """A plugin that needs the sandbox is taken to, unless it says otherwise."""
    return SANDBOX in plugin.requires if plugin.commands is None else plugin.commands


def _tool_name(template: str, row: Row) -> str:
    """`{KEY}` stands for that config key or, if it is unset, for the row's id."""

    def fill(key: re.Match[str]) -> str:
        value = row.get(("config", key[1]))[0]
        if value is MISSING or value is None:
            value = row.id
        return re.sub("[^A-Za-z0-9_-]", "_", value) if isinstance(value, str) else "*"

    if "{" not in template:
        return template
    known, star, _ = re.sub(r"\{(\w+)\}", fill, template).partition("*")
    return known + star
