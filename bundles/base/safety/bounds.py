"""What every runner is given, and what it is."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.seams.sandbox import Enforcement

from .process import Confinement

EVERYWHERE = Path("/")


class Bounds(NamedTuple):
    """One command may write under `roots`, but not to `protected`. All paths are resolved."""

    roots: Sequence[Path] = ()
    protected: Collection[Path] = ()
    hidden: Collection[Path] = ()

    def is_under_a_root(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self.roots)

    @property
    def on_the_way(self) -> set[Path]:
        """The writable folders above protected and hidden paths. To rename one would free those."""
        above = {folder for path in (*self.protected, *self.hidden) for folder in path.parents}
        return set(filter(self.is_under_a_root, above))


class Runner(NamedTuple):
    """`confine` raises `RunnerError` for bounds that it cannot enforce."""

    enforcement: Enforcement
    confine: Callable[[Bounds], Confinement]
