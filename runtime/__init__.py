"""The runtime: boot a manifest, and write plugins for it. Seams are in `tackroom.runtime.seams`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import TackroomError
    from .kernel.app import RELOAD_FAILED, App, boot
    from .kernel.hooks import Broadcast, Parallel, Serial, Waterfall
    from .kernel.plugin import Plugin, plugin
    from .kernel.registry import Registry
    from .kernel.scope import Effect, Hook, Placed, Scope, finish, stop
    from .manifest.content import Content
    from .manifest.model import Distribution, Manifest, Row
    from .manifest.policy import Policy
    from .validation import Validator
    from .values import JsonObject, freeze, printable

__all__ = [
    "RELOAD_FAILED",
    "App",
    "Broadcast",
    "Content",
    "Distribution",
    "Effect",
    "Hook",
    "JsonObject",
    "Manifest",
    "Parallel",
    "Placed",
    "Plugin",
    "Policy",
    "Registry",
    "Row",
    "Scope",
    "Serial",
    "TackroomError",
    "Validator",
    "Waterfall",
    "boot",
    "finish",
    "freeze",
    "plugin",
    "printable",
    "stop",
]

_NAMES_BY_MODULE = {
    ".errors": ("TackroomError",),
    ".kernel.app": ("RELOAD_FAILED", "App", "boot"),
    ".kernel.hooks": ("Broadcast", "Parallel", "Serial", "Waterfall"),
    ".kernel.plugin": ("Plugin", "plugin"),
    ".kernel.registry": ("Registry",),
    ".kernel.scope": ("Effect", "Hook", "Placed", "Scope", "finish", "stop"),
    ".manifest.content": ("Content",),
    ".manifest.model": ("Distribution", "Manifest", "Row"),
    ".manifest.policy": ("Policy",),
    ".validation": ("Validator",),
    ".values": ("JsonObject", "freeze", "printable"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on use, so that the compiler can read manifests without paying for asyncio."""
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(importlib.import_module(module, __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
