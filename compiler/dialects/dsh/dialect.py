"""The dsh dialect. Every command loads this file, so the rest is imported only on use."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.kit.text import decode

from ...model.diagnostics import Diagnostic, suggest
from ...model.layers import Layer
from ...model.lock import Lock, Snapshot
from ...model.stages import Stage
from ...passes.outcome import Outcome
from ...passes.powers import Powers
from ...reading.text import nearby
from ...sources.options import Options, Purpose
from ...sources.places import names_in
from ..compiled import Compiled, Surroundings
from .names import OWN, SOURCE_NAMES, dsh_home, not_runnable


class Dsh:
    markers: tuple[str, ...] = ("package.json",)
    source_names: tuple[str, ...] = SOURCE_NAMES
    is_runnable = False

    def is_profile(self, folder: Path) -> bool:
        manifest = folder / "package.json"
        if not manifest.is_file():
            return False
        return b'"dsh"' in manifest.read_bytes() or folder.absolute().parent.name == "profiles"

    def wrote(self, lock: Lock) -> bool:
        return OWN in lock.extras

    def find_named(self, name: str) -> Path | None:
        if not name.startswith("dsh:"):
            return None
        profiles, wanted = dsh_home() / "profiles", name.removeprefix("dsh:")
        if not (profiles / wanted / "package.json").is_file():
            hint = suggest(wanted, names_in(profiles), "set DSH_HOME, or start dsh with it once")
            raise TackroomError("NO_PROFILE", f"{profiles} has no profile {wanted!r}", hint)
        return profiles / wanted

    def require_runnable(self, action: str) -> None:
        raise not_runnable(action)

    def compile(self, around: Surroundings, options: Options, purpose: Purpose) -> Compiled:
        from .compile import compile_dsh

        return compile_dsh(around, options, purpose)

    def compile_as_locked(self, around: Surroundings, options: Options, lock: Lock) -> Compiled:
        has_home = bool(lock.layers_at(Stage.HOME))
        return self.compile(around, options._replace(use_home=has_home), Purpose.LOCK)

    def compile_archive(self, snapshot: Snapshot, options: Options, purpose: Purpose) -> Compiled:
        raise not_runnable("compile an archive of")

    def verify_sources(self, snapshot: Snapshot, options: Options) -> None:
        """An archive holds no package, so its sources cannot be composed."""

    def home_layers(self, around: Surroundings, options: Options) -> Iterable[Layer]:
        with contextlib.suppress(TackroomError):
            layers = self.compile(around, options, Purpose.RUN).inputs.layers
            return [layer for layer in layers if layer.stage is Stage.HOME]
        return ()

    def addresses_in(self, name: str, data: bytes) -> Iterable[str]:
        if "patch." in name:  # Reading it has masked its credentials, or refused them.
            return ()
        return re.findall(r"\w+://[^\s/\"]+@[^\s\"']+", decode(data, "replace"))

    def after_rollback(self, root: Path) -> Iterable[str]:
        return [f"now reinstall its packages: run `pnpm install` in {nearby(root)}"]

    def powers(self, lock: Lock, outcome: Outcome) -> Powers:
        from .findings import PowersByName

        return PowersByName(lock, outcome)

    def findings(self, lock: Lock, powers: Powers) -> Iterable[Diagnostic]:
        from .findings import find_all

        return find_all(lock, powers)
