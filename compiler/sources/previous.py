"""What finding bundles needs to know of the lock that a profile has already."""

from collections.abc import Iterable
from typing import Protocol

from tackroom.runtime.manifest.content import Content

from ..model.lock import LockedBundle


class PreviousLock(Protocol):
    def bundles(self) -> Iterable[LockedBundle]:
        """Its bundles, as far as they can be read. Of two with one source, the first counts."""

    def pinned_copy(self, bundle: LockedBundle) -> Content | None:
        """A bundle's content, from an archive in `pins/` that locks the same bundle."""
