"""Findings about guards that were loosened, and about tools that evade them."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.values import FieldPath, JsonObject

from ..model.diagnostics import Diagnostic, Related
from ..model.origins import Origin
from ..model.values import MISSING, Seq, kind_of, plain
from ..passes.features import config_path
from ..passes.powers import Listed, Powers
from ..passes.rows import Change, Row
from .findings import finding, loosened
from .text import spell


class Guards:
    def __init__(self, powers: Powers) -> None:
        self._powers = powers
        self._first_providers: dict[str, Row] = {}
        self._shells = [
            name
            for plugin in powers.declarations.values()
            if plugin.commands
            for name in plugin.tools
        ]

    def check(self, row: Row) -> Iterator[Diagnostic]:
        """Give it the rows in order."""
        if self._powers.is_guard(row):
            yield from self._loosenings(row)
        for key in sorted(self._powers.guard_services & self._powers.declared(row).provides.keys()):
            first = self._first_providers.setdefault(key, row)
            if first is not row and row.is_enabled:
                rival = f"{row.id!r} provides {key} beside {first.id!r}"
                message = f"{rival}, and may serve in its place"
                hint = "check that it is as strict"
                yield finding("LOOSENED_GUARD", row, message, row.introduced, hint)
        if row.is_enabled:
            yield from self._uncovered(row)

    def _loosenings(self, row: Row) -> Iterator[Diagnostic]:
        if off := row.removed or row.disabled_by:
            yield loosened(row, off, "removes it" if row.removed else "disables it")
            return
        if row.fields.get("name") != row.first_plugin:
            yield loosened(row, row.get(("name",))[1], f"swaps its plugin for {row.plugin}")
        declared = self._powers.declared(row)
        for direction, keys in ((1, declared.widens), (-1, declared.narrows)):
            for key, scale in keys.items():
                yield from _Setting(row, key, scale, direction).loosenings()

    def _uncovered(self, row: Row) -> Iterator[Diagnostic]:
        powers = self._powers
        names, reach = powers.tools(row), powers.outside_access(row)
        registries = powers.providers(row, "tools")
        if not names and not registries:
            return
        approvals = [each for one in registries for each in powers.providers(one, "approval")]
        reaches = f"{row.id!r} reaches {', '.join(reach)} outside the sandbox"
        if not approvals:
            if reach:
                message = f"{reaches}, and no approval row covers its tools"
                hint = "enable a row that provides `approval`"
                yield finding("UNCOVERED_TOOL", row, message, row.introduced, hint)
            return
        approval, declared = approvals[0], powers.declared(approvals[0])
        held = list(powers.listed_tools(approval, declared.narrows))
        free = [name for name in names if not any(item.covers(name) for item in held)]
        if names and not free:
            return
        allowing = self._allowing(free, list(powers.listed_tools(approval, declared.widens)))
        if reach and allowing:
            message = f"{reaches}, and {', '.join(i.pattern for i in allowing)} needs no approval"
            related = [Related("allowed here", item.origin) for item in allowing]
            hint = f"take it out of `{allowing[0].key}` to be asked"
            yield finding("UNCOVERED_TOOL", row, message, row.introduced, hint, *related)
        is_asked_anyway = reach and not allowing
        if powers.runs_commands(row) and not is_asked_anyway:
            yield from self._other_shell(row, free, held, approval)

    def _allowing(self, names: list[str], allowed: list[Listed]) -> list[Listed]:
        """A row that declares no tool may have any that no other row declares."""
        if names:
            return [item for item in allowed if any(map(item.touches, names))]
        rows = self._powers.outcome.rows.values()
        taken = [name for row in rows for name in self._powers.tools(row)] if allowed else []
        return [i for i in allowed if i.pattern.startswith("*") or not any(map(i.touches, taken))]

    def _other_shell(
        self, row: Row, free: list[str], held: list[Listed], approval: Row
    ) -> Iterator[Diagnostic]:
        shell = next((name for name in self._shells for item in held if item.covers(name)), None)
        if shell:
            others = ", ".join(free) or f"a tool of {row.id!r}"
            message = f"`{shell}` is held back, but {others} can start processes too"
            hint = (
                f"list it beside {shell} in {approval.id!r};"
                " if it cannot, declare `commands: false` in its bundle.yml"
            )
            yield finding("UNCOVERED_TOOL", row, message, row.introduced, hint)


class _Setting:
    """One config key of a guard. `direction` is 1 if more of it widens, and -1 if it narrows."""

    def __init__(self, row: Row, key: str, scale: JsonObject, direction: int) -> None:
        self._row, self._key, self._scale, self._direction = row, key, scale, direction
        self._path: FieldPath = config_path(key)
        self._value, self._origin = row.get(self._path)
        self._changes: list[Change] = row.history(self._path)

    def loosenings(self) -> Iterator[Diagnostic]:
        earlier = [self._scale.get("default"), *(change.value for change in self._changes)]
        if kind_of(self._value):
            return  # It is unknown until boot, which is a finding of its own.
        if not any(isinstance(value, list) for value in earlier):
            yield from self._moved(earlier)
        elif self._direction > 0:
            yield from self._added()
        else:
            yield from self._lost(earlier)

    def _added(self) -> Iterator[Diagnostic]:
        """Each entry that added items is credited with its own."""
        if not isinstance(self._value, Seq):
            return
        by_author: dict[object, tuple[list[Any], list[Origin]]] = {}
        for item, origin in zip(self._value, self._value.at, strict=True):
            if plain(item) not in self._scale.get("default", ()):
                items, origins = by_author.setdefault(origin.source, ([], []))
                items.append(item)
                origins.append(origin)
        for items, origins in by_author.values():
            yield loosened(self._row, origins[0], f"adds {spell(items, 80)} to `{self._key}`")

    def _lost(self, earlier: list[Any]) -> Iterator[Diagnostic]:
        """Each entry that took items out for good is credited with those."""
        kept = plain(self._value) if isinstance(self._value, list) else []
        taken_by: dict[str, tuple[Any, Origin]] = {}
        for before, change in zip(earlier, self._changes, strict=False):
            after = change.value if isinstance(change.value, list) else []
            for item in before if isinstance(before, list) else ():
                if item not in after and item not in kept:
                    taken_by[spell(item)] = item, change.origin
        for origin in {id(at): at for _, at in taken_by.values()}.values():
            lost = [item for item, at in taken_by.values() if at is origin]
            yield loosened(self._row, origin, f"takes {spell(lost, 80)} out of `{self._key}`")

    def _moved(self, earlier: list[Any]) -> Iterator[Diagnostic]:
        """Report a value that allows more than the default does, or than it once did."""
        written = [change for change in self._changes if change.op != "default"]
        widths = [width for width in map(self._width, earlier) if width is not None]
        now = self._width(self._value)
        if self._value is MISSING and self._direction < 0:
            now = float("inf")  # With a limit deleted, nothing is limited.
        if written and widths and now is not None and now > min(widths):
            what = f"widens `{self._key}` to {spell(self._value, 80)}"
            yield loosened(self._row, written[-1].origin, what)

    def _width(self, value: object) -> float | None:
        """A number that grows as a value allows more."""
        if value in self._scale.get("enum", ()):
            return float(self._direction * self._scale["enum"].index(value))
        return float(self._direction * value) if isinstance(value, int | float) else None
