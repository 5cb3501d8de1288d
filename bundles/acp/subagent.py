"""The plugin `acp/subagent`: a subagent provider whose children are ACP agents."""

import asyncio
import importlib

from tackroom.runtime import Scope, plugin
from tackroom.runtime.seams.sandbox import Sandbox
from tackroom.runtime.seams.subagents import ChildOutcome, Started, Subagents, Task

from .child_config import Config


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sandbox = scope.get("sandbox", Sandbox)

    async def work(task: Task, started: Started) -> ChildOutcome:
        # The SDK takes about a second to import, during which the front end must go on.
        await asyncio.to_thread(importlib.import_module, "acp")
        from .child import Child

        session, env = task.parent.session, sandbox.environment() | config.env
        # The child has its own permissions. Only what holds in every mode binds it.
        spawn = sandbox.spawn(session, config.command, mode="danger-full-access", env=env)
        async with spawn as process:
            return await Child(config, process, scope).run(task, started)

    scope.provide("subagent", Subagents(scope, work))
