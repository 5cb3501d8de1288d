"""Literal credentials: a warning for a run, and an error for whatever is kept or shipped."""

from collections.abc import Iterable, Iterator

from ..model.diagnostics import Diagnostic
from ..model.layers import Layer
from ..model.values import find_secrets
from .outcome import Outcome

CODE = "LITERAL_CREDENTIAL"


def check_credentials(layers: Iterable[Layer], outcome: Outcome, hint: str) -> Iterator[Diagnostic]:
    """Report each one, even if a later layer overrides it: the lock keeps overridden values."""
    origins = [origin for layer in layers for origin in layer.secrets]
    origins += [
        edit.origin
        for row in outcome.rows.values()
        for edit in row.edits
        if edit.op == "default" and any(find_secrets(edit.value))
    ]
    for origin in origins:
        message = "a credential is written out here, and cannot be locked or built"
        yield Diagnostic(CODE, message, origin, hint, severity="warning")
