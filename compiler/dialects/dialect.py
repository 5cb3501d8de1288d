"""All that differs between the kinds of profile."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from ..model.diagnostics import Diagnostic
from ..model.layers import Layer
from ..model.lock import Lock, Snapshot
from ..passes.outcome import Outcome
from ..passes.powers import Powers
from ..sources.options import Options, Purpose
from .compiled import Compiled, Surroundings


class Dialect(Protocol):
    """`markers` are the files by which `-p` may name a profile.

    `source_names` are a profile's own files, which generations and archives keep with its lock.
    If `is_runnable` is false, tackroom neither boots its plugins nor keeps their code.
    """

    markers: tuple[str, ...]
    source_names: tuple[str, ...]
    is_runnable: bool

    def is_profile(self, folder: Path) -> bool: ...

    def wrote(self, lock: Lock) -> bool: ...

    def find_named(self, name: str) -> Path | None:
        """The folder that a name with this dialect's prefix stands for. None for other names."""

    def require_runnable(self, action: str) -> None:
        """Raise, saying that tackroom cannot do `action` to it, unless it `is_runnable`."""

    def compile(self, around: Surroundings, options: Options, purpose: Purpose) -> Compiled:
        """Compile a profile's folder. Its faults are diagnostics, and none of its code runs."""

    def compile_as_locked(self, around: Surroundings, options: Options, lock: Lock) -> Compiled:
        """Compile a folder with the home and CLI layers that its lock was made with."""

    def compile_archive(self, snapshot: Snapshot, options: Options, purpose: Purpose) -> Compiled:
        """Apply the CLI layers of `options` to the edits in an archive's lock."""

    def verify_sources(self, snapshot: Snapshot, options: Options) -> None:
        """Raise `DIGEST_MISMATCH` if an archive's sources can be seen not to give its lock."""

    def home_layers(self, around: Surroundings, options: Options) -> Iterable[Layer]:
        """The home's patch, if there is one that can be read."""

    def addresses_in(self, name: str, data: bytes) -> Iterable[str]:
        """The URLs in one of the profile's own files that may hold a credential."""

    def after_rollback(self, root: Path) -> Iterable[str]:
        """What is left for the user to do, once the profile's own files are restored."""

    def powers(self, lock: Lock, outcome: Outcome) -> Powers:
        """What the rows of a lock can do."""

    def findings(self, lock: Lock, powers: Powers) -> Iterable[Diagnostic]:
        """What an auditor should look at, as far as the lock alone shows it."""
