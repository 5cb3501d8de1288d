"""Finds the lock that a stored session ran under, for the targets `session:ID` and a digest."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from tackroom.runtime import App, TackroomError
from tackroom.runtime.seams.sessions import Store

from ..model.diagnostics import CompileError
from ..project import Project, holds_project
from ..sources.options import Listener, Options, Run
from .opening import find_session, sessions_of
from .records import manifests_of

T = TypeVar("T")


def run_of(place: Path, options: Options, name: str, *, is_named: bool) -> Run:
    """Unless the profile `is_named` by the user, only shipped code boots to read its store."""

    async def look() -> Run:
        async with _opened(place, options, is_named) as app:
            store = app.get("store", Store)
            stored = await store.read(await find_session(app, name))
            first, *later = manifests_of(stored)
            if later:
                options.listener.note(
                    f"session {stored.header['id']} began under {first}, which is taken here;"
                    f" it went on under {', '.join(later)}"
                )
            return Run(first, await store.manifest(first))

    return _wait_for(look())


def runs_with(place: Path, options: Options, prefix: str) -> list[Run]:
    """Those whose digest starts so. Nobody has asked for a session, so only shipped code boots."""

    async def look() -> list[Run]:
        async with _opened(place, options, is_named=False) as app:
            store = app.get("store", Store)
            if len(prefix.removeprefix("sha256:")) == 64 and (text := await store.manifest(prefix)):
                return [Run(prefix, text)]
            digests = {header["manifestDigest"] for header in await store.list()}
            return [Run(d, await store.manifest(d)) for d in digests if d.startswith(prefix)]

    try:
        return _wait_for(look())
    except TackroomError:
        return []


@contextlib.asynccontextmanager
async def _opened(place: Path, options: Options, is_named: bool) -> AsyncIterator[App]:
    """The profile's store or, if there is no profile that compiles, the default one."""
    options = options._replace(strict=False, listener=Listener())
    project = Project(place, options) if place.is_file() or holds_project(place) else None
    async with contextlib.AsyncExitStack() as stack:
        try:
            app = await stack.enter_async_context(sessions_of(project, options, is_named=is_named))
        except CompileError:
            default = sessions_of(None, options.without_layers(), is_named=False)
            app = await stack.enter_async_context(default)
        yield app


def _wait_for(work: Coroutine[Any, Any, T]) -> T:
    """In a thread, since whoever asks may be running an event loop already."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()
