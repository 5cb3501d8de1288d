"""Imports a bundle as a package named by its digest, from the very bytes that were hashed."""

import contextlib
import hashlib
import importlib
import importlib.util
import linecache
import marshal
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import cast

from ..manifest.content import Content

_PREFIX = "tackroom_bundle_"


class _BundleImporter:
    """Finds and loads the modules of one bundle. It never looks at the disk for them."""

    def __init__(self, package: str, content: Content, cache: Path) -> None:
        # It lives as long as the process, so it keeps no `Content`, which holds its folder open.
        self._package, self._files, self._cache = package, content.files, cache
        self._root = content.root or Path(f"<{package}>")
        self._source = content.source or self._root

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, *parts = name.split(".")
        if package != self._package:
            return None
        files, stem = self._files, "/".join(parts)
        folder = f"{stem}/" if stem else ""
        if f"{stem}.py" in files and f"{folder}__init__.py" not in files:
            source = f"{stem}.py"
        elif any(file.startswith(folder) for file in files):
            source = f"{folder}__init__.py"
        else:
            return None
        origin = str(self._root / source)
        spec = ModuleSpec(name, self, origin=origin, loader_state=source)  # type: ignore[arg-type]
        spec.has_location = True
        if source.endswith("__init__.py"):
            spec.submodule_search_locations = []  # Empty, so that no other finder has a say.
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec = cast(ModuleSpec, module.__spec__)
        if source := self._files.get(spec.loader_state):
            origin = self.source_of(spec)
            lines = source.decode(errors="replace").splitlines(keepends=True)  # For tracebacks.
            linecache.cache[origin] = (len(source), None, lines, origin)
            exec(self._compile(source, origin), module.__dict__)

    def source_of(self, spec: ModuleSpec) -> str:
        return str(self._source / spec.loader_state)

    def _compile(self, source: bytes, origin: str) -> CodeType:
        """Compile through a cache that is keyed by the source, and checked when read."""
        key = hashlib.sha256(importlib.util.MAGIC_NUMBER + os.fsencode(origin) + b"\0" + source)
        cached = self._cache / key.hexdigest()
        with contextlib.suppress(OSError):
            stored = cached.read_bytes()
            checksum, data = stored[: key.digest_size], stored[key.digest_size :]
            if hashlib.sha256(key.digest() + data).digest() == checksum:
                return cast(CodeType, marshal.loads(data))
        code = compile(source, origin, "exec", dont_inherit=True, optimize=0)
        with contextlib.suppress(OSError):
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            data = marshal.dumps(code)
            cached.write_bytes(hashlib.sha256(key.digest() + data).digest() + data)
        return code


def import_entry(content: Content, entry: str, cache: Path) -> object:
    """Import `module:attribute` from a bundle."""
    package = _PREFIX + content.digest.removeprefix("sha256:")[:24]
    if package not in sys.modules:
        sys.meta_path.insert(0, _BundleImporter(package, content, cache))
    module, _, attribute = entry.partition(":")
    return getattr(importlib.import_module(f"{package}.{module}"), attribute)


def describe_failure(error: BaseException) -> str:
    """An unexpected exception, with the place in a bundle that most likely caused it."""
    said = f"{type(error).__name__}: {error}"
    if isinstance(error, AttributeError):  # The fault of a service is not that of its caller.
        spec = getattr(sys.modules.get(type(error.obj).__module__), "__spec__", None)
        if spec and isinstance(spec.loader, _BundleImporter):
            said += f" (its class is in {spec.loader.source_of(spec)})"
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(_PREFIX)
    ]
    return f"{said} at {places[-1]}" if places else said
