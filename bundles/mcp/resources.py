"""The two tools through which the model lists and reads a server's resources."""

import functools

from mcp import Client, types

from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.tools import Call, CallTitle, Result, Tool

from .connection import Connection
from .convert import OUTPUT, contents_text, text_result
from .listing import every, templates
from .names import tool_name

MAX_DESCRIPTION = 300
NO_PARAMETERS = {"type": "object", "properties": {}}
URI = {
    "type": "object",
    "required": ["uri"],
    "properties": {"uri": {"type": "string", "description": "As listed, or a template filled in."}},
}


def resource_tools(connection: Connection, timeout: float) -> dict[str, Tool]:
    """The tools by the names that a filter knows them under."""
    server = connection.name
    return {
        "list_resources": Tool(
            name=tool_name(server, "list_resources"),
            description=f"List the resources of the MCP server {server}, and its URI templates.",
            parameters=NO_PARAMETERS,
            output=OUTPUT,
            run=functools.partial(_list, connection),
            timeout=timeout,
        ),
        "read_resource": Tool(
            name=tool_name(server, "read_resource"),
            description=f"Read a resource of the MCP server {server}.",
            parameters=URI,
            output=OUTPUT,
            run=functools.partial(_read, connection),
            timeout=timeout,
            title=lambda arguments: CallTitle(subject=arguments["uri"], kind="read"),
        ),
    }


async def _list(connection: Connection, call: Call) -> Result:
    async def lines(client: Client) -> list[str]:
        resources = await every(client.list_resources, lambda page: page.resources)
        return [
            *(_line(resource.uri, resource) for resource in resources),
            *(_line(f"template {each.uri_template}", each) for each in await templates(client)),
        ]

    return text_result(connection.redact("\n".join(await connection.request(lines))))


async def _read(connection: Connection, call: Call) -> Result:
    answer = await connection.request(lambda client: client.read_resource(call.arguments["uri"]))
    return text_result(connection.redact("\n".join(map(contents_text, answer.contents))))


def _line(address: str, listed: types.Resource | types.ResourceTemplate) -> str:
    description = one_line(listed.description or "", MAX_DESCRIPTION)
    facts = (address, listed.title or listed.name, listed.mime_type, description)
    return " | ".join(filter(None, facts))
