"""Messages, in the shape in which they are logged."""

import os
from collections.abc import Iterable, Sequence
from typing import Literal, NotRequired, TypedDict

from ..values import JsonObject


class TextBlock(TypedDict):
    type: Literal["text", "reasoning"]
    text: str


class ToolCallBlock(TypedDict):
    type: Literal["tool-call"]
    id: str
    name: str
    arguments: str  # As the model wrote it, so possibly not JSON.


class ToolResultBlock(TypedDict):
    type: Literal["tool-result"]
    toolCallId: str
    content: Sequence[TextBlock]
    isError: NotRequired[bool]


Block = TextBlock | ToolCallBlock | ToolResultBlock


class Message(TypedDict):
    """`source["kind"]` names the producer: `user`, `plugin`, `tool` or `model`.

    A tool's message has the role `user`, and one `tool-result` block.
    """

    id: str
    role: Literal["user", "assistant"]
    content: Sequence[Block]
    source: JsonObject


class Failure(TypedDict):
    message: str
    code: str
    status: NotRequired[int]
    providerRetryAfterMs: NotRequired[int]
    requestId: NotRequired[str]


class Usage(TypedDict):
    """Disjoint counts, except that `reasoningTokens` is a part of `outputTokens`."""

    inputTokens: int
    outputTokens: int
    cacheReadTokens: NotRequired[int]
    cacheWriteTokens: NotRequired[int]
    reasoningTokens: NotRequired[int]


def user_message(text: str, *, plugin: str | None = None, **details: object) -> Message:
    """A message from the user or, given its name, from a plugin. `details` join its source."""
    source = {"kind": "plugin", "plugin": plugin} if plugin else {"kind": "user"}
    return {
        "id": os.urandom(8).hex(),
        "role": "user",
        "content": [{"type": "text", "text": text}],
        "source": {**source, **details},
    }


def text_of(content: Iterable[Block]) -> str:
    """The text of some blocks, tool results included and reasoning left out."""
    return "".join(
        text_of(block["content"]) if block["type"] == "tool-result" else block["text"]
        for block in content
        if block["type"] == "text" or block["type"] == "tool-result"
    )
