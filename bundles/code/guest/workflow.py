"""The prelude of `workflow`: what a script uses to start agents and to combine them."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any


class Script:
    def __init__(self, request: Callable[[object], Awaitable[Any]], max_items: int) -> None:
        self._request, self._max_items = request, max_items
        self._phase: str | None = None

    async def agent(
        self,
        prompt: str,
        label: str | None = None,
        phase: str | None = None,
        schema: object = None,
        model: str | None = None,
        **unknown: object,
    ) -> Any:
        options = {"label": label, "phase": phase or self._phase, "schema": schema, "model": model}
        given = {key: value for key, value in options.items() if value is not None}
        if unknown:
            message = f"agent() has no option {min(unknown)!r}; it has {', '.join(options)}"
            await self._abort("UNSUPPORTED_OPTION", message)
        try:
            json.dumps([prompt, given], allow_nan=False)
        except (TypeError, ValueError) as error:
            await self._abort("INVALID_ARGUMENT", f"agent() takes JSON data: {error}")
        return await self._request({"agent": {"prompt": prompt, **given}})

    async def parallel(self, work: Iterable[Any]) -> list[Any]:
        items = await self._items("parallel", work)
        if not all(callable(item) or inspect.isawaitable(item) for item in items):
            await self._abort("INVALID_ARGUMENT", "parallel() takes awaitables or functions")

        async def run(item: Any) -> Any:
            return await _settle(item() if callable(item) else item)

        return await _each("parallel", map(run, items))

    async def pipeline(self, items: Iterable[Any], *stages: Callable[..., Any]) -> list[Any]:
        if not stages or not all(map(callable, stages)):
            await self._abort("INVALID_ARGUMENT", "pipeline() takes items, and then functions")

        async def run(index: int, item: Any) -> Any:
            value = item
            for stage in stages:
                value = await _settle(stage(*(value, item, index)[: _arity(stage)]))
                if value is None:
                    break
            return value

        numbered = enumerate(await self._items("pipeline", items))
        return await _each("pipeline", (run(index, item) for index, item in numbered))

    def phase(self, title: object) -> None:
        self._phase = str(title)

    async def _items(self, function: str, given: Any) -> list[Any]:
        if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
            await self._abort("INVALID_ARGUMENT", f"{function}() takes a list")
        items = []
        for item in given:
            items.append(item)
            if len(items) > self._max_items:
                await self._abort("ITEM_CAP", f"{function}() takes at most {self._max_items} items")
        return items

    async def _abort(self, code: str, message: str) -> None:
        """Never returns: tackroom ends the process, so the script has nothing to catch."""
        await self._request({"abort": code, "message": message})


async def _settle(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def _each(function: str, work: Iterable[Awaitable[Any]]) -> list[Any]:
    async def guarded(index: int, item: Awaitable[Any]) -> Any:
        try:
            return await item
        except Exception as error:
            print(f"{function}() item {index} gave None, after {type(error).__name__}: {error}")
            return None

    return await asyncio.gather(*(guarded(index, item) for index, item in enumerate(work)))


def _arity(stage: Callable[..., Any]) -> int:
    """How many positional arguments a stage asks for. It always gets the first."""
    try:
        parameters = inspect.signature(stage).parameters.values()
    except ValueError:  # Some builtins do not say.
        return 1
    needed = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty]
    return max(1, len(needed))


def names(request: Callable[[object], Awaitable[Any]], given: Mapping[str, Any]) -> dict[str, Any]:
    script = Script(request, given["maxItems"])
    offered = {name: getattr(script, name) for name in ("agent", "parallel", "pipeline", "phase")}
    return {**offered, "log": print, "args": given["args"]}
