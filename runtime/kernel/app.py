"""Boot: mounts a manifest's rows in order, moves to other manifests, and unloads in reverse."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from ..errors import TackroomError
from ..manifest.model import API, HOST, Distribution, Manifest, Row
from ..manifest.policy import Policy
from .hooks import Broadcast
from .mounting import GroupInstance, MountedRows, Plan, PlannedRow
from .redaction import Redactor
from .resolve import Resolver
from .scope import Key, Listening, Scope, finish

T = TypeVar("T")

RELOAD_FAILED: Broadcast[TackroomError] = Broadcast("hmr/config-update-failed")


class _Kernel:
    """What scopes share: the listeners, and the rows through which they find each other."""

    def __init__(
        self, distribution: Distribution, home: Path, cwd: Path, offered: Mapping[str, object]
    ) -> None:
        self.home, self.cwd = home, cwd
        self.follow(distribution)
        self.listeners: dict[str, tuple[Listening, ...]] = {}
        self.redactor = Redactor()
        self.mounted = MountedRows(self)
        self.scope = Scope(self, Row(HOST))
        self._offered = offered
        self._moving = asyncio.Lock()
        self._mover: asyncio.Task[Any] | None = None

    def follow(self, distribution: Distribution) -> None:
        self.distribution, self.manifest = distribution, distribution.manifest
        self.policy, self.profile_paths = Policy(distribution), distribution.profile_paths

    @contextlib.asynccontextmanager
    async def moving(self) -> AsyncIterator[None]:
        async with self._moving:
            self._mover = asyncio.current_task()
            try:
                yield
            finally:
                self._mover = None

    async def settled(self) -> None:
        while self._moving.locked() and self._mover is not asyncio.current_task():
            async with self._moving:
                pass

    def services(self, consumer: Scope, key: str) -> list[Any]:
        if key not in consumer.row.declaration.get("requires", ()):
            message = f"{consumer.row.plugin} asks for the service {key!r} without declaring it"
            raise TackroomError("UNDECLARED", message, "list it under `requires` in bundle.yml")
        found = []
        for provider in self.mounted.planned(consumer).bindings.get(key, ()):
            offered = self._offered if provider.row == HOST else self.mounted.provided(provider)
            if key in offered:
                found.append(offered[key])
        return found

    def files(self, scope: Scope) -> Mapping[str, bytes]:
        planned = self.mounted.planned(scope)
        bundle, _, _ = str(planned.row.plugin).partition("/")
        return planned.resolver.content(bundle).files

    def program(self, scope: Scope, package: str, command: str | None) -> list[str]:
        return self.mounted.planned(scope).resolver.program(package, command)

    def admits_text(self, scope: Scope, name: str, text: str) -> bool:
        return self.mounted.censor.admits_text(scope, name, text)

    def join(self, member: Scope, group: str | Scope) -> tuple[object, ...]:
        """Count a scope as a member of a group while it lives, and return the group's path."""
        if isinstance(group, str):
            group = self._group_named(group)
        path = tuple(step for step in group.path if isinstance(step, GroupInstance))
        if path:
            outermost = path[0]
            outermost.members += 1
            member.effect(lambda: self._leave(outermost))
        return path

    def _group_named(self, name: str) -> Scope:
        groups = [row.id for row in self.manifest.rows.values() if row.plugin is None]
        if name not in groups or Key(name) not in self.mounted.scopes:
            hint = f"choose one of {', '.join(groups)}" if groups else "this profile has none"
            raise TackroomError("UNKNOWN_PRESET", f"there is no preset {name!r}", hint)
        return self.mounted.scopes[Key(name)]

    def _leave(self, instance: GroupInstance) -> None:
        instance.members -= 1
        current = self.mounted.scopes.get(Key(instance.row))
        is_retired = current is None or current.path[0] is not instance
        if is_retired and not instance.members:
            with contextlib.suppress(TackroomError):  # If all is closing, it goes with the rest.
                self.scope.spawn(self._sweep())

    async def _sweep(self) -> None:
        """Unload the retired groups whose last agent has left."""
        async with self.moving():
            plan = self.mounted.plan
            current = {key: planned for key, planned in plan.items() if not key.retired}
            await finish(self.mounted.move(self.mounted.with_retired(current)))


class App:
    """A booted manifest. `scope` is the host's own, and ends before any row does."""

    def __init__(self, host: _Kernel, select: Callable[[Distribution], Plan]) -> None:
        self.scope = host.scope
        self._host, self._select = host, select

    @property
    def manifest(self) -> Manifest:
        return self._host.manifest

    def get(self, key: str, seam: Callable[..., T]) -> T:
        """The service that a top-level row provides under `key`."""
        provider = Key(_provider(self.manifest, key))
        return cast(T, self._host.mounted.provided(provider)[key])

    def would_unload(self, distribution: Distribution, key: str) -> bool:
        """Say whether a `reload` would unload the row that provides a service."""
        provider = Key(_provider(self.manifest, key))
        return provider in self._host.mounted.changes(self._select(distribution))

    async def reload(self, distribution: Distribution) -> list[str]:
        """Move to another manifest, touching only the rows that differ and their dependents.

        It returns their ids. If one fails to load, the previous rows are restored,
        `hmr/config-update-failed` is broadcast, and a `TackroomError` is raised.
        """

        async def move() -> list[str]:
            async with self._host.moving():
                mounted, previous = self._host.mounted, self._host.distribution
                self._host.follow(distribution)
                try:
                    changed = await mounted.move(mounted.with_retired(self._select(distribution)))
                except TackroomError as error:
                    self._host.follow(previous)
                    mounted.reinstate()
                    self._host.redactor.clean(error)
                    RELOAD_FAILED.run(self.scope, error)
                    raise
                return sorted(key.row for key in changed if not key.retired)

        return await finish(move())


def _provider(manifest: Manifest, key: str) -> str:
    """The id of the top-level row that provides a service. A fallback gives way to any other."""
    offers = {
        row.id: row.declaration["provides"][key]
        for row in manifest.rows.values()
        if row.parent is None and key in row.declaration.get("provides", ())
    }
    preferred = [name for name, offer in offers.items() if not offer.get("fallback")]
    found = preferred or list(offers)
    if not found:
        hint = "add `headless` to its bundles" if key == "frontend" else None
        what = "front end" if key == "frontend" else f"row that provides {key!r}"
        raise TackroomError("MISSING_PROVIDER", f"{manifest.name} has no {what}", hint)
    if len(found) > 1:
        message = f"rows {' and '.join(found)} all provide {key!r}"
        raise TackroomError("AMBIGUOUS_PROVIDER", message, "disable all but one")
    return found[0]


def rows_to_boot(
    manifest: Manifest, only: Collection[str], without: Collection[str], rows: Collection[str] = ()
) -> list[Row]:
    """The rows that `boot` mounts with these arguments."""
    wanted = {*rows, *(_provider(manifest, key) for key in only)}
    return _rows_needed_for(manifest, wanted) if wanted else _rows_without(manifest, without)


def _rows_needed_for(manifest: Manifest, wanted: Collection[str]) -> list[Row]:
    """Some rows, and every row that those need."""
    needed = set(wanted)
    for row in reversed(list(manifest.rows.values())):
        if row.id in needed:
            needed |= _needs(row)
    return [row for row in manifest.rows.values() if row.id in needed]


def _rows_without(manifest: Manifest, services: Collection[str]) -> list[Row]:
    """Every row but the providers of some services, and the rows that need those."""
    left_out: set[str] = set()
    for row in manifest.rows.values():
        provides_one = any(key in services for key in row.declaration.get("provides", ()))
        if provides_one or left_out & _needs(row):
            left_out.add(row.id)
    return [row for row in manifest.rows.values() if row.id not in left_out]


def _needs(row: Row) -> set[str]:
    needed = {name for names in row.bindings.values() for name in names}
    if row.parent:
        needed.add(row.parent)
    return needed


@contextlib.asynccontextmanager
async def boot(
    distribution: Distribution,
    *,
    home: Path,
    cwd: Path | None = None,
    services: Mapping[str, object] | None = None,
    only: Collection[str] = (),
    without: Collection[str] = (),
    rows: Collection[str] = (),
) -> AsyncIterator[App]:
    """Mount a distribution for the length of an `async with`.

    `only` mounts just what those services need, and `rows` just those rows with what they need.
    `without` leaves out the providers of those services, and their dependents.
    `services` are the host's own, such as `inspector`.
    If a row fails to load, the rest is unloaded and a `TackroomError` names it.
    """
    host = _Kernel(distribution, home.absolute(), (cwd or Path()).absolute(), services or {})

    def select(distribution: Distribution) -> Plan:
        manifest = distribution.manifest
        api = manifest.document["api"]
        if api > API:
            message = f"the lock needs plugin API {api}, and this release has {API}"
            raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
        host.redactor.learn(distribution, host.cwd)
        resolver = Resolver(distribution, host.home, host.cwd)
        booted = rows_to_boot(manifest, only, without, rows)
        return {Key(row.id): PlannedRow.of(row, resolver) for row in booted}

    async def close() -> None:
        await host.scope.dispose()
        await host.settled()
        await host.mounted.unmount(set(host.mounted.scopes))

    with host.redactor.over_logging():
        try:
            await host.mounted.mount(select(distribution))
            host.mounted.censor.check_boot(host.policy)
            yield App(host, select)
        except TackroomError as error:
            host.redactor.clean(error)
            raise
        finally:
            await finish(close())
