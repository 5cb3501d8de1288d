"""A profile's generations, kept in the home: each lock that it had, with sources and content."""

import base64
import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Manifest

from ..sources.files import write_atomically
from ..sources.store import ContentStore
from .locked import Snapshot, lock_as_text

FORMAT = 1
Files = Mapping[str, bytes | None]  # By path from the profile. None is a file that is absent.


class Generation(NamedTuple):
    """`undo` holds the bundle files that a `rollback --with-bundles` was about to replace."""

    number: int
    time: int
    note: str
    lock: bytes
    sources: Mapping[str, bytes]
    digests: list[str]
    undo: Files = {}

    @property
    def manifest(self) -> Manifest | None:
        """None for a saved state whose lock was missing or unreadable."""
        with contextlib.suppress(TackroomError):
            return Manifest.parse(lock_as_text(self.lock))
        return None

    def to_bytes(self) -> bytes:
        files = {
            "lock": base64.b64encode(self.lock).decode(),
            "sources": encode_files(self.sources),
        }
        stored = {"format": FORMAT, **self._asdict(), **files, "undo": encode_files(self.undo)}
        return json.dumps(stored, indent=1).encode()

    @classmethod
    def read(cls, path: Path) -> "Generation":
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") != FORMAT:
                raise TackroomError(
                    "UNSUPPORTED_FORMAT", f"{path} has a newer format", "upgrade tackroom"
                )
            files: Any = {key: decode_files(stored[key]) for key in ("sources", "undo")}
            return cls(**{**stored, **files, "lock": base64.b64decode(stored["lock"])})
        except (ValueError, KeyError, TypeError, AttributeError):
            raise TackroomError(
                "HISTORY_CORRUPT", f"{path} is damaged", "delete that file"
            ) from None


def encode_files(files: Files) -> dict[str, str | None]:
    return {
        name: None if data is None else base64.b64encode(data).decode()
        for name, data in files.items()
    }


def decode_files(files: Mapping[str, str | None]) -> dict[str, bytes | None]:
    return {name: None if text is None else base64.b64decode(text) for name, text in files.items()}


def key_of(root: Path) -> str:
    """Names a profile in the home, by where it is."""
    real = os.path.realpath(root)
    return f"{os.path.basename(real)[:40]}-{hashlib.sha256(os.fsencode(real)).hexdigest()[:16]}"


class History:
    def __init__(self, root: Path, home: Path) -> None:
        self.root, self.home = root, home
        self.folder = home / "history" / key_of(root)
        self._store = ContentStore(home)

    def numbers(self) -> list[int]:
        return sorted(
            int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal()
        )

    def path(self, number: int) -> Path:
        return self.folder / f"{number}.json"

    def generation(self, number: int) -> Generation:
        return Generation.read(self.path(number))

    def generations(self) -> list[Generation]:
        """Oldest first."""
        return [self.generation(number) for number in self.numbers()]

    def latest(self) -> Generation | None:
        numbers = self.numbers()
        return self.generation(numbers[-1]) if numbers else None

    def snapshot(self, generation: Generation) -> Snapshot:
        found = filter(None, map(self._store.get, generation.digests))
        return Snapshot(generation.lock, generation.sources, {c.digest: c for c in found})

    def record_lock(self, snapshot: Snapshot, write: Callable[[], None]) -> None:
        """Record a generation, unless it is the latest, and then `write` the lock."""
        with locked_home(self.home):
            latest = self.latest()
            draft = self.draft(snapshot, "lock")  # It also mends what the store has lost.
            if not latest or lock_as_text(latest.lock) != lock_as_text(snapshot.lock):
                self.save(draft)
            write()

    def draft(self, snapshot: Snapshot, note: str) -> Generation:
        """Store a snapshot's content, and make the next generation of it, not yet saved."""
        for content in snapshot.contents.values():
            self._store.keep(content)
        number = max(self.numbers(), default=0) + 1
        return Generation(
            number, int(time.time()), note, snapshot.lock, snapshot.sources, list(snapshot.contents)
        )

    def save(self, generation: Generation) -> None:
        # Only its owner may read it: a saved state is kept as it was, credentials and all.
        write_atomically(self.path(generation.number), generation.to_bytes(), mode=0o600)


@contextlib.contextmanager
def locked_home(home: Path) -> Iterator[None]:
    """Keep other commands from changing any history, or collecting the store, meanwhile."""
    from filelock import FileLock

    (home / "history").mkdir(parents=True, exist_ok=True)
    with FileLock(home / "history" / ".lock"):
        yield
