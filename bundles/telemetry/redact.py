"""The shipped `redactor`."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import attrs

from tackroom.runtime import Scope, TackroomError, plugin

from .config import Record

MASK = "[redacted]"
# Without content, these keys keep their text, and these others are left out whole: the model,
# a server or a tool chose the keys inside them.
LABELS = frozenset(
    {"type", "kind", "role", "name", "toolName", "callId", "provider", "model", "code", "outcome"}
    | {"mode", "policy", "preset"}
)
FREE_FORM = frozenset({"arguments", "content", "meta", "tools", "replayState", "files"})


@attrs.frozen(kw_only=True)
class Config:
    patterns: tuple[str, ...]
    withhold: tuple[str, ...]
    content: bool


def masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value


def outline(body: Record) -> Record:
    return {
        key: outline(value) if isinstance(value, dict) else value
        for key, value in body.items()
        if key not in FREE_FORM
        and (isinstance(value, dict | int | float) or (key in LABELS and isinstance(value, str)))
    }


@plugin
async def apply(config: Config, scope: Scope) -> None:
    patterns = []
    for index, text in enumerate(config.patterns):
        try:
            patterns.append(re.compile(text))
        except re.error as error:
            message = f"patterns[{index}] is not a regular expression: {error}"
            raise TackroomError("INVALID_CONFIG", message, "correct or remove it") from None

    def mask(text: str) -> str:
        text = scope.redact(text, mask=MASK)
        for pattern in patterns:
            text = pattern.sub(MASK, text)
        return text

    def redact(record: Record, proceed: Callable[[Record], Record | None]) -> Record | None:
        if any(fnmatchcase(record["type"], pattern) for pattern in config.withhold):
            return None
        body = record["body"] if config.content else outline(record["body"])
        return proceed({**record, "body": masked(body, mask)})

    scope.provide("redactor", redact)
