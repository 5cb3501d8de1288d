"""Finds packages as Node would, without Node."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from tackroom.runtime.manifest.content import Content, normalise
from tackroom.runtime.values import JsonObject

from ...model.diagnostics import Diagnostic, DiagnosticError
from ...model.origins import Origin, SourceFile
from ...reading.text import decode, nearby, read_bytes

_CODE = (".js", ".mjs", ".cjs", ".ts")


class Package:
    def __init__(self, name: str, folder: Path, label: str = "") -> None:
        self.name, self.folder = name, folder
        path = folder / "package.json"
        self.data = read_bytes(path)
        layer = "profile" if label else f"bundle:{name}"
        label = label or f"<{name}>/package.json"
        self.source = decode(self.data, SourceFile(layer, label, path=nearby(path)))
        try:
            self.manifest = json.loads(self.source.text)
        except json.JSONDecodeError as error:
            origin = Origin(self.source, error.lineno, error.colno)
            fault = Diagnostic("SYNTAX", f"unreadable JSON: {error.msg}", origin, "mend it")
            raise DiagnosticError(fault) from None

    def get(self, *keys: str) -> Any:
        value = self.manifest
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def mapping(self, key: str) -> JsonObject:
        return value if isinstance(value := self.get(key), dict) else {}

    @property
    def version(self) -> str:
        return str(self.get("version") or "0.0.0")

    def origin_of(self, *texts: str) -> Origin:
        """Where some JSON strings stand, each after the one before."""
        text, at = self.source.text, 0
        for wanted in texts:
            at = max(at, text.find(json.dumps(wanted, ensure_ascii=False), at))
        return Origin(self.source, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))


class PackageContent(Content):
    """A package's files, read when first wanted. Its code may well be in `dist/` or `build/`."""

    def __init__(self, place: Path, profile: Path) -> None:
        self.root, self._profile = place, os.path.realpath(profile)

    @cached_property
    def files(self) -> dict[str, bytes]:  # type: ignore[override]
        place, found = self.root or Path(), {}
        place = place.parent if place.is_file() else place  # A module may import its neighbours.
        has_profile = Path(self._profile).is_relative_to(os.path.realpath(place))
        for folder, folders, names in os.walk(place):
            folders[:] = [name for name in folders if name not in ("node_modules", ".git")]
            if has_profile and Path(os.path.realpath(folder)).is_relative_to(self._profile):
                names = [name for name in names if name.endswith(_CODE)]  # Not the lock, or pins.
            for path in (Path(folder, name) for name in names if name != ".DS_Store"):
                if path.is_file():
                    found[path.relative_to(place).as_posix()] = normalise(path.read_bytes())
        return dict(sorted(found.items()))


def find_package(name: str, start: Path | None) -> Path | None:
    """Node's search: `node_modules` in a folder, and then in each folder above it."""
    for folder in (start, *start.parents) if start else ():
        if (
            folder.name != "node_modules"
            and (folder / "node_modules" / name / "package.json").is_file()
        ):
            return folder / "node_modules" / name
    return None
