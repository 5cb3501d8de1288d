"""Whether this machine has what a distribution needs. It runs no plugin, and makes nothing."""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tackroom.runtime import Distribution, Row, TackroomError
from tackroom.runtime.kernel.redaction import Redactor
from tackroom.runtime.kernel.resolve import Resolver, is_met
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.manifest.references import find_references
from tackroom.runtime.values import FieldPath, format_path, parse_path

from ..project import Project
from .checks import Check
from .confinement import obstacles


def check_machine(project: Project, distribution: Distribution) -> Iterator[Check]:
    """Each subject gives its faults, or else one line that it passed."""
    home = project.options.home
    resolver = Resolver(distribution, home, Path.cwd())
    rows = list(distribution.manifest.rows.values())
    redactor = Redactor()
    redactor.learn(distribution)
    subjects = [
        ("packages", _packages(project, distribution), "all that the rows need are here"),
        ("commands", _commands(rows, resolver), "all that the rows run are here"),
        ("variables", _variables(distribution.manifest, resolver), "all that it needs are set"),
        ("sandbox", _sandboxes(rows, resolver), "the profile has none"),
        ("home", _home(home), f"{home} can be written"),
    ]
    for name, found, if_none in subjects:
        for check in list(found) or [Check(name, "passed", if_none)]:
            yield check._replace(detail=redactor.redact(check.detail))


def _packages(project: Project, distribution: Distribution) -> Iterator[Check]:
    try:
        for what in project.uninstalled(distribution):
            detail = f"{what} will be installed at the first run, which needs the network"
            yield Check("packages", "warning", detail, "NOT_INSTALLED", "run `tackroom sync`")
    except TackroomError as error:
        yield Check.of("packages", error)
    locks_python = "python" in distribution.manifest.document
    if locks_python and distribution.is_locked:
        return
    for row in distribution.manifest.rows.values():
        if unmet := [text for text in row.declaration.get("dependencies", ()) if not is_met(text)]:
            remedy = f"run `pip install {shlex.join(unmet)}`"
            if locks_python:
                remedy = f"give --locked to `doctor` and `run`, for the locked ones; or {remedy}"
            detail = f"row {row.id!r} needs {', '.join(unmet)}, which this Python lacks"
            yield Check("packages", "failed", detail, "MISSING_DEPENDENCY", remedy)


def _commands(rows: Iterable[Row], resolver: Resolver) -> Iterator[Check]:
    for row in rows:
        if any(_value(row, key, resolver) for key in row.declaration.get("packages", ())):
            continue
        for key in row.declaration.get("runs", ()):
            program, folder = _value(row, key, resolver), _value(row, "cwd", resolver)
            if not isinstance(program, str):
                continue
            if os.path.dirname(program):
                found = shutil.which(os.path.join(folder or "", program))
            else:
                found = shutil.which(program, path=_value(row, "env.PATH", resolver))
            if not found:
                detail = f"row {row.id!r} runs {program!r}, which is missing or not executable"
                remedy = f"install it, or correct {row.id}.config.{key}"
                yield Check("commands", "failed", detail, "SPAWN_FAILED", remedy)


def _variables(manifest: Manifest, resolver: Resolver) -> Iterator[Check]:
    rows = manifest.rows.values()
    bound = {provider for row in rows for each in row.bindings.values() for provider in each}
    for row in rows:
        for path, reference in find_references(row.config):
            try:
                value = resolver.field(row, path, reference)
            except TackroomError as error:
                yield Check.of("variables", error, f"row {row.id!r}")
                continue
            # A profile has rows for many providers, and needs the key of only the one that serves.
            is_in_use = row.id in bound or not row.declaration.get("provides")
            name = reference.get("$env")
            if is_in_use and value is None and name in manifest.credential_variables:
                detail = f"${name} is not set, so {row.id}.config.{format_path(path)} is empty"
                remedy = f"set {name}, unless the server asks for no key"
                yield Check("variables", "warning", detail, "MISSING_VARIABLE", remedy)


def _sandboxes(rows: Iterable[Row], resolver: Resolver) -> Iterator[Check]:
    for row in rows:
        if "sandbox" not in row.declaration.get("provides", ()):
            continue
        if not (key := row.declaration.get("confines_with")):
            detail = f"{row.plugin} does not declare what it needs, so only a run can tell"
            yield Check("sandbox", "warning", detail, "UNDECLARED", "have it run one command")
            continue
        left_open = row.declaration.get("leaves_open", ())
        switches = [each["when_config"] for each in left_open if not isinstance(each, str)]
        is_closed = any(_value(row, switch, resolver) is False for switch in switches)
        yield _runners(_value(row, key, resolver), is_closed)


def _runners(wanted: object, closes_network: bool) -> Check:
    found = obstacles(closes_network=closes_network)
    if wanted != "auto":
        found = {str(wanted): found.get(str(wanted), "it is for another platform")}
    for name, obstacle in found.items():
        if obstacle is None:
            return Check("sandbox", "passed", f"{name} works here")
    why = "; ".join(f"{name}: {obstacle}" for name, obstacle in found.items())
    detail = f"confined commands will be refused ({why or 'this platform has no runner'})"
    remedy = "on Linux, install bubblewrap; or choose a permission preset that confines nothing"
    return Check("sandbox", "warning", detail, "SANDBOX_UNAVAILABLE", remedy)


def _home(home: Path) -> Iterator[Check]:
    nearest = next(path for path in (home, *home.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        detail = f"{nearest} is no folder that can be written, so sessions have no place"
        yield Check("home", "failed", detail, "UNWRITABLE", "set TACKROOM_HOME to another")


def _value(row: Row, key: str, resolver: Resolver) -> Any:
    """A config value as at boot, or the first of a list. None if it is unset or unresolvable."""
    path: FieldPath = parse_path(key)
    value: Any = row.config
    try:
        for step in path:
            value = value[step]
        if isinstance(value, list | tuple):
            path, value = (*path, 0), value[0]
        return resolver.field(row, path, value)
    except (LookupError, TypeError, TackroomError):
        return None
