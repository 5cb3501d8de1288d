"""Packages from PyPI and npm: resolving them for a lock, and installing what a lock holds.

Most profiles have none, so the rest of this package is imported on use.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from ...model.lock import Lock
from ..options import Options

if TYPE_CHECKING:
    from .programs import Programs


def programs_of(
    lock: Lock, place: Path | None, options: Options, *, is_locked: bool
) -> "Programs | None":
    """What installs a lock's programs. `place` is its profile's folder, or its archive."""
    if not lock.programs:
        return None
    from .environments import Environments
    from .programs import Programs

    environments = Environments(place, options)
    return Programs(lock.programs, environments, is_locked=is_locked, carried=options.carried)
