"""Boots as much of a profile as it takes to reach its sessions."""

import contextlib
import os
from collections.abc import AsyncIterator

from tackroom.runtime import App, Distribution, TackroomError, boot
from tackroom.runtime.seams.sessions import Sessions

from ..model.diagnostics import Diagnostic, suggest
from ..model.stages import Stage
from ..project import Project
from ..sources.options import Options
from ..sources.places import DISTROS


@contextlib.asynccontextmanager
async def open_sessions(name: str, options: Options, *, whole: bool = False) -> AsyncIterator[App]:
    """Boot the rows behind the service `sessions`; or, if `whole`, all but the front end."""
    project = Project.open_if_any(name, options)
    if project and (name != "." or project.dialect.is_runnable):
        distribution = project.distribution().distribution
    else:
        distribution = _shipped_default(options)
    if whole:
        # What a replay logs is history, and must not be exported as if it were new.
        os.environ["TACKROOM_TELEMETRY_DISABLED"] = "1"
        booting = boot(distribution, home=options.home, without=["frontend"])
    else:
        booting = boot(distribution, home=options.home, only=["sessions"])
    async with booting as app:
        yield app


def _shipped_default(options: Options) -> Distribution:
    """The home's patch may choose the store, and also name rows that only other profiles have."""
    project = Project(DISTROS / "headless", options)
    compiled = project.attempt()
    compiled.diagnostics = [found for found in compiled.diagnostics if not _is_for_others(found)]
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
