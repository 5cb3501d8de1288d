"""The service `sandbox`: one set of bounds, for file tools and processes alike."""

import asyncio
import contextlib
import logging
import os
import sys
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from tackroom.runtime import Scope, TackroomError, plugin, stop
from tackroom.runtime.kit.environment import inheritable_environment
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.seams.approval import Approval, Mode, Permissions
from tackroom.runtime.seams.prompt import Prompt
from tackroom.runtime.seams.sandbox import HIDDEN_PATHS, Enforcement, Process
from tackroom.runtime.seams.tools import Call
from tackroom.runtime.session import Session

from ..tools.files import hidden_error
from .permissions import wider
from .protected import Protected, outermost, resolved

if TYPE_CHECKING:
    from .bounds import Runner
    from .process import Confinement, KeptProcess

log = logging.getLogger("tackroom")

WATCH_SECONDS = 0.2
CLOSED_NETWORK = "The network is closed to commands, in every sandbox mode. No approval opens it."
HIDING = "Some paths are hidden from tools and commands, in every mode. No approval uncovers them."
ENDED_FOR_HIDING = "the sandbox ended a command, as a hidden path was made or replaced while it ran"
REFUSALS = {
    "rejected": "was rejected",
    "cancelled": "was cancelled",
    "unavailable": "needs approval, and nobody is there to give it",
}


@attrs.frozen(kw_only=True)
class Config:
    runner: str
    writable: tuple[Path, ...]
    network: bool
    hidden: tuple[Path, ...]


class LocalSandbox:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._permissions = scope.get("permissions", Permissions)
        self._chosen: Runner | None = None
        self._resolved: dict[Path, Path] = {}
        self._hidden: dict[Path, set[Path]] = {}
        self._reported: set[Path] = set()

    async def grant(self, call: Call) -> Mode:
        current = self._permissions.mode(call.agent.session)
        wanted: Mode | None = call.arguments.get("sandbox_permissions")
        why = call.arguments.get("justification", "").strip()
        if not wanted and not why:
            return current
        if not wanted or not why:
            message = "sandbox_permissions and justification go together"
            raise TackroomError("INVALID_ARGS", message, "give both or neither")
        if not wider(wanted, current):
            message = f"{wanted} is not wider than the sandbox mode, {current}"
            hint = "leave out sandbox_permissions and justification"
            raise TackroomError("INVALID_ARGS", message, hint)
        hint = (
            f"the user can add folders to {self._scope.row.id}.config.writable, "
            "or choose a wider permissions.config.preset"
        )
        reason = f"run this one call with {wanted}: {why}"
        await self._ask(call, reason, f"the request for {wanted}", hint)
        return wanted

    async def grant_write(self, call: Call, path: Path) -> Mode:
        session = call.agent.session
        self._refuse_hidden(session, path)
        mode = await self.grant(call)
        if mode == "danger-full-access":
            return mode
        target = self._within_roots(session, path, mode)
        if not self._protected(session).covers(session.cwd / path):
            return mode
        reason = f"change {target}, which decides what runs later, outside the sandbox"
        await self._ask(call, reason, f"the request to {reason},", "leave that change to the user")
        return "danger-full-access"

    def writable(self, session: Session, path: Path, mode: Mode | None = None) -> Path:
        self._refuse_hidden(session, path)
        mode = mode or self._permissions.mode(session)
        if mode == "danger-full-access":
            return resolved(session.cwd / path)
        target = self._within_roots(session, path, mode)
        if self._protected(session).covers(session.cwd / path):
            raise _denied(mode, target)
        return target

    def hidden(self, session: Session) -> set[Path]:
        """Wherever an entry has led so far, so that removing a link uncovers nothing."""
        known = self._hidden.get(session.cwd, set())
        current = {resolved(session.cwd / name) for name in self._config.hidden}
        self._hidden[session.cwd] = known | current
        return known | current

    async def enforcement(self) -> Enforcement:
        from .process import RunnerError
        from .runners import unavailable

        _need_unix()
        try:
            return (await self._runner()).enforcement
        except RunnerError as error:
            raise unavailable(str(error), self._binding) from None

    def environment(self) -> dict[str, str]:
        return inheritable_environment(self._scope.manifest, self._scope.environment)

    @contextlib.asynccontextmanager
    async def spawn(
        self,
        session: Session | None,
        argv: Sequence[str],
        *,
        mode: Mode | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        merge_stderr: bool = False,
        limit: int = 2**16,
    ) -> AsyncIterator[Process]:
        from .process import Confinement, RunnerError, launch
        from .runners import unavailable

        if mode and not session:
            raise ValueError("a mode needs a session, whose workspace it is about")
        _need_unix()
        confinement = None
        try:
            async with contextlib.AsyncExitStack() as stack:
                hidden = _held(self.hidden(session) if session else (), stack)
                if session:
                    mode = mode or self._permissions.mode(session)
                    confinement = await self._confine(session, mode, stack)
                started = launch(
                    self._keeper,
                    confinement or Confinement(),
                    argv,
                    (session.cwd if session else self._scope.cwd) / (cwd or ""),
                    self.environment() if env is None else env,
                    pass_fds,
                    merge_stderr,
                    limit,
                )
                process = await stack.enter_async_context(started)
                if session and self._config.hidden:
                    watching = asyncio.create_task(self._watch(session, process, hidden))
                    stack.push_async_callback(stop, watching)
                yield process
        except RunnerError as error:
            if session and (mode != "danger-full-access" or self._binding):
                raise unavailable(str(error), self._binding) from None
            raise TackroomError("SPAWN_FAILED", f"cannot start {argv[0]}: {error}") from None

    async def _confine(
        self, session: Session, mode: Mode, afterwards: contextlib.AsyncExitStack
    ) -> "Confinement | None":
        from .bounds import EVERYWHERE, Bounds

        if mode == "danger-full-access" and not self._binding:
            return None
        self._refuse_hidden(session, session.cwd)
        runner = await self._runner()
        bounds = Bounds(hidden=self.hidden(session))
        if mode == "danger-full-access":
            bounds = bounds._replace(roots=[EVERYWHERE])
        elif mode == "workspace-write":
            protected = self._protected(session)
            afterwards.callback(self._report_changes, protected)
            roots = [root for root in self._roots(session) if root.exists()]
            bounds = bounds._replace(roots=roots, protected=protected.existing)
        return runner.confine(bounds)

    async def _watch(self, session: Session, process: "KeptProcess", at_start: Hidden) -> None:
        """End a process once there is a hidden file that its sandbox does not cover."""
        while not Hidden(self.hidden(session)).has_more_than(at_start):
            await asyncio.sleep(WATCH_SECONDS)
        log.warning(ENDED_FOR_HIDING)
        process.remark(f"[{ENDED_FOR_HIDING}; it can be started again]")
        await process.stop()

    def _report_changes(self, protected: Protected) -> None:
        for path in protected.unguarded_changes():
            if path not in self._reported:
                self._reported.add(path)
                log.warning(
                    "%r was made or repointed while a command ran, which the sandbox cannot "
                    "prevent. It decides what runs later, so look at it.",
                    str(path),
                )

    async def _ask(self, call: Call, reason: str, request: str, way_out: str) -> None:
        await self._scope.settled()
        approval = self._scope.find("approval", Approval)
        verdict = await approval.request(call, reason) if approval else "unavailable"
        if verdict != "allowed-once":
            code, message = f"APPROVAL_{verdict.upper()}", f"{request} {REFUSALS[verdict]}"
            raise TackroomError(code, message, way_out if verdict == "unavailable" else None)
        await call.agent.session.flush()  # The grant is on disk before anything acts on it.

    @property
    def _keeper(self) -> bytes:
        return self._scope.files["safety/keeper.py"]

    @property
    def _binding(self) -> list[str]:
        """The fields that are set, of those that confine commands in every mode."""
        is_set = {"network": not self._config.network, "hidden": bool(self._config.hidden)}
        return [f"{self._scope.row.id}.config.{key}" for key in is_set if is_set[key]]

    async def _runner(self) -> "Runner":
        from .runners import choose

        config = self._config
        self._chosen = self._chosen or await choose(
            config.runner, self._keeper, network=config.network, hides=bool(config.hidden)
        )
        return self._chosen

    def _refuse_hidden(self, session: Session, path: Path) -> None:
        if Hidden(self.hidden(session)).covers(session.cwd / path):
            raise hidden_error(str(path))

    def _within_roots(self, session: Session, path: Path, mode: Mode) -> Path:
        target = resolved(session.cwd / path)
        roots = self._roots(session) if mode == "workspace-write" else []
        if target != Path(os.devnull) and not any(map(target.is_relative_to, roots)):
            raise _denied(mode, target)
        return target

    def _protected(self, session: Session) -> Protected:
        scope = self._scope
        folders = self._folders(session)
        return Protected(scope.home, scope.profile_paths, resolved(session.cwd), [*folders])

    def _folders(self, session: Session) -> set[Path]:
        """What `workspace-write` may write under.

        A confined command could swap one that lies inside another for a link. So each is resolved
        only once, and `_roots` leaves out one that another covers.
        """
        names = (Path(), _temporary_folder(), *self._config.writable)
        paths = (session.cwd / name for name in names)
        return {self._resolved.setdefault(path, resolved(path)) for path in paths}

    def _roots(self, session: Session) -> list[Path]:
        return outermost(self._folders(session))


def _temporary_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("TEMP") or ".")
    return Path(os.environ.get("TMPDIR") or "/tmp")


def _need_unix() -> None:
    """The keeper needs it, even for a process that runs unconfined."""
    if sys.platform == "win32":
        message = "tackroom has no sandbox on Windows, and starts no program there in any mode"
        hint = (
            "use the file tools, or an MCP server over HTTP; the user can run tackroom inside WSL"
        )
        raise TackroomError("SANDBOX_UNAVAILABLE", message, hint)


def _held(paths: Collection[Path], stack: contextlib.AsyncExitStack) -> Hidden:
    """Keep hidden files open, or one that replaces them could get the same inode, unnoticed."""
    for path in paths if sys.platform == "linux" else ():
        with contextlib.suppress(OSError):
            stack.callback(os.close, os.open(path, os.O_PATH))
    return Hidden(paths)


def _denied(mode: Mode, target: Path) -> TackroomError:
    hint = "if the task needs it, repeat the call with sandbox_permissions and justification"
    message = f"the {mode} sandbox does not allow writing to {target}"
    return TackroomError("FS_SANDBOX_DENIED", message, hint)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = LocalSandbox(config, scope)
    scope.provide("sandbox", sandbox)
    scope.on(HIDDEN_PATHS, sandbox.hidden)
    facts = [] if config.network else [CLOSED_NETWORK]
    if config.hidden:
        facts.append(HIDING)
    if facts and (prompt := scope.find("prompt", Prompt)):
        prompt.fact(scope, "sandbox", lambda agent: "\n".join(facts))
