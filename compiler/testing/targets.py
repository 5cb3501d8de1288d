"""The states of a profile that `eval` and `bisect` are given."""

from collections.abc import Sequence

from ..dialects.compiled import Compiled
from ..project import Project, UsageError
from ..sources.options import Purpose

WORKING_TREE = "."


def compile_targets(project: Project, names: Sequence[str]) -> list[Compiled]:
    """As for `diff`, the working tree is what `lock` would make of it, and alone takes layers."""
    if project.options.has_layers and WORKING_TREE not in names:
        raise UsageError("--patch, --set and --policy apply to the working tree: name it as `.`")
    compiled = {}
    for name in dict.fromkeys(names):
        state = project if name == WORKING_TREE else project.other(name)
        state.require_admitted()
        state.dialect.require_runnable("run")
        compiled[name] = state.compile(Purpose.LOCK)
    return [compiled[name] for name in names]
