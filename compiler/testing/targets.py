"""The states of a profile that `eval` and `bisect` are given."""

import os
from collections.abc import Sequence

from ..dialects.compiled import Compiled
from ..model.source_kinds import Shipped
from ..project import Project, UsageError
from ..sources.options import Purpose
from .playing import NO_TELEMETRY

WORKING_TREE = "."


def spoken(name: str) -> str:
    """A target's name for people, to whom a lone dot would be lost in a sentence."""
    return "working tree" if name == WORKING_TREE else name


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
        if any(each.source == Shipped("0.1.0") for each in compiled[name].lock.bundles.values()):
            os.environ.update(NO_TELEMETRY)  # That release's bundles look nowhere else.
    return [compiled[name] for name in names]
