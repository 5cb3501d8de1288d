"""Boot order: dependencies first, and ties in row order."""

import heapq
from collections.abc import Iterator, Mapping

from ..model.diagnostics import Diagnostic, Related
from .outcome import Bindings
from .rows import Row


def boot_order(rows: Mapping[str, Row], bindings: Bindings) -> tuple[list[str], list[Diagnostic]]:
    enabled = [row for row in rows.values() if not row.disabled_by]
    position = {row.id: index for index, row in enumerate(enabled)}
    needs: dict[str, dict[str, str]] = {}  # For each row, the rows it waits for and why.
    dependents: dict[str, list[str]] = {}
    for row in enabled:
        bound = bindings.get(row.id, {}).items()
        needs[row.id] = {name: key for key, names in bound for name in names if name in position}
        if row.parent:
            needs[row.id][row.parent.id] = "its group"
        for name in needs[row.id]:
            dependents.setdefault(name, []).append(row.id)
    ready = [position[name] for name, waits in needs.items() if not waits]
    order = []
    while ready:
        order.append(done := enabled[heapq.heappop(ready)].id)
        del needs[done]
        for name in dependents.get(done, ()):
            del needs[name][done]
            if not needs[name]:
                heapq.heappush(ready, position[name])
    return order, list(_cycles(rows, needs))


def _cycles(
    rows: Mapping[str, Row], needs: Mapping[str, Mapping[str, str]]
) -> Iterator[Diagnostic]:
    """Every row that is left waits for another, so following first needs always ends in a cycle."""
    seen: set[str] = set()
    for name in needs:
        trail: dict[str, str] = {}
        while name not in seen:
            seen.add(name)
            trail[name] = next(iter(needs[name]))
            name = trail[name]
        if name in trail:
            cycle = list(trail)[list(trail).index(name) :]
            related = [
                Related(f"{n!r} needs {needs[n][trail[n]]!r} from {trail[n]!r}", rows[n].introduced)
                for n in cycle[:20]
            ]
            yield Diagnostic(
                "DEPENDENCY_CYCLE",
                f"rows wait for each other: {' -> '.join([*cycle[:20], name])}",
                rows[name].introduced,
                "drop one of the needs, or `bind` it to another provider",
                related,
            )
