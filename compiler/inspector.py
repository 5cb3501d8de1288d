"""The service `inspector`, through which a front end gets the compiler's reports."""

import click

from tackroom.runtime.manifest.model import Manifest

from .locking.document import outcome_of
from .passes.outcome import Outcome


class Inspector:
    """Reports on the running manifest, with lines if it was compiled in this process."""

    def __init__(self, manifest: Manifest, outcome: Outcome | None = None) -> None:
        self.manifest, self.outcome = manifest, outcome

    def why(self, row: str, field: str | None = None) -> str:
        from .reports.why import find, why_text

        outcome = self.outcome or outcome_of(self.manifest)
        return click.unstyle("\n".join(why_text(outcome, *find(outcome, row, field))))

    def audit_page(self) -> str:
        from .reports.audit import Audit
        from .reports.page import audit_page

        return audit_page(Audit(self.manifest, self.outcome or outcome_of(self.manifest)))
