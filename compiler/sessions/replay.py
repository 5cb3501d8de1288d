"""Plays a recorded session through a booted profile, with the log in place of model and tools."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from tackroom.runtime import App, JsonObject, TackroomError
from tackroom.runtime.seams.agents import (
    PRE_STEP,
    REQUEST_ERROR,
    TURN_STOPPING,
    Agent,
    Agents,
    Batch,
    FailedAttempt,
    Step,
)
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Question, Verdict
from tackroom.runtime.seams.models import LLM_STREAM, ModelCall, Stream, stand_in
from tackroom.runtime.seams.scripted import SIDE_REPLY, Script
from tackroom.runtime.seams.sessions import Stored
from tackroom.runtime.seams.tools import EXECUTE, POST_EXECUTE, Call, Result
from tackroom.runtime.session import Event, Message, Request, Session, text_of, user_message
from tackroom.runtime.values import first_difference, format_path

from .records import sent

Position = tuple[int, int]
_SETTINGS = ("permission/preset", "sandbox/mode", "approval/policy")


class _Attempt(NamedTuple):
    position: Position
    chunks: list[Any]


class Replay:
    """Input, model output, tool results and approvals come from the log. All else is done anew."""

    def __init__(self, recorded: Session) -> None:
        if recorded.latest("subagent/descriptor"):
            message = f"{recorded.id} is a subagent's session, which its parent had equipped"
            hint = f"replay the parent, {recorded.header.get('parentSession')}"
            raise TackroomError("CANNOT_REPLAY", message, hint)
        self._recorded = recorded
        self._requests = sent(Stored(recorded.header, recorded.events))
        self._attempts: deque[_Attempt] = deque()
        self._inputs: dict[Position, list[Message]] = {}
        self._settings: dict[Position, list[Event]] = {}
        self._results: dict[tuple[Position, str], Result] = {}
        self._summaries: deque[str] = deque()
        self._matched = 0
        self._difference: JsonObject | None = None
        self._index()

    def _index(self) -> None:
        position, queued, initial = (0, 0), set(), set(_SETTINGS)
        settings: list[Event] = []
        for event in self._recorded.events:
            data: Any = event.data
            if event.type == "step/start":
                position = data["turn"], data["step"]
                self._inputs[position], self._settings[position], settings = [], settings, []
            elif event.type == "agent/inbox/spliced":
                queued |= {message["id"] for message in data["inserted"]}
            elif event.type == "user/message" and event.surface_op == "append":
                if data["id"] in queued or data["source"].get("plugin") in (None, "reconcile"):
                    self._inputs.setdefault(position, []).append(data)
            elif event.type == "request/sent":
                self._attempts.append(_Attempt(position, []))
            elif event.type == "assistant/chunk" and self._attempts:
                self._attempts[-1].chunks.append(data["chunk"])
            elif event.type == "tool/result" and event.surface_op == "append":
                content, error = data["message"]["content"], data.get("error", {}).get("code")
                result = Result(text_of(content), None, error, data.get("meta"))
                self._results[position, content[0]["toolCallId"]] = result
            elif event.type == "compaction/summary":
                summary = data["summary"]
                self._summaries.append(summary if isinstance(summary, str) else text_of(summary))
            elif event.type in initial:
                initial.remove(event.type)  # The first of each comes from the profile.
            elif event.type in _SETTINGS:
                settings.append(event)

    async def run(self, app: App) -> JsonObject:
        scope = app.scope
        scope.on(PRE_STEP, self._feed, prepend=True)
        scope.on(TURN_STOPPING, self._go_on)
        scope.on(REQUEST_ERROR, self._retry, prepend=True)
        scope.on(APPROVAL_REQUEST, _approve, prepend=True)
        scope.on(EXECUTE, self._execute, prepend=True)
        scope.on(POST_EXECUTE, self._restore, prepend=True)
        scope.on(LLM_STREAM, stand_in(self._answer))
        header: Any = {**self._recorded.header, "id": "replay", "seedLength": 0}
        header |= {"manifestDigest": app.manifest.digest, "agentPreset": self._recorded.preset}
        self._agent = await app.get("agents", Agents).start(scope, Session(header))
        while self._agent.session.turns < self._recorded.turns and not self._difference:
            self._agent.follow_up(user_message("replaced by the recorded input"))
            await self._agent.idle()
        if self._attempts and not self._difference:
            self._differ(self._attempts[0].position, "request", "a request", "none")
        return {"id": self._recorded.id, "matched": self._matched, "difference": self._difference}

    async def _feed(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        if (position := (step.turn, step.step)) not in self._inputs or self._difference:
            return None
        for event in self._settings[position]:
            step.agent.session.append(event.type, event.data)
        return await proceed(step._replace(messages=self._inputs[position]))

    async def _go_on(self, agent: Agent) -> None:
        if self._attempts and self._attempts[0].position[0] == agent.session.open_turn:
            agent.steer(user_message("replaced by the recorded input"))

    async def _retry(
        self, failed: FailedAttempt, proceed: Callable[[FailedAttempt], Awaitable[bool]]
    ) -> bool:
        again = bool(self._attempts) and self._attempts[0].position == self._position()
        overflow = failed.failure["code"] == "CONTEXT_WINDOW_EXCEEDED"
        return again and (not overflow or await proceed(failed))

    async def _execute(self, call: Call, _body: object) -> Result:
        missing = Result.failure("NOT_RECORDED", "the log has no result for this call")
        return self._results.get((self._position(), call.id), missing)

    async def _restore(self, outcome: tuple[Call, Result], _listeners: object) -> Result:
        """A recorded result has passed the listeners once. A new denial is a real difference."""
        call, result = outcome
        denied = result.error == "TOOL_DENIED"
        return result if denied else await self._execute(call, None)

    async def _answer(self, call: ModelCall) -> Stream:
        if call.purpose:
            is_recorded = call.purpose == "summary" and self._summaries
            text = self._summaries.popleft() if is_recorded else ""
            async for chunk in Script([{"text": text or SIDE_REPLY}]).stream(call.request):
                yield chunk
            return
        chunks = self._compare(call.request)
        for chunk in chunks:
            yield chunk
        if not chunks or chunks[-1]["type"] != "finish":  # It was cancelled, or it crashed, here.
            if not self._has_reply():
                yield {"type": "finish", "reason": {"kind": "aborted"}}
                return
            self._agent.cancel()
            await asyncio.sleep(0)

    def _has_reply(self) -> bool:
        """Whether the log has a reply for the open step, as after a cancel but not a crash."""
        return any(
            event.type == "assistant/message"
            and (event.data["turn"], event.data["step"]) == self._position()
            for event in self._recorded.events
        )

    def _compare(self, request: Request) -> list[Any]:
        if not self._attempts or self._attempts[0].position != self._position():
            self._differ(self._position(), "request", "none", "a request")
            return []
        recorded = next(self._requests)[1].request()
        sides: list[Any] = [_as_sent(recorded), _as_sent(request)]
        if sides[0] != sides[1] and (path := first_difference(*sides)):
            for step in path:
                sides = [_inside(side, step) for side in sides]
            self._differ(self._position(), format_path(path), *sides)
            return []
        self._matched += 1
        return self._attempts.popleft().chunks

    def _position(self) -> Position:
        step = self._agent.session.open_step or {"turn": 0, "step": 0}
        return step["turn"], step["step"]

    def _differ(self, position: Position, path: str, *sides: object) -> None:
        values = dict(zip(("recorded", "replayed"), sides, strict=True))
        self._difference = {"turn": position[0], "step": position[1], "path": path, **values}


async def _approve(question: Question, _answerers: object) -> Verdict:
    """No body runs, and the recorded result says how the question really went."""
    return "allowed-once"


def _as_sent(request: Request) -> JsonObject:
    messages = [{"role": m["role"], "content": m["content"]} for m in request.messages]
    return {**request._asdict(), "tools": list(request.tools), "messages": messages}


def _inside(value: Any, step: str | int) -> Any:
    try:
        return value[step]
    except LookupError:
        return None
