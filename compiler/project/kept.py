"""What a profile's folder keeps of its earlier states: its lock, and the archives in `pins/`."""

import contextlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

from ..dialects.choice import SOURCE_NAMES
from ..dialects.compiled import Surroundings
from ..locking.finder import Copy, Finder
from ..locking.history import History
from ..locking.salvage import Salvage
from ..model.lock import Fetched, LockedPolicy, Snapshot
from ..sources.files import remove_drafts
from ..sources.places import ARCHIVE_SUFFIX, LOCK
from ..sources.previous import Pins, PreviousLock


def open_archive(path: Path, data: bytes | None = None) -> Snapshot:
    from ..shipping.archive import read_archive

    return read_archive(path, SOURCE_NAMES, data)


class Kept(PreviousLock):
    """Each pin is read once, when one is first needed."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root = root
        self.finder = Finder(root, home, self._in_pins)

    @property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.root, self, self.finder)

    def remove_drafts(self, home: Path) -> None:
        """Remove the `.tmp` files that a killed command left for this profile."""
        history = History(self.root, home).folder
        for folder in (
            self.root,
            self.root / "pins",
            self.root / "dist",
            history,
            home / "journals",
        ):
            remove_drafts(folder)

    def pin_path(self, name: str) -> Path:
        return self.root / "pins" / f"{name}{ARCHIVE_SUFFIX}"

    def pin_names(self) -> list[str]:
        paths = sorted(self.root.glob(f"pins/*{ARCHIVE_SUFFIX}"))
        return [path.name.removesuffix(ARCHIVE_SUFFIX) for path in paths]

    @cached_property
    def pins(self) -> dict[str, Snapshot]:
        """The pins that are sound, by name."""
        sound = {}
        for name in self.pin_names():
            with contextlib.suppress(TackroomError, OSError):
                sound[name] = open_archive(self.pin_path(name))
        return sound

    @cached_property
    def salvage(self) -> Salvage:
        path = self.root / LOCK
        return Salvage(path.read_bytes() if path.is_file() else None)

    def pinned(self) -> Iterable[Fetched]:
        return self.salvage.pinned()

    def is_bundle(self, part: Fetched) -> bool:
        return self.salvage.is_bundle(part)

    def given_policy(self) -> LockedPolicy | None:
        return self.salvage.given_policy()

    def is_policy_lost(self) -> bool:
        return self.salvage.is_policy_lost()

    def environments(self) -> Pins:
        return self.salvage.environments()

    def pinned_copy(self, part: Fetched) -> Content | None:
        for snapshot in self.pins.values():
            for known in snapshot.lock.sourced:
                if (known.source, known.digest) == (part.source, part.digest):
                    return snapshot.contents[part.digest]
        return None

    def _in_pins(self, digest: str) -> Copy | None:
        for name, snapshot in reversed(self.pins.items()):
            if digest in snapshot.contents:
                return Copy(snapshot.contents[digest], f"pins/{name}{ARCHIVE_SUFFIX}")
        return None
