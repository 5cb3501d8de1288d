"""Which dialect a folder or a lock is in."""

from pathlib import Path

from ..model.lock import Lock
from .dialect import Dialect
from .dsh.dialect import Dsh
from .native.dialect import Native

NATIVE = Native()
DIALECTS: tuple[Dialect, ...] = (NATIVE, Dsh())
SOURCE_NAMES = frozenset(name for dialect in DIALECTS for name in dialect.source_names)


def dialect_of_folder(folder: Path) -> Dialect | None:
    """None if the folder holds no profile."""
    return next((dialect for dialect in DIALECTS if dialect.is_profile(folder)), None)


def dialect_of_lock(lock: Lock) -> Dialect:
    """The native dialect leaves no mark, so it is asked last."""
    return next(dialect for dialect in reversed(DIALECTS) if dialect.wrote(lock))
