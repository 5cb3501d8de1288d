"""Boot: mounts a manifest's rows in order, and unloads them in reverse."""

import asyncio
import contextlib
import traceback
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from ..errors import TackroomError
from ..manifest.model import API, HOST, Distribution, Row
from .resolve import Resolver
from .scope import Placed, Scope, finish

T = TypeVar("T")


class App:
    """A booted manifest. `scope` is the host's own, and ends before any row does."""

    def __init__(
        self, distribution: Distribution, home: Path, cwd: Path, offered: Mapping[str, object]
    ) -> None:
        self.home, self.cwd, self.manifest = home, cwd, distribution.manifest
        self.listeners: dict[str, tuple[Placed[Any], ...]] = {}
        self.reloading = asyncio.Lock()
        self.scope = Scope(self, Row(HOST))
        self._resolver = Resolver(distribution, home, cwd)
        self._offered = offered
        self._mounted: dict[str, Scope] = {}

    def get(self, key: str, seam: Callable[..., T]) -> T:
        """The service that a top-level row provides under `key`."""
        return cast(T, self._mounted[self._provider(key)]._provided[key])

    def services(self, consumer: Scope, key: str) -> list[Any]:
        row = consumer.row
        if key not in row.declaration.get("requires", ()):
            message = f"{row.plugin} asks for the service {key!r} without declaring it"
            raise TackroomError("UNDECLARED", message, "list it under `requires` in bundle.yml")
        offers = [
            self._offered if name == HOST else self._mounted[name]._provided
            for name in row.bindings.get(key, ())
        ]
        return [offer[key] for offer in offers if key in offer]

    def files(self, row: Row) -> Mapping[str, bytes]:
        return self._resolver.content(str(row.plugin).partition("/")[0]).files

    def join(self, member: Scope, group: str) -> tuple[object, ...]:
        groups = [name for name, scope in self._mounted.items() if scope.row.plugin is None]
        if group not in groups:
            hint = f"choose one of {', '.join(groups)}" if groups else "this profile has none"
            raise TackroomError("UNKNOWN_PRESET", f"there is no preset {group!r}", hint)
        return self._mounted[group].path

    def _provider(self, key: str) -> str:
        found = [
            row.id
            for row in self.manifest.rows.values()
            if row.parent is None and key in row.declaration.get("provides", ())
        ]
        if not found:
            hint = "add `headless` to its bundles" if key == "frontend" else None
            what = "front end" if key == "frontend" else f"row that provides {key!r}"
            raise TackroomError("MISSING_PROVIDER", f"{self.manifest.name} has no {what}", hint)
        if len(found) > 1:
            message = f"rows {' and '.join(found)} all provide {key!r}"
            raise TackroomError("AMBIGUOUS_PROVIDER", message, "disable all but one")
        return found[0]

    def _select(self, only: Collection[str], without: Collection[str]) -> list[Row]:
        rows = self.manifest.rows
        if not only:
            left_out = {HOST}
            for row in rows.values():
                offers = row.declaration.get("provides", ())
                if any(key in offers for key in without) or left_out & _needs(row):
                    left_out.add(row.id)
            return [row for row in rows.values() if row.id not in left_out]
        wanted = {self._provider(key) for key in only}
        for row in reversed(list(rows.values())):
            if row.id in wanted:
                wanted |= _needs(row)
        return [row for row in rows.values() if row.id in wanted]

    async def _mount(self, rows: Iterable[Row]) -> None:
        for row in rows:
            path = self._mounted[row.parent].path if row.parent else ()
            if row.plugin is None:
                self._mounted[row.id] = Scope(self, row, (*path, object()))
                continue
            scope = self._mounted[row.id] = Scope(self, row, path)
            with _blaming(row):
                await self._resolver.plugin(row).mount(self._resolver.config(row), scope)
                if missing := row.declaration.get("provides", {}).keys() - scope._provided.keys():
                    key = min(missing)
                    hint = f'call scope.provide("{key}", ...), or take it out of bundle.yml'
                    raise TackroomError("BOOT_FAILED", f"it did not provide {key!r}", hint)

    async def _close(self) -> None:
        await self.scope.dispose()
        for name in reversed(list(self._mounted)):
            await self._mounted[name].dispose()
            del self._mounted[name]


def _needs(row: Row) -> set[str]:
    bound = {name for names in row.bindings.values() for name in names} - {HOST}
    return bound | {row.parent} if row.parent else bound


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
    if (api := distribution.manifest.document["api"]) > API:
        message = f"the lock needs plugin API {api}, and this release has {API}"
        raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
    app = App(distribution, home, cwd or Path.cwd(), services or {})
    try:
        await app._mount(app._select(only, without))
        yield app
    finally:
        await finish(app._close())
