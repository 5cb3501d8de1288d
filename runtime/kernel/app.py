"""Boot: mounts a manifest's rows in order, moves to other manifests, and unloads in reverse."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from ..errors import TackroomError
from ..manifest.model import API, HOST, Distribution, Manifest, Row
from .hooks import Broadcast
from .resolve import Resolver
from .scope import Placed, Scope, finish
from .tree import Instance, Plan, Tree, Wanted

T = TypeVar("T")

RELOAD_FAILED: Broadcast[TackroomError] = Broadcast("hmr/config-update-failed")


class _Host:
    """What scopes share: the listeners, and the rows through which they find each other."""

    def __init__(
        self, manifest: Manifest, home: Path, cwd: Path, offered: Mapping[str, object]
    ) -> None:
        self.home, self.cwd, self.manifest = home, cwd, manifest
        self.listeners: dict[str, tuple[Placed[Any], ...]] = {}
        self.tree, self.scope = Tree(self), Scope(self, Row(HOST))
        self._offered = offered
        self._moving, self._mover = asyncio.Lock(), cast(object, None)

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
        names = self.tree.plan[consumer._key[0]].row.bindings.get(key, ())
        offers = [self._offered if name == HOST else self.tree.provided(name) for name in names]
        return [offer[key] for offer in offers if key in offer]

    def files(self, scope: Scope) -> Mapping[str, bytes]:
        row, resolver = self.tree.plan[scope._key[0]]
        return resolver.content(str(row.plugin).partition("/")[0]).files

    def join(self, member: Scope, group: str | Scope) -> tuple[object, ...]:
        if isinstance(group, str):
            groups = [key for key, row in self.manifest.rows.items() if row.plugin is None]
            if group not in groups or group not in self.tree.scopes:
                hint = f"choose one of {', '.join(groups)}" if groups else "this profile has none"
                raise TackroomError("UNKNOWN_PRESET", f"there is no preset {group!r}", hint)
            group = self.tree.scopes[group]
        path = tuple(step for step in group.path if isinstance(step, Instance))
        if path:
            path[0].members += 1
            member.effect(lambda: self._leave(path[0]))
        return path

    def _leave(self, instance: Instance) -> None:
        instance.members -= 1
        present = self.tree.scopes.get(instance.key)
        if not instance.members and (not present or present.path[0] is not instance):
            with contextlib.suppress(TackroomError):  # If all is closing, it goes with the rest.
                self.scope.spawn(self._sweep())

    async def _sweep(self) -> None:
        """Unload the retired groups whose last agent has left."""
        async with self.moving():
            current = {key: w for key, w in self.tree.plan.items() if key == w.row.id}
            await finish(self.tree.move(self.tree.with_retired(current)))


class App:
    """A booted manifest. `scope` is the host's own, and ends before any row does."""

    def __init__(self, host: _Host, select: Callable[[Distribution], Plan]) -> None:
        self.scope = host.scope
        self._host, self._select = host, select

    @property
    def manifest(self) -> Manifest:
        return self._host.manifest

    def get(self, key: str, seam: Callable[..., T]) -> T:
        """The service that a top-level row provides under `key`."""
        return cast(T, self._host.tree.provided(_provider(self.manifest, key))[key])

    def would_unload(self, distribution: Distribution, key: str) -> bool:
        """Say whether a `reload` would unload the row that provides a service."""
        return _provider(self.manifest, key) in self._host.tree.changes(self._select(distribution))

    async def reload(self, distribution: Distribution) -> list[str]:
        """Move to another manifest, touching only the rows that differ and their dependents.

        It gives their ids. If one fails to load, the previous rows are restored,
        `hmr/config-update-failed` is broadcast, and a `TackroomError` is raised.
        """

        async def move() -> list[str]:
            async with self._host.moving():
                tree, previous = self._host.tree, self.manifest
                self._host.manifest = distribution.manifest
                try:
                    changed = await tree.move(tree.with_retired(self._select(distribution)))
                except TackroomError as error:
                    self._host.manifest = previous
                    tree.reinstate()
                    RELOAD_FAILED.run(self.scope, error)
                    raise
                return sorted(key for key in changed if " " not in key)

        return await finish(move())


def _provider(manifest: Manifest, key: str) -> str:
    found = [
        row.id
        for row in manifest.rows.values()
        if row.parent is None and key in row.declaration.get("provides", ())
    ]
    offers = {name: manifest.rows[name].declaration["provides"][key] for name in found}
    found = [name for name in found if not offers[name].get("fallback")] or found
    if not found:
        hint = "add `headless` to its bundles" if key == "frontend" else None
        what = "front end" if key == "frontend" else f"row that provides {key!r}"
        raise TackroomError("MISSING_PROVIDER", f"{manifest.name} has no {what}", hint)
    if len(found) > 1:
        message = f"rows {' and '.join(found)} all provide {key!r}"
        raise TackroomError("AMBIGUOUS_PROVIDER", message, "disable all but one")
    return found[0]


def _chosen(manifest: Manifest, only: Collection[str], without: Collection[str]) -> list[Row]:
    def needs(row: Row) -> set[str | None]:
        return {row.parent, *(name for names in row.bindings.values() for name in names)}

    rows = list(manifest.rows.values())
    marked: set[str | None] = {_provider(manifest, key) for key in only}
    if only:
        for row in reversed(rows):
            marked |= needs(row) if row.id in marked else set()
        return [row for row in rows if row.id in marked]
    for row in rows:
        if marked & needs(row) or any(
            key in without for key in row.declaration.get("provides", ())
        ):
            marked.add(row.id)
    return [row for row in rows if row.id not in marked]


@contextlib.asynccontextmanager
async def boot(
    distribution: Distribution,
    *,
    home: Path,
    cwd: Path | None = None,
    services: Mapping[str, object] | None = None,
    only: Collection[str] = (),
    without: Collection[str] = (),
) -> AsyncIterator[App]:
    """Mount a distribution for the length of an `async with`.

    `only` mounts just what those services need. `without` leaves out the providers of those
    services, and their dependents. `services` are the host's own, such as `inspector`.
    If a row fails to load, the rest is unloaded and a `TackroomError` names it.
    """
    host = _Host(distribution.manifest, home.absolute(), (cwd or Path()).absolute(), services or {})

    def select(distribution: Distribution) -> Plan:
        if (api := distribution.manifest.document["api"]) > API:
            message = f"the lock needs plugin API {api}, and this release has {API}"
            raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
        resolver = Resolver(distribution, host.home, host.cwd)
        return {r.id: Wanted(r, resolver) for r in _chosen(distribution.manifest, only, without)}

    async def close() -> None:
        await host.scope.dispose()
        await host.settled()
        await host.tree.unmount(set(host.tree.scopes))

    try:
        await host.tree.mount(select(distribution))
        yield App(host, select)
    finally:
        await finish(close())
