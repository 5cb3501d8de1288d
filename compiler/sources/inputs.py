"""Gathers everything that a compile reads. After this, no pass touches a file."""

import contextlib
import itertools
import os
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, is_shipped, read_files
from tackroom.runtime.values import JsonObject

from ..model.diagnostics import Diagnostic, DiagnosticError, Related, diagnostics_of
from ..model.layers import Layer
from ..model.lock import LockedLayer
from ..model.origins import Origin, SourceFile
from ..model.sources import Source
from ..model.stages import Stage, stage_of
from ..passes.policy import check_source
from ..passes.rows import RowLog
from ..reading.bundle import Bundle, Plugin, check_entries
from ..reading.credentials import public_url
from ..reading.patch import read_patch, read_set
from ..reading.policy import Rule, read_policy_file
from ..reading.text import nearby, read_source
from .bundles import bundle_file, load_bundle
from .options import Options
from .places import is_shipped_bundle, names_in, yaml_name


class Inputs:
    """`sources` are the profile's own files, byte for byte. `files` are what `!path` names.

    `complete` is false if a bundle failed to load. Errors about rows that it might have added
    are then left out.

    If `layers` apply on top of a lock, that lock's own are in `locked_layers` and `locked_rows`.
    """

    def __init__(self, root: Path | None, options: Options) -> None:
        self.root, self.options = root, options
        self.name, self.version = "", "0.0.0"
        self.sources: dict[str, bytes] = {}
        self.bundles: dict[str, Bundle] = {}
        self.listed: dict[int, str] = {}  # The bundles' names, by position in the profile.
        self.plugins: dict[str, Plugin] = {}
        self.layers: list[Layer] = []
        self.locked_layers: list[LockedLayer] = []
        self.locked_rows: list[RowLog] = []
        self.rules: list[Rule] = []
        self.policy_files: set[str] = set()
        self.files: dict[str, bytes] = {}
        self.paths: set[str] = set()
        self.watched: list[Path] = []
        self.diagnostics: list[Diagnostic] = []
        self.complete = True
        self.is_locked = False  # Whether the bundles are an archive's, which a lock has judged.
        self.extras: JsonObject = {}

    @property
    def layer_names(self) -> list[str]:
        return [layer.name for layer in self.locked_layers] + [layer.name for layer in self.layers]

    @contextlib.contextmanager
    def collecting(self, origin: Origin | None = None) -> Iterator[None]:
        """Turn a failure into diagnostics and go on, so that one run reports everything."""
        try:
            yield
        except TackroomError as error:
            self.diagnostics += diagnostics_of(error, origin)
        except OSError as error:
            message = f"cannot read {error.filename}: {error.strerror}"
            self.diagnostics.append(Diagnostic("UNREADABLE", message, origin, "check the path"))

    def admits(self, address: str | None, listed: Origin | None) -> bool:
        """Check a source's address against the policy, before anything is fetched from it."""
        broken = list(check_source(self.rules, public_url(address), listed)) if address else []
        self.diagnostics += broken
        return not broken

    def add_bundle(self, content: Content, source: Source, name: str, listed: Origin | None) -> str:
        """Add a bundle's plugins and its layer, and give its name."""
        bundle = load_bundle(content, source, name)
        if twin := self.bundles.get(bundle.name):
            message, hint = f"two bundles are named {bundle.name!r}", "list it once, or rename one"
            related = [Related("the first", twin.origin)]
            raise DiagnosticError(Diagnostic("DUPLICATE_BUNDLE", message, listed, hint, related))
        if not source.is_shipped and is_shipped_bundle(bundle.name):
            message, hint = f"{bundle.name!r} is the name of a shipped bundle", "choose another"
            raise DiagnosticError(Diagnostic("DUPLICATE_BUNDLE", message, bundle.origin, hint))
        text = bundle_file(content, source, bundle.name, "patch")
        text = text or SourceFile(f"bundle:{bundle.name}", bundle.origin.source.label)
        layer = read_patch(text, is_locked=self.is_locked)
        self.bundles[bundle.name] = bundle
        self.plugins |= bundle.plugins
        self.diagnostics += check_entries(bundle)
        self.add_layer(layer, content.files, prefix=f"{bundle.name}:")
        return bundle.name

    def add_layer(self, layer: Layer, beside: Path | Mapping[str, bytes], prefix: str = "") -> None:
        """`beside` is where its `!path` values are: a folder, or files already read."""
        self.layers.append(layer)
        self.diagnostics += layer.diagnostics
        for reference, origin in layer.paths:
            with self.collecting(origin):
                relative = _relative(reference["$path"])
                reference["$path"] = name = posixpath.normpath(prefix + relative)
                if isinstance(beside, Path):
                    found = _read_beside(beside, relative)
                    self.files |= {prefix + key: data for key, data in found.items()}
                else:
                    found = {key: beside[key] for key in beside if _is_within(key, relative)}
                if not found:
                    hint = (
                        "the path is relative to this file; dot-files and build output never count"
                    )
                    raise TackroomError("MISSING_FILE", f"{relative} holds no file", hint)
                if ":" not in prefix:
                    self.paths.add(name)

    def add_home_layer(self) -> None:
        home = self.options.home
        self.watched += [home / "patch.yml", home / "patch.yaml"]
        with self.collecting():
            if name := yaml_name("patch", names_in(home), str(home)):
                layer = read_patch(read_source(home / name, "home", f"<home>/{name}"))
                if layer.entries or layer.diagnostics:
                    self.add_layer(layer, home, "@home/")

    def add_cli_layers(self) -> None:
        """Add each `--patch` and then each `--set`, numbered on from those that are here."""
        numbers = itertools.count(1 + sum(stage_of(name) is Stage.CLI for name in self.layer_names))
        for path in self.options.patches:
            with self.collecting():
                self._add_patch(path, next(numbers))
        for text in self.options.sets:
            number = next(numbers)
            layer = read_set(f"cli:{number}", text)
            if self.root:
                self.add_layer(layer, self.root)
            else:
                self.add_layer(layer, Path.cwd(), f"@cli-{number}/")

    def _add_patch(self, path: Path, number: int) -> None:
        layer = read_patch(self.read_given(path, f"cli:{number}"))
        folder = Path(os.path.abspath(path)).parent
        if self.root and folder.is_relative_to(self.root):
            inside = folder.relative_to(self.root).as_posix()
            for reference, _ in layer.paths:
                reference["$path"] = f"{inside}/{reference['$path']}"
            self.add_layer(layer, self.root)
        else:
            self.add_layer(layer, folder, f"@cli-{number}/")

    def add_policy_files(self) -> None:
        for path in self.options.policies:
            with self.collecting():
                source = self.read_given(path, "policy")
                self.rules += read_policy_file(source)
                self.policy_files.add(source.label)

    def read_given(self, path: Path, layer: str) -> SourceFile:
        """A file from the command line. Outside the profile, only its name goes in the lock."""
        full = Path(os.path.abspath(path))
        self.watched.append(full)
        inside = self.root is not None and full.is_relative_to(self.root)
        label = full.relative_to(self.root).as_posix() if self.root and inside else full.name
        return read_source(path, layer, label)

    def content(self) -> Content:
        """The files that `!path` names outside bundles."""
        foreign = any(path.startswith("@") for path in self.paths)
        return Content(self.files, None if foreign else self.root)


def _relative(written: str) -> str:
    relative = posixpath.normpath(written.replace("\\", "/"))
    if relative.split("/")[0] == ".." or ":" in relative or relative.startswith("@"):
        hint = "move the file beside this one, with a name free of `:` and a leading `@`"
        raise TackroomError("UNSAFE_PATH", f"{written} cannot ship with this layer", hint)
    if relative != "." and not is_shipped(relative):
        message = f"{written} is a dot-file, a cache or build output, and those never ship"
        raise TackroomError("UNSAFE_PATH", message, "rename it, or use `!cwd` or `!home`")
    return relative


def _is_within(name: str, relative: str) -> bool:
    return relative in (".", name) or name.startswith(f"{relative}/")


def _read_beside(folder: Path, relative: str) -> dict[str, bytes]:
    if (
        not (folder / relative).parent.resolve().is_relative_to(folder.resolve())
        and relative != "."
    ):
        message = f"{relative} lies behind a link out of {nearby(folder)}"
        raise TackroomError("UNSAFE_PATH", message, "replace the link with a copy")
    return dict(read_files(folder, folder / relative))
