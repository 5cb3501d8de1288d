"""What a compile needs to know of the lock that a profile has already."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tackroom.runtime.manifest.content import Content

from ..model.lock import Fetched, LockedPolicy
from ..model.packages import Environment


class Pins(NamedTuple):
    """A lock's packages. Unless it `is_sound`, as after a merge, they are only preferences."""

    python: Environment | None = None
    programs: Mapping[str, Environment] = {}
    is_sound: bool = True


class PreviousLock:
    """This one knows nothing, as for a profile that has no lock."""

    def pinned(self) -> Iterable[Fetched]:
        """Its bundles, ancestors and policies. Of two with one source, the first counts."""
        return ()

    def is_bundle(self, part: Fetched) -> bool:
        """Whether one of those is a bundle."""
        return False

    def given_policy(self) -> LockedPolicy | None:
        """Its policy, if `--policy` files had a part in that."""
        return None

    def is_policy_lost(self) -> bool:
        """Whether it is too damaged to say if it had such a policy."""
        return False

    def environments(self) -> Pins:
        return Pins()

    def pinned_copy(self, part: Fetched) -> Content | None:
        """The content of one of those, from an archive in `pins/` that locks the same."""
        return None
