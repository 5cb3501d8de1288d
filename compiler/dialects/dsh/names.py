"""The names by which dsh's files and packages are known."""

import os
from collections.abc import Iterable
from pathlib import Path

from tackroom.runtime.errors import TackroomError

from ...model.lock import LockedBundle
from ...model.source_kinds import Foreign
from ...reading.bundle import Bundle

SCOPE = "@deepseek-ai"
HOST = f"{SCOPE}/dsh"
PATCH = "cordis.patch.yml"
SOURCE_NAMES = ("package.json", PATCH, "pnpm-lock.yaml")
OWN = "dsh"  # The lock's key for dsh's version, and the source of the bundles that dsh ships.
UNCHECKED = "UNCHECKED"  # The code of what cannot be told, and its usual hint.
ONLY_DSH = "only starting dsh can tell"


def dsh_home() -> Path:
    return Path(os.path.expanduser(os.environ.get("DSH_HOME") or "~/.dsh"))


def own_layers(bundles: Iterable[Bundle | LockedBundle]) -> set[str]:
    """The layers of the bundles that come with dsh, which its users cannot change."""
    return {
        f"bundle:{bundle.name}"
        for bundle in bundles
        if isinstance(bundle.source, Foreign) and bundle.source.kind == OWN
    }


def not_runnable(action: str) -> TackroomError:
    why = "a dsh profile's plugins are JavaScript and run in dsh"
    hint = "run `tackroom lock --check` on it, and then start it with `dsh --profile NAME`"
    return TackroomError("DSH_PROFILE", f"{why}, so tackroom cannot {action} it", hint)
