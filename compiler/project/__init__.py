"""The front door. The command, the API and the SDK ask `Project`, and decide nothing themselves."""

from .core import Bootable, Project, UsageError, collect_garbage, compare_locks
from .drift import Drift, DriftError
from .finding import completions, names_profile
from .workspace import Workspace

__all__ = [
    "Bootable",
    "Drift",
    "DriftError",
    "Project",
    "UsageError",
    "Workspace",
    "collect_garbage",
    "compare_locks",
    "completions",
    "names_profile",
]
