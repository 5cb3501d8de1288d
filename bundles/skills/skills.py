"""The tool `skill`, the catalog that tells the model of it, and the user's `/name`."""

import asyncio
import difflib
import hashlib
import html
import os
import weakref
from collections.abc import Awaitable, Callable, Iterable, Iterator
from pathlib import Path

import attrs

from tackroom.runtime import JsonObject, Scope, TackroomError, finish, plugin
from tackroom.runtime.kit.hidden import Hidden
from tackroom.runtime.kit.output import one_line
from tackroom.runtime.seams.agents import PRE_STEP, Agent, Batch, Step
from tackroom.runtime.seams.commands import Command, offer_commands
from tackroom.runtime.seams.sandbox import hidden_paths
from tackroom.runtime.seams.tools import Call, CallTitle, Tool, Tools
from tackroom.runtime.session import Event, Message, Session, user_message

from .library import Entry, Library, Scan, Shelf
from .placeholders import filled
from .sets import SETS, is_locked

PLUGIN = "skills"
MAX_DESCRIPTION = 1024
INTRODUCTION = (
    "These skills hold instructions for particular kinds of work. When one fits the task, load it "
    "with the `skill` tool before you start. This list replaces any earlier one."
)
NONE_LEFT = "No skills are available now. Disregard any earlier list of them."
PARAMETERS = {
    "type": "object",
    "required": ["name"],
    "properties": {
        "name": {"type": "string", "description": "As the list of skills spells it."},
        "arguments": {"type": "string", "description": "What to apply it to, if it takes any."},
    },
    "additionalProperties": False,
}
OUTPUT = {
    "type": "object",
    "required": ["name", "directory", "body"],
    "properties": {key: {"type": "string"} for key in ("name", "directory", "body")},
}


@attrs.frozen(kw_only=True)
class Config:
    roots: tuple[Path, ...]
    project_roots: tuple[Path, ...]
    user_roots: tuple[Path, ...]


class Seen:
    """The last catalog in one session's log, folded from the events that are new."""

    def __init__(self) -> None:
        self._last: Event | None = None
        self._folded = 0

    def digest(self, session: Session) -> str | None:
        """That of the catalog that the model sees now, if it sees one."""
        replaced = False
        for event in session.events[self._folded :]:
            replaced |= event.surface_op not in (None, "append")
            source = event.data["source"] if event.type == "user/message" else {}
            if source.get("plugin") == PLUGIN and "catalog" in source:
                self._last = event
        self._folded = len(session.events)
        if replaced and self._last and self._last.seq not in session.surface:
            self._last = None
        return self._last.data["source"]["catalog"] if self._last else None


class Skills:
    def __init__(self, config: Config, scope: Scope) -> None:
        self._config, self._scope = config, scope
        self._tools = scope.get("tools", Tools)
        self._library = Library()
        written = scope.row.config["roots"]
        self._locked: set[Shelf] = {
            root for root, value in zip(config.roots, written, strict=False) if is_locked(value)
        }
        self._seen = weakref.WeakKeyDictionary[Session, Seen]()

    async def load(self, call: Call) -> JsonObject:
        name, scan = call.arguments["name"], await self._scan(call.agent)
        if listed := scan.find(name):
            try:
                entry = await finish(asyncio.to_thread(listed.read_again))
            except (OSError, ValueError) as error:
                raise TackroomError("SKILL_UNREADABLE", f"{listed.path}: {error}") from None
            if entry.skill.for_model:
                return _value(name, entry, call.arguments.get("arguments", ""))
            raise TackroomError("SKILL_NOT_INVOCABLE", f"the skill {name!r} is not for the model")
        names = [name for name, each in scan.skills.items() if each.skill.for_model]
        choices = ", ".join(difflib.get_close_matches(name, names) or names)
        hint = f"choose from {choices}" if choices else None
        raise TackroomError("UNKNOWN_SKILL", f"there is no skill {name!r}", hint)

    async def announce(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        messages = await proceed(step)
        if messages is None or (not messages and step.step == 1):
            return messages
        tool = self._tools.available(step.agent.scope).get("skill")
        if tool and tool.scope is not self._scope:
            return messages  # A nearer row, such as a preset's, serves this agent.
        scan = await self._scan(step.agent)
        catalog = self._catalog(step.agent.session, scan if tool else Scan({}, complete=True))
        return [*messages, *catalog]

    async def commands(self, agent: Agent | None) -> list[Command]:
        tool = self._tools.available(agent.scope).get("skill") if agent else None
        if tool and tool.scope is not self._scope:
            return []
        scan = await self._scan(agent)
        return [_command(name, each) for name, each in scan.skills.items() if each.skill.for_user]

    def _catalog(self, session: Session, scan: Scan) -> Iterator[Message]:
        """The list of skills, unless the model already sees it."""
        seen = self._seen.setdefault(session, Seen()).digest(session)
        entries = [_line(name, each) for name, each in scan.skills.items() if each.skill.for_model]
        if (seen and not scan.complete) or not (seen or entries):
            return
        listing = "\n".join([INTRODUCTION, "<skills>", *entries, "</skills>"])
        text = listing if entries else NONE_LEFT
        if (digest := hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]) != seen:
            yield user_message(text, plugin=PLUGIN, catalog=digest)

    async def _scan(self, agent: Agent | None) -> Scan:
        sets = dict((agent.scope if agent else self._scope).listeners(SETS))
        locked = self._locked | {each for each, is_in_lock in sets.items() if is_in_lock}
        shelves = list(self._shelves(agent.session.cwd if agent else self._scope.cwd, sets))
        if self._scope.policy.is_pinned:
            shelves.sort(key=lambda shelf: shelf not in locked)
        scan = await finish(asyncio.to_thread(self._library.scan, shelves, locked))
        hidden = Hidden(await hidden_paths(agent) if agent else ())
        shown = {name: each for name, each in scan.skills.items() if not hidden.covers(each.path)}
        return scan._replace(skills=shown)

    def _shelves(self, cwd: Path, sets: Iterable[Shelf]) -> Iterator[Shelf]:
        project = next((up for up in (cwd, *cwd.parents) if os.path.exists(up / ".git")), cwd)
        yield from (project / root for root in self._config.project_roots)
        yield from (self._scope.cwd / root for root in self._config.roots)
        yield from sets
        yield self._scope.home.absolute() / "skills"
        if not os.environ.get("TACKROOM_NO_USER_ROOTS"):  # A snapshot must suit every machine.
            yield from (self._scope.cwd / root for root in self._config.user_roots)


def _command(name: str, entry: Entry) -> Command:
    async def run(agent: Agent, typed: str) -> Message:
        text = f"The user asks you to follow this skill.\n{_render(_value(name, entry, typed))}"
        return user_message(text, plugin=PLUGIN, skill=name)

    skill = entry.skill
    return Command(name=name, description=skill.description, hint=skill.hint or "[TEXT]", run=run)


def _line(name: str, entry: Entry) -> str:
    description = one_line(entry.skill.description, MAX_DESCRIPTION)
    return f"- {name}: {html.escape(description, quote=False)}"


def _value(name: str, entry: Entry, arguments: str) -> JsonObject:
    return {"name": name, "directory": str(entry.path.parent), "body": filled(entry, arguments)}


def _render(value: JsonObject) -> str:
    place = f"Its relative paths start at {value['directory']}. Read those files as you need them."
    return f"The skill {value['name']}. {place}\n\n{value['body']}"


@plugin
async def apply(config: Config, scope: Scope) -> None:
    skills = Skills(config, scope)
    tool = Tool(
        name="skill",
        description="Load the instructions of a skill from the list that you were given.",
        parameters=PARAMETERS,
        output=OUTPUT,
        run=skills.load,
        render=_render,
        parallel=lambda arguments: True,
        title=lambda arguments: CallTitle(subject=arguments["name"]),
    )
    scope.get("tools", Tools).register(scope, tool)
    # Ahead of compaction, so that a catalog which that hides is sent again in the same step.
    scope.on(PRE_STEP, skills.announce, prepend=True)
    offer_commands(scope, skills.commands)
