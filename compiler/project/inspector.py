"""The service `inspector`, through which a front end gets the compiler's reports."""

import click

from tackroom.runtime.manifest.model import Manifest

from ..dialects.compiled import Compiled
from ..locking.document import lock_of
from ..locking.replay import fit_to_show, outcome_of
from ..model.lock import Lock


class Inspector:
    """Reports on the running lock, with lines if it was compiled in this process."""

    def __init__(self, running: Lock | Compiled) -> None:
        self.follow(running)

    @classmethod
    def of(cls, manifest: Manifest) -> "Inspector":
        return cls(lock_of(manifest))

    def follow(self, running: Lock | Compiled) -> None:
        """Report on another lock from now on, as after a reload."""
        self._running = running

    def why(self, row: str, field: str | None = None) -> str:
        from ..reports.why import find, why_text

        if isinstance(self._running, Compiled):
            outcome = self._running.outcome
        else:
            outcome = fit_to_show(self._running, outcome_of(self._running))
        return click.unstyle("\n".join(why_text(outcome, *find(outcome, row, field))))

    def audit_page(self) -> str:
        from ..reports.page import audit_page
        from .sides import audit_of

        running = self._running
        if isinstance(running, Compiled):
            audit = audit_of(running.lock, running.outcome, running.diagnostics, running.inputs)
        else:
            audit = audit_of(running, outcome_of(running))
        return audit_page(audit)

    def audit_page_of(self, manifest: str) -> str:
        return Inspector.of(Manifest.parse(manifest)).audit_page()
