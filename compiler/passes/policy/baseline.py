"""The rows as the author of a rule left them."""

from collections.abc import Callable
from functools import cached_property

from ...model.origins import Origin
from ...model.stages import is_late
from ..outcome import Outcome
from ..powers import Powers
from ..rows import Row


class Baseline:
    """`is_later` tells the layers that are no part of it, which its rules bind.

    An ancestor's baseline is `partial`: its descendants may serve the needs that it leaves open.
    """

    def __init__(
        self,
        powers: Powers,
        final: Outcome,
        is_later: Callable[[str], bool] = is_late,
        *,
        partial: bool = False,
    ) -> None:
        self.powers, self.outcome, self._final = powers, powers.outcome, final
        self.is_later, self.partial = is_later, partial

    def is_borrowed(self, row: Row) -> bool:
        """Whether a row is here only because the author names it, and a descendant brings it."""
        return self.is_later(row.introduced.layer)

    def last_change(self, row: Row | None) -> Origin:
        """The last edit by a bound layer to a row, or else to a group around it."""
        if row is None:
            return self.last_later_edit
        written = [edit.origin for edit in row.edits if edit.op != "default"]
        later = [origin for origin in written if self.is_later(origin.layer)]
        return later[-1] if later else self.last_change(row.parent)

    @cached_property
    def last_later_edit(self) -> Origin:
        """The edit to blame for a change of bindings, where no better one is known."""
        rows = (*self._final.removed.values(), *self._final.rows.values())
        edits = [edit for row in rows for edit in row.edits if edit.op != "default"]
        later = [edit for edit in edits if self.is_later(edit.origin.layer)] or edits
        return next((edit for edit in reversed(later) if edit.op == "bind"), later[-1]).origin
