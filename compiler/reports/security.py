"""Which rows bear on what an agent may do."""

import re

from ..model.lock import Lock
from ..passes.policy import GUARD_SERVICES
from ..passes.rows import Row

_GUARD_NAME = re.compile("sandbox|approval|permission")


class Security:
    """Judges the rows of one lock. A dialect whose plugins declare nothing overrides it."""

    def __init__(self, lock: Lock) -> None:
        self._lock = lock

    def is_guard(self, row: Row) -> bool:
        """Whether a row is, or ever was, a sandbox, approval or permission row."""
        if not GUARD_SERVICES.isdisjoint(self._lock.plugin(row.plugin).provides):
            return True
        return _GUARD_NAME.search(f"{row.id} {row.first_plugin}") is not None

    def is_sensitive(self, row: Row) -> bool:
        """Whether a row guards, or reaches outside the sandbox."""
        return self.is_guard(row) or bool(self._lock.plugin(row.plugin).access)
