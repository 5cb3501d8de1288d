"""Where something was written."""

from functools import cached_property
from typing import Any, NamedTuple

from .stages import Stage, stage_of


class SourceFile:
    """One text, and the layer that it belongs to.

    `label` names it on any machine, and goes in the lock. `path` opens it on this one.
    `shown` is whichever of the two suits a person.
    """

    def __init__(
        self, layer: str, label: str, text: str = "", path: str = "", shown: str = ""
    ) -> None:
        self.layer, self.label, self.text = layer, label, text
        self.path = path or label
        self.shown = shown or self.path
        self.secrets: list[str] = []  # Masked wherever a line is shown.
        self.marked: list[Origin] = []  # The credentials that only a declaration revealed.
        self.credential_keys: frozenset[str] = frozenset()  # Their values are masked there too.
        self.vouched: set[str] = set()  # The texts that are tagged `!plain`.

    @property
    def is_of_setup(self) -> bool:
        """Whether it was written for another agent, and so can hold no tag and no patch."""
        return self.layer.startswith("bundle:") and not self.label.endswith((".yml", ".yaml"))

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


class Origin(NamedTuple):
    """A place, counted from 1.

    For an entry of a mapping it is the key's place. If the entry's value is a scalar, `value`
    holds that scalar's line and column.
    """

    source: SourceFile
    line: int | None = None
    column: int | None = None
    value: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.source.label}:{self.line}" if self.line else self.source.label

    @property
    def layer(self) -> str:
        return self.source.layer

    @property
    def stage(self) -> Stage | None:
        return stage_of(self.source.layer)

    @property
    def place(self) -> str:
        """The file and line, for a person."""
        is_flag = self.source.label.startswith("--")
        if self.line and not is_flag:
            return f"{self.source.shown}:{self.line}"
        return self.source.shown

    def of_value(self) -> "Origin":
        return Origin(self.source, *self.value) if self.value else self

    def to_json(self) -> dict[str, Any]:
        return {"layer": self.layer, "file": self.source.path, "line": self.line}
