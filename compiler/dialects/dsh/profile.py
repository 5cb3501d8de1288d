"""Reads a dsh profile's folder, its bundles and its home into inputs. It writes nothing."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, normalise
from tackroom.runtime.values import JsonObject, sha256

from ...model.diagnostics import Diagnostic, DiagnosticError
from ...model.layers import Layer
from ...model.origins import Origin, SourceFile
from ...model.source_kinds import Foreign
from ...model.stages import Stage
from ...model.values import Map, Seq
from ...passes.rows import Row
from ...reading.bundle import Bundle
from ...reading.credentials import public_url
from ...reading.text import decode, nearby, read_bytes
from ...sources.inputs import Inputs
from ...sources.options import Options, Purpose
from ...sources.policies import add_outside_policies
from ...sources.previous import PreviousLock
from .installation import dump_built_in, find_installation
from .names import HOST, OWN, PATCH, SOURCE_NAMES, dsh_home
from .packages import Package, PackageContent, find_package
from .reader import read_dsh_patch

# dsh drops the web app from a headless profile that an early release wrote with it.
_OLD_HEADLESS = [f"{HOST}-base", f"{HOST}-web-app", f"{HOST}-headless"]


class DshProfile:
    """`skips` are what dsh itself warns of. `traps` are what it passes over in silence."""

    def __init__(
        self, root: Path, options: Options, purpose: Purpose, previous: PreviousLock
    ) -> None:
        self.root, self.home, self.inputs = root, _home_of(root), Inputs(root, options, previous)
        self.skips: list[Diagnostic] = []
        self.traps: list[Diagnostic] = []
        self.outsiders: dict[str, Package] = {}
        self.package = Package("profile", root, "package.json")
        self.installation = find_installation(options.dsh_install, root)
        self.release = self.installation.release
        inputs = self.inputs
        inputs.sources = {
            name: read_bytes(root / name) for name in SOURCE_NAMES if (root / name).is_file()
        }
        name = str(self.package.get("name") or root.name)
        inputs.name = re.sub(r"[^\w.-]+", "-", name).strip("-")
        inputs.version = self.package.version
        recorded = {"version": self.release.version}
        if pins := inputs.sources.get("pnpm-lock.yaml"):
            recorded["pnpm_lock"] = sha256(normalise(pins))
        inputs.extras = {OWN: recorded}
        add_outside_policies(inputs)
        self._add_bundles()
        if purpose is not Purpose.BUNDLES_ONLY:
            self._add_own_layers(options)

    def _add_bundles(self) -> None:
        names = self.package.get("dsh", "profile", "bundles") or []
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            message, origin = (
                "`dsh.profile.bundles` must be a list of package names",
                self.package.origin_of("bundles"),
            )
            raise DiagnosticError(
                Diagnostic("INVALID_VALUE", message, origin, "write them in [brackets]")
            )
        if self.root.name == "headless" and names == _OLD_HEADLESS:
            names = [names[0], names[2]]
        if self.installation.executable:
            inside = [i for i, name in enumerate(names, 1) if name.startswith(f"{HOST}-")]
            if count := max(inside, default=0):
                with self.inputs.collecting(self.package.origin_of("bundles")):
                    self._add_built_in(self.installation.executable, names[:count])
                names = names[count:]
        for name in names:
            before = len(self.inputs.diagnostics)
            with self.inputs.collecting(origin := self.package.origin_of("bundles", name)):
                self._add_bundle(name, origin)
            if self.release.skips_bad_bundles:
                faults = [
                    d for d in self.inputs.diagnostics[before:] if d.code != "POLICY_VIOLATION"
                ]
                self.inputs.diagnostics = [d for d in self.inputs.diagnostics if d not in faults]
                self.skips += [
                    d._replace(message=f"{d.message}, so dsh skips {name}", severity="warning")
                    for d in faults
                ]

    def _add_built_in(self, executable: Path, names: list[str]) -> None:
        text = dump_built_in(executable, self.root, names)
        for quoted in re.findall("^# skipped (.*)", text, re.M):
            origin, hint = (
                self.package.origin_of("bundles", json.loads(quoted)),
                "install it, or take it off the list",
            )
            self.skips.append(
                Diagnostic(
                    "UNKNOWN_BUNDLE",
                    f"dsh skips the bundle {quoted}",
                    origin,
                    hint,
                    severity="warning",
                )
            )
        for name in names:
            if not name.startswith(f"{HOST}-") and (folder := find_package(name, self.root)):
                origin = self.package.origin_of("bundles", name)
                self._add_outsider(Package(name, folder), origin)
                message = f"{name} precedes a bundle inside dsh, so its changes count as dsh's own"
                hint = "list it after dsh's bundles, or audit against dsh as installed by npm"
                self.traps.append(
                    Diagnostic("UNTRACED_BUNDLE", message, origin, hint, severity="warning")
                )
        rows = re.sub(r"(?m)^#.*", "", text)  # Its comments name scratch folders.
        source = SourceFile(
            "bundle:dsh", "<dsh --dump-default-config>", rows if rows.strip() else "[]"
        )
        layer, origin = self._read(source), Origin(source)
        entry, entries = Map(), Seq()
        entry.put("insert", layer.entries, origin)
        entries.add(entry, origin)
        self.inputs.layers.append(layer._replace(entries=entries))
        version = self.release.version
        self._record(
            "dsh", version, Foreign(OWN, version), Content({"rows.yml": rows.encode()}), origin
        )
        self.inputs.options.listener.progress(
            "Using",
            "`dsh --dump-default-config` as the bottom layer,"
            " since this dsh keeps its bundles in its executable",
        )

    def _add_bundle(self, name: str, listed: Origin) -> None:
        built_in = find_package(name, self.installation.package)
        if not (folder := built_in or find_package(name, self.root)):
            hint = f"run `dsh plugin --profile {self.root.name} install`, or take it off the list"
            if name.startswith(HOST) and self.release.version == "unknown":
                hint = "put dsh on PATH, or give --dsh-install"
            raise TackroomError("UNKNOWN_BUNDLE", f"the bundle {name} is not installed", hint)
        package = Package(name, folder)
        files = package.get("dsh", "bundle", "patch")
        files = files if isinstance(files, list) and self.release.skips_bad_bundles else [files]
        if not all(isinstance(file, str) for file in files):
            hint = "it is a plugin, not a bundle: take it off the list, and insert a row for it"
            raise TackroomError(
                "UNKNOWN_BUNDLE", f"{name} names no file in `dsh.bundle.patch`", hint
            )
        if self.release.skips_bad_bundles and not built_in:
            self._check_peers(package)
        layers, patches = [], {}
        for file in files:
            path, label = (
                Path(os.path.normpath(f"{folder}/{file}")),
                f"<{name}>/{file.removeprefix('./')}",
            )
            patches[file] = normalise(data := read_bytes(path))
            source = SourceFile(
                f"bundle:{name}", label, path=nearby(path), shown=label if built_in else ""
            )
            layers.append(self._read(decode(data, source)))
        self.inputs.layers += layers
        if built_in or (name.startswith(HOST) and not folder.is_relative_to(self.root)):
            self._record(
                name, package.version, Foreign(OWN, self.release.version), Content(patches), listed
            )
        else:
            self._add_outsider(package, listed)

    def _check_peers(self, package: Package) -> None:
        from nodesemver import satisfies

        if self.release.version in _exemptions(self.root).get(
            f"{package.name}@{package.version}", ()
        ):
            return
        for peer, wanted in package.mapping("peerDependencies").items():
            if not f"{peer}-".startswith(f"{HOST}-") or str(wanted).startswith("workspace:"):
                continue
            if not satisfies(self.release.version, str(wanted), include_prerelease=True):
                message = f"it needs {peer} {wanted}, and dsh is {self.release.version}"
                raise DiagnosticError(
                    Diagnostic(
                        "UNFIT_BUNDLE",
                        message,
                        package.origin_of("peerDependencies", peer),
                        "update the bundle",
                    )
                )

    def _add_own_layers(self, options: Options) -> None:
        places = [("profile", PATCH, self.root / PATCH)]
        if options.use_home:
            places.append(("home", f"<home>/{PATCH}", self.home / PATCH))
        for name, label, path in places:
            with self.inputs.collecting():
                source = SourceFile(name, label, "[]", path=nearby(path))
                layer = self._read(decode(read_bytes(path), source) if path.exists() else source)
                if layer.entries or layer.stage is Stage.PROFILE:
                    self.inputs.layers.append(layer)
        for number, path in enumerate(options.patches, 1):
            with self.inputs.collecting():
                self.inputs.layers.append(self._read(self.inputs.read_given(path, f"cli:{number}")))
        if options.sets:
            hint = "write the entry in a file, and give it with --patch"
            self.inputs.diagnostics.append(Diagnostic("DSH_PROFILE", "dsh has no --set", hint=hint))

    def add_plugin_code(self, rows: Iterable[Row]) -> None:
        """Record the other code outside dsh: dependencies, and files that rows name."""
        for name in self.package.mapping("dependencies"):
            if name not in self.inputs.bundles and (folder := find_package(name, self.root)):
                with self.inputs.collecting(origin := self.package.origin_of("dependencies", name)):
                    self._add_outsider(Package(name, folder), origin)
        for row in rows:
            name, origin = row.get(("name",))
            if not isinstance(name, str) or not name or name in self.inputs.bundles:
                continue
            if name.startswith(("./", "../", "/")):
                beside = (
                    Path(origin.source.path).parent
                    if self.release.resolves_relative_names
                    else self.root
                )
                if (beside / name).exists() and origin.stage is not Stage.BUNDLE:
                    self._record(
                        name,
                        "0.0.0",
                        Foreign("file", name),
                        PackageContent(beside / name, self.root),
                        origin,
                    )
                continue
            package = "/".join(name.split("/")[: 2 if name.startswith("@") else 1])
            folder = self.root / "node_modules" / package
            if package not in self.inputs.bundles and (folder / "package.json").is_file():
                with self.inputs.collecting(origin):
                    self._add_outsider(Package(package, folder), origin)

    def _add_outsider(self, package: Package, listed: Origin) -> None:
        spec = str(self.package.mapping("dependencies").get(package.name, ""))
        is_local = spec.startswith(("file:", "link:", "/", ".", "workspace:"))
        source = Foreign("npm", "a local folder" if is_local else public_url(spec) or package.name)
        if re.match(r"git|https?:", spec):
            self.inputs.admits(spec.removeprefix("git+"), listed)
        self.outsiders[package.name] = package
        self._record(
            package.name, package.version, source, PackageContent(package.folder, self.root), listed
        )

    def _record(
        self, name: str, version: str, source: Foreign, content: Content, at: Origin
    ) -> None:
        self.inputs.bundles[name] = Bundle(name, version, source, content, {}, at)

    def _read(self, source: SourceFile) -> Layer:
        layer, traps = read_dsh_patch(source, self.release)
        if layer.diagnostics:
            raise DiagnosticError(*layer.diagnostics)
        self.traps += traps
        return layer


def _home_of(root: Path) -> Path:
    """The home that the profile lies in, if it looks like one; else the one that dsh would use."""
    around = root.parent.parent
    has_own = (around / PATCH).exists() or (around / "settings.yaml").exists()
    if root.parent.name == "profiles" and (has_own or not os.environ.get("DSH_HOME")):
        return around
    return dsh_home()


def _exemptions(root: Path) -> JsonObject:
    """The dsh versions on which `dsh plugin allow-version` has let each `NAME@VERSION` run."""
    try:
        found = json.loads((root / "compatibility.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}
