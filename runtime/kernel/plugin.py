"""The `@plugin` decorator, and the conversion of a row's config to the plugin's own class."""

import contextlib
import inspect
import types
import typing
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

import attrs

from ..values import JsonObject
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
        typed = structure(config, self.config_type)
        if not inspect.isasyncgenfunction(self._setup):
            await typing.cast(Awaitable[None], self._setup(typed, scope))
            return
        mounted = contextlib.asynccontextmanager(self._setup)(typed, scope)
        await mounted.__aenter__()
        scope.defer(lambda: mounted.__aexit__(None, None, None))


def plugin(setup: Setup) -> Plugin:
    """Make a plugin of `async def setup(config, scope)`.

    `config` arrives as the attrs class that its annotation names, else as a dict. What the
    function registers belongs to `scope`. If it holds anything else, it yields once inside a
    `with`, and goes on from there when its row unloads.
    """
    if not inspect.iscoroutinefunction(setup) and not inspect.isasyncgenfunction(setup):
        raise TypeError(f"@plugin needs `async def {setup.__name__}(config, scope)`")
    return Plugin(setup)


def structure(value: Any, kind: Any) -> Any:
    """Build attrs classes, paths and tuples from JSON that its schema has already passed."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):
        choices = [choice for choice in arguments if choice is not type(None)]
        return structure(value, choices[0]) if len(choices) == 1 else value
    if kind is Path:
        return Path(value).expanduser()
    if isinstance(kind, type) and attrs.has(kind):
        fields = attrs.fields_dict(attrs.resolve_types(kind))
        if unknown := sorted(value.keys() - fields.keys()):
            raise TypeError(f"bundle.yml allows {unknown[0]!r}, but {kind.__name__} lacks it")
        return kind(**{key: structure(item, fields[key].type) for key, item in value.items()})
    if arguments and isinstance(value, list):
        items = [structure(item, arguments[0]) for item in value]
        return tuple(items) if origin is tuple else items
    if len(arguments) == 2 and isinstance(value, Mapping):
        return {key: structure(item, arguments[1]) for key, item in value.items()}
    return value
