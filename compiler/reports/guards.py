"""Findings about the sandbox, approval and permission rows, and about tools that evade them."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from ..model.diagnostics import Diagnostic, Related
from ..model.lock import Lock
from ..model.origins import Origin
from ..model.values import MISSING, plain
from ..passes.outcome import Outcome
from ..passes.policy import GUARD_SERVICES
from ..passes.rows import Row
from .findings import finding, loosened
from .security import Security
from .text import spell

_PRESETS = ["read-only", "workspace-write", "danger-full-access"]
_RUNS_COMMANDS = {"run_code", "workflow", "shell"}


class Guards:
    def __init__(self, lock: Lock, outcome: Outcome) -> None:
        self._lock, self._outcome, self._security = lock, outcome, Security(lock)
        self._first_providers: dict[str, Row] = {}

    def check(self, row: Row) -> Iterator[Diagnostic]:
        """Give it the rows in order."""
        if self._security.is_guard(row):
            yield from (loosened(row, origin, what) for origin, what in _loosenings(row))
        is_enabled = not (row.removed or row.disabled_by)
        for key in sorted(GUARD_SERVICES.intersection(self._lock.plugin(row.plugin).provides)):
            first = self._first_providers.setdefault(key, row)
            if first is not row and is_enabled:
                rival = f"{row.id!r} provides {key} beside {first.id!r}"
                message = f"{rival}, and may serve in its place"
                hint = "check that it is as strict"
                yield finding("LOOSENED_GUARD", message, row.introduced, hint)
        if is_enabled:
            yield from self._uncovered(row)

    def _approval_of(self, row: Row) -> Row | None:
        """The approval row that a tool row's calls pass, if any."""
        bindings = self._outcome.bindings
        for registry in bindings.get(row.id, {}).get("tools", ()):
            for name in bindings.get(registry, {}).get("approval", ()):
                return self._outcome.rows[name]
        return None

    def _uncovered(self, row: Row) -> Iterator[Diagnostic]:
        approval, names = self._approval_of(row), self._lock.plugin(row.plugin).tools
        if approval:
            held = [*_patterns(approval, "ask"), *_patterns(approval, "deny")]
            free = [n for n in sorted(_RUNS_COMMANDS & set(names)) if not _matches(n, held)]
            if free and _matches("bash", held):
                message = f"`bash` is held back, but {', '.join(free)} can start processes too"
                hint = f"list it beside bash in {approval.id!r}"
                yield finding("UNCOVERED_TOOL", message, row.introduced, hint)
        booted = self._lock.manifest.rows.get(row.id)
        if not booted or not booted.access or not (names or "tools" in booted.bindings):
            return
        reach = f"{row.id!r} reaches {', '.join(booted.access)} outside the sandbox"
        if not approval:
            message = f"{reach}, and no approval row covers its tools"
            yield finding("UNCOVERED_TOOL", message, row.introduced, "enable the `approval` row")
            return
        patterns = _patterns(approval, "allow")
        allowed = [name for name in names if _matches(name, patterns)]
        if not names:  # Such a row, as an MCP server's, names its tools only once it runs.
            allowed = [p for p in patterns if p.startswith(("*", "mcp")) or p == row.id]
        if allowed:
            message = f"{reach}, and {', '.join(allowed)} needs no approval"
            related = Related("allowed here", approval.get(("config", "allow"))[1])
            hint = "take it out of `allow` to be asked"
            yield finding("UNCOVERED_TOOL", message, row.introduced, hint, related)


def _loosenings(row: Row) -> Iterator[tuple[Origin, str]]:
    if off := row.removed or row.disabled_by:
        yield off, "removes it" if row.removed else "disables it"
        return
    if row.fields.get("name") != row.first_plugin:
        yield row.get(("name",))[1], f"swaps its plugin for {row.plugin}"
    presets = [c for c in row.history(("config", "preset")) if c.value in _PRESETS]
    if presets and presets[-1].value == row.config.get("preset"):
        rank = _PRESETS.index(presets[-1].value)
        if rank == 2 or rank > min(_PRESETS.index(change.value) for change in presets):
            yield presets[-1].origin, f"widens the preset to {presets[-1].value}"
    for key in ("allow", "writable"):
        value, origin = row.get(("config", key))
        if value and value is not MISSING:
            yield origin, f"sets `{key}` to {spell(value, 80)}"
    for key in ("ask", "deny"):
        changes, now = row.history(("config", key)), plain(row.config.get(key, []))
        earlier = [name for c in changes if isinstance(c.value, list) for name in c.value]
        if lost := [name for name in earlier if name not in now]:
            last = [change for change in changes if change.op != "default"][-1]
            yield last.origin, f"takes {spell(lost, 80)} out of `{key}`"


def _patterns(approval: Row, key: str) -> list[str]:
    listed = approval.config.get(key)
    return [item for item in listed if isinstance(item, str)] if isinstance(listed, list) else []


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
