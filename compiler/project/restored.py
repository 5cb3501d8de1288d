"""A lock that a rollback restored, while it left alone files that differ from it."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.manifest.content import normalise

from ..locking.finder import Finder
from ..locking.history import Generation, History
from ..model.diagnostics import Diagnostic
from ..reports.text import some
from ..sources.places import LOCK


class HalfRestored(NamedTuple):
    """`left_alone` are the files that differ from the lock of `generation`, the rollback's."""

    generation: Generation
    left_alone: list[str]

    def warning(self, *, is_locking: bool) -> Diagnostic:
        what = f"the {self.generation.note} left {some(self.left_alone, 5)} alone"
        finish = f"`tackroom rollback {self.generation.number} --with-bundles` restores those too"
        if is_locking:
            message = f"{what}, so `lock` takes what is there now in place of the restored state"
            hint = f"`tackroom build --from {self.generation.number}` ships that state; {finish}"
        else:
            message = f"{what}, so this runs what is there now, and not the restored lock"
            hint = f"`tackroom run --locked` boots the restored lock; {finish}"
        return Diagnostic("ROLLBACK_PASSED_OVER", message, hint=hint, severity="warning")

    def shipping_note(self) -> str:
        names = some(self.left_alone, 5)
        return (
            f"this takes what the {self.generation.note} restored, and not what is now in {names}"
        )

    def is_unedited(self, root: Path, names: Iterable[str]) -> bool:
        """Whether the profile's own files are still as they were restored."""
        for name in names:
            path, restored = root / name, self.generation.sources.get(name, b"")
            if normalise(path.read_bytes() if path.is_file() else b"") != normalise(restored):
                return False
        return True


def half_restored(history: History, finder: Finder) -> HalfRestored | None:
    """None once the lock has moved on, or the files are as it has them."""
    generation, path = history.latest_if_partial(), history.root / LOCK
    if not generation or not path.is_file() or not generation.has_lock(path.read_bytes()):
        return None
    from ..locking.rollback import differing_files

    left_alone = differing_files(history.root, finder, history.state(generation))
    return HalfRestored(generation, left_alone) if left_alone else None
