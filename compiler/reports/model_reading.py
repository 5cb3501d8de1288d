"""What the model reads of a row's config and of files, by what `bundle.yml` declares."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tackroom.runtime.manifest.references import find_simple_references
from tackroom.runtime.values import FieldPath

from ..model.values import MISSING, find_references, kind_of, plain
from ..passes.features import config_path, overlap
from ..passes.rows import Row
from ..reading.bundle import is_matched
from .side import Side


class Place(NamedTuple):
    """A file or a folder in a bundle or, with no `bundle`, among the profile's `!path` files."""

    bundle: str
    path: str

    def holds(self, name: str) -> bool:
        return self.path in (".", name) or name.startswith(f"{self.path}/")


class ModelReading:
    """What either side declares counts for both, so that dropping a declaration hides nothing."""

    def __init__(self, *sides: Side) -> None:
        self._sides = sides

    def fields(self, row: Row) -> list[FieldPath]:
        return [config_path(key) for key in self._declared(row, "config")]

    def reads(self, row: Row, path: FieldPath) -> bool:
        return row.is_enabled and any(overlap(path, field) for field in self.fields(row))

    def values(self, row: Row) -> dict[FieldPath, Any]:
        """Those of a row's values that the model reads, unless they are empty."""
        found = {path: row.get(path)[0] for path in self.fields(row)}
        return {path: value for path, value in found.items() if value and value is not MISSING}

    def files(self, side: Side, bundle: str, names: Iterable[str]) -> set[str]:
        """Those of a bundle's files, or with "" of the `!path` files, that the model reads."""
        places, patterns = [], []
        for row in side.outcome.rows.values():
            if not row.is_enabled or not row.plugin:
                continue
            for value in self.values(row).values():
                places += [place for place in places_in(value) if place.bundle == bundle]
            if row.plugin.partition("/")[0] == bundle:
                patterns += self._declared(row, "files")
        return {
            name
            for name in names
            if any(place.holds(name) for place in places)
            or any(is_matched(name, pattern) for pattern in patterns)
        }

    def other_places(self, side: Side) -> Iterator[Place]:
        """What `!path` values name for another purpose than that the model reads it."""
        for row in side.outcome.rows.values():
            fields = self.fields(row)
            for path, reference in find_references(row.config):
                if not any(overlap(("config", *path), field) for field in fields):
                    yield from places_in(reference)

    def _declared(self, row: Row, kind: str) -> list[str]:
        declared = (side.powers.declared(row).model_reads for side in self._sides)
        return list({item: None for reads in declared for item in reads.get(kind, ())})


def places_in(value: Any) -> Iterator[Place]:
    for _, reference in find_simple_references(value):
        if isinstance(target := reference.get("$path"), str):
            bundle, _, path = target.rpartition(":")
            yield Place(bundle, path)


def text_of(value: Any) -> bytes | None:
    """A value as lines to compare. None for a list, a scalar that is no text, and a reference."""
    value = plain(value)
    if isinstance(value, dict) and not kind_of(value):
        value = json.dumps(value, indent=2, ensure_ascii=False)
    return value.encode(errors="replace") if isinstance(value, str) else None
