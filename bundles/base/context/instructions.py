"""Sends AGENTS.md and CLAUDE.md files to the model, and keeps what it knows of them current."""

import asyncio
import os
import weakref
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.seams.agents import PRE_STEP, Batch, Step
from tackroom.runtime.seams.sandbox import hidden_paths
from tackroom.runtime.seams.tools import TOOL_RESULT, Call, Result
from tackroom.runtime.session import Event, Session, user_message

from .instructions_files import GLOBAL, changes, project_root, render

PLUGIN = "instructions"
FILE_TOOLS = ("read", "write", "edit")


@attrs.frozen(kw_only=True)
class Config:
    max_bytes: int
    global_file: Path | None = None


class Knowledge:
    """What one session's model has been told, folded from the log, and where it has worked."""

    def __init__(self, session: Session) -> None:
        cwd = Path(os.path.realpath(session.cwd))
        self.root = project_root(cwd)
        self.folders = {cwd.relative_to(self.root)}
        self.digests: dict[str, str | None] = {}
        self.due = True
        self._folded = 0

    def touch(self, path: Path) -> None:
        if (folder := Path(os.path.realpath(path)).parent).is_relative_to(self.root):
            self.folders.add(folder.relative_to(self.root))
        self.due = True

    def catch_up(self, session: Session) -> None:
        events, hidden = session.events, False
        for event in events[self._folded :]:
            hidden |= event.surface_op not in (None, "append")
            sent = _sent(event)
            self.digests |= sent
            self.folders |= {Path(name).parent for name in sent if name != GLOBAL}
        self._folded = len(events)
        if hidden:
            visible = (_sent(events[seq]) for seq in session.surface)
            self.digests = {name: digest for sent in visible for name, digest in sent.items()}
            self.due = True


def _sent(event: Event) -> Mapping[str, str | None]:
    if event.type != "user/message" or event.data["source"].get("plugin") != PLUGIN:
        return {}
    digests: Mapping[str, str | None] = event.data["source"].get("files", {})
    return digests


@plugin
async def apply(config: Config, scope: Scope) -> None:
    sessions = weakref.WeakKeyDictionary[Session, Knowledge]()

    def knowledge(session: Session) -> Knowledge:
        if session not in sessions:
            sessions[session] = Knowledge(session)
        return sessions[session]

    def notice(call: Call, result: Result) -> None:
        if call.tool.name in FILE_TOOLS and not result.error and "file_path" in call.arguments:
            session = call.agent.session
            knowledge(session).touch(session.cwd / os.path.expanduser(call.arguments["file_path"]))

    async def add(step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        messages = await proceed(step)
        if messages is None or (step.step == 1 and not messages):
            return messages
        known = knowledge(step.agent.session)
        known.catch_up(step.agent.session)
        if not known.due and step.step > 1:
            return messages
        known.due = False
        hidden = Hidden(await hidden_paths(step.agent))
        found = changes(known.root, [*known.folders], config.global_file, known.digests, hidden)
        if not (changed := await asyncio.to_thread(lambda: [*found])):
            return messages
        files = {change.name: change.digest for change in changed}
        text = render(changed, config.max_bytes)
        return [*messages, user_message(text, plugin=PLUGIN, files=files)]

    scope.on(TOOL_RESULT, notice)
    # Outermost, so that it sees what a compaction in this same step has hidden.
    scope.on(PRE_STEP, add, prepend=True)
