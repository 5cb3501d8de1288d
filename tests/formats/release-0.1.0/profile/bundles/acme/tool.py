from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.tools import Call, Tool, Tools

PARAMETERS = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}


@plugin
async def apply(config: JsonObject, scope: Scope) -> None:
    async def run(call: Call) -> int:
        return sum(len(word) >= config["min_length"] for word in call.arguments["text"].split())

    tool = Tool(name="acme_count", description="Count words.", parameters=PARAMETERS, run=run)
    scope.get("tools", Tools).register(scope, tool)


# Reviewed.
