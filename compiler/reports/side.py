"""One of the two states that a diff compares."""

from collections.abc import Mapping
from typing import NamedTuple

from tackroom.runtime.manifest.content import Content

from ..model.lock import Lock, Part
from ..passes.outcome import Outcome
from ..passes.powers import Powers
from ..passes.rows import Row


class Side(NamedTuple):
    """With `contents`, a change of code names the files."""

    lock: Lock
    powers: Powers
    contents: Mapping[str, Content] = {}

    @property
    def outcome(self) -> Outcome:
        return self.powers.outcome

    def content(self, part: Part) -> Content | None:
        nothing = Content({})
        return nothing if part.digest == nothing.digest else self.contents.get(part.digest)

    def is_powerful(self, row: Row) -> bool:
        declared = self.powers.declared(row)
        brings_code = bool(declared.tools or declared.dependencies)
        return brings_code or self.powers.is_sensitive(row) or self.powers.runs_commands(row)

    def facts(self, row: Row) -> dict[str, list[str]]:
        """What a row's declaration lets it do."""
        return {
            "tools": self.powers.tools(row),
            "access": self.powers.access(row),
            "dependencies": list(self.powers.declared(row).dependencies),
        }
