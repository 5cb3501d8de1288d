"""Tells which changes to dsh's guards widen what the agent may do, or cannot be told not to."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from tackroom.runtime.values import FieldPath, format_path

from ...model.diagnostics import Diagnostic
from ...model.values import MISSING, Map, kind_of, plain
from ...passes.rows import Row, leaves
from ...reports.findings import loosened
from ...reports.text import spell
from .names import HOST

_GUARD = re.compile("sandbox|approval|permission")
# From the narrowest to the widest. A preset has the name of its mode.
_MODES = ("read-only", "workspace-write", "danger-full-access")
_POLICIES = ("ask", "never")
_SCALES = {
    **dict.fromkeys(("mode", "sandbox", "defaultPreset"), _MODES),
    **dict.fromkeys(("policy", "approval"), _POLICIES),
}
_USUAL = ("workspace-write", "ask")  # What dsh's own expressions give, unless a variable is set.
_UNSET: tuple[object, ...] = (MISSING, None, {}, [])
_HARMLESS = re.compile(r".*([tT]imeout|Ms|Millis|Seconds|Bytes|Chars)|name|description|label")


def is_guard(row: Row) -> bool:
    """By its name. The parts of dsh's web page only show a guard."""
    is_page = str(row.first_plugin).startswith(f"{HOST}-client-")
    return not is_page and _GUARD.search(f"{row.id} {row.first_plugin}") is not None


def is_harmless(path: FieldPath) -> bool:
    """Whether a key is a time-out, a size or a label."""
    return len(path) > 1 and _HARMLESS.fullmatch(str(path[-1])) is not None


def loosenings(row: Row, own: Collection[str]) -> Iterator[Diagnostic]:
    """Compare a guard with how dsh's `own` layers left it, or with how it was added."""
    first = Row(row.id)
    for edit in row.edits:
        if edit.origin.layer in own or edit.origin.layer == row.introduced.layer:
            first.apply(edit)
    if off := row.disabled_by:
        was_off = first.disabled_by and off is row.fields.at.get("disabled")
        if not was_off and off.layer not in own:
            yield loosened(row, off, "disables it")
        return
    for key in ("disabled", "isolate", "intercept"):
        value, origin = row.get((key,))
        if isinstance(value, dict) and value and plain(value) != plain(first.fields.get(key)):
            yield loosened(row, origin, _untold((key,), value))
    if row.get(("config",))[1].layer not in own:
        yield from _Config(row, first, own).loosenings()


class _Config:
    """Only the keys of dsh's own plugins have a known meaning."""

    def __init__(self, row: Row, first: Row, own: Collection[str]) -> None:
        self._row, self._first = row, first
        self._is_added = row.introduced.layer not in own
        self._is_known = not self._is_added or str(row.first_plugin).startswith(f"{HOST}-")

    def loosenings(self) -> Iterator[Diagnostic]:
        row = self._row
        config, written = row.get(("config",))
        for path, value, origin in leaves(config, ("config",), written):
            if value in _UNSET or is_harmless(path):
                continue
            if what := self._widening(path, value):
                yield loosened(row, origin, what)
        if self._is_added:  # dsh's own guards fall back on narrow defaults. Another may not.
            for path in self._dropped():
                what = f"drops `{format_path(path[1:])}`, and it cannot be told if that widens it"
                yield loosened(row, written, what)

    def _widening(self, path: FieldPath, value: Any) -> str | None:
        scale = _SCALES.get(str(path[-1]), ()) if self._is_known else ()
        before = self._first.get(path)[0]
        if value not in scale:
            return None if plain(value) == plain(before) else _untold(path, value)
        if self._is_added or before not in scale:
            before = next(usual for usual in _USUAL if usual in scale)
        earlier = [change.value for change in self._row.history(path) if change.value in scale]
        if scale.index(value) <= min(map(scale.index, [before, *earlier])):
            return None
        if scale is _POLICIES:
            return f"sets `{format_path(path[1:])}` to {value}, so that nobody is asked"
        return f"widens `{format_path(path[1:])}` to {value}"

    def _dropped(self) -> Iterator[FieldPath]:
        config, origin = self._first.get(("config",))
        if isinstance(config, Map) and config and not kind_of(self._row.config):
            for path, before, _ in leaves(config, ("config",), origin):
                is_lost = before not in _UNSET and self._row.get(path)[0] in _UNSET
                if is_lost and not is_harmless(path):
                    yield path


def _untold(path: FieldPath, value: object) -> str:
    name = format_path(path[1:] or path)
    return f"sets `{name}` to {spell(value, 80)}, and it cannot be told if that widens it"
