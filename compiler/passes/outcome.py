"""What the passes come to."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..origins import plain
from .rows import Row

Bindings = dict[str, dict[str, list[str]]]  # For each row and need, the rows that serve it.


class Outcome(NamedTuple):
    """Rows with their defaults filled in, in order, groups before their children."""

    rows: Mapping[str, Row]
    removed: Mapping[str, Row]
    bindings: Bindings

    def to_json(self) -> list[Any]:
        """The rows as a patch would insert them."""

        def shown(row: Row) -> dict[str, Any]:
            fields = {"id": row.id, **plain(row.fields)}
            if row.is_group:
                fields["config"] = [shown(child) for child in row.children.values()]
            return fields

        return [shown(row) for row in self.rows.values() if not row.parent]
