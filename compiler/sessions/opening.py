"""Boots as much of a profile as it takes to reach its sessions."""

import contextlib
import os
from collections.abc import AsyncIterator, Sequence

from tackroom.runtime import App, Distribution, TackroomError, boot
from tackroom.runtime.kernel.app import rows_to_boot
from tackroom.runtime.seams.sessions import Sessions

from ..dialects.compiled import Compiled
from ..model.diagnostics import Diagnostic, suggest
from ..model.stages import Stage, is_late
from ..project import Project
from ..sources.options import Options
from ..sources.places import DISTROS
from .failures import explaining_failures

_SESSIONS = ["sessions"]


def open_sessions(
    name: str | None, options: Options, *, whole: bool = False
) -> contextlib.AbstractAsyncContextManager[App]:
    """Boot the rows behind the service `sessions`; or, if `whole`, all but the front end.

    Without a `name`, nobody has asked to run this folder's profile, so only shipped code boots.
    """
    project = Project.open_if_any(name or ".", options)
    if project and name == "." and not project.dialect.is_runnable:
        project = None
    return sessions_of(project, options, is_named=bool(name), whole=whole)


@contextlib.asynccontextmanager
async def sessions_of(
    project: Project | None, options: Options, *, is_named: bool, whole: bool = False
) -> AsyncIterator[App]:
    only, without = ([], ["frontend"]) if whole else (_SESSIONS, [])
    if not project or (not is_named and not project.dialect.is_runnable):
        distribution = _shipped_default(options, runs_tools=whole)
    elif is_named:
        distribution = project.distribution().distribution
    else:
        if whole:
            project.require_admitted()
        distribution = _if_only_shipped(project, only, without)
    if whole:
        # What a replay logs is history, and must not be exported as if it were new.
        os.environ["TACKROOM_TELEMETRY_DISABLED"] = "1"
    with explaining_failures(distribution):
        async with boot(distribution, home=options.home, only=only, without=without) as app:
            yield app


def _if_only_shipped(project: Project, only: Sequence[str], without: Sequence[str]) -> Distribution:
    if project.is_lock_alone:  # What it says of its bundles and their needs is its author's word.
        raise _not_asked("this folder holds a lock without its sources, which could boot any code")
    compiled = project.compile()
    behind_sessions = {row.id for row in rows_to_boot(compiled.manifest, _SESSIONS, ())}
    for row in rows_to_boot(compiled.manifest, only, without):
        if not row.plugin:
            continue
        who = f"the row {row.id!r} ({row.plugin}) of this folder's profile"
        if not compiled.lock.bundles[row.plugin.partition("/")[0]].source.is_shipped:
            raise _not_asked(f"{who} is not shipped code")
        declared = compiled.lock.plugin(row.plugin)
        connects_at_boot = "process" in declared.access or (declared.access and declared.tools)
        is_remote_store = declared.access and row.id in behind_sessions
        if connects_at_boot or (is_remote_store and _is_set_by_folder(compiled, row.id)):
            raise _not_asked(f"{who} reaches a program or a server that the profile chooses")
    return compiled.distribution


def _is_set_by_folder(compiled: Compiled, row_id: str) -> bool:
    """Whether anyone but a shipped bundle, or the user's home and flags, wrote to a row."""
    edits = compiled.outcome.rows[row_id].edits
    layers = {edit.origin.layer for edit in edits if edit.op != "default"}
    return not all(is_late(layer) or layer in compiled.lock.shipped_layers for layer in layers)


def _not_asked(why: str) -> TackroomError:
    hint = "add `-p .` if you trust it, or `-p shipped:headless` to use the default store"
    return TackroomError("PROFILE_NOT_NAMED", why, hint)


def _shipped_default(options: Options, *, runs_tools: bool) -> Distribution:
    """The home's patch may choose the store, and also name rows that only other profiles have."""
    project = Project(DISTROS / "headless", options)
    if runs_tools:
        project.require_admitted()
    compiled = project.attempt()
    compiled.diagnostics = [found for found in compiled.diagnostics if not _is_for_others(found)]
    if not runs_tools:  # Nobody chose these rows, and only the store's will boot.
        compiled.diagnostics = [d for d in compiled.diagnostics if d.code != "POLICY_VIOLATION"]
    project.settle(compiled.diagnostics)
    return compiled.distribution


def _is_for_others(found: Diagnostic) -> bool:
    in_home = found.origin is not None and found.origin.stage is Stage.HOME
    return in_home and found.code == "UNKNOWN_ROW"


async def find_session(app: App, name: str) -> str:
    """Take a whole id, a unique start or end of one, or `last`, which is never a subagent's."""
    headers = await app.get("sessions", Sessions).list()
    ids = [header["id"] for header in headers]
    if name in ids:
        return name
    if name == "last":
        return next((h["id"] for h in headers if h.get("origin") != "subagent"), name)
    found = [known for known in ids if known.startswith(name) or known.endswith(name)]
    if len(found) > 1:
        message = f"{len(found)} sessions match {name!r}"
        raise TackroomError("SESSION_NOT_FOUND", message, suggest("", found))
    return found[0] if found else name  # One whose header is damaged is not listed.
