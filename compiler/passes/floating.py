"""What a lock leaves to the machine that runs it."""

from collections.abc import Iterator
from typing import NamedTuple

from ..model.origins import Origin
from ..model.values import MISSING, kind_of
from ..reading.shapes import describe
from .features import config_path
from .powers import Powers
from .rows import Row


class Floating(NamedTuple):
    row: Row
    what: str
    origin: Origin
    hint: str


def floating_code(powers: Powers, *, locks_python: bool) -> Iterator[Floating]:
    """Python requirements without pins, and commands that the machine supplies."""
    plugins_seen: set[str | None] = set()
    for row in (row for row in powers.outcome.rows.values() if row.is_enabled):
        declared = powers.declared(row)
        if declared.dependencies and not locks_python and row.plugin not in plugins_seen:
            plugins_seen.add(row.plugin)
            what = f"{row.plugin} takes any installed {', '.join(declared.dependencies)}"
            yield Floating(row, what, row.introduced, "write `python: {lock: true}` in profile.yml")
        has_package = any(_is_set(row, key) for key in declared.packages)
        for key in () if has_package else declared.runs:
            value, origin = row.get(config_path(key))
            program = value[0] if isinstance(value, list) and value else value
            if _is_set(row, key) and kind_of(program) != "$path":
                what = f"{row.id!r} runs {describe(program)}, which is whatever the machine has"
                hint = "ship the program as a `!path`"
                if declared.packages:
                    hint = f'name it with `{declared.packages[0]}`, as "pypi:NAME" or "npm:NAME"'
                yield Floating(row, what, origin.of_value(), hint)


def unlocked_reading(powers: Powers) -> Iterator[Floating]:
    """What rows find at run time, and show to the model."""
    for row in powers.outcome.rows.values():
        for what in powers.declared(row).reads if row.is_enabled else ():
            hint = "no lock holds those; disable the row if the model must not see them"
            yield Floating(row, f"{row.id!r} reads {what}", row.introduced, hint)


def _is_set(row: Row, key: str) -> bool:
    value = row.get(config_path(key))[0]
    return value is not MISSING and value is not None
