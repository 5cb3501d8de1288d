"""Gathers everything that a compile reads. After this, no pass touches a file."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content, is_shipped, read_files
from tackroom.runtime.values import JsonObject

from ..diagnostics import Diagnostic, DiagnosticError, Related
from ..origins import Origin, Source
from ..reading.bundle import Bundle, Plugin, check_entries
from ..reading.patch import Layer, read_patch, read_set
from ..reading.policy import Rule, read_policy_file
from ..reading.text import decode, nearby, read_bytes
from .bundles import bundle_file, load_bundle
from .places import is_shipped_bundle, names_in, yaml_name


class Options(NamedTuple):
    """`for_lock` obeys the profile's `lock_home`. `upgrade` names the pins to move, "*" for all.

    `thorough` holds a dsh profile to more than dsh's dump does, and `auditing` lists more still.
    """

    home: Path
    patches: Sequence[Path] = ()
    sets: Sequence[str] = ()
    policies: Sequence[Path] = ()
    use_home: bool = True
    for_lock: bool = False
    bundles_only: bool = False
    thorough: bool = False
    auditing: bool = False
    offline: bool = False
    upgrade: Collection[str] = ()
    dsh_install: Path | None = None
    tell: Callable[[str], None] = lambda line: None  # Progress, as a line that starts with a verb.


class Inputs:
    """`sources` are the profile's own files, byte for byte. `files` are what `!path` names.

    Unless `complete`, a bundle could not be read, and what it may have brought is not missed.
    """

    def __init__(self, root: Path | None, options: Options) -> None:
        self.root, self.options = root, options
        self.name, self.version = "", "0.0.0"
        self.sources: dict[str, bytes] = {}
        self.bundles: dict[str, Bundle] = {}
        self.listed: dict[int, str] = {}  # The bundles' names, by position in the profile.
        self.plugins: dict[str, Plugin] = {}
        self.layers: list[Layer] = []
        self.rules: list[Rule] = []
        self.policy_files: set[str] = set()
        self.files: dict[str, bytes] = {}
        self.paths: set[str] = set()
        self.watched: list[Path] = []
        self.diagnostics: list[Diagnostic] = []
        self.complete = True
        self.extras: JsonObject = {}

    @contextlib.contextmanager
    def collecting(self, origin: Origin | None = None) -> Iterator[None]:
        """Turn a failure into diagnostics and go on, so that one run reports everything."""
        try:
            yield
        except DiagnosticError as error:
            self.diagnostics += [d._replace(origin=d.origin or origin) for d in error.diagnostics]
        except TackroomError as error:
            self.diagnostics.append(Diagnostic(error.code, error.message, origin, error.hint))
        except OSError as error:
            message = f"cannot read {error.filename}: {error.strerror}"
            self.diagnostics.append(Diagnostic("UNREADABLE", message, origin, "check the path"))

    def add_bundle(
        self, content: Content, source: JsonObject, name: str, listed: Origin | None
    ) -> str:
        """Add a bundle's plugins and its layer, and give its name."""
        bundle = load_bundle(content, source, name)
        if twin := self.bundles.get(bundle.name):
            message, hint = f"two bundles are named {bundle.name!r}", "list it once, or rename one"
            related = [Related("the first", twin.origin)]
            raise DiagnosticError(Diagnostic("DUPLICATE_BUNDLE", message, listed, hint, related))
        if "tackroom" not in source and is_shipped_bundle(bundle.name):
            message, hint = f"{bundle.name!r} is the name of a shipped bundle", "choose another"
            raise DiagnosticError(Diagnostic("DUPLICATE_BUNDLE", message, bundle.origin, hint))
        text = bundle_file(content, source, bundle.name, "patch")
        layer = read_patch(text or Source(f"bundle:{bundle.name}", bundle.origin.source.label))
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
                source = Source("home", f"<home>/{name}", path=nearby(home / name))
                layer = read_patch(decode(read_bytes(home / name), source))
                if layer.entries or layer.diagnostics:
                    self.add_layer(layer, home, "@home/")

    def add_cli_layers(self) -> None:
        count = sum(layer.name.startswith("cli:") for layer in self.layers)
        for count, path in enumerate(self.options.patches, count + 1):  # noqa: B020
            with self.collecting():
                layer = read_patch(self.read_given(path, f"cli:{count}"))
                folder = Path(os.path.abspath(path)).parent
                if self.root and folder.is_relative_to(self.root):
                    inside = folder.relative_to(self.root).as_posix()
                    for reference, _ in layer.paths:
                        reference["$path"] = f"{inside}/{reference['$path']}"
                    self.add_layer(layer, self.root)
                else:
                    self.add_layer(layer, folder, f"@cli-{count}/")
        for number, text in enumerate(self.options.sets, count + 1):
            layer = read_set(f"cli:{number}", text)
            self.add_layer(layer, self.root or Path.cwd(), "" if self.root else f"@cli-{number}/")

    def add_policy_files(self) -> None:
        for path in self.options.policies:
            with self.collecting():
                self.rules += read_policy_file(source := self.read_given(path, "policy"))
                self.policy_files.add(source.label)

    def read_given(self, path: Path, layer: str) -> Source:
        """A file from the command line. Outside the profile, only its name goes in the lock."""
        full = Path(os.path.abspath(path))
        self.watched.append(full)
        inside = self.root is not None and full.is_relative_to(self.root)
        label = full.relative_to(self.root).as_posix() if self.root and inside else full.name
        return decode(read_bytes(path), Source(layer, label, path=nearby(path)))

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
