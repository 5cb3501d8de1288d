"""Finds the file that a name stands for, as Node's `import` would from inside dsh."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from tackroom.runtime.values import JsonObject

from ...reading.text import MAX_BYTES
from .names import SCOPE

_NODE_MODULES = """
    assert async_hooks buffer child_process cluster console constants crypto dgram
    diagnostics_channel dns domain events fs http http2 https inspector module net os path
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls
    trace_events tty url util v8 vm wasi worker_threads zlib
"""
_BUILT_IN = frozenset(_NODE_MODULES.split())
_CONDITIONS = ("node", "node-addons", "module-sync", "default")
_ENDINGS = ("", ".js", ".json", ".node", "/index.js", "/index.json", "/index.node")


class Missing(NamedTuple):
    """Node would refuse the name. `package` is set if that is what it cannot find."""

    reason: str
    package: str | None = None
    choices: Sequence[str] = ()


Resolved = str | Missing | None  # A real path; or None, where only Node could tell.


def is_built_in(name: str) -> bool:
    return name.startswith("node:") or name.partition("/")[0] in _BUILT_IN


def is_path(name: str) -> bool:
    return name.startswith(("./", "../", "/", "file:")) or name in (".", "..")


def package_of(name: str) -> str:
    return "/".join(name.split("/")[: 2 if name.startswith("@") else 1])


class Resolver:
    """`host` is the folder of dsh's own package, or None if its packages cannot be seen.

    Unless `is_exact`, dsh may have more ways to a package than Node has. Then one that lies beside
    the host, or beside one of the `bundles`, counts as found from anywhere.

    Paths are text here, since `pathlib` would take as long as all the rest of a warm check.
    """

    def __init__(
        self, profile: str, host: str | None, bundles: Sequence[str], *, is_exact: bool
    ) -> None:
        self.profile, self.host = profile, host
        self._bundles, self._is_exact = bundles, is_exact
        self.manifest = cache(_manifest)
        self._find = cache(_find)
        self._real: Callable[[str], str] = cache(os.path.realpath)

    def resolve(self, name: str, folder: str, condition: str = "import") -> Resolved:
        """What `name` means to a module in `folder`. `condition` is "import" or "require"."""
        try:
            return self._resolve(name, folder, condition)
        except (ValueError, RecursionError):  # A null byte, a broken URL, endless conditions.
            return None

    def _resolve(self, name: str, folder: str, condition: str) -> Resolved:
        if is_path(name):
            path = unquote(urlsplit(name).path)
            if os.name == "nt":
                path = re.sub(r"^/(?=\w:)", "", path)
            return self._file(os.path.join(folder, path), guess=condition == "require")
        is_drive = os.name == "nt" and os.path.isabs(name)
        if is_built_in(name) or is_drive or re.match(r"#|[a-z][\w+.-]+:", name):
            return None
        package = package_of(name)
        found = self.find_package(package, folder)
        if found:
            return self._entry(found, package, "." + name[len(package) :], condition)
        if self.host is None and name.startswith(f"{SCOPE}/"):
            return None
        return Missing(f"{package} is not installed", package)

    def find_package(self, name: str, folder: str) -> str | None:
        """dsh links all that it depends on into the folder above the profiles, at each start."""
        around = self.package_around(folder)
        manifest = self.manifest(around) if around else {}
        if manifest.get("name") == name and manifest.get("exports") is not None:
            return around
        found = self._find(name, folder)
        profiles = os.path.dirname(self.profile)
        if found and found != os.path.join(profiles, "node_modules", name):
            return found
        if self._is_exact and profiles not in _upwards(folder):
            return found
        if self.host:
            found = self._find(name, self.host) or self._host_packages.get(name) or found
        if found or self._is_exact:
            return found
        return next(filter(None, (self._find(name, bundle) for bundle in self._bundles)), None)

    def package_around(self, folder: str) -> str | None:
        """The nearest folder with a `package.json`."""
        for each in _upwards(folder):
            if os.path.basename(each) == "node_modules":
                break
            if self.manifest(each):
                return each
        return None

    def installed(self) -> list[str]:
        """The packages that a row could name."""
        names = set(self._host_packages)
        for start in filter(None, (self.profile, self.host)):
            for folder in _upwards(start):
                names.update(packages_in(os.path.join(folder, "node_modules")))
        return sorted(names)

    @cached_property
    def _host_packages(self) -> dict[str, str]:
        found: dict[str, str] = {}
        waiting = [self.host] if self.host else []
        while waiting:
            folder = self._real(waiting.pop(0))
            for kind in ("dependencies", "peerDependencies"):
                names = self.manifest(folder).get(kind)
                for name in names if isinstance(names, dict) else ():
                    if name not in found and (place := self._find(name, folder)):
                        found[name] = place
                        waiting.append(place)
        return found

    def _entry(self, folder: str, package: str, part: str, condition: str) -> Resolved:
        manifest = self.manifest(folder)
        exports = manifest.get("exports")
        if exports is None and part != ".":
            return self._file(os.path.join(folder, part), guess=condition == "require")
        if exports is None:
            main = manifest.get("main")
            main = main if isinstance(main, str) and main else "index.js"
            for start in (main, "index"):
                found = self._file(os.path.join(folder, start), guess=True)
                if isinstance(found, str):
                    return found
            return Missing(f"{package} lacks its main file, {main}")
        if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
            exports = {".": exports}
        target = _exported(exports, part, condition)
        if target is None:
            choices = [package + key[1:] for key in exports if "*" not in key]
            return Missing(f"{package} does not export {part!r}", choices=choices)
        found = self._file(os.path.join(folder, target), guess=False)
        return found if isinstance(found, str) else Missing(f"{package} lacks its file {target}")

    def _file(self, path: str, *, guess: bool) -> str | Missing:
        """Only `require` and a package's `main` may leave out an ending."""
        path = os.path.normpath(path)
        for ending in _ENDINGS if guess else ("",):
            if os.path.isfile(path + ending):
                return self._real(path + ending)
        if os.path.isdir(path):
            return Missing("it is a folder, and Node imports only files")
        return Missing("there is no such file")


def packages_in(modules: str) -> Iterator[str]:
    """The names in one `node_modules`."""
    for name in sorted(os.listdir(modules)) if os.access(modules + os.sep, os.R_OK) else ():
        if name.startswith("@"):
            yield from (f"{name}/{inner}" for inner in packages_in(os.path.join(modules, name)))
        elif not name.startswith("."):
            yield name


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield parent
        folder = parent


def _find(name: str, start: str) -> str | None:
    places = (os.path.join(folder, "node_modules", name) for folder in _upwards(start))
    return next(filter(os.path.isdir, places), None)


def _manifest(folder: str) -> JsonObject:
    path = os.path.join(folder, "package.json")
    if not os.path.isfile(path):
        return {}
    try:
        with open(path, "rb") as file:
            found = json.loads(file.read(MAX_BYTES))
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _exported(exports: JsonObject, part: str, condition: str) -> str | None:
    """An exact key wins, and then the pattern with the longest start."""
    if part in exports:
        return _target(exports[part], condition)
    patterns = [key for key in exports if key.count("*") == 1]
    for key in sorted(patterns, key=lambda key: (key.index("*"), len(key)), reverse=True):
        start, _, end = key.partition("*")
        if part.startswith(start) and part.endswith(end) and len(part) >= len(key):
            target = _target(exports[key], condition)
            return target and target.replace("*", part[len(start) : len(part) - len(end)])
    return None


def _target(given: Any, condition: str) -> str | None:
    if isinstance(given, dict):
        given = [given[key] for key in given if key == condition or key in _CONDITIONS]
    if isinstance(given, list):
        return next(filter(None, (_target(each, condition) for each in given)), None)
    return given if isinstance(given, str) and given.startswith("./") else None
