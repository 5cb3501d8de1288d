"""The tool seam: the service `tools`, and the hooks of its pipeline."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, NamedTuple, Protocol, get_args

import attrs

from ..kernel.hooks import Broadcast, Waterfall
from ..kernel.scope import Effect, Placed, Scope
from ..manifest.model import Row
from ..session import Message
from ..session.messages import ToolCallBlock
from ..values import JsonObject
from .agents import Agent

__all__ = [
    "EXECUTE",
    "POST_EXECUTE",
    "PRE_EXECUTE",
    "TOOL_RESULT",
    "Call",
    "CallKind",
    "CallTitle",
    "Decision",
    "Dispatch",
    "Result",
    "Tool",
    "ToolCallBlock",
    "Tools",
]


CallKind = Literal["read", "edit", "search", "execute", "fetch", "other"]


@attrs.frozen(kw_only=True)
class CallTitle:
    """How front ends show one call: the tool's name, followed by `subject`.

    They put the subject on one line and cut it to fit. An editor chooses an icon by `kind`, and
    links to the file at `path`, which is absolute or starts from the session's folder.
    """

    subject: str = attrs.field(validator=attrs.validators.instance_of(str))
    kind: CallKind = attrs.field(
        default="other", validator=attrs.validators.in_(get_args(CallKind))
    )
    path: str | None = attrs.field(
        default=None, validator=attrs.validators.optional(attrs.validators.instance_of(str))
    )


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _never(arguments: JsonObject) -> bool:
    return False


@attrs.frozen(kw_only=True)
class Tool:
    """Something that the model may call.

    `run` returns a JSON value, which is checked against `output` and then shown through
    `render`. It raises `TackroomError` to give an error result with a code, and is cancelled
    when the turn is, or after `timeout` seconds.

    `parallel` says whether a call may overlap with others. If its row has `access`,
    a call needs approval unless `preapproved` says that the profile allows it. After a crash,
    `reconcile` is asked whether a call took effect, and answers None if it cannot tell.
    With `spill` off, a long result stays inline. With `check_arguments` off, the body gets any
    JSON object, as suits a server that checks them by a schema dialect of its own.

    `title` says, from a call's checked arguments, how people are shown that call. It is logged
    with the call, and the model never sees it. Without one, front ends show a telling argument.
    """

    name: str = attrs.field(validator=attrs.validators.matches_re(r"[A-Za-z0-9_-]{1,64}"))
    description: str
    parameters: JsonObject
    run: Callable[["Call"], Awaitable[Any]]
    output: JsonObject | None = None
    render: Callable[[Any], str] = _as_text
    timeout: float | None = None
    parallel: Callable[[JsonObject], bool] = _never
    preapproved: Callable[[JsonObject], bool] = _never
    reconcile: Callable[["Call"], Awaitable[bool | None]] | None = None
    spill: bool = True
    check_arguments: bool = True
    title: Callable[[JsonObject], CallTitle] | None = None


@attrs.frozen(kw_only=True, eq=False)
class Call:
    """One call of a tool that `row` registered. Use `id` as an idempotency key.

    `arguments` are immutable and fit the tool's schema. An inner call, such as one from Code
    Mode, has a `parent`. Messages added to `context` reach the model after this step's results.
    """

    id: str
    tool: Tool
    row: Row
    arguments: JsonObject
    agent: Agent
    parent: "Call | None" = None
    context: list[Message] = attrs.Factory(list)


class Result(NamedTuple):
    """How a call ended. The model sees `text`; Code Mode gets `value`; `error` is a code.

    `meta` is logged for front ends. `concludes` ends the turn after this step. A tool's `run`
    may return a whole result, to set those two.
    """

    text: str
    value: Any = None
    error: str | None = None
    meta: JsonObject | None = None
    concludes: bool = False

    @classmethod
    def failure(cls, code: str, message: str) -> "Result":
        return cls(f"{code}: {message}", error=code)


class Decision(NamedTuple):
    kind: Literal["allow", "deny", "ask"]
    reason: str = ""


Dispatch = Callable[[str, JsonObject], Awaitable[Result]]


class Tools(Protocol):
    def register(self, scope: Scope, tool: Tool) -> Effect: ...

    def guard(self, scope: Scope, check: Callable[[Call], str | None]) -> Effect:
        """Deny a call by giving a reason. Neither approval nor a listener overrides that."""

    def hide(self, scope: Scope, hidden: Callable[[str], bool]) -> Effect:
        """Take tools away, by name, from the agents that see `scope`."""

    def route_through(self, scope: Scope, name: str) -> Effect:
        """Offer the model only the tool `name`. The others remain for its inner calls."""

    def available(self, scope: Scope) -> Mapping[str, Placed[Tool]]:
        """The tools that inner calls can reach, sorted by name."""

    def offered(self, scope: Scope) -> Mapping[str, Placed[Tool]]:
        """The tools that the model is told of, sorted by name."""

    async def run(self, agent: Agent, calls: Sequence[ToolCallBlock]) -> bool:
        """Run a step's calls, and say whether a result concludes the turn.

        Every call gets its result in the log, in model order, even if this is cancelled.
        """

    def nested(self, parent: Call) -> AbstractAsyncContextManager[Dispatch]:
        """Make inner calls through the whole pipeline. Leaving cancels and drains the rest."""


PRE_EXECUTE: Waterfall[Call, Awaitable[Decision]] = Waterfall("tools/pre-execute")
EXECUTE: Waterfall[Call, Awaitable[Result]] = Waterfall("tools/execute")
POST_EXECUTE: Waterfall[tuple[Call, Result], Awaitable[Result]] = Waterfall("tools/post-execute")
TOOL_RESULT: Broadcast[Call, Result] = Broadcast("tools/result")
