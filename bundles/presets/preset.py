"""The row that lists its group as an agent preset, and narrows the tools from outside it."""

from fnmatch import fnmatchcase

import attrs

from tackroom.runtime import Scope, plugin
from tackroom.runtime.seams.tools import Tools

from .chooser import Chooser


@attrs.frozen(kw_only=True)
class Config:
    description: str
    keep: tuple[str, ...]
    hide: tuple[str, ...]


@plugin
async def apply(config: Config, scope: Scope) -> None:
    group = scope.row.parent
    if group and (chooser := scope.find("presets", Chooser)):
        chooser.describe(scope, group, config.description)

    def hidden(name: str) -> bool:
        def listed(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in patterns)

        if listed(config.keep) and not listed(config.hide):
            return False
        members = (row for row in scope.manifest.rows.values() if group and row.parent == group)
        return not any(name in row.declaration.get("tools", ()) for row in members)

    scope.get("tools", Tools).hide(scope, hidden)
