"""The service `inspector`, through which a front end gets the compiler's reports."""

import click

from tackroom.runtime.manifest.model import Manifest

from ..locking.document import lock_of
from ..locking.replay import fit_to_show, outcome_of
from ..model.lock import Lock
from ..passes.outcome import Outcome


class Inspector:
    """Reports on the running lock, with lines if it was compiled in this process."""

    def __init__(self, lock: Lock, outcome: Outcome | None = None) -> None:
        self.follow(lock, outcome)

    @classmethod
    def of(cls, manifest: Manifest) -> "Inspector":
        return cls(lock_of(manifest))

    def follow(self, lock: Lock, outcome: Outcome | None) -> None:
        """Report on another lock from now on, as after a reload."""
        self._lock, self._outcome = lock, outcome

    def why(self, row: str, field: str | None = None) -> str:
        from ..reports.why import find, why_text

        outcome = self._outcome or fit_to_show(self._lock, outcome_of(self._lock))
        return click.unstyle("\n".join(why_text(outcome, *find(outcome, row, field))))

    def audit_page(self) -> str:
        from ..reports.page import audit_page
        from .sides import audit_of

        return audit_page(audit_of(self._lock, self._outcome or outcome_of(self._lock)))
