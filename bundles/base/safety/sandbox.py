"""The service `sandbox`: one set of writable roots, for file tools and processes alike."""

import contextlib
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from tackroom.runtime import Scope, TackroomError, plugin
from tackroom.runtime.kit.environment import inheritable_environment
from tackroom.runtime.seams.approval import Approval, Mode, Permissions
from tackroom.runtime.seams.sandbox import Enforcement, Process
from tackroom.runtime.seams.tools import Call
from tackroom.runtime.session import Session

from .permissions import wider

if TYPE_CHECKING:
    from .runners import Runner

REFUSALS = {
    "rejected": "was rejected",
    "cancelled": "was cancelled",
    "unavailable": "needs approval, and nobody is there to give it",
}


@attrs.frozen(kw_only=True)
class Config:
    runner: str
    writable: tuple[Path, ...]


class LocalSandbox:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._permissions = scope.get("permissions", Permissions)
        self._chosen: Runner | None = None
        self._resolved: dict[Path, Path] = {}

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
        reason = f"run this one call with {wanted}: {why}"
        await self._scope.settled()
        approval = self._scope.find("approval", Approval)
        verdict = await approval.request(call, reason) if approval else "unavailable"
        if verdict != "allowed-once":
            message = f"the request for {wanted} {REFUSALS[verdict]}"
            hint = (
                f"the user can add folders to {self._scope.row.id}.config.writable, "
                "or choose a wider permissions.config.preset"
            )
            code = f"APPROVAL_{verdict.upper()}"
            raise TackroomError(code, message, hint if verdict == "unavailable" else None)
        await call.agent.session.flush()  # The grant is on disk before anything acts on it.
        return wanted

    def writable(self, session: Session, path: Path, mode: Mode | None = None) -> Path:
        mode = mode or self._permissions.mode(session)
        resolved = Path(os.path.realpath(session.cwd / path))
        if mode == "danger-full-access" or resolved == Path(os.devnull):
            return resolved
        if any(resolved.is_relative_to(root) for root in self._roots(session, mode)):
            return resolved
        hint = "if the task needs it, repeat the call with sandbox_permissions and justification"
        message = f"the {mode} sandbox does not allow writing to {resolved}"
        raise TackroomError("FS_SANDBOX_DENIED", message, hint)

    async def enforcement(self) -> Enforcement:
        return (await self._runner()).enforcement

    def environment(self) -> dict[str, str]:
        return inheritable_environment(self._scope.manifest)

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
        confinement = None
        if session:
            mode = mode or self._permissions.mode(session)
            if mode != "danger-full-access":
                roots = [root for root in self._roots(session, mode) if root.exists()]
                confinement = (await self._runner()).confine(roots)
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
        try:
            async with started as process:
                yield process
        except RunnerError as error:
            if confinement:
                raise unavailable(str(error)) from None
            raise TackroomError("SPAWN_FAILED", f"cannot start {argv[0]}: {error}") from None

    @property
    def _keeper(self) -> bytes:
        return self._scope.files["safety/keeper.py"]

    async def _runner(self) -> "Runner":
        from .runners import choose

        self._chosen = self._chosen or await choose(self._config.runner, self._keeper)
        return self._chosen

    def _roots(self, session: Session, mode: Mode) -> list[Path]:
        """What a mode may write under.

        A confined command could swap a root that lies inside another for a link. So each is
        resolved only once, and one that another covers is left out.
        """
        if mode != "workspace-write":
            return []
        names = (Path(), Path(os.environ.get("TMPDIR") or "/tmp"), *self._config.writable)
        paths = (session.cwd / name for name in names)
        roots = {self._resolved.setdefault(path, Path(os.path.realpath(path))) for path in paths}
        return sorted(root for root in roots if roots.isdisjoint(root.parents))


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("sandbox", LocalSandbox(config, scope))
