"""Runs one task, prints the final answer, and exits 0 only for a completed turn."""

import argparse
import asyncio
import contextlib
import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError

import attrs

from tackroom.runtime import Scope, plugin, printable
from tackroom.runtime.kit.text import decode
from tackroom.runtime.kit.transcript import Replied, Transcript, TurnEnded
from tackroom.runtime.kit.usage import describe_usage
from tackroom.runtime.seams.agents import Agents
from tackroom.runtime.seams.sessions import Sessions
from tackroom.runtime.session import SESSION_EVENT, Event, Session, user_message

from .progress import progress_of, why_unfinished


@attrs.frozen(kw_only=True)
class Config:
    notice: str | None = None


class Headless:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._sessions = scope.get("sessions", Sessions)

    async def run(self, arguments: Sequence[str]) -> int:
        try:
            options = await _parse(arguments, self._scope.manifest.name)
        except SystemExit as usage:
            return int(usage.code or 0)
        if self._config.notice:
            _tell(self._config.notice)
        if options.resume:
            session = await self._sessions.resume(options.resume)
        else:
            session = await self._sessions.create(preset=options.preset)
        first = len(session.events)
        agent = await self._scope.get("agents", Agents).start(self._scope, session)
        show = _print_json if options.json else _progress_printer()
        for event in session.events[first:]:
            show(session, event)
        agent.scope.on(SESSION_EVENT, show)
        try:
            agent.follow_up(user_message(options.task))
            await agent.idle()
        finally:
            if agent.status == "running":
                agent.cancel("user")
            try:
                await agent.close()
            finally:
                status = _conclude(session, session.events[first:], quiet=options.json)
        return status


async def _parse(arguments: Sequence[str], name: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(name, description="Run one task and print the answer.")
    parser.add_argument("task", nargs="*", help="what to do; by default or with -, read stdin")
    parser.add_argument("--resume", metavar="ID", help="continue a stored session")
    parser.add_argument("--preset", help="the group of rows that a new session gets")
    parser.add_argument("--json", action="store_true", help="print each event as a JSON line")
    options = parser.parse_intermixed_args(arguments)
    options.task = " ".join(options.task)
    if options.task == "-" or (not options.task and sys.stdin and not sys.stdin.isatty()):
        options.task = await _read_stdin()
    if not options.task.strip():
        if not options.resume:
            parser.error(
                'there is no task: give one, such as "explain this project", or pipe it in'
            )
        options.task = "Continue."
    return options


async def _read_stdin() -> str:
    """Read in a thread that nothing waits for, so that a signal ends a run on a silent pipe."""
    done: Future[bytes] = Future()

    def read() -> None:
        data = bytearray()
        with contextlib.suppress(OSError):
            while piece := os.read(0, 2**16):
                data += piece
        with contextlib.suppress(InvalidStateError):
            done.set_result(bytes(data))

    threading.Thread(target=read, daemon=True).start()
    return decode(await asyncio.wrap_future(done), "replace")


def _conclude(session: Session, events: Sequence[Event], *, quiet: bool) -> int:
    """Print the answer and the closing lines, and give the exit status."""
    transcript, answer, ending = Transcript(), None, None
    for entry in transcript.replay(events):
        if isinstance(entry, Replied):
            answer = entry.text
        elif isinstance(entry, TurnEnded):
            ending = entry
    kind = ending.kind if ending else "aborted"
    if answer is not None and kind in ("completed", "max-tokens") and not quiet:
        print(printable(answer), flush=True)
    if kind != "completed":
        _tell(why_unfinished(ending))
    usage = f": {describe_usage(transcript.usage)}" if transcript.usage else ""
    _tell(f"session {session.id}{usage}")
    return 0 if kind == "completed" else 1


def _print_json(session: Session, event: Event) -> None:
    with contextlib.suppress(BrokenPipeError):  # The reader has left. The turn still goes on.
        print(json.dumps(event.to_json()), flush=True)


def _progress_printer() -> Callable[[Session, Event], None]:
    transcript = Transcript()

    def print_progress(session: Session, event: Event) -> None:
        if event.type == "assistant/chunk":  # Most events are chunks, and none gives a line.
            return
        for entry in transcript.take(event):
            if line := progress_of(entry):
                _tell(line)

    return print_progress


def _tell(line: str) -> None:
    with contextlib.suppress(OSError):
        print(printable(line), file=sys.stderr, flush=True)


@plugin
async def apply(config: Config, scope: Scope) -> None:
    scope.provide("frontend", Headless(config, scope))
