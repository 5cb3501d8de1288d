import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.seams.tools import Call, Tool, Tools


@attrs.frozen(kw_only=True)
class Config:
    limit: int


@plugin
async def apply(config: Config, scope: Scope) -> None:
    async def run(call: Call) -> list[str]:
        return (call.agent.session.cwd / "tickets.txt").read_text().splitlines()[: config.limit]

    tool = Tool(name="tickets", description="List tickets.", parameters={"type": "object"}, run=run)
    scope.get("tools", Tools).register(scope, tool)
