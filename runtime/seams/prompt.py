"""The prompt seam: the service `prompt`, from which the system text is assembled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..kernel.scope import Effect, Scope
from .agents import Agent

__all__ = ["Prompt", "Section"]


class Section(NamedTuple):
    name: str
    text: str
    row: str


class Prompt(Protocol):
    def section(
        self, scope: Scope, name: str, text: str | Callable[[Agent], str], *, order: int = 100
    ) -> Effect:
        """Add to the system text. Sections sort by order, then name; an empty one is left out."""

    def fact(self, scope: Scope, name: str, text: Callable[[Agent], str]) -> Effect:
        """Add something that changes, such as the sandbox mode.

        Facts stay out of the system text, which providers cache. They are sent together, as a
        logged message, whenever they differ from the last such message that the model sees.
        """

    def assemble(self, agent: Agent) -> Sequence[Section]: ...
