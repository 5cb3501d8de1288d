"""A row that hands the skills and commands of one plugin or collection to the `skills` row."""

from pathlib import Path

import attrs

from tackroom.runtime import Hook, Scope, plugin
from tackroom.runtime.seams.commands import COMMANDS_CHANGED


@attrs.frozen(kw_only=True)
class SkillSet:
    name: str
    root: Path
    skills: tuple[str, ...]
    commands: tuple[str, ...]
    data: Path | None = None


# Each listener is a set, and whether the lock holds its files.
SETS: Hook[tuple[SkillSet, bool]] = Hook("skills/sets")


def is_locked(written: object) -> bool:
    """Say whether a folder, as the row's config has it, is a `!path`."""
    return isinstance(written, dict) and "$path" in written


@plugin
async def apply(config: SkillSet, scope: Scope) -> None:
    scope.on(SETS, (config, is_locked(scope.row.config["root"])))
    COMMANDS_CHANGED.run(scope)
