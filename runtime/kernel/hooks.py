"""Live events. A hook's class says how its listeners are called."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar, TypeVarTuple

from .scope import Scope, log

Listener = TypeVar("Listener")
Value = TypeVar("Value")
Result = TypeVar("Result")
Values = TypeVarTuple("Values")


class Hook(Generic[Listener]):
    """A named event, to pass to `Scope.on`. Hooks with one name are the same hook."""

    def __init__(self, name: str) -> None:
        self.name = name


class Waterfall(Hook[Callable[[Value, Callable[[Value], Result]], Result]]):
    """Nested middleware, first registered outermost. Not calling `proceed` ends the chain."""

    def run(self, scope: Scope, value: Value, last: Callable[[Value], Result]) -> Result:
        chain = scope.listeners(self)

        def step(index: int, value: Value) -> Result:
            if index == len(chain):
                return last(value)
            return chain[index](value, lambda passed: step(index + 1, passed))

        return step(0, value)


class Serial(Hook[Callable[[Value], Awaitable[None]]]):
    """Listeners are awaited one at a time, in registration order."""

    async def run(self, scope: Scope, value: Value) -> None:
        for listener in scope.listeners(self):
            await listener(value)


class Parallel(Hook[Callable[[Value], Awaitable[None]]]):
    """All listeners start, all are awaited, and then the first failure is raised."""

    async def run(self, scope: Scope, value: Value) -> None:
        started = [listener(value) for listener in scope.listeners(self)]
        for outcome in await asyncio.gather(*started, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome


class Broadcast(Hook[Callable[[*Values], None]]):
    """Plain functions, called at once. One that raises is logged and troubles nobody."""

    def run(self, scope: Scope, *values: *Values) -> None:
        for listener in scope.listeners(self):
            try:
                listener(*values)
            except Exception:
                log.exception("a listener of %s failed", self.name)
