"""The deepseek adapter. Not implemented yet: it only mounts."""

from tackroom.runtime import Scope, plugin


@plugin
async def apply(config: object, scope: Scope) -> None:
    scope.provide("adapter", object())
