"""The model seam: services `adapter` and `model`, and the check that guards every request."""

import contextlib
from collections.abc import AsyncGenerator, Callable
from typing import Literal, NamedTuple, NotRequired, Protocol, TypedDict, cast

from ..errors import TackroomError
from ..kernel.hooks import Waterfall
from ..session import Block, Failure, Request, RequestConfig, Session, Usage
from ..values import JsonObject, first_difference, format_path

__all__ = [
    "LLM_STREAM",
    "Adapter",
    "BlockEnd",
    "BlockStart",
    "Chunk",
    "Finish",
    "FinishReason",
    "Model",
    "ModelCall",
    "Route",
    "Stream",
    "TextDelta",
    "ToolCallDelta",
    "UsageChunk",
    "stand_in",
]


class BlockStart(TypedDict):
    type: Literal["block-start"]
    index: int
    blockType: Literal["text", "reasoning", "tool-call"]


class TextDelta(TypedDict):
    type: Literal["text-delta", "reasoning-delta"]
    index: int
    text: str


class ToolCallDelta(TypedDict):
    type: Literal["tool-call-delta"]
    index: int
    id: str
    name: NotRequired[str]
    argumentsDelta: str


class BlockEnd(TypedDict):
    type: Literal["block-end"]
    index: int
    block: Block


class UsageChunk(TypedDict):
    type: Literal["usage"]
    usage: Usage


class FinishReason(TypedDict):
    kind: Literal["stop", "tool-calls", "max-tokens", "error", "aborted"]
    failure: NotRequired[Failure]


class Finish(TypedDict):
    type: Literal["finish"]
    reason: FinishReason
    replayState: NotRequired[JsonObject]  # Kept in the message's source, for the adapter alone.


Chunk = BlockStart | TextDelta | ToolCallDelta | BlockEnd | UsageChunk | Finish
Stream = AsyncGenerator[Chunk, None]


class Route(NamedTuple):
    """An adapter's `defaults` for the config fields of one model, and that model's window."""

    defaults: JsonObject = {}
    context_window: int | None = None


class Adapter(Protocol):
    """Speaks to one provider. It offers the provider's name as a feature of `adapter`."""

    def route(self, config: RequestConfig) -> Route:
        """Say what unset fields default to, so that the log can record it. Does no I/O."""

    def stream(self, request: Request) -> Stream:
        """Make one attempt, and end with exactly one `finish`, after any `usage`.

        Each block of a good reply has a `block-end`. A provider's error arrives in `finish`,
        not as an exception. Closing or cancelling the stream abandons the request.
        """


class ModelCall(NamedTuple):
    """A request on its way. Only side calls, such as "summary" or "title", have a `purpose`."""

    session: Session
    request: Request
    purpose: str | None = None


LLM_STREAM: Waterfall[ModelCall, Stream] = Waterfall("llm/stream")


class Model:
    """The service `model`: the default config, and the only way to the adapter.

    It is a class, not a Protocol, so that whichever loop is mounted, its requests are checked.
    """

    def __init__(self, adapter: Adapter, config: RequestConfig, window: int | None = None) -> None:
        self.config = config
        self._adapter, self._window = adapter, window

    def route(self, config: RequestConfig) -> Route:
        if config["provider"] != self.config["provider"]:
            message = f"the model row is bound to {self.config['provider']!r}"
            raise TackroomError("NO_ADAPTER", f"{message}, not to {config['provider']!r}")
        route = self._adapter.route(config)
        return route._replace(context_window=self._window or route.context_window)

    def stream(self, session: Session, request: Request, *, purpose: str | None = None) -> Stream:
        """Send a request through the `llm/stream` listeners to the adapter.

        Unless it has a `purpose`, it must equal the log's projection both before the first
        listener and after the last. If not, nothing is sent and `LOG_DESYNC` is raised.
        """
        if session.scope is None:
            raise TackroomError("LOG_DESYNC", "the request belongs to no live session")
        first, redact = ModelCall(session, request, purpose), session.scope.redact
        _check(first)

        def send(call: ModelCall) -> Stream:
            _check(first._replace(request=call.request))
            return _redacted(self._adapter.stream(call.request), redact)

        return LLM_STREAM.run(session.scope, first, send)


def stand_in(answer: Callable[[ModelCall], Stream]) -> Callable[[ModelCall, object], Stream]:
    """An `llm/stream` listener that answers in the adapter's place. Register it last."""

    async def listener(call: ModelCall, _proceed: object) -> Stream:
        _check(call)
        async with contextlib.aclosing(answer(call)) as chunks:
            async for chunk in chunks:
                yield chunk

    return listener


async def _redacted(stream: Stream, redact: Callable[[str], str]) -> Stream:
    """Keep credentials out of an adapter's failure, before any listener or log has it."""
    async with contextlib.aclosing(stream):
        async for chunk in stream:
            if chunk["type"] == "finish" and (failure := chunk["reason"].get("failure")):
                texts = {k: redact(v) for k, v in failure.items() if isinstance(v, str)}
                clean = cast(Failure, {**failure, **texts, "code": failure["code"]})
                yield {**chunk, "reason": {**chunk["reason"], "failure": clean}}
            else:
                yield chunk


def _check(call: ModelCall) -> None:
    if call.purpose:
        return
    if call.session.open_step is None:
        raise TackroomError("LOG_DESYNC", "the request belongs to no open step")
    logged = call.session.request()
    if call.request == logged:  # Messages compare by identity, so history costs next to nothing.
        return
    if path := first_difference(call.request._asdict(), logged._asdict()):
        raise TackroomError(
            "LOG_DESYNC",
            f"log-reconstruction desync: the request differs from the log at {format_path(path)}",
            "a plugin must log what it changes, through agent/pre-step or agent/request",
        )
