"""The system text, and the facts that are kept out of it because they change."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakKeyDictionary

import attrs

from tackroom.runtime import Effect, Registry, Scope, plugin
from tackroom.runtime.kit.text import decode
from tackroom.runtime.seams.agents import PRE_STEP, Agent, Batch, Step
from tackroom.runtime.seams.prompt import Prompt, Section
from tackroom.runtime.session import Message, Session, text_of, user_message

Text = Callable[[Agent], str]


class PromptParts:
    def __init__(self) -> None:
        self._sections: Registry[tuple[int, str | Text]] = Registry("prompt section")
        self._facts: Registry[Text] = Registry("fact")
        self._seen: WeakKeyDictionary[Session, tuple[int, Message]] = WeakKeyDictionary()

    def section(self, scope: Scope, name: str, text: str | Text, *, order: int = 100) -> Effect:
        return self._sections.add(scope, name, (order, text))

    def fact(self, scope: Scope, name: str, text: Text) -> Effect:
        return self._facts.add(scope, name, text)

    def assemble(self, agent: Agent) -> list[Section]:
        sections = []
        visible = self._sections.visible(agent.scope)
        for name, placed in sorted(visible.items(), key=lambda item: item[1].value[0]):
            _, source = placed.value
            if text := (source if isinstance(source, str) else source(agent)).strip():
                sections.append(Section(name, text, placed.scope.row.id))
        return sections

    async def add_facts(self, step: Step, proceed: Callable[[Step], Awaitable[Batch]]) -> Batch:
        # After the other listeners, so that a snapshot which compaction hides is sent again.
        messages = await proceed(step)
        if messages is None or (step.step == 1 and not messages):
            return messages
        facts = [fact.value(step.agent) for fact in self._facts.visible(step.agent.scope).values()]
        text = "<context>\n" + "\n".join(filter(None, facts)) + "\n</context>"
        if text == self._last_facts(step.agent.session):
            return messages
        self._seen.pop(step.agent.session, None)
        return [user_message(text, plugin="facts"), *messages]

    def _last_facts(self, session: Session) -> str | None:
        """The latest facts that the model sees. Their place is remembered, to spare a search."""
        history = session.messages
        index, message = self._seen.get(session, (len(history), None))
        if index >= len(history) or history[index] is not message:
            places = reversed(range(len(history)))
            index = next((i for i in places if history[i]["source"].get("plugin") == "facts"), -1)
            if index < 0:
                return None
            self._seen[session] = index, history[index]
        return text_of(history[index]["content"])


@plugin
async def apply(config: object, scope: Scope) -> None:
    parts = PromptParts()
    parts.fact(scope, "cwd", lambda agent: f"Working directory: {agent.session.cwd}")
    scope.on(PRE_STEP, parts.add_facts, prepend=True)
    scope.provide("prompt", parts)


@attrs.frozen(kw_only=True)
class SectionConfig:
    text: str
    order: int
    file: Path | None = None


@plugin
async def section(config: SectionConfig, scope: Scope) -> None:
    from_file = decode(config.file.read_bytes()) if config.file else ""
    from_file = from_file.replace("\r\n", "\n").replace("\r", "\n")
    text = f"{config.text.strip()}\n\n{from_file}".replace("\r\n", "\n")
    scope.get("prompt", Prompt).section(scope, scope.row.id, text, order=config.order)
