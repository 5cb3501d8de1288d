"""An MCP server on the official SDK. As a script, it serves stdio."""

import os

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import ToolsListChanged

NAMES = ["echo", "env", "mixed", "sum", "fail", "refuse", "hang", "add", "crash", "a.b", "a_b"]
PAGE = 4


def text(said, **more):
    return types.CallToolResult(content=[types.TextContent(type="text", text=said)], **more)


class Notes:
    def __init__(self):
        self.names, self.called, self.cancelled = [*NAMES], [], False
        self.bus = InMemorySubscriptionBus()
        self.server = Server(
            "notes",
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            on_subscriptions_listen=ListenHandler(self.bus),
        )

    async def list_tools(self, context, params):
        start = int(params.cursor) if params and params.cursor else 0
        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        tools = [types.Tool(name=name, input_schema=schema) for name in self.names[start:][:PAGE]]
        more = start + PAGE < len(self.names)
        return types.ListToolsResult(tools=tools, next_cursor=str(start + PAGE) if more else None)

    async def call_tool(self, context, params):
        said = (params.arguments or {}).get("text", "")
        self.called.append(params.name)
        match params.name:
            case "echo":
                return text(said)
            case "env":
                return text(os.environ.get(said, "unset") if said else str(os.getpid()))
            case "mixed":
                note = types.TextResourceContents(uri="note://1", text="Buy milk.")
                image = types.ImageContent(type="image", data="AAAA", mime_type="image/png")
                embedded = types.EmbeddedResource(type="resource", resource=note)
                return types.CallToolResult(content=[image, embedded])
            case "sum":
                return types.CallToolResult(content=[], structured_content={"sum": 3})
            case "fail":
                return text("No such note.", is_error=True)
            case "refuse":
                raise MCPError(types.INVALID_PARAMS, "Not today.")
            case "hang":
                try:
                    await anyio.sleep_forever()
                finally:
                    self.cancelled = True
            case "add":
                self.names.append(said)
                await self.bus.publish(ToolsListChanged())
                await context.session.send_tool_list_changed()
            case "crash":
                os.write(2, b"out of ink\n")
                os._exit(3)
        return text(f"ran {params.name}")


async def main():
    print("notes is starting", flush=True)
    server = Notes().server
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
