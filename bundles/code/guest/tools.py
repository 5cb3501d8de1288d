"""The prelude of `run_code`: the object `tools`."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

Request = Callable[[object], Awaitable[Any]]


class ToolCallError(Exception):
    def __init__(self, tool: str, code: str, message: str) -> None:
        super().__init__(f"{tool}: {message}")
        self.tool, self.code = tool, code


def names(request: Request, given: object) -> dict[str, Any]:
    class Tools:
        def __getitem__(self, name: str) -> Callable[..., Awaitable[Any]]:
            async def call(arguments: Mapping[str, Any] | None = None, /, **more: Any) -> Any:
                if not isinstance(arguments, Mapping | None):
                    raise TypeError(f"{name} takes keyword arguments only")
                reply = await request({"tool": name, "arguments": {**(arguments or {}), **more}})
                if "error" in reply:
                    raise ToolCallError(name, reply["error"], reply["message"])
                return reply["value"]

            call.__qualname__ = f"tools.{name}"  # For the warning about a forgotten `await`.
            return call

        __getattr__ = __getitem__
        __iter__ = None  # Python would otherwise count through `__getitem__` for ever.

    return {"tools": Tools(), "ToolCallError": ToolCallError}
