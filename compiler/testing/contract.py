"""What the contract suites share: each check gets a scratch project and an event loop."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from .scratch import ScratchProject


class Contract:
    """`plugin` names the provider under test. A check fails after `timeout` seconds."""

    plugin: str
    timeout: float = 60


Suite = TypeVar("Suite", bound=Contract)


def check(
    body: Callable[[Suite, ScratchProject], Awaitable[None]],
) -> Callable[[Suite, Path], None]:
    """Make a plain test of an async method, so that pytest needs no plugin to run it."""

    def test(self: Suite, tmp_path: Path) -> None:
        asyncio.run(asyncio.wait_for(body(self, ScratchProject(tmp_path)), self.timeout))

    # Not functools.wraps, through which pytest would read the body's parameters as fixtures.
    test.__name__, test.__doc__ = body.__name__, body.__doc__
    return test
