"""A scope owns registrations: it fixes who sees them and how long they live."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar, cast

from ..errors import TackroomError
from ..manifest.model import Distribution, Manifest, Row
from ..manifest.policy import Policy
from .redaction import MASK, Redactor

T = TypeVar("T")
Listener = TypeVar("Listener")
log = logging.getLogger("tackroom")


class Key(NamedTuple):
    """Names a mounted row. A row that a reload has retired has a generation above 0."""

    row: str
    generation: int = 0

    @property
    def retired(self) -> bool:
        return self.generation > 0


class Hook(Generic[Listener]):
    """A named event, to pass to `Scope.on`. Hooks with one name are the same hook."""

    def __init__(self, name: str) -> None:
        self.name = name


class Host(Protocol):
    """What a scope needs from the application that it lives in."""

    home: Path
    cwd: Path
    distribution: Distribution
    manifest: Manifest
    policy: Policy
    redactor: Redactor
    profile_paths: Sequence[Path]
    listeners: dict[str, tuple["Listening", ...]]

    def services(self, consumer: "Scope", key: str) -> list[Any]: ...
    def files(self, scope: "Scope") -> Mapping[str, bytes]: ...
    def program(self, scope: "Scope", package: str, command: str | None) -> list[str]: ...
    def admits_text(self, scope: "Scope", name: str, text: str) -> bool: ...
    async def settled(self) -> None: ...
    def join(self, member: "Scope", group: "str | Scope") -> tuple[object, ...]: ...


class Placed(Generic[T]):
    """A registered value, with the scope that registered it."""

    __slots__ = ("scope", "value")

    def __init__(self, scope: "Scope", value: T) -> None:
        self.scope, self.value = scope, value


class Listening(Placed[Any]):
    """A listener. `mounted_by` is the row that added it while mounting, if one did."""

    __slots__ = ("is_prepended", "mounted_by")

    def __init__(self, scope: "Scope", listener: object, *, prepend: bool) -> None:
        super().__init__(scope, listener)
        self.is_prepended = prepend
        self.mounted_by = scope.row.id if scope._row_scope._is_mounting else None


class Effect:
    """One registration. Its scope undoes it on unload, unless `with` or `undo` did so first."""

    def __init__(
        self, owner: dict[object, Callable[[], object]], undo: Callable[[], object]
    ) -> None:
        self._owner = owner
        owner[self] = undo

    def undo(self) -> None:
        if undo := self._owner.pop(self, None):
            undo()

    def forget(self) -> None:
        """Let go without undoing, because the thing has ended by itself."""
        self._owner.pop(self, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


class Scope:
    """A plugin's, group's or agent's handle on the application.

    What is registered here is seen from this `path` and below it, and is undone, newest first,
    when the scope is disposed. Scopes are not a security boundary.
    """

    def __init__(
        self, host: Host, row: Row, path: tuple[object, ...] = (), key: Key | None = None
    ) -> None:
        self.row, self.path = row, path
        self._key = key or Key(row.id)
        self._row_scope = self  # In a child, the scope that its row was mounted with.
        self._is_mounting = False
        self._host = host
        self._provided: dict[str, Any] = {}
        self._effects: dict[object, Callable[[], object]] = {}
        self._teardown: asyncio.Task[None] | None = None

    @property
    def home(self) -> Path:
        return self._host.home

    @property
    def cwd(self) -> Path:
        return self._host.cwd

    @property
    def manifest(self) -> Manifest:
        return self._host.manifest

    @property
    def environment(self) -> Mapping[str, str]:
        """The process's variables, with those that were given to this boot alone."""
        return self._host.distribution.environment

    @property
    def profile_paths(self) -> Sequence[Path]:
        """The files and folders that make the running profile. Some may not exist."""
        return self._host.profile_paths

    @property
    def policy(self) -> Policy:
        """The rules in force, for a plugin that lets people change a setting in mid-run."""
        return self._host.policy

    @property
    def files(self) -> Mapping[str, bytes]:
        """The files of this row's bundle, exactly as they were hashed."""
        return self._host.files(self)

    async def program(self, package: str, command: str | None = None) -> list[str]:
        """The start of a command line that runs a locked package, which is installed if need be.

        `package` is the value of a config key that `bundle.yml` lists under `packages`.
        `command` chooses among the package's commands.
        """
        return await finish(asyncio.to_thread(self._host.program, self, package, command))

    def may_show(self, name: str, text: str) -> bool:
        """Whether the model may be shown a text from outside the lock, such as a server's advice.

        `lock --probe` records it with the row's tools, and a locked boot holds it to that record.
        """
        return self._host.admits_text(self, name, text)

    def variable(self, key: str) -> str | None:
        """The environment variable that a key of this row's config reads, if it reads one."""
        value = self.row.config.get(key)
        return value.get("$env") if isinstance(value, dict) else None

    def redact(
        self, text: str, *, also: Iterable[str] = (), mask: str = MASK, is_data: bool = False
    ) -> str:
        """Mask every credential of the distribution, as written and as a URL or JSON spells it.

        `also` are secrets that no config holds, such as a token that the plugin has fetched.
        A text that `is_data` may be written back, so a secret short enough to be a word stays.
        """
        return self._host.redactor.redact(text, also, mask, is_data=is_data)

    def get(self, key: str, seam: Callable[..., T]) -> T:
        """The service bound to a need of this row. `seam` only gives it a type."""
        if (service := self.find(key, seam)) is None:
            message = f"no service {key!r} is bound to row {self.row.id!r}"
            raise TackroomError("MISSING_PROVIDER", message)
        return service

    def find(self, key: str, seam: Callable[..., T]) -> T | None:
        """The service bound to an `optional` need, or None."""
        return next(iter(self.all(key, seam)), None)

    def all(self, key: str, seam: Callable[..., T]) -> list[T]:
        """The services bound to a need with `many: true`, in row order."""
        return cast(list[T], self._host.services(self, key))

    async def settled(self) -> None:
        """Wait out a reload, during which a `live` need may have no provider."""
        await self._host.settled()

    def provide(self, key: str, service: object) -> Effect:
        """Offer a service that `bundle.yml` lists under `provides`."""
        if key not in self.row.declaration.get("provides", ()) or key in self._provided:
            message = f"{self.row.plugin} provides {key!r} twice or without declaring it"
            raise TackroomError("UNDECLARED", message, "list it under `provides` in bundle.yml")
        effect = self.effect(lambda: self._provided.pop(key))
        self._provided[key] = service
        return effect

    def on(self, hook: Hook[T], listener: T, *, prepend: bool = False) -> Effect:
        """Listen to a hook, as raised in this scope or below it."""
        listeners, placed = self._host.listeners, Listening(self, listener, prepend=prepend)

        def remove() -> None:
            listeners[hook.name] = tuple(p for p in listeners[hook.name] if p is not placed)

        effect = self.effect(remove)
        others = listeners.get(hook.name, ())
        listeners[hook.name] = (placed, *others) if prepend else (*others, placed)
        return effect

    def effect(self, undo: Callable[[], object]) -> Effect:
        """Own something that a plain call undoes."""
        if self._teardown:
            message = f"row {self.row.id!r} registered something while unloading"
            raise TackroomError("SCOPE_CLOSED", message)
        return Effect(self._effects, undo)

    def defer(self, undo: Callable[[], Awaitable[object]]) -> Callable[[], None]:
        """Own something whose undoing must be awaited. Call the result if it ends by itself."""
        return self.effect(undo).forget

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run a task, which disposal cancels and awaits. Its failure is logged."""
        try:
            effect = self.effect(lambda: stop(task))
        except TackroomError:
            work.close()
            raise

        def finished(_: object) -> None:
            effect.forget()
            if not task.cancelled() and (error := task.exception()):
                log.error("a task of row %r failed", self.row.id, exc_info=error)

        task = asyncio.create_task(work)
        task.add_done_callback(finished)
        return task

    def child(self, *, group: "str | Scope | None" = None) -> "Scope":
        """A scope that ends with this one, and sees the global rows and those of `group`.

        Nothing registered in it is seen from any other scope. Each agent has one. If `group` is
        a scope, the child shares that scope's group, even if a reload has retired it.
        """
        child = Scope(self._host, self.row)
        child._row_scope = self._row_scope
        forget = self.defer(child.dispose)
        child.effect(forget)  # A child that ends first is not disposed again.
        try:
            groups = self._host.join(child, group) if group else ()
        except TackroomError:
            forget()
            raise
        child.path = (*groups, child)
        return child

    def within(self, other: "Scope") -> "Scope":
        """A scope of this row that stands where `other` does, and ends when either of them ends.

        It lets a row register something for one agent alone, and in its own name.
        """
        guest = Scope(self._host, self.row, other.path)
        guest._row_scope = self._row_scope
        for owner in (other, self):
            guest.effect(owner.defer(guest.dispose))
        return guest

    def listeners(self, hook: Hook[T]) -> list[T]:
        """The listeners that hear this scope: its own, and those of the scopes above it."""
        return [
            placed.value
            for placed in self._host.listeners.get(hook.name, ())
            if not placed.scope.path or self.path[: len(placed.scope.path)] == placed.scope.path
        ]

    async def dispose(self) -> None:
        """Undo every effect, newest first. Every caller awaits the same teardown."""
        if self._teardown is None:
            self._teardown = asyncio.create_task(self._unwind())
        await finish(self._teardown)

    async def _unwind(self) -> None:
        while self._effects:
            _, undo = self._effects.popitem()
            try:
                pending = undo()
                if inspect.isawaitable(pending):
                    await pending
            except (Exception, asyncio.CancelledError):
                log.exception("cleaning up row %r failed", self.row.id)


async def finish(work: Awaitable[T]) -> T:
    """Await work to its end. A cancellation meanwhile is put off until then, not lost."""
    task = asyncio.ensure_future(work)
    cancelled = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        with contextlib.suppress(asyncio.CancelledError):
            task.exception()  # Marks it as seen: the cancellation is what the caller hears.
        raise cancelled
    return task.result()


async def stop(task: asyncio.Task[Any]) -> None:
    """Cancel a task, and return once it has ended."""
    task.cancel()
    await finish(asyncio.wait([task]))
