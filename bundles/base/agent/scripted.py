"""An offline adapter that plays the replies in its config."""

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.scripted import Script


@attrs.frozen(kw_only=True)
class Config:
    replies: list[JsonObject]


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("adapter", Script(config.replies))
