"""Live sessions: created, resumed or forked, and written to the store in batches."""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import attrs

from tackroom.runtime import Scope, TackroomError, finish, plugin
from tackroom.runtime.seams.agents import PRE_STEP, Batch, Step
from tackroom.runtime.seams.approval import Mode
from tackroom.runtime.seams.sessions import Store, Writer
from tackroom.runtime.session import (
    SESSION_EVENT,
    SESSION_FLUSH,
    Event,
    Header,
    Session,
    close_turn,
    new_header,
)


@attrs.frozen(kw_only=True)
class Config:
    batch_ms: int
    preset: str | None = None


class Batcher:
    """Writes a session's events in order. A batch that fails is kept for the next attempt."""

    def __init__(self, session: Session, writer: Writer, written: int, window: float) -> None:
        self.session = session
        self._writer, self._written, self._window = writer, written, window
        self._turn = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._background: asyncio.Task[None] | None = None

    def schedule(self) -> None:
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._window, self._window_ended)

    async def flush(self) -> None:
        await finish(self._write())

    async def close(self) -> None:
        try:
            await self._write()
        finally:
            await self._writer.close()

    def _window_ended(self) -> None:
        async def write() -> None:
            with contextlib.suppress(Exception):  # The next checkpoint tries again, and reports.
                await self._write()

        self._background = asyncio.create_task(write())

    async def _write(self) -> None:
        async with self._turn:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if batch := self.session.events[self._written :]:
                await self._writer.write(batch)
                self._written += len(batch)


class LiveSessions:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._store = scope.get("store", Store)
        self._live: dict[str, tuple[Batcher, Callable[[], None]]] = {}
        self._kept: set[str] = set()

    async def create(
        self,
        *,
        cwd: Path | None = None,
        preset: str | None = None,
        parent: Session | None = None,
        seed: Sequence[Event] = (),
    ) -> Session:
        inherited = _inherited(parent) if parent else {}
        if parent:
            inherited |= {"origin": "subagent", "delegationDepth": inherited["delegationDepth"] + 1}
        if parent and seed:
            inherited |= _began_under(parent)
        chosen = {"cwd": cwd and str(cwd.absolute()), "agentPreset": preset}
        return await self._start(inherited | {k: v for k, v in chosen.items() if v}, seed)

    async def resume(self, session_id: str) -> Session:
        stored, writer = await self._store.open(session_id)
        try:
            session = Session(*stored)
            close_turn(session)
            await self._attach(session, writer, len(stored.events))
        except BaseException:
            await writer.close()
            raise
        return session

    async def fork(self, session_id: str, boundary: int | None = None) -> Session:
        source = await self._as_it_stands(session_id)
        last = len(source.events) - 1
        if boundary is not None and not 0 <= boundary <= last:
            message = f"session {session_id} has no event {boundary}"
            raise TackroomError("INVALID_BOUNDARY", message, f"choose a seq from 0 to {last}")
        cut = Session(source.header, source.events[: None if boundary is None else boundary + 1])
        if cut.open_turn:
            ends = ", ".join(str(e.seq) for e in source.events if e.type == "turn/end")
            hint = f"turns end at {ends}" if ends else "wait for the turn to end"
            raise TackroomError("OPEN_TURN", f"that cuts inside turn {cut.open_turn}", hint)
        fields = _inherited(cut) | _began_under(source) | {"origin": "fork"}
        forked = await self._start(fields, cut.events)
        _limit_permissions(forked, source)
        return forked

    async def inspect(self, session_id: str) -> Session:
        if session_id in self._live:
            return self._live[session_id][0].session
        session = Session(*await self._store.read(session_id))
        close_turn(session)
        return session

    async def list(self) -> Sequence[Header]:
        headers = await self._store.list()
        return sorted(headers, key=lambda header: (header["createdAt"], header["id"]), reverse=True)

    async def close(self, session: Session) -> None:
        if self._batcher(session):
            batcher, forget = self._live.pop(session.id)
            session.scope = None
            try:
                await finish(batcher.close())
            finally:
                forget()

    def on_event(self, session: Session, event: Event) -> None:
        if batcher := self._batcher(session):
            batcher.schedule()

    async def on_flush(self, session: Session) -> None:
        if batcher := self._batcher(session):
            await batcher.flush()

    async def checkpoint(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        await self._note_manifest(step.agent.session)
        await step.agent.session.flush()
        return await proceed(step)

    async def _as_it_stands(self, session_id: str) -> Session:
        """Like `inspect`, but a turn that another process is still running stays open."""
        if session_id in self._live:
            return self._live[session_id][0].session
        session = Session(*await self._store.read(session_id))
        if session.open_turn:
            try:
                stored, writer = await self._store.open(session_id)
            except TackroomError as error:
                if error.code != "SESSION_LOCKED":
                    raise
            else:
                await writer.close()
                session = Session(*stored)
                close_turn(session)
        return session

    def _batcher(self, session: Session) -> Batcher | None:
        live = self._live.get(session.id)
        return live[0] if live and live[0].session is session else None

    async def _start(self, fields: dict[str, Any], seed: Sequence[Event]) -> Session:
        usual = {
            "cwd": str(self._scope.cwd),
            "agentPreset": self._config.preset,
            "seedLength": len(seed) or None,
        }
        header = new_header(self._scope.manifest.digest, **(usual | fields))
        session = Session(header, seed)
        writer = await self._store.create(session.header)
        try:
            await self._attach(session, writer, 0)
        except BaseException:
            await writer.close()
            raise
        return session

    async def _attach(self, session: Session, writer: Writer, written: int) -> None:
        if session.events and session.events[-1].type != "session/end-seed":
            session.append("session/end-seed", {})
        await self._note_manifest(session)
        forget = self._scope.defer(lambda: self.close(session))
        batcher = Batcher(session, writer, written, self._config.batch_ms / 1000)
        self._live[session.id], session.scope = (batcher, forget), self._scope
        batcher.schedule()

    async def _note_manifest(self, session: Session) -> None:
        manifest = self._scope.manifest
        if manifest.digest not in self._kept:
            await self._store.keep_manifest(manifest.digest, json.dumps(manifest.document))
            self._kept.add(manifest.digest)
        changed = session.latest("manifest/changed")
        last = changed.data["digest"] if changed else session.header["manifestDigest"]
        if last != manifest.digest:
            session.append("manifest/changed", {"digest": manifest.digest})


def _inherited(parent: Session) -> dict[str, Any]:
    return {
        "cwd": str(parent.cwd),
        "agentPreset": parent.preset,
        "parentSession": parent.id,
        "delegationDepth": parent.header["delegationDepth"],
    }


def _began_under(source: Session) -> dict[str, Any]:
    """A seed's events ran under its source's manifests. `manifest/changed` then names today's."""
    return {"manifestDigest": source.header["manifestDigest"]}


def _limit_permissions(fork: Session, parent: Session) -> None:
    """Give a fork the permissions that its parent has now, unless its own mode is narrower."""
    widths = {mode: width for width, mode in enumerate(get_args(Mode))}
    then, now = fork.latest("sandbox/mode"), parent.latest("sandbox/mode")
    if then and now and widths.get(then.data["mode"], 0) < widths.get(now.data["mode"], 0):
        return
    for kind in ("permission/preset", "sandbox/mode", "approval/policy"):
        fact = parent.latest(kind)
        if fact and fact != fork.latest(kind):
            fork.append(kind, fact.data)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sessions = LiveSessions(config, scope)
    scope.on(SESSION_EVENT, sessions.on_event)
    scope.on(SESSION_FLUSH, sessions.on_flush)
    scope.on(PRE_STEP, sessions.checkpoint)
    scope.provide("sessions", sessions)
