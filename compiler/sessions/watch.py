"""`run --watch`: recompiles when an input changes, and moves the running app to the result."""

import asyncio
import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from tackroom.runtime import RELOAD_FAILED, App, Distribution, TackroomError, stop
from tackroom.runtime.manifest.content import is_of_setup
from tackroom.runtime.seams.agents import AGENT_STATUS, Agent
from tackroom.runtime.seams.frontend import Frontend, Restartable
from tackroom.runtime.values import short

from ..dialects.compiled import Compiled
from ..model.diagnostics import Diagnostic, DiagnosticError, diagnostics_of, fails
from ..model.lock import LockedFiles
from ..project import Bootable, Project

# Polling sees files that do not exist yet, swapped links and mounted volumes alike.
_POLL_SECONDS = 0.2
_TRIAL_SECONDS = 1.0


class Watcher:
    def __init__(self, app: App, project: Project, booted: Bootable) -> None:
        self._app, self._project, self._listener = app, project, project.options.listener
        self._good, self._inspector = booted
        self._pending: Compiled | None = None
        self._paths: Sequence[Path] = ()
        self._seen: object = None
        self._running: set[Agent] = set()
        app.scope.on(AGENT_STATUS, self._note_status)

    async def serve(self, arguments: Sequence[str]) -> int:
        """Run the front end, and reload around it until it ends."""
        self._start(arguments)
        try:
            while not (await asyncio.wait([self._serving], timeout=_POLL_SECONDS))[0]:
                fresh = await self._recompiled()
                if compiled := fresh or self._pending:
                    await self._apply(compiled, is_new=fresh is not None)
            return self._serving.result()
        finally:
            await stop(self._serving)

    def _start(self, arguments: Sequence[str]) -> None:
        self._serving = asyncio.create_task(self._app.get("frontend", Frontend).run(arguments))

    async def _recompiled(self) -> Compiled | None:
        """A new, sound compile, once the inputs have changed and then stood still."""
        if (state := _state(self._paths)) == self._seen:
            return None
        await asyncio.sleep(_POLL_SECONDS / 4)
        if _state(self._paths) != state:
            return None
        is_first, self._seen = self._seen is None, state
        try:
            compiled = await asyncio.to_thread(self._project.reopened().attempt)
        except DiagnosticError as error:
            self._reject(error.diagnostics)
            return None
        except (TackroomError, OSError) as error:
            self._reject([Diagnostic("UNREADABLE", str(error))])
            return None
        self._paths = list({*self._paths, *_inputs_of(compiled)})
        if fails(compiled.diagnostics, strict=self._project.options.strict):
            if not is_first:  # The first compile only learns what to watch. The next reports.
                self._reject(compiled.diagnostics)
            return None
        if compiled.manifest.digest == self._app.manifest.digest:
            self._pending = None
            return None
        self._listener.report(compiled.diagnostics)
        return compiled

    async def _apply(self, compiled: Compiled, *, is_new: bool) -> None:
        self._pending = None
        try:
            if not self._app.would_unload(compiled.distribution, "frontend"):
                touched = await self._app.reload(compiled.distribution)
            elif not isinstance(frontend := self._app.get("frontend", Frontend), Restartable):
                message = "this change reaches the front end, which cannot start again in mid-run"
                raise TackroomError("RESTART_NEEDED", message, "run the command again")
            elif self._running:
                self._pending = compiled
                if is_new:
                    why = "as this restarts the front end"
                    self._listener.note(f"nothing is reloaded until the turn ends, {why}")
                return
            else:
                touched = await self._restart(compiled.distribution, frontend.handover())
        except TackroomError as error:
            self._refuse(diagnostics_of(error))
            return
        self._good = compiled.distribution
        self._inspector.follow(compiled)
        rows = ", ".join(touched) or "no row"
        self._listener.progress("Reloaded", f"{rows} ({short(compiled.lock.digest)})")

    async def _restart(self, distribution: Distribution, arguments: Sequence[str]) -> list[str]:
        """Reload with the front end stopped. If its successor cannot start, go back."""
        await stop(self._serving)
        self._listener.note("the front end starts again, which ends its agents' jobs and shells")
        try:
            touched = await self._app.reload(distribution)
            self._start(arguments)
            if (await asyncio.wait([self._serving], timeout=_TRIAL_SECONDS))[0]:
                self._serving.result()
        except TackroomError:
            await self._app.reload(self._good)
            self._start(arguments)
            raise
        return touched

    def _reject(self, diagnostics: Sequence[Diagnostic]) -> None:
        """Refuse a compile that failed, and tell the rows. `App.reload` tells of its own faults."""
        RELOAD_FAILED.run(self._app.scope, TackroomError("COMPILE_FAILED", str(diagnostics[0])))
        self._refuse(diagnostics)

    def _refuse(self, diagnostics: Sequence[Diagnostic]) -> None:
        self._listener.report(diagnostics)
        self._listener.note("the last good configuration keeps running")

    def _note_status(self, agent: Agent) -> None:
        if agent.status == "running":
            self._running.add(agent)
        else:
            self._running.discard(agent)


def _inputs_of(compiled: Compiled) -> list[Path]:
    inputs = compiled.inputs
    local = [bundle.source.folder for bundle in inputs.bundles.values() if bundle.source.folder]
    files = LockedFiles("", (), tuple(inputs.ancestors))
    local += filter(None, map(files.working_path, inputs.paths))
    return [*inputs.watched, *((inputs.root or Path()) / path for path in local)]


def _state(paths: Iterable[Path]) -> object:
    found = []
    for path in paths:
        files = [path]
        for folder, folders, names in os.walk(path):
            folders[:] = [name for name in folders if is_of_setup(f"{name}/")]
            files += [Path(folder, name) for name in names if is_of_setup(name)]
        for file in files:
            with contextlib.suppress(OSError):
                status = file.stat()
                found.append((file, status.st_mtime_ns, status.st_size, status.st_ino))
    return sorted(found)
