"""The one projection from a log to the request that the model sees."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from ..values import JsonObject, canonical, sha256
from .events import Event
from .invariants import message_of
from .messages import Message


class RequestConfig(TypedDict):
    provider: str
    model: str
    reasoningEffort: NotRequired[str]
    temperature: NotRequired[float]
    maxTokens: NotRequired[int]
    stop: NotRequired[Sequence[str]]


class ToolSchema(TypedDict):
    name: str
    description: str
    parameters: JsonObject


class Request(NamedTuple):
    """All that a model is sent. Logged messages never change, and can be weakly referenced."""

    config: RequestConfig
    system: str = ""
    tools: Sequence[ToolSchema] = ()
    messages: Sequence[Message] = ()


class Projection:
    """Folds the surface into messages and a chained digest, redoing only what changed."""

    def __init__(self, events: Sequence[Event], surface: Sequence[int]) -> None:
        self._events, self._surface = events, surface
        self._folded = 0
        self._messages: list[Message] = []
        self._chain: list[tuple[Message, bytes]] = []

    def invalidate(self) -> None:
        """Note that a span of the surface was replaced."""
        self._folded, self._messages = 0, []

    def request(self, header: Any) -> Request:
        system, tools = header.get("system", ""), header.get("tools", ())
        return Request(header["config"], system, tools, tuple(self.messages()))

    def messages(self) -> Sequence[Message]:
        fresh = [message_of(self._events[seq]) for seq in self._surface[self._folded :]]
        if not self._folded:
            self._keep_chain_of(fresh)
        for message in fresh:
            is_empty_reply = message["role"] == "assistant" and not message["content"]
            if not is_empty_reply:
                self._messages.append(message)
        self._folded = len(self._surface)
        return self._messages

    def digest(self, header: JsonObject) -> str:
        messages = self.messages()
        link = self._chain[-1][1] if self._chain else b""
        for message in messages[len(self._chain) :]:
            link = hashlib.sha256(link + canonical(message)).digest()
            self._chain.append((message, link))
        sent = {key: header[key] for key in ("config", "system", "tools") if key in header}
        return sha256(link + canonical(sent))

    def _keep_chain_of(self, messages: Sequence[Message]) -> None:
        """Keep the links of the digest's chain for as far as the messages are the same."""
        kept = 0
        for (linked, _), message in zip(self._chain, messages, strict=False):
            if linked is not message:
                break
            kept += 1
        del self._chain[kept:]
