"""Whether a key of a guard's config allows more than it did: by default, or in an earlier layer."""

import math
from collections.abc import Iterator
from typing import Any

from tackroom.runtime.values import JsonObject

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin
from ..model.values import MISSING, Seq, kind_of, plain
from ..passes.features import config_path
from ..passes.rows import Row
from .findings import loosened
from .text import spell


class Setting:
    """One key that a guard declares. More of it `widens` the guard, or else narrows it.

    `scale` has the `default` and the `enum` of the key's schema.
    """

    def __init__(self, row: Row, key: str, scale: JsonObject, *, widens: bool) -> None:
        self._row, self._key, self._widens = row, key, widens
        self._options = scale.get("enum", ())
        self._value = row.get(config_path(key))[0]
        self._changes = row.history(config_path(key))
        self._values = [scale.get("default"), *(change.value for change in self._changes)]

    def loosenings(self) -> Iterator[Diagnostic]:
        written = [change.origin for change in self._changes if change.op != "default"]
        if not written or kind_of(self._value):  # A reference is a finding of its own.
            return
        if any(isinstance(value, list) for value in self._values):
            yield from self._added() if self._widens else self._lost()
        elif what := self._move():
            yield loosened(self._row, written[-1], what)

    def _added(self) -> Iterator[Diagnostic]:
        """Each file that added items is credited with its own."""
        if not isinstance(self._value, Seq):
            return
        lists = [self._values[0] or [], *(v for v in self._values if isinstance(v, list))]
        by_file: dict[object, list[tuple[Any, Origin]]] = {}
        for item, origin in zip(self._value, self._value.at, strict=True):
            if any(plain(item) not in items for items in lists):
                by_file.setdefault(origin.source, []).append((item, origin))
        for added in by_file.values():
            items = spell([item for item, _ in added], 80)
            yield loosened(self._row, added[0][1], f"adds {items} to `{self._key}`")

    def _lost(self) -> Iterator[Diagnostic]:
        """Each entry that took items out for good is credited with those."""
        kept = plain(self._value) if isinstance(self._value, list) else []
        taken_by: dict[str, tuple[Any, Origin]] = {}
        for before, change in zip(self._values, self._changes, strict=False):
            after = change.value if isinstance(change.value, list) else []
            for item in before if isinstance(before, list) else ():
                if item not in after and item not in kept:
                    taken_by[spell(item)] = item, change.origin
        for origin in {id(at): at for _, at in taken_by.values()}.values():
            lost = [item for item, at in taken_by.values() if at is origin]
            yield loosened(self._row, origin, f"takes {spell(lost, 80)} out of `{self._key}`")

    def _move(self) -> str | None:
        """What was done to a value that is no list, if it may allow more for that."""
        now = plain(self._value)
        held = [value for value in self._values if _is_set(value) and not kind_of(value)]
        if not _is_set(now):
            is_looser = any(self._rank(value) < self._rank_if_unset(value) for value in held)
            return f"unsets `{self._key}`" if is_looser else None
        if isinstance(now, bool) and self._values[0] is None:
            held.append(False)
        if now in self._options or isinstance(now, int | float):
            is_looser = any(self._rank(value) < self._rank(now) for value in held)
            return f"widens `{self._key}` to {spell(now, 80)}" if is_looser else None
        is_first_value = self._widens and self._values[0] is None
        if is_first_value or any(value != now for value in held):
            return f"changes `{self._key}` to {spell(now, 80)}, which may allow more"
        return None

    def _rank(self, value: object) -> float:
        """A number that grows as a value allows more. Text and mappings have no order."""
        if value in self._options:
            amount = self._options.index(value)
        elif isinstance(value, int | float):
            amount = value
        else:
            return 0
        return float(amount if self._widens else -amount)

    def _rank_if_unset(self, earlier: object) -> float:
        """A switch that is unset is off. Without its limit, nothing is limited."""
        if isinstance(earlier, bool):
            return 0
        is_limit = isinstance(earlier, int | float) or not self._widens
        return math.inf if is_limit else -math.inf


def _is_set(value: object) -> bool:
    return value is not None and value is not MISSING
