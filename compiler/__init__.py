"""The compiler: from a profile to a lock and an artifact, without running any plugin code."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import (
        Artifact,
        AuditReport,
        Compilation,
        CompileError,
        Diagnostic,
        Difference,
        LockReport,
        Origin,
        Related,
        WorkspaceReport,
        audit_profile,
        build_profile,
        check_lock,
        compile_profile,
        diff,
        lock_profile,
        lock_workspace,
        read_lock,
        workspace_profiles,
    )

__all__ = [
    "Artifact",
    "AuditReport",
    "Compilation",
    "CompileError",
    "Diagnostic",
    "Difference",
    "LockReport",
    "Origin",
    "Related",
    "WorkspaceReport",
    "audit_profile",
    "build_profile",
    "check_lock",
    "compile_profile",
    "diff",
    "lock_profile",
    "lock_workspace",
    "read_lock",
    "workspace_profiles",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on use, since every command loads this file and none needs the API."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import api

        return getattr(api, name)
