"""The compiler's public functions. Each imports on use, since every command loads this file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tackroom.runtime.manifest.model import Distribution, Manifest

from .diagnostics import Diagnostic

if TYPE_CHECKING:
    from .reports.diff import Difference


class Compilation(Protocol):
    """The outcome of a compile. Unless it is `ok`, `manifest` raises `TackroomError`."""

    @property
    def ok(self) -> bool: ...

    @property
    def diagnostics(self) -> Sequence[Diagnostic]: ...

    @property
    def manifest(self) -> Manifest:
        """What the lock would hold."""

    @property
    def distribution(self) -> Distribution:
        """What `tackroom.runtime.boot` takes."""


def compile_profile(
    profile: str | os.PathLike[str] = ".",
    *,
    home: Path | None = None,
    patches: Sequence[Path] = (),
    sets: Sequence[str] = (),
    policies: Sequence[Path] = (),
    use_home: bool = True,
    offline: bool = False,
) -> Compilation:
    """Compile what `-p` would name, with the layers that the command's flags would add.

    Faults of the profile are diagnostics, not exceptions. No plugin code runs.
    """
    from .compile import compile_at
    from .sources.inputs import Options
    from .sources.places import default_home, find_profile

    options = Options(home or default_home(), patches, sets, policies, use_home, offline=offline)
    return compile_at(find_profile(profile, options.home), options)


def read_lock(path: str | os.PathLike[str]) -> Manifest:
    """Read a lock, or the lock in a profile's folder. Raises `TackroomError` if it was edited."""
    from .locking.locked import read_manifest
    from .sources.places import LOCK

    return read_manifest(Path(path) / LOCK if Path(path).is_dir() else Path(path))


def diff(before: Manifest, after: Manifest) -> "Sequence[Difference]":
    """Compare two manifests by meaning, with the changes that bear on security first."""
    from .locking.document import outcome_of
    from .reports.diff import Side, compare

    return compare(Side(before, outcome_of(before)), Side(after, outcome_of(after)))
