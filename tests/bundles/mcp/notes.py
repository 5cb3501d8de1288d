"""An MCP server on the official SDK. As a script, it serves stdio."""

import os
import sys

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.subscriptions import PromptsListChanged, ToolsListChanged

NAMES = ["echo", "env", "mixed", "sum", "fail", "refuse", "hang", "add", "crash", "a.b", "a_b"]
PAGE = 4


def text(said, **more):
    return types.CallToolResult(content=[types.TextContent(type="text", text=said)], **more)


class Notes:
    """With `is_rich`, it also has instructions, resources and prompts."""

    def __init__(self, is_rich=False):
        self.names, self.called, self.cancelled = [*NAMES], [], False
        self.bus = InMemorySubscriptionBus()
        self.prompts, self.resources = ["plan"], [f"note://{number}" for number in range(6)]
        rich = {
            "instructions": "Look before you add. The key is open-sesame.",
            "on_list_resources": self.list_resources,
            "on_list_resource_templates": self.list_templates,
            "on_read_resource": self.read_resource,
            "on_list_prompts": self.list_prompts,
            "on_get_prompt": self.get_prompt,
        }
        self.server = Server(
            "notes",
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
            on_subscriptions_listen=ListenHandler(self.bus),
            **(rich if is_rich else {}),
        )

    async def list_tools(self, context, params):
        names, cursor = self.page(self.names, params and params.cursor)
        schema = {"type": "object", "properties": {"text": {"type": "string"}}}
        tools = [types.Tool(name=name, input_schema=schema) for name in names]
        return types.ListToolsResult(tools=tools, next_cursor=cursor)

    def page(self, items, cursor):
        end = int(cursor or 0) + PAGE
        return items[end - PAGE : end], str(end) if end < len(items) else None

    async def list_resources(self, context, params):
        uris, cursor = self.page(self.resources, params and params.cursor)
        resources = [types.Resource(uri=uri, name="note", mime_type="text/plain") for uri in uris]
        return types.ListResourcesResult(resources=resources, next_cursor=cursor)

    async def list_templates(self, context, params):
        template = types.ResourceTemplate(uri_template="note://{n}", name="any", description="A\nB")
        return types.ListResourceTemplatesResult(
            resource_templates=[template][: len(self.resources)]
        )

    async def read_resource(self, context, params):
        if params.uri not in self.resources:
            raise MCPError(types.INVALID_PARAMS, "No such note.")
        said = types.TextResourceContents(uri=params.uri, text="Say open-sesame.")
        scan = types.BlobResourceContents(uri=f"{params.uri}/scan", blob="AAAA")
        return types.ReadResourceResult(contents=[said, scan])

    async def list_prompts(self, context, params):
        if self.prompts is None:
            raise MCPError(types.INTERNAL_ERROR, "Out of order.")
        wanted = [types.PromptArgument(name="day", required=True), types.PromptArgument(name="aim")]
        about = {"description": "Plan a day.", "arguments": wanted}
        return types.ListPromptsResult(
            prompts=[types.Prompt(name=n, **about) for n in self.prompts]
        )

    async def get_prompt(self, context, params):
        said = types.TextContent(type="text", text=f"Plan {params.arguments}")
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=said)])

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
            case "add_prompt":
                self.prompts.append(said)
                await self.bus.publish(PromptsListChanged())
                await context.session.send_prompt_list_changed()
            case "crash":
                os.write(2, b"out of ink\n")
                os._exit(3)
        return text(f"ran {params.name}")


async def main():
    print("notes is starting", flush=True)
    server = Notes(is_rich="rich" in sys.argv).server
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
