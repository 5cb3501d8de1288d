"""The client's side of the protocol: one task, given to one process."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any, cast

import acp
from acp import schema
from acp.core import ClientSideConnection

from tackroom.runtime import Scope, TackroomError, finish
from tackroom.runtime.kit.output import BoundedBytes
from tackroom.runtime.kit.process import read_into, stop_and_drain
from tackroom.runtime.seams.sandbox import Process
from tackroom.runtime.seams.subagents import ChildOutcome, Started, StopReason, Task

from .child_config import Config

GRACE_SECONDS = 2  # For the child to close its own log, once its input has ended.
STDERR_BYTES, SHOWN_CHARACTERS = 65_536, 1000
STOP_REASONS: dict[str, StopReason] = {
    "end_turn": "completed",
    "max_tokens": "max-tokens",
    "refusal": "refusal",
    "cancelled": "aborted",
}


class Child:
    """The SDK calls `session_update` and `request_permission` by their names."""

    def __init__(self, config: Config, process: Process, scope: Scope) -> None:
        self._config, self._process, self._scope = config, process, scope
        self._session_id: str | None = None
        self._message: list[str] = []
        self._message_id: str | None = None
        self._message_ended = False
        self._stderr = BoundedBytes(tail=STDERR_BYTES)

    async def run(self, task: Task, started: Started) -> ChildOutcome:
        process = self._process
        agent = acp.connect_to_agent(cast(acp.Client, self), process.stdin, process.stdout)
        reader = asyncio.create_task(read_into(process.stderr, self._stderr.add))
        try:
            self._session_id = await self._open(agent, task)
            started(self._session_id)
            answer = await agent.prompt(
                self._session_id, [schema.TextContentBlock(text=task.prompt)]
            )
        except (acp.RequestError, OSError, ValueError) as error:
            failure = error
        else:
            reason = STOP_REASONS.get(answer.stop_reason, "error")
            why = None if reason == "completed" else f"the child stopped with {answer.stop_reason}"
            return ChildOutcome(reason, "".join(self._message), diagnostic=why)
        finally:
            await finish(self._end(agent, reader))
        if self._session_id is None:
            raise TackroomError("SUBAGENT_START", self._explain(failure))
        return ChildOutcome("error", "".join(self._message), diagnostic=self._explain(failure))

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        """Keep the last message that has text. A tool call or a new id ends a message."""
        match update:
            case schema.ToolCallStart():
                self._message_ended = True
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if self._message_ended or update.message_id != self._message_id:
                    if not text.strip():
                        return
                    self._message, self._message_ended = [], False
                self._message_id = update.message_id
                self._message.append(text)

    async def request_permission(
        self, options: Sequence[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        wanted = "allow_once" if self._config.approve else "reject_once"
        chosen = [schema.AllowedOutcome(option_id=o.option_id) for o in options if o.kind == wanted]
        outcome = chosen[0] if chosen else schema.DeniedOutcome()
        return schema.RequestPermissionResponse(outcome=outcome)

    async def _open(self, agent: ClientSideConnection, task: Task) -> str:
        async with asyncio.timeout(self._config.startup_seconds):
            version = (await agent.initialize(acp.PROTOCOL_VERSION)).protocol_version
            if version != acp.PROTOCOL_VERSION:
                raise ValueError(f"it speaks version {version} of the protocol")
            return (await agent.new_session(str(task.parent.session.cwd))).session_id

    async def _end(self, agent: ClientSideConnection, reader: asyncio.Task[None]) -> None:
        """Ask the child to leave, and stop whatever still runs afterwards."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE_SECONDS):
                with contextlib.suppress(ConnectionError):
                    if self._session_id:
                        await agent.cancel(self._session_id)
                self._process.stdin.close()
                await asyncio.wait([reader])
        await agent.close()
        await stop_and_drain(self._process, reader)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, acp.RequestError):
            what = f"answered: {error}"
        elif isinstance(error, TimeoutError):
            what = f"opened no session within {self._config.startup_seconds:g} s"
        else:
            what = "ended early" if isinstance(error, OSError) else f"cannot be understood: {error}"
        said = self._stderr.excerpt().join().strip()
        # Redact before cutting, so that no half of a secret is left. A short value is no secret.
        given = [value for value in self._config.env.values() if len(value) >= 8]
        what, said = (self._scope.redact(text, also=given) for text in (what, said))
        tail = f"; its stderr ends: {said[-SHOWN_CHARACTERS:]}" if said else ""
        return f"{self._config.command[0]} {what}{tail}"
