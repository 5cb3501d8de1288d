"""An offline adapter that plays the replies in its config."""

from collections.abc import Callable

import attrs

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.models import LLM_STREAM, ModelCall, Stream
from tackroom.runtime.seams.scripted import Script, scripted_model


@attrs.frozen(kw_only=True)
class Config:
    replies: list[JsonObject]


@plugin
async def apply(config: Config, scope: Scope) -> None:
    aside = scripted_model(())

    def spare_the_script(call: ModelCall, proceed: Callable[[ModelCall], Stream]) -> Stream:
        is_side_call = call.purpose and call.request.config["provider"] == "scripted"
        return aside(call, proceed) if is_side_call else proceed(call)

    scope.on(LLM_STREAM, spare_the_script)
    scope.provide("adapter", Script(config.replies))
