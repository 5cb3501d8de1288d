"""The tool `skill`, the catalog that tells the model of it, and the user's `/name`."""

import asyncio
import difflib
import hashlib
import html
import os
import weakref
from collections.abc import Awaitable, Callable, Iterator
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

from .library import Library, Scan, Skill, read_skill

PLUGIN = "skills"
MAX_DESCRIPTION = 500
INTRODUCTION = (
    "These skills hold instructions for particular kinds of work. When one fits the task, load it "
    "with the `skill` tool before you start. This list replaces any earlier one."
)
NONE_LEFT = "No skills are available now. Disregard any earlier list of them."
PARAMETERS = {
    "type": "object",
    "required": ["name"],
    "properties": {"name": {"type": "string", "description": "As the list of skills spells it."}},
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
        self._locked = {
            root
            for root, value in zip(config.roots, written, strict=False)
            if isinstance(value, dict) and "$path" in value
        }
        self._seen = weakref.WeakKeyDictionary[Session, Seen]()

    async def load(self, call: Call) -> JsonObject:
        name, scan = call.arguments["name"], await self._scan(call.agent)
        if listed := scan.skills.get(name):
            try:
                skill = await finish(asyncio.to_thread(read_skill, listed.path))
            except (OSError, ValueError) as error:
                raise TackroomError("SKILL_UNREADABLE", f"{listed.path}: {error}") from None
            if skill.for_model:
                return _value(skill)
            raise TackroomError("SKILL_NOT_INVOCABLE", f"the skill {name!r} is not for the model")
        names = [skill.name for skill in scan.skills.values() if skill.for_model]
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
        return [
            _command(each) for each in (await self._scan(agent)).skills.values() if each.for_user
        ]

    def _catalog(self, session: Session, scan: Scan) -> Iterator[Message]:
        """The list of skills, unless the model already sees it."""
        seen = self._seen.setdefault(session, Seen()).digest(session)
        entries = [_entry(skill) for skill in scan.skills.values() if skill.for_model]
        if (seen and not scan.complete) or not (seen or entries):
            return
        listing = "\n".join([INTRODUCTION, "<skills>", *entries, "</skills>"])
        text = listing if entries else NONE_LEFT
        if (digest := hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]) != seen:
            yield user_message(text, plugin=PLUGIN, catalog=digest)

    async def _scan(self, agent: Agent | None) -> Scan:
        roots = list(self._roots(agent.session.cwd if agent else self._scope.cwd))
        if self._scope.policy.is_pinned:
            roots.sort(key=lambda root: root not in self._locked)
        scan = await finish(asyncio.to_thread(self._library.scan, roots, self._locked))
        hidden = Hidden(await hidden_paths(agent) if agent else ())
        shown = {name: each for name, each in scan.skills.items() if not hidden.covers(each.path)}
        return scan._replace(skills=shown)

    def _roots(self, cwd: Path) -> Iterator[Path]:
        project = next((up for up in (cwd, *cwd.parents) if os.path.exists(up / ".git")), cwd)
        yield from (project / root for root in self._config.project_roots)
        yield from (self._scope.cwd / root for root in self._config.roots)
        yield self._scope.home.absolute() / "skills"


def _command(skill: Skill) -> Command:
    async def run(agent: Agent, typed: str) -> Message:
        text = f"The user asks you to follow this skill.\n{_render(_value(skill))}"
        return user_message(text, plugin=PLUGIN, skill=skill.name)

    return Command(name=skill.name, description=skill.description, hint="[TEXT]", run=run)


def _entry(skill: Skill) -> str:
    description = one_line(skill.description, MAX_DESCRIPTION)
    return f"- {skill.name}: {html.escape(description, quote=False)}"


def _value(skill: Skill) -> JsonObject:
    return {"name": skill.name, "directory": str(skill.path.parent), "body": skill.body}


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
