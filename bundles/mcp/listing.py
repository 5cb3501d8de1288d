"""Reads what a server offers, through all the pages of its lists."""

import collections
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, TypeVar

import attrs
from mcp import Client, ConnectionClosedError, MCPError, SessionNotFoundError, types
from mcp.client import MCPMessage, SendNext

Item = TypeVar("Item")
Page = TypeVar("Page", bound=types.PaginatedResult)
Warn = Callable[[str, Exception], None]


@attrs.frozen(kw_only=True)
class Listing:
    tools: Sequence[types.Tool] = ()
    prompts: Sequence[types.Prompt] = ()
    has_resources: bool = False
    instructions: str = ""


async def read_listing(client: Client, warn: Warn) -> Listing:
    """A faulty list of tools raises. A fault in another list costs only that one."""
    offered = client.server_capabilities
    tools = await every(client.list_tools, lambda page: page.tools) if offered.tools else []
    for name, count in collections.Counter(tool.name for tool in tools).items():
        if count > 1:
            raise ValueError(f"it lists the tool {name!r} twice")
    prompts, has_resources = [], False
    if offered.prompts:
        with _tolerating("offers no prompts", warn):
            prompts = await every(client.list_prompts, lambda page: page.prompts)
    if offered.resources:  # Many servers say so, and have none.
        with _tolerating("offers no resources", warn):
            first = await client.list_resources()
            has_resources = bool(first.resources or first.next_cursor or await templates(client))
    instructions = client.instructions or ""
    return Listing(
        tools=tools, prompts=prompts, has_resources=has_resources, instructions=instructions
    )


async def complete_schemas(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """A middleware that adds the `type` which a schema with `oneOf` at its root often lacks.

    Without it, the SDK refuses the whole list of tools.
    """
    result = await call_next(message)
    tools = result.get("tools") if message.method == "tools/list" else None
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and isinstance(schema := tool.get("inputSchema"), dict):
            schema.setdefault("type", "object")
    return result


async def templates(client: Client) -> list[types.ResourceTemplate]:
    try:
        return await every(client.list_resource_templates, lambda page: page.resource_templates)
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise
        return []


async def every(
    fetch: Callable[..., Awaitable[Page]], items_of: Callable[[Page], Sequence[Item]]
) -> list[Item]:
    """The items of all pages.

    An empty cursor is a cursor like any other. Some servers write it for "no more", though, and
    then refuse it, or answer with the first page again.
    """
    page = await fetch()
    first = items_of(page)
    items, cursors = [*first], set()
    while (cursor := page.next_cursor) is not None:
        if cursor in cursors:
            if not cursor:
                break
            raise ValueError("the pages of one of its lists go round in a circle")
        cursors.add(cursor)
        try:
            page = await fetch(cursor=cursor)
        except MCPError as error:
            if cursor or isinstance(error, (ConnectionClosedError, SessionNotFoundError)):
                raise
            break
        if not cursor and items_of(page) == first:
            break
        items += items_of(page)
    return items


@contextlib.contextmanager
def _tolerating(loss: str, warn: Warn) -> Iterator[None]:
    try:
        yield
    except (ConnectionClosedError, SessionNotFoundError):
        raise
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            warn(loss, error)
    except ValueError as error:
        warn(loss, error)
