"""What the passes come to."""

from collections.abc import Mapping
from typing import Any

from ..model.values import plain
from .rows import Row

Bindings = Mapping[str, Mapping[str, list[str]]]  # For each row and need, the rows that serve it.


class Outcome:
    """Rows with their defaults filled in, in order, groups before their children."""

    def __init__(
        self, rows: Mapping[str, Row], removed: Mapping[str, Row], bindings: Bindings
    ) -> None:
        self.rows, self.removed, self.bindings = rows, removed, bindings

    @property
    def every_row(self) -> list[Row]:
        return [*self.rows.values(), *self.removed.values()]

    def find(self, row_id: str) -> Row | None:
        """A row by its id, even if it was removed."""
        return self.rows.get(row_id) or self.removed.get(row_id)

    def is_shadowed(self, row_id: str) -> bool:
        """Say whether several rows were given this id. All but the last are then named `ID#N`."""
        return f"{row_id}#1" in self.rows

    def to_json(self) -> list[Any]:
        """The rows as a patch would insert them."""

        def shown(row: Row) -> dict[str, Any]:
            fields = {"id": row.id, **plain(row.fields)}
            if row.is_group:
                fields["config"] = [shown(child) for child in row.children.values()]
            return fields

        return [shown(row) for row in self.rows.values() if not row.parent]
