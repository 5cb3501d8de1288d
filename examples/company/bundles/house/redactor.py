import re
from collections.abc import Awaitable, Callable

from tackroom.runtime import JsonObject, Scope, plugin
from tackroom.runtime.seams.tools import POST_EXECUTE, Call, Result

Ended = tuple[Call, Result]


@plugin
async def apply(config: JsonObject, scope: Scope) -> None:
    pattern = re.compile(config["pattern"])

    async def mask(ended: Ended, proceed: Callable[[Ended], Awaitable[Result]]) -> Result:
        result = await proceed(ended)
        return result._replace(text=pattern.sub("[customer]", result.text))

    scope.on(POST_EXECUTE, mask)
