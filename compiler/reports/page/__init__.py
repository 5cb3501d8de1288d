"""An audit, or two with their differences, as one page that loads nothing."""

import contextlib
from collections.abc import Sequence

from tackroom.runtime.values import JsonObject, parse_path

from ..audit import Audit
from ..diff_views import detail
from ..difference import Difference
from ..unified import Excerpts
from .parts import render
from .state import State

_SCRIPTS = ("state", "lists", "details", "page")


def audit_page(audit: Audit) -> str:
    return render("page", f"Audit of {audit.title}", {"state": State(audit).to_json()}, _SCRIPTS)


def diff_page(
    before: Audit, after: Audit, differences: Sequence[Difference], *, with_words: bool
) -> str:
    state = State(after)
    excerpts = Excerpts(differences, of_all=True) if with_words else None
    rows = {row.id for audit in (before, after) for row in audit.rows}

    def change(difference: Difference) -> JsonObject:
        origin = difference.origin
        return {
            "kind": difference.kind,
            "subject": difference.subject,
            "summary": detail(difference, excerpts),
            "rank": difference.rank,
            "row": _row_of(difference, rows),
            "place": f"{origin.layer} · {origin}" if origin else "",
            "at": state.places.cite(origin) if origin and origin.line else None,
            "texts": [each._asdict() for each in excerpts.of(difference)] if excerpts else [],
        }

    changes = [change(difference) for difference in differences]  # First, as they cite lines.
    data = {"changes": changes, "state": state.to_json(), "before": State(before).to_json()}
    return render("page", f"From {before.title} to {after.title}", data, _SCRIPTS)


def _row_of(difference: Difference, rows: set[str]) -> str | None:
    """The row that a change is about, or to one of whose fields or needs it is."""
    if difference.subject in rows:
        return difference.subject
    if difference.kind == "binding":
        return difference.subject.rpartition(": ")[0]
    if difference.kind == "field":
        with contextlib.suppress(ValueError):
            return str(parse_path(difference.subject)[0])
    return None
