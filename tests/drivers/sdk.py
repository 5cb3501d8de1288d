"""Plays the shared conversation through the SDK."""

import asyncio

from conversation import LAST, PARTIAL, TASKS

from tackroom.compiler.sdk import open_agent


def play(project):
    async def approve(question):
        return True

    async def talk():
        async with open_agent(project.root, cwd=project.workspace, approve=approve) as agent:
            await agent.ask(TASKS[0])
            async for event in agent.stream(TASKS[1]):
                if PARTIAL in event.data.get("chunk", {}).get("text", ""):
                    agent.cancel()
            assert (await agent.ask(TASKS[2])).text == LAST

    project.profile("base")
    asyncio.run(talk())
