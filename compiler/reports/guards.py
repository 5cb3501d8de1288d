"""Findings about guards that were loosened, and about tools that evade them."""

from collections.abc import Iterator

from ..model.diagnostics import Diagnostic, Related
from ..passes.powers import Listed, Powers
from ..passes.rows import Row
from .findings import finding, loosened
from .widening import Setting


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
        inserts = [edit.origin for edit in row.edits if edit.op == "insert"]
        if row.parent and len(inserts) > 1:  # There it guards only that group's agents.
            yield loosened(row, inserts[-1], f"inserts it again, in the group {row.parent.id!r}")
        declared = self._powers.declared(row)
        for key, scale in {**declared.widens, **declared.narrows}.items():
            yield from Setting(row, key, scale, widens=key in declared.widens).loosenings()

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
