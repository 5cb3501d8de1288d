"""The mounted rows, and the move from one set of them to another."""

import contextlib
import itertools
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..errors import TackroomError
from ..manifest.model import HOST, Row
from ..manifest.references import find_references
from .resolve import Resolver
from .scope import Host, Scope


class Wanted(NamedTuple):
    """A row to mount, with the distribution that has its code."""

    row: Row
    resolver: Resolver

    @property
    def needs(self) -> set[str]:
        """The rows whose unloading unloads this one. A `live` need is looked up at each use."""
        requires = self.row.declaration.get("requires", {})
        bound = self.row.bindings.items()
        firm = {name for key, names in bound if not requires[key].get("live") for name in names}
        return (firm | {self.row.parent or HOST}) - {HOST}

    @property
    def essence(self) -> object:
        """What must be equal for a mounted row to stay as it is."""
        row, resolver = self.row, self.resolver
        paths = [found["$path"] for _, found in find_references(row.config) if "$path" in found]
        owners = {path.rpartition(":")[0] or None for path in paths}
        if row.plugin:
            owners.add(row.plugin.partition("/")[0])
        digests = {resolver.content(owner).digest for owner in owners}
        return row.plugin, row.parent, repr(row.config), resolver.secrets(row), digests


Plan = dict[str, Wanted]  # In boot order. A retired row's key is not its id.


class Instance:
    """One mounting of a group. It stands in the path of every scope that sees the group's rows."""

    def __init__(self, key: str) -> None:
        self.key, self.members = key, 0


class Tree:
    def __init__(self, host: Host) -> None:
        self.plan: Plan = {}
        self.scopes: dict[str, Scope] = {}
        self._host = host
        self._just_retired: dict[str, str] = {}
        self._generations = itertools.count(1)

    def provided(self, key: str) -> Mapping[str, Any]:
        return self.scopes[key]._provided if key in self.scopes else {}

    async def mount(self, plan: Plan) -> None:
        """Mount each row of the plan that is not mounted."""
        self.plan = plan
        for key, wanted in plan.items():
            if key not in self.scopes:
                await self._mount(key, wanted)

    async def unmount(self, keys: set[str]) -> None:
        for key in reversed(self.plan):
            if key in keys and key in self.scopes:
                await self.scopes[key].dispose()
                del self.scopes[key]

    def changes(self, target: Plan) -> set[str]:
        """The rows that a move to `target` loads or unloads: those that differ, and dependents."""
        before = self.plan
        changed = before.keys() ^ target.keys()
        for key in before.keys() & target.keys():
            old, new = before[key], target[key]
            if old.needs != new.needs or old.essence != new.essence:
                changed.add(key)
        for plan in (before, target):
            for key, wanted in plan.items():
                if not changed.isdisjoint(wanted.needs):
                    changed.add(key)
        return changed

    async def move(self, target: Plan) -> set[str]:
        """Go to another plan, or raise and be where it was. Gives the rows that it touched."""
        before, changed = self.plan, self.changes(target)
        for key in changed & target.keys():
            row, resolver = target[key]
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
        return changed

    def with_retired(self, rows: Plan) -> Plan:
        """Add to a plan the old instances of groups that still have agents.

        A group with agents is not changed in place. If `rows` differ within it, its mounted rows
        are first given new keys, so that the plan can hold both instances.
        """
        self._just_retired, suffix = {}, f" (retired {next(self._generations)})"
        for key, scope in self.scopes.items():
            if _is_busy_group(scope) and key == scope.row.id:
                old, new = _within(self.plan, key), _within(rows, key)
                if {k: w.essence for k, w in old.items()} != {k: w.essence for k, w in new.items()}:
                    self._just_retired |= {name: name + suffix for name in old}
        self._rename(self._just_retired)
        retired = {
            key: wanted
            for key, wanted in self.plan.items()
            if key != wanted.row.id and _instance(self.scopes[key]).members
        }
        for wanted in retired.values():
            if lost := wanted.needs - rows.keys() - retired.keys():
                message = f"a running session's preset needs the row {min(lost)!r}"
                raise TackroomError("RESTART_NEEDED", message, "end that session first")
        return rows | retired

    def reinstate(self) -> None:
        """Undo the retirements of the last `with_retired`, whose move has failed."""
        self._rename({new: old for old, new in self._just_retired.items()})

    def _rename(self, names: Mapping[str, str]) -> None:
        def renamed(key: str) -> str:
            return names.get(key, key)

        def rewired(row: Row) -> Row:
            bindings = {need: list(map(renamed, by)) for need, by in row.bindings.items()}
            return row._replace(bindings=bindings, parent=row.parent and renamed(row.parent))

        self.plan = {
            renamed(key): wanted._replace(row=rewired(wanted.row))
            for key, wanted in self.plan.items()
        }
        self.scopes = {renamed(key): scope for key, scope in self.scopes.items()}
        for key, scope in self.scopes.items():
            scope._key[0] = key

    async def _mount(self, key: str, wanted: Wanted) -> None:
        row, resolver = wanted
        path = self.scopes[row.parent].path if row.parent else ()
        if row.plugin is None:
            path = (*path, Instance(row.id))
        scope = self.scopes[key] = Scope(self._host, row, path, [key])
        if row.plugin is None:
            return
        with _blaming(row):
            await resolver.plugin(row).mount(resolver.config(row), scope)
            if missing := row.declaration.get("provides", {}).keys() - scope._provided.keys():
                hint = f'call scope.provide("{min(missing)}", ...), or take it out of bundle.yml'
                raise TackroomError("BOOT_FAILED", f"it did not provide {min(missing)!r}", hint)


def _instance(scope: Scope) -> Any:
    return scope.path[0]


def _is_busy_group(scope: Scope) -> bool:
    return scope.row.plugin is None and len(scope.path) == 1 and bool(_instance(scope).members)


def _within(plan: Plan, group: str) -> Plan:
    inside: Plan = {}
    for key, wanted in plan.items():
        if key == group or wanted.row.parent in inside:
            inside[key] = wanted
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
        frames = [
            f" at {frame.f_code.co_filename}:{line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith("tackroom_bundle_")
        ]
        message = f"{who}: {type(error).__name__}: {error}{frames[-1] if frames else ''}"
        hint = f"mend the plugin, or leave it out with `--set {row.id}.disabled=true`"
        raise TackroomError("BOOT_FAILED", message, hint) from error
