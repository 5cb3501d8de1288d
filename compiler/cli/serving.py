"""Boots a distribution, and serves its front end. It may run where no compiler was imported."""

import contextlib
import os
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from tackroom.runtime import App, Distribution, Manifest, boot
from tackroom.runtime.seams.frontend import Frontend

from ..sessions.failures import explaining_failures
from .host import host

if TYPE_CHECKING:
    from ..project import Inspector

Serve = Callable[[App, Sequence[str]], Awaitable[int]]


def serve(
    distribution: Distribution,
    home: Path,
    resume: str | None,
    rest: Sequence[str],
    inspector: "Inspector | None" = None,
    watching: Serve | None = None,
) -> NoReturn:
    services = {"inspector": inspector or _InspectorOnUse(distribution.manifest)}

    async def main() -> int:
        async with contextlib.AsyncExitStack() as stack:
            with _stdout_to_stderr():
                booting = boot(distribution, home=home, services=services)
                app = await stack.enter_async_context(booting)
            arguments = rest
            if resume:
                from ..sessions.opening import find_session

                arguments = ["--resume", await find_session(app, resume), *rest]
            if watching:
                return await watching(app, arguments)
            return await app.get("frontend", Frontend).run(arguments)

    with explaining_failures(distribution):
        sys.exit(host(main))


class _InspectorOnUse:
    """Spares a boot the compiler's imports, unless its front end asks for a report."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest

    @cached_property
    def _inspector(self) -> "Inspector":
        from ..project import Inspector

        return Inspector.of(self._manifest)

    def __getattr__(self, name: str) -> object:
        return getattr(self._inspector, name)


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Stdout is the front end's, and may carry a protocol. What rows print as they load is not."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
