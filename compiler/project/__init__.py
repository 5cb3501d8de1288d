"""The front door. The command, the API and the SDK ask `Project`, and decide nothing themselves."""

from typing import TYPE_CHECKING

from .core import Bootable, Project, UsageError, collect_garbage, compare_locks
from .drift import Drift, DriftError
from .finding import STATE_PREFIXES, completions, holds_project, names_profile
from .inspector import Inspector
from .publishing import pull_file, push_file, push_folder, sign_file, verify_file
from .workspace import Workspace

if TYPE_CHECKING:
    from .interpreter import Elsewhere

__all__ = [
    "STATE_PREFIXES",
    "Bootable",
    "Drift",
    "DriftError",
    "Elsewhere",
    "Inspector",
    "Project",
    "UsageError",
    "Workspace",
    "collect_garbage",
    "compare_locks",
    "completions",
    "holds_project",
    "names_profile",
    "pull_file",
    "push_file",
    "push_folder",
    "sign_file",
    "verify_file",
]
