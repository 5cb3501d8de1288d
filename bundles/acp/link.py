"""One open session: its agent on one side, and the client on the other."""

import asyncio
import contextlib
import json
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import acp
from acp import schema

from tackroom.runtime import JsonObject, TackroomError
from tackroom.runtime.kit.call_titles import title_fields, title_of
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.agents import Agent
from tackroom.runtime.seams.approval import APPROVAL_REQUEST, Question, Verdict
from tackroom.runtime.seams.commands import Command, list_commands
from tackroom.runtime.session import SESSION_EVENT, Session, user_message

from .content import describe, fenced, text_content
from .updates import LIMITS, REFUSED, Updates

DESCRIPTION_WIDTH = 300
OPTIONS = [
    schema.PermissionOption(option_id="allow", name="Allow this call", kind="allow_once"),
    schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
]
STOP_REASONS: dict[str, schema.StopReason] = {
    "completed": "end_turn",
    "max-tokens": "max_tokens",
    "aborted": "cancelled",
}
WITHDRAWN = "A request of the user's was refused here, and has been withdrawn."


class Link:
    """Tells the client of the session's events in order, however slowly it reads."""

    def __init__(self, agent: Agent, client: acp.Client) -> None:
        self.agent, self._session, self._client = agent, agent.session, client
        self._updates, self._seen = Updates(agent.session), len(agent.session.events)
        self._sending, self._prompting = asyncio.Lock(), asyncio.Lock()
        self._news = asyncio.Event()
        self._outbox: deque[Any] = deque()
        self._cancels = 0
        self._commands: list[schema.AvailableCommand] = []  # As last sent.
        self._is_introduced, self._commands_are_stale = False, False
        agent.scope.on(SESSION_EVENT, lambda session, event: self._news.set())
        agent.scope.on(APPROVAL_REQUEST, self._approve)
        agent.scope.spawn(self._follow())

    async def replay(self) -> None:
        self._outbox, self._seen = deque(self._updates.history()), len(self._session.events)
        await self._catch_up()

    def introduce(self) -> None:
        """Send the commands, now that the client has its answer. Zed drops a list before that."""
        self._is_introduced, self._commands = True, []
        self.review_commands()

    def review_commands(self) -> None:
        self._commands_are_stale = self._is_introduced
        self._news.set()

    async def prompt(self, text: str) -> schema.StopReason:
        """Run a turn, after any earlier prompt's. All of its updates go out before this returns."""
        cancels, reason = self._cancels, None
        async with self._prompting:
            if cancels == self._cancels:
                reason = await self._turn(text)
            is_refused = reason is not None and _is_refusal(reason)
            if is_refused and cancels == self._cancels:
                _withdraw_last_turn(self._session)
            self.review_commands()  # The turn may have written a skill.
            await self._catch_up()
        if reason is None or cancels != self._cancels:
            return "cancelled"
        if is_refused:
            return "refusal"
        if not (failure := reason.get("failure")):
            return STOP_REASONS[reason["kind"]]
        if failure["code"] in LIMITS:
            return LIMITS[failure["code"]]
        raise TackroomError(failure["code"], failure["message"])

    def cancel(self) -> None:
        self._cancels += 1
        if self.agent.status == "running":
            self.agent.cancel("user")

    async def close(self) -> None:
        self.cancel()
        await self.agent.close()

    async def _turn(self, text: str) -> JsonObject | None:
        """Say why the turn ended, or nothing if a cancel came before its start."""
        first = len(self._session.events)
        self.agent.follow_up(user_message(text))
        try:
            await self.agent.idle()
        except asyncio.CancelledError:
            self.cancel()
            raise
        end = self._session.latest("turn/end")
        return end.data["reason"] if end and end.seq > first else None

    async def _follow(self) -> None:
        with contextlib.suppress(ConnectionError):
            while await self._news.wait():
                self._news.clear()
                await self._catch_up()

    async def _catch_up(self) -> None:
        async with self._sending:
            self._outbox += self._updates.live(self._session.events[self._seen :])
            self._seen = len(self._session.events)
            if self._commands_are_stale:
                await self._queue_commands()
            while self._outbox:  # If this is cancelled, the next call sends the rest.
                await self._client.session_update(self._session.id, self._outbox.popleft())

    async def _queue_commands(self) -> None:
        self._commands_are_stale = False
        commands = [_available(each) for each in await list_commands(self.agent.scope, self.agent)]
        if commands != self._commands:
            self._commands = commands
            self._outbox.append(schema.AvailableCommandsUpdate(available_commands=commands))

    async def _approve(
        self, question: Question, proceed: Callable[[Question], Awaitable[Verdict]]
    ) -> Verdict:
        call = question.call
        # Not every editor shows `rawInput`, and nobody should approve what they cannot see.
        arguments = json.dumps(call.arguments, ensure_ascii=False, indent=2)
        title = title_of({"arguments": call.arguments, **title_fields(call)})
        about = schema.ToolCallUpdate(
            tool_call_id=call.id,
            content=[text_content(fenced(arguments)), text_content(fenced(question.reason))],
            **describe(call.tool.name, title, call.arguments, self._session.cwd),
        )
        try:
            await self._catch_up()
            answer = await self._client.request_permission(self._session.id, about, OPTIONS)
        except ConnectionError:
            return "unavailable"
        if isinstance(answer.outcome, schema.AllowedOutcome):
            return "allowed-once" if answer.outcome.option_id == "allow" else "rejected"
        return "cancelled"


def _available(command: Command) -> schema.AvailableCommand:
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.hint))
    return schema.AvailableCommand(
        name=command.name,
        description=one_line(command.description, DESCRIPTION_WIDTH),
        input=hint if command.hint else None,
    )


def _is_refusal(reason: JsonObject) -> bool:
    return reason["kind"] == "blocked" or reason.get("failure", {}).get("code") in REFUSED


def _withdraw_last_turn(session: Session) -> None:
    """`refusal` promises that the model sees neither the prompt nor what followed it again."""
    start, surface = session.latest("turn/start"), list(session.surface)
    for index, seq in enumerate(surface):
        if start and seq > start.seq and session.events[seq].surface_op == "append":
            span = {"op": "replace", "start": seq, "end": surface[-1]}
            note = user_message(WITHDRAWN, plugin="acp")
            session.append("user/message", note, surface_op=span, sources=surface[index:])
            return
