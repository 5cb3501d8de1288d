"""What tests of plugins are built from: a scratch project, a mock model, and contract suites.

Names are imported on use, because commands load this package too.
"""

import importlib
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .adapter_contract import AdapterContract, ScriptedServer
    from .mock_server import MockServer
    from .scratch import ScratchProject, tool_results
    from .store_contract import StoreContract

__all__ = [
    "AdapterContract",
    "MockServer",
    "ScratchProject",
    "ScriptedServer",
    "StoreContract",
    "tool_results",
]

_MODULES = {
    "AdapterContract": "adapter_contract",
    "MockServer": "mock_server",
    "ScratchProject": "scratch",
    "ScriptedServer": "adapter_contract",
    "StoreContract": "store_contract",
    "tool_results": "scratch",
}

# Under pytest, a failed assertion in a suite shows its values, as one in a test does.
if sys.modules.get("pytest"):
    sys.modules["pytest"].register_assert_rewrite(
        f"{__name__}.adapter_contract", f"{__name__}.store_contract"
    )

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
