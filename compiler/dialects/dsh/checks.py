"""What dsh passes over, or finds only at boot; and what an auditor should know of a profile."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from tackroom.runtime.values import format_path

from ...model.diagnostics import Diagnostic, DiagnosticError, Related, nearest
from ...model.values import Map
from ...passes.rows import Edit, Row, leaves
from ...reading.credentials import mask
from ...reading.text import nearby, read_source
from ...reading.yaml12 import Reader
from ...reports.text import spell
from .apply import ROW_KEYS
from .names import HOST
from .packages import Package, find_package
from .profile import DshProfile

_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare")


def check_rows(rows: Mapping[str, Row]) -> Iterator[Diagnostic]:
    firsts: dict[str, Row] = {}
    for row in rows.values():
        name = re.sub(r"#\d+$", "", row.id)
        if name and (first := firsts.setdefault(name, row)) is not row:
            effect = (
                "dsh may refuse to boot"
                if first.parent is row.parent
                else "one of the two does not run"
            )
            message = f"{name!r} is inserted twice: {effect}, and patches reach only the last"
            hint = (
                f"to change a row, write `- id: {name}` without `insert`; list a bundle only once"
            )
            related = [Related("first inserted here", first.introduced)]
            yield Diagnostic("DUPLICATE_ROW", message, row.introduced, hint, related)
        if not row.fields.get("name"):
            message = f"row {row.id!r} has no name, which stops dsh at boot"
            yield Diagnostic("INVALID_VALUE", message, row.introduced, "add `name: PACKAGE`")
        elif not name:
            message = f"this row of {row.fields['name']} has no id, so no patch can reach it"
            yield Diagnostic(
                "MISSING_ID", message, row.introduced, "give it one", severity="warning"
            )
        for edit in row.edits:
            yield from _check_keys(edit)


def _check_keys(edit: Edit) -> Iterator[Diagnostic]:
    fields = edit.value
    written = (
        [(key, fields[key], fields.at[key]) for key in fields]
        if not edit.path
        else [(edit.path[0], fields, edit.origin)]
    )
    for key, value, origin in written:
        if key not in (*ROW_KEYS, "<<", "value"):
            meant = nearest(key, (*ROW_KEYS, "insert"))
            hint = f"did you mean {meant!r}?" if meant else "a plugin's settings go under `config`"
            message = f"dsh copies `{key}` into the row, where it does nothing"
            yield Diagnostic(
                "UNKNOWN_KEY", message, origin, hint, severity="error" if meant else "warning"
            )
        elif key in ("disabled", "group") and isinstance(value, str) and value:
            message = f"`{key}` is the text {value!r}, and dsh takes any text for true"
            yield Diagnostic(
                "INVALID_VALUE",
                message,
                origin.of_value(),
                "write `true` or `false`, without quotes",
            )


def check_host_copies(profile: DshProfile) -> Iterator[Diagnostic]:
    """A plugin that loads its own copy of a host package does not see the host's services."""
    modules, seen = profile.root / "node_modules", set()
    scope = HOST.partition("/")[0]
    patterns = (
        f"{scope}/*",
        f"*/node_modules/{scope}/*",
        f"@*/*/node_modules/{scope}/*",
        f".pnpm/*/node_modules/{scope}/*",
    )
    for copy in sorted(path for pattern in patterns for path in modules.glob(pattern)):
        name = f"{scope}/{copy.name}"
        original = find_package(name, profile.installation.package)
        is_host = name.startswith((HOST, f"{scope}/cordis"))
        if not original and not (
            profile.installation.executable and name in (f"{HOST}-tools", f"{scope}/cordis")
        ):
            continue
        real = os.path.realpath(copy)
        if (
            not is_host
            or real in seen
            or not (copy / "package.json").is_file()
            or (original and real == os.path.realpath(original))
        ):
            continue
        seen.add(real)
        second = Package(name, copy)
        where = (
            f"{nearby(original)} ({Package(name, original).version})"
            if original
            else "the one inside dsh"
        )
        message = f"{nearby(copy)} ({second.version}) is a second copy of {name}, beside {where}"
        hint = "remove it, and have the plugin that brought it list it under `peerDependencies`"
        related = (
            [Related("the host's copy", Package(name, original).origin_of("version"))]
            if original
            else []
        )
        yield Diagnostic("DUPLICATE_PACKAGE", message, second.origin_of("version"), hint, related)


def audit_packages(profile: DshProfile) -> Iterator[Diagnostic]:
    for package in (profile.package, *profile.outsiders.values()):
        for script, command in package.mapping("scripts").items():
            if script in _INSTALL_SCRIPTS:
                message = (
                    f"{package.name} runs `{mask(str(command))}` when it is installed ({script})"
                )
                hint = "read it: it runs outside any sandbox"
                yield Diagnostic(
                    "INSTALL_SCRIPT",
                    message,
                    package.origin_of("scripts", script),
                    hint,
                    severity="warning",
                )


def audit_settings(home: Path) -> Iterator[Diagnostic]:
    """The home's `settings.yaml` wins over every layer, and no dump shows it."""
    if not (path := home / "settings.yaml").is_file():
        return
    try:
        settings = Reader(read_source(path, "home", "<home>/settings.yaml")).read()
    except DiagnosticError as error:
        yield from (found._replace(severity="warning") for found in error.diagnostics)
        return
    for section in settings if isinstance(settings, Map) else ():
        for field, value, origin in leaves(settings[section], (section,), settings.at[section]):
            message = f"settings.yaml overrides {format_path(field)} with {spell(value, 80)}"
            hint = "no dump shows this, and no lock holds it; move it into a patch"
            matters = re.search("permission|sandbox|approval|model|llm|shell|search|loop", section)
            yield Diagnostic(
                "SETTINGS_OVERRIDE",
                message,
                origin,
                hint,
                severity="warning" if matters else "note",
            )
