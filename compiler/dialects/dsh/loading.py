"""What stops dsh from loading a row's plugin, and what is amiss among the installed packages."""

import os
from collections.abc import Iterator
from functools import cached_property

from tackroom.runtime.validation import Deferred
from tackroom.runtime.values import JsonObject

from ...model.diagnostics import Diagnostic, Related, nearest, suggest
from ...model.origins import Origin
from ...model.stages import Stage
from ...reading.shapes import describe
from .declared import Mention
from .mounts import Code, Mount
from .names import HOST
from .profile import DshProfile
from .reader import is_set
from .resolution import Missing, is_path, package_of, packages_in

_MAX_SUGGESTIONS = 100
_LIKENESS = 0.7  # Of a package's name to the one that is suggested for it.
_PLUGIN_HINT = (
    "a plugin exports `apply`, or a default class or function;"
    " its `inject` is a list of services, and its `Config` a schema"
)


class Loading:
    def __init__(self, profile: DshProfile, code: Code) -> None:
        self._profile, self._resolver = profile, code.resolver
        self._command = f"dsh plugin --profile {profile.root.name}"
        self._nearest: dict[str, str | None] = {}

    def check(self, mount: Mount) -> Iterator[Diagnostic]:
        """Give it the rows that are enabled."""
        row = mount.row
        for key, kind, hint in (
            ("name", str, "write a package's name, or a path"),
            ("inject", list, "put the services in [brackets]"),
        ):
            value, origin = row.get((key,))
            is_readable = isinstance(value, (kind, Deferred) if key == "name" else (kind, dict))
            if key in row.fields and is_set(value) and not is_readable:
                message = f"row {row.id!r} has {describe(value)} for its `{key}`, which stops dsh"
                yield Diagnostic("INVALID_VALUE", message, origin.of_value(), hint)
        if isinstance(mount.file, Missing):
            message = f"row {row.id!r} cannot load {mount.name!r}: {mount.file.reason}"
            yield Diagnostic("UNKNOWN_PLUGIN", message, mount.named, self._hint(mount, mount.file))
        elif mount.named.stage is Stage.BUNDLE and _is_absolute(mount.name):
            message = f"row {row.id!r} names a file by its path on this machine"
            hint = self._hint_for_path(mount)
            yield Diagnostic("MACHINE_PATH", message, mount.named, hint, severity="warning")
        related = [Related(f"{row.id!r} loads it", mount.named)]
        for fault in mount.reading.faults:
            message = f"row {row.id!r} cannot start: {mount.name} {fault.name}"
            yield Diagnostic("INVALID_PLUGIN", message, mount.origin(fault), _PLUGIN_HINT, related)
        for name in mount.reading.absent:
            message = (
                f"row {row.id!r} cannot start: it imports {name.name}, which lacks that export"
            )
            hint = "correct the name, or install a version of the plugin that fits this dsh"
            yield Diagnostic("MISSING_IMPORT", message, mount.origin(name), hint, related)
        firsts: dict[str, Mention] = {}
        for lack in mount.reading.lacks:
            firsts.setdefault(lack.name, lack)
        for lack in firsts.values():
            # Any package may be inside a dsh that shows none.
            if self._resolver.host or is_path(lack.name):
                message = f"row {row.id!r} cannot start: Node does not find {lack.name!r} from here"
                hint = self._hint_for_import(lack)
                yield Diagnostic("MISSING_IMPORT", message, mount.origin(lack), hint, related)

    def _hint(self, mount: Mount, missing: Missing) -> str:
        if is_path(mount.name):
            return self._hint_for_path(mount)
        package = missing.package
        if package is None:
            return suggest(mount.name, missing.choices, "build the package, or install it again")
        if package in self._profile.package.mapping("dependencies"):
            return f"run `{self._command} install`"
        install = f"install it with `{self._command} add {package}`"
        if package not in self._nearest and len(self._nearest) < _MAX_SUGGESTIONS:
            self._nearest[package] = self._nearest_installed(package)
        if meant := self._nearest.get(package):
            return f"did you mean {meant + mount.name[len(package) :]!r}? If not, {install}"
        return install

    def _hint_for_path(self, mount: Mount) -> str:
        if mount.named.stage is Stage.BUNDLE:
            bundle = mount.named.layer.removeprefix("bundle:")
            return (
                f"a bundle names its own code by its package, as in '{bundle}' or '{bundle}/PART'"
            )
        if _is_absolute(mount.name):
            return "give the whole path of the file, with its ending"
        is_from_patch = self._profile.release.resolves_relative_names
        start = "this patch" if is_from_patch else "the profile's folder"
        return f"give the path of the file from {start}, with its ending"

    def _hint_for_import(self, lack: Mention) -> str:
        if is_path(lack.name):
            return "an import names a file that exists, with its ending"
        package, resolver = package_of(lack.name), self._resolver
        if resolver.find_package(package, os.path.dirname(lack.path)):
            return f"{package} is installed, but lacks that part: check its version"
        if resolver.find_package(package, resolver.profile):
            return f"only code inside the profile sees its packages: install {package} beside this"
        return f"install it with `{self._command} add {package}`, or beside this file"

    def _nearest_installed(self, package: str) -> str | None:
        """Most names start alike, so only the rest is compared."""
        stem = nearest(_stem(package), self._installed, _LIKENESS)
        if stem is None:
            return None
        return nearest(package, self._installed[stem]) or self._installed[stem][0]

    @cached_property
    def _installed(self) -> dict[str, list[str]]:
        """The packages that a row could name, by their stems."""
        found: dict[str, list[str]] = {}
        for name in self._resolver.installed():
            found.setdefault(_stem(name), []).append(name)
        return found

    def check_packages(self) -> Iterator[Diagnostic]:
        """Compare what lies in the profile's `node_modules` with its `package.json`."""
        package, modules = self._profile.package, self._profile.root / "node_modules"
        manifests = {
            name: self._resolver.manifest(str(modules / name)) for name in packages_in(str(modules))
        }
        wanted = package.mapping("dependencies")
        listed = package.get("dsh", "profile", "bundles") or []
        brought = {name for each in manifests.values() for name in _dependencies(each)}
        for name, manifest in manifests.items():
            at = package.origin_of("dependencies", name) if name in wanted else None
            is_chosen = name in wanted or not (name in brought or name.startswith(HOST))
            if is_chosen and name not in listed and _is_bundle(manifest):
                message = f"the bundle {name} is installed, but `dsh.profile.bundles` lacks it"
                hint = "list it there to have its patch applied, or remove the package"
                origin = at or package.origin_of("bundles")
                yield Diagnostic("UNLISTED_BUNDLE", message, origin, hint, severity="warning")
            if at:
                yield from self._check_version(name, manifest.get("version"), wanted[name], at)

    def _check_version(
        self, name: str, version: object, wanted: object, origin: Origin
    ) -> Iterator[Diagnostic]:
        """A tag, a path or a URL admits any version."""
        from nodesemver import satisfies, valid, valid_range

        if not (isinstance(version, str) and isinstance(wanted, str)):
            return
        bounds = wanted.rpartition("@")[2] if wanted.startswith("npm:") else wanted
        is_range = valid(version, False) and valid_range(bounds, False)
        if is_range and not satisfies(version, bounds, include_prerelease=True):
            message = f"{name} {version} is installed, but package.json asks for {wanted}"
            hint = f"run `{self._command} install`"
            yield Diagnostic("UNFIT_VERSION", message, origin, hint, severity="warning")


def _stem(package: str) -> str:
    return package.rpartition("/")[2].removeprefix("dsh-")


def _is_absolute(name: str) -> bool:
    return name.startswith(("file:", "/"))


def _is_bundle(manifest: JsonObject) -> bool:
    section = manifest.get("dsh")
    bundle = section.get("bundle") if isinstance(section, dict) else None
    return isinstance(bundle, dict) and "patch" in bundle


def _dependencies(manifest: JsonObject) -> Iterator[str]:
    for kind in ("dependencies", "optionalDependencies"):
        names = manifest.get(kind)
        yield from names if isinstance(names, dict) else ()
