"""Turns a locked row into what mounting needs: its plugin, and its config without references."""

import shlex
from pathlib import Path
from typing import Any

from ..errors import TackroomError
from ..manifest.content import Content
from ..manifest.model import Distribution, Row
from ..manifest.policy import Policy
from ..manifest.references import kind_of, read_file, read_variable
from ..values import FieldPath, format_path, short
from .importer import import_entry
from .plugin import Plugin


class Resolver:
    def __init__(self, distribution: Distribution, home: Path, cwd: Path) -> None:
        self.distribution, self._home, self._cwd = distribution, home, cwd
        self.policy = Policy(distribution)

    def content(self, bundle: str | None) -> Content:
        """A bundle's content, or with None the files that the profile's `!path` values name."""
        manifest = self.distribution.manifest
        digest = (manifest.bundles[bundle] if bundle else manifest.document["files"])["digest"]
        content = self.distribution.contents.get(digest)
        if content is None or content.digest != digest:
            message = f"no content of {bundle or 'the profile'} has the digest {short(digest)}"
            raise TackroomError("DIGEST_MISMATCH", message, "run `tackroom lock`")
        return content

    def plugin(self, row: Row) -> Plugin:
        if not self.distribution.has_packages:
            _check_dependencies(row, are_locked="python" in self.distribution.manifest.document)
        entry = row.declaration["entry"]
        bundle, _, _ = str(row.plugin).partition("/")
        found = import_entry(self.content(bundle), entry, self._home / "cache" / "bytecode")
        if not isinstance(found, Plugin):
            hint = "decorate it with @plugin from tackroom.runtime"
            raise TackroomError("INVALID_PLUGIN", f"{entry} is not a plugin", hint)
        return found

    def program(self, package: str, command: str | None) -> list[str]:
        """This may install the package, and so it blocks."""
        if not self.distribution.programs:
            hint = "get the distribution from tackroom's compiler"
            raise TackroomError("MISSING_DEPENDENCY", f"nothing installs {package} here", hint)
        commands = self.distribution.programs(package)
        if (command or "") not in commands:
            offered = ", ".join(sorted(filter(None, commands))) or "none"
            what = f"no command {command!r}" if command else "no one command that is its own"
            raise TackroomError("INVALID_CONFIG", f"{package} has {what}", f"it has {offered}")
        return list(commands[command or ""])

    def secrets(self, row: Row) -> list[object]:
        """The literal credentials in a row's config, each with its field."""
        secrets = self.distribution.secrets.items()
        return [(field, value) for (owner, field), value in secrets if owner == row.id]

    def config(self, row: Row) -> Any:
        def resolve(value: Any, path: FieldPath) -> Any:
            if kind := kind_of(value):
                return self._reference(row, kind, value, format_path(path))
            if isinstance(value, dict):
                return {key: resolve(item, (*path, key)) for key, item in value.items()}
            if isinstance(value, list):
                return [resolve(item, (*path, index)) for index, item in enumerate(value)]
            return value

        return resolve(row.config, ("config",))

    def field(self, row: Row, path: FieldPath, value: Any) -> Any:
        """One value of the row's config, replaced if it is a reference."""
        kind = kind_of(value)
        return self._reference(row, kind, value, format_path(("config", *path))) if kind else value

    def _part(self, row: Row, part: Any, field: str) -> str:
        """One part of a `$join`, which is text whatever the whole must be."""
        kind = kind_of(part)
        as_text = row._replace(reference_schemas={field: {"type": "string"}})
        value = self._reference(as_text, kind, part, field) if kind else part
        return "" if value is None else str(value)

    def _reference(self, row: Row, kind: str, reference: dict[str, Any], field: str) -> Any:
        target, schema = reference[kind], row.reference_schemas.get(field, {})
        if kind in ("$home", "$cwd", "$path") and "string" not in schema.get("type", "string"):
            message = f"{field} is a path, and must be of the type {schema['type']}"
            raise TackroomError("INVALID_CONFIG", message, "write the value itself, or `!env NAME`")
        match kind:
            case "$home" | "$cwd":
                return str((self._home if kind == "$home" else self._cwd) / target)
            case "$path":
                bundle, _, relative = target.rpartition(":")
                if root := self.content(bundle or None).root:
                    return str(root / relative)
            case "$secret" if (row.id, field) in self.distribution.secrets:
                return self.distribution.secrets[row.id, field]
            case "$env":
                text = self.distribution.environment.get(target)
                if not text and "default" in reference:
                    default = reference["default"]
                    masked = kind_of(default) == "$secret"
                    return self.distribution.secrets[row.id, field] if masked else default
                if text is None:
                    message = f"{field} reads ${target}, which is not set"
                    hint = f"set {target}, or give it a default with `!env [{target}, value]`"
                    raise TackroomError("MISSING_VARIABLE", message, hint)
                return read_variable(f"${target}", text, schema)
            case "$file":
                return read_variable(target, read_file(target, self._cwd), schema)
            case "$join":
                parts = [self._part(row, part, field) for part in target]
                return read_variable(field, "".join(parts), schema)
        raise TackroomError("INVALID_CONFIG", f"{field} holds a {kind} that cannot be resolved")


def _check_dependencies(row: Row, *, are_locked: bool) -> None:
    unmet = [text for text in row.declaration.get("dependencies", ()) if not is_met(text)]
    if unmet:
        message = f"it needs Python packages that are missing or too old: {', '.join(unmet)}"
        hint = f"run `pip install {shlex.join(unmet)}`"
        if are_locked:
            hint = f"run `tackroom lock`, and then `tackroom run --locked`; or {hint}"
        raise TackroomError("MISSING_DEPENDENCY", message, hint)


def is_met(text: str) -> bool:
    from importlib import metadata

    from packaging.requirements import Requirement

    wanted = Requirement(text)
    if wanted.marker and not wanted.marker.evaluate():
        return True
    try:
        return wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
