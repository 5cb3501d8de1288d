"""The `@plugin` decorator."""

import contextlib
import inspect
import typing
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from ..values import JsonObject
from .config import typed_config
from .scope import Scope

Setup = Callable[[Any, Scope], AsyncIterator[None] | Awaitable[None]]


class Plugin:
    """What a bundle's `entry` names."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    @property
    def config_type(self) -> Any:
        """The annotation of the first parameter."""
        first = next(iter(inspect.signature(self._setup).parameters.values())).annotation
        return eval(first, self._setup.__globals__) if isinstance(first, str) else first

    async def mount(self, config: JsonObject, scope: Scope) -> None:
        typed = typed_config(config, self.config_type)
        if not inspect.isasyncgenfunction(self._setup):
            await typing.cast(Awaitable[None], self._setup(typed, scope))
            return
        mounted = contextlib.asynccontextmanager(self._setup)(typed, scope)
        await mounted.__aenter__()
        scope.defer(lambda: mounted.__aexit__(None, None, None))


def plugin(setup: Setup) -> Plugin:
    """Make a plugin of `async def setup(config, scope)`.

    `config` arrives as the type that its annotation names, and as a dict without one. What the
    function registers belongs to `scope`. If it holds anything else, it yields once inside a
    `with`, and goes on from there when its row unloads.
    """
    if not inspect.iscoroutinefunction(setup) and not inspect.isasyncgenfunction(setup):
        raise TypeError(f"@plugin needs `async def {setup.__name__}(config, scope)`")
    return Plugin(setup)
