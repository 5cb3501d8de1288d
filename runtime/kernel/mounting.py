"""The mounted rows, and the move from one set of them to another."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from ..errors import TackroomError
from ..manifest.model import HOST, Row
from ..manifest.references import find_simple_references
from .importer import describe_failure
from .resolve import Resolver
from .scope import Host, Key, Listening, Scope
from .tool_gate import TOOLS, Censor, ToolGate


class PlannedRow(NamedTuple):
    """A row to mount, with the resolver that has its code.

    `parent` and `bindings` are the row's own, as keys. They follow a row that is retired.
    """

    row: Row
    resolver: Resolver
    parent: Key | None
    bindings: Mapping[str, Sequence[Key]]

    @classmethod
    def of(cls, row: Row, resolver: Resolver) -> "PlannedRow":
        parent = Key(row.parent) if row.parent else None
        bindings = {need: [Key(name) for name in names] for need, names in row.bindings.items()}
        return cls(row, resolver, parent, bindings)

    @property
    def needs(self) -> set[Key]:
        """The rows whose unloading unloads this one. A `live` need is looked up at each use."""
        needed = {self.parent} if self.parent else set()
        for need, providers in self.bindings.items():
            if not self.row.declaration["requires"][need].get("live"):
                needed.update(providers)
        return needed - {Key(HOST)}

    @property
    def fingerprint(self) -> object:
        """What must be equal for a mounted row to stay as it is."""
        row, resolver = self.row, self.resolver
        paths = [
            found["$path"] for _, found in find_simple_references(row.config) if "$path" in found
        ]
        owners = {path.rpartition(":")[0] or None for path in paths}
        if row.plugin:
            owners.add(row.plugin.partition("/")[0])
        digests = {resolver.content(owner).digest for owner in owners}
        denials = (
            resolver.policy.tool_denials if TOOLS in row.declaration.get("provides", ()) else []
        )
        return row.plugin, self.parent, repr(row.config), resolver.secrets(row), digests, denials


Plan = dict[Key, PlannedRow]  # In boot order.


class GroupInstance:
    """One mounting of a group. It stands in the path of every scope that sees the group's rows."""

    def __init__(self, row: str) -> None:
        self.row = row
        self.members = 0  # How many agents' scopes have joined it.


class MountedRows:
    """The scope of each mounted row, and the plan that they follow."""

    def __init__(self, host: Host) -> None:
        self.plan: Plan = {}
        self.scopes: dict[Key, Scope] = {}
        self.censor = Censor()
        self._host = host
        self._just_retired: dict[Key, Key] = {}
        self._generations = itertools.count(1)

    def provided(self, key: Key) -> Mapping[str, Any]:
        return self.scopes[key]._provided if key in self.scopes else {}

    def planned(self, scope: Scope) -> PlannedRow:
        """The row that a scope belongs to."""
        return self.plan[scope._row_scope._key]

    async def mount(self, plan: Plan) -> None:
        """Mount each row of the plan that is not mounted."""
        self.plan = plan
        for key, planned in plan.items():
            if key not in self.scopes:
                await self._mount(key, planned)

    async def unmount(self, keys: set[Key]) -> None:
        for key in reversed(self.plan):
            if key in keys and key in self.scopes:
                await self.scopes[key].dispose()
                del self.scopes[key]

    def changes(self, target: Plan) -> set[Key]:
        """The rows that a move to `target` loads or unloads: those that differ, and dependents."""
        before = self.plan
        changed = before.keys() ^ target.keys()
        for key in before.keys() & target.keys():
            old, new = before[key], target[key]
            if old.needs != new.needs or old.fingerprint != new.fingerprint:
                changed.add(key)
        for plan in (before, target):
            for key, planned in plan.items():
                if not changed.isdisjoint(planned.needs):
                    changed.add(key)
        return changed

    async def move(self, target: Plan) -> set[Key]:
        """Go to another plan, and return the rows that this touched. If it fails, go back."""
        before, changed = self.plan, self.changes(target)
        for key in changed & target.keys():
            row, resolver = target[key].row, target[key].resolver
            with _blaming(row):  # Whatever can fail without unloading anything does so now.
                if row.plugin:
                    resolver.plugin(row)
                    resolver.config(row)
        await self.unmount(changed)
        try:
            await self.mount(target)
        except TackroomError:
            await self.unmount(changed)
            await self.mount(before)
            raise
        finally:
            self._order_listeners()
        return changed

    def _order_listeners(self) -> None:
        """Order listeners as if the rows had just booted, and the others had been added since."""
        rows = [key.row for key in self.plan if not key.retired]
        positions: dict[str | None, int] = {row: index for index, row in enumerate(rows)}

        def place(listening: Listening) -> tuple[int, int]:
            position = positions.get(listening.mounted_by, len(rows))
            return (0, -position) if listening.is_prepended else (1, position)

        for name, listeners in self._host.listeners.items():
            self._host.listeners[name] = tuple(sorted(listeners, key=place))

    def with_retired(self, target: Plan) -> Plan:
        """Add to a plan the old instances of groups that still have agents.

        A group with agents is not changed in place. If `target` changes it, its mounted rows are
        retired: their keys get a generation, so that the plan can hold both instances.
        """
        self._retire(target)
        retired = {
            key: planned
            for key, planned in self.plan.items()
            if key.retired and _outermost_group(self.scopes[key]).members
        }
        for planned in retired.values():
            if lost := planned.needs - target.keys() - retired.keys():
                message = f"a running session's preset needs the row {min(lost).row!r}"
                raise TackroomError("RESTART_NEEDED", message, "end that session first")
        return target | retired

    def reinstate(self) -> None:
        """Undo the retirements of the last `with_retired`, whose move has failed."""
        self._rekey({new: old for old, new in self._just_retired.items()})

    def _retire(self, target: Plan) -> None:
        generation = next(self._generations)
        self._just_retired = {}
        for key, scope in self.scopes.items():
            if key.retired or not _is_group_with_agents(scope):
                continue
            mounted = _fingerprints_within(self.plan, key)
            if mounted != _fingerprints_within(target, key):
                self._just_retired |= {old: Key(old.row, generation) for old in mounted}
        self._rekey(self._just_retired)

    def _rekey(self, new_keys: Mapping[Key, Key]) -> None:
        """Give rows new keys, wherever the plan or a scope holds the old ones."""

        def new_key(key: Key) -> Key:
            return new_keys.get(key, key)

        def rewired(planned: PlannedRow) -> PlannedRow:
            parent = new_key(planned.parent) if planned.parent else None
            bindings = {need: list(map(new_key, keys)) for need, keys in planned.bindings.items()}
            return planned._replace(parent=parent, bindings=bindings)

        self.plan = {new_key(key): rewired(planned) for key, planned in self.plan.items()}
        self.scopes = {new_key(key): scope for key, scope in self.scopes.items()}
        for key, scope in self.scopes.items():
            scope._key = key

    async def _mount(self, key: Key, planned: PlannedRow) -> None:
        row, resolver = planned.row, planned.resolver
        path = self.scopes[planned.parent].path if planned.parent else ()
        if row.plugin is None:
            self.scopes[key] = Scope(self._host, row, (*path, GroupInstance(row.id)), key)
            return
        scope = Scope(self._host, row, path, key)
        self.scopes[key] = scope
        with _blaming(row):
            scope._is_mounting = True
            await resolver.plugin(row).mount(resolver.config(row), scope)
            scope._is_mounting = False
            if missing := row.declaration.get("provides", {}).keys() - scope._provided.keys():
                hint = f'call scope.provide("{min(missing)}", ...), or take it out of bundle.yml'
                raise TackroomError("BOOT_FAILED", f"it did not provide {min(missing)!r}", hint)
        if TOOLS in scope._provided and ToolGate.is_needed(resolver.policy):
            scope._provided[TOOLS] = ToolGate(scope._provided[TOOLS], self.censor)


def _outermost_group(scope: Scope) -> GroupInstance:
    return cast(GroupInstance, scope.path[0])


def _is_group_with_agents(scope: Scope) -> bool:
    is_top_level_group = scope.row.plugin is None and len(scope.path) == 1
    return is_top_level_group and _outermost_group(scope).members > 0


def _fingerprints_within(plan: Plan, group: Key) -> dict[Key, object]:
    """The fingerprints of a group and of every row below it."""
    inside: dict[Key, object] = {}
    for key, planned in plan.items():
        if key == group or planned.parent in inside:
            inside[key] = planned.fingerprint
    return inside


@contextlib.contextmanager
def _blaming(row: Row) -> Iterator[None]:
    """Turn any failure into one that names the row and the layer that introduced it."""
    who = f"row {row.id!r} ({row.plugin}, introduced by {row.layer}) failed to load"
    try:
        yield
    except TackroomError as error:
        raise TackroomError(error.code, f"{who}: {error.message}", error.hint) from error
    except (Exception, SystemExit) as error:
        message = f"{who}: {describe_failure(error)}"
        hint = f"mend the plugin, or leave it out with `--set {row.id}.disabled=true`"
        raise TackroomError("BOOT_FAILED", message, hint) from error
