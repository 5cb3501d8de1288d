"""What the enabled rows need from outside their bundles: Python packages, and programs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..model.diagnostics import Diagnostic
from ..model.origins import Origin
from ..model.packages import PackageSpec
from ..model.values import MISSING, items_of
from ..reading.bundle import Plugin
from ..reading.shapes import describe
from .features import config_path
from .outcome import Outcome
from .powers import Powers
from .rows import Row


class Asked(NamedTuple):
    """A requirement or a package, with the plugin or row that asks for it."""

    text: str
    by: str
    origin: Origin


def python_requirements(outcome: Outcome, plugins: Mapping[str, Plugin]) -> Iterator[Asked]:
    names = {row.plugin: None for row in outcome.rows.values() if row.is_enabled}
    for plugin in (plugins[name] for name in names if name and name in plugins):
        for text, origin in items_of(plugin.declared, "dependencies"):
            yield Asked(text, plugin.name, origin)


def programs(powers: Powers) -> Iterator[Asked]:
    """What enabled rows give for the config keys that their plugins declare as `packages`."""
    for row, value, origin in _package_values(powers):
        if row.is_enabled and _is_package(value):
            yield Asked(str(value), f"row {row.id!r}", origin)


def check_packages(powers: Powers) -> Iterator[Diagnostic]:
    for row, value, origin in _package_values(powers):
        if not _is_package(value):
            message = f"row {row.id!r}: {describe(value)} names no package that can be locked"
            hint = 'write "pypi:NAME>=1,<2" or "npm:@SCOPE/NAME@^1"; the range may be left out'
            yield Diagnostic("INVALID_CONFIG", message, origin, hint)


def _package_values(powers: Powers) -> Iterator[tuple[Row, object, Origin]]:
    for row in powers.outcome.rows.values():
        for key in powers.declared(row).packages:
            value, origin = row.get(config_path(key))
            if value is not MISSING and value is not None:
                yield row, value, origin.of_value()


def _is_package(value: object) -> bool:
    try:
        return isinstance(value, str) and bool(PackageSpec.parse(value))
    except ValueError:
        return False
