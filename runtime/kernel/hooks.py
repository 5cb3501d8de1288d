"""Live events. A hook's class says how its listeners are called."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar, TypeVarTuple

from .scope import Hook, Scope, log

Value = TypeVar("Value")
Returned = TypeVar("Returned")
Values = TypeVarTuple("Values")


class Waterfall(Hook[Callable[[Value, Callable[[Value], Returned]], Returned]]):
    """Nested middleware, first registered outermost. Not calling `proceed` ends the chain."""

    def run(self, scope: Scope, value: Value, last: Callable[[Value], Returned]) -> Returned:
        chain = scope.listeners(self)

        def step(index: int, value: Value) -> Returned:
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
    """Plain functions, called at once. One that raises is logged, and the others still run."""

    def run(self, scope: Scope, *values: *Values) -> None:
        for listener in scope.listeners(self):
            try:
                listener(*values)
            except Exception:
                log.exception("a listener of %s failed", self.name)
