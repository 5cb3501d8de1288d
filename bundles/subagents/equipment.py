"""What a local child takes from its parent and its task, and the record of that in its log."""

import weakref
from collections.abc import Awaitable, Callable, Sequence
from fnmatch import fnmatchcase
from typing import Any, cast, get_args

import attrs

from tackroom.runtime import JsonObject, Scope
from tackroom.runtime.seams.agents import REQUEST, Agent, RequestChoice
from tackroom.runtime.seams.approval import Mode, Permissions
from tackroom.runtime.seams.prompt import Prompt
from tackroom.runtime.seams.subagents import Task, ToolFilter
from tackroom.runtime.seams.tools import Tools
from tackroom.runtime.session import SESSION_EVENT, Event, RequestConfig, Session

from .structured import StructuredOutput

DESCRIPTOR = "subagent/descriptor"

# The tools that are hidden from whichever children an agent starts, by that agent's session.
_DENIED_BELOW = weakref.WeakKeyDictionary[Session, Sequence[str]]()


def describe(task: Task, provider: str) -> JsonObject:
    mode = "continuable" if task.continuation else "one-shot"
    fields: dict[str, Any] = {"version": 1, "mode": mode, "provider": provider, "label": task.label}
    if task.continuation:
        config = _config_of(task.parent.session)
        fields |= {
            "agentProvider": config.get("provider"),
            "agentModel": task.model or config.get("model"),
            "persona": task.persona,
            "toolFilter": task.tool_filter and _given(attrs.asdict(task.tool_filter)),
        }
    return _given(fields)


def as_described(task: Task, descriptor: Event) -> Task:
    """A later task for a child, which keeps the persona, tools and model that it began with."""
    fields = descriptor.data
    same_provider = fields.get("agentProvider") == _config_of(task.parent.session).get("provider")
    return attrs.evolve(
        task,
        persona=fields.get("persona"),
        model=fields.get("agentModel") if same_provider else None,
        tool_filter=ToolFilter(**fields["toolFilter"]) if "toolFilter" in fields else None,
    )


def equip(services: Scope, child: Agent, task: Task, answer: StructuredOutput | None) -> None:
    permissions = services.find("permissions", Permissions)
    _confine(child.session, task.parent.session, permissions)
    if permissions:
        _narrow_with_parent(child, task.parent.session, permissions)
    _choose_model(child, _config_of(task.parent.session), task.model)
    tools = services.get("tools", Tools)
    if task.persona:
        services.get("prompt", Prompt).section(child.scope, "persona", task.persona, order=0)
    if answer:
        answer.register(tools, child.scope)
    _filter_tools(tools, child, task)


def _filter_tools(tools: Tools, child: Agent, task: Task) -> None:
    own = task.tool_filter or ToolFilter()
    inherited = _DENIED_BELOW.get(task.parent.session, ())
    shown = ToolFilter(allow=own.allow, deny=(*own.deny, *inherited))
    _DENIED_BELOW[child.session] = shown.deny if own.inherit_deny else inherited
    if shown != ToolFilter():
        tools.hide(child.scope, lambda name: name != StructuredOutput.NAME and _hides(shown, name))


def _confine(child: Session, parent: Session, permissions: Permissions | None) -> None:
    """Nobody watches a child, so it asks nothing. This overrides what a fork inherits."""
    child.append("approval/policy", {"policy": "never", "source": "delegation"})
    if permissions:
        child.append("sandbox/mode", {"mode": permissions.mode(parent), "source": "delegation"})
        child.append("permission/preset", {"preset": permissions.preset(child)})


def _narrow_with_parent(child: Agent, parent: Session, permissions: Permissions) -> None:
    """The parent's mode may be narrowed while the child works."""

    def follow(session: Session, event: Event) -> None:
        if session is parent and event.type == "sandbox/mode":
            width = get_args(Mode).index
            if width(permissions.mode(parent)) < width(permissions.mode(child.session)):
                _confine(child.session, parent, permissions)

    if parent.scope:
        child.scope.effect(parent.scope.on(SESSION_EVENT, follow).undo)


def _choose_model(child: Agent, inherited: JsonObject, model: str | None) -> None:
    async def choose(
        choice: RequestChoice, proceed: Callable[[RequestChoice], Awaitable[RequestConfig]]
    ) -> RequestConfig:
        config = await proceed(choice)
        if inherited.get("provider") == config["provider"]:  # Else the model row has moved on.
            config = cast(RequestConfig, inherited)
        return {**config, "model": model or config["model"]}

    child.scope.on(REQUEST, choose)


def _config_of(session: Session) -> JsonObject:
    """The config of a session's last request, without what its adapter filled in."""
    event = session.latest("request/header")
    header = event.data["header"] if event else {"config": {}}
    defaults = header.get("adapterDefaults", ())
    return {key: value for key, value in header["config"].items() if key not in defaults}


def _hides(shown: ToolFilter, name: str) -> bool:
    def listed(patterns: Sequence[str]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    return listed(shown.deny) or (shown.allow is not None and not listed(shown.allow))


def _given(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}
