"""The runtime: boot a manifest, and write plugins for it. Seams are in `tackroom.runtime.seams`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import TackroomError
    from .kernel.app import RELOAD_FAILED, App, boot
    from .kernel.hooks import Broadcast, Hook, Parallel, Serial, Waterfall
    from .kernel.plugin import Plugin, plugin
    from .kernel.registry import Registry
    from .kernel.scope import Effect, Placed, Scope, finish, stop
    from .manifest.content import Content
    from .manifest.model import Distribution, Manifest, Row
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

_MODULES = (
    "errors values validation manifest.content manifest.model "
    "kernel.scope kernel.hooks kernel.registry kernel.plugin kernel.app"
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on use, so that the compiler can read manifests without paying for asyncio."""
        if name in __all__:
            for module in _MODULES.split():
                if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
