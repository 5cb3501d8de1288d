"""The compiler: from a profile to a manifest, without running any plugin code."""

from .api import Compilation, compile_profile, diff, read_lock
from .diagnostics import Diagnostic

__all__ = ["Compilation", "Diagnostic", "compile_profile", "diff", "read_lock"]
