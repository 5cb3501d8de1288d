"""A profile's generations, kept in the home: each lock that it had, with sources and content."""

import contextlib
import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.content import Content

from ..model.lock import Lock
from ..sources.files import write_atomically
from ..sources.options import Listener
from ..sources.places import names_in
from ..sources.store import ContentStore
from .lockfile import as_text, parse_lock
from .stored import dump_record, load_record

FORMAT = 1
_GENERATION = re.compile(r"([1-9][0-9]*)\.json")
Files = Mapping[str, bytes | None]  # By path from the profile. None is a file that is absent.


class State(NamedTuple):
    """Like a `Snapshot`, but its lock may be missing or unreadable, as before a rollback."""

    lock_bytes: bytes
    sources: Mapping[str, bytes]
    contents: Mapping[str, Content]


class Generation(NamedTuple):
    """`undo` holds the bundle files that a `rollback --with-bundles` was about to replace.

    One that `is_partial` comes of a rollback that left differing files alone.
    """

    number: int
    time: int
    note: str
    lock: bytes
    sources: Mapping[str, bytes]
    digests: list[str]
    undo: Files = {}
    is_partial: bool = False

    def has_lock(self, data: bytes) -> bool:
        return as_text(self.lock) == as_text(data)

    def to_bytes(self) -> bytes:
        fields = self._asdict()
        if not self.is_partial:
            del fields["is_partial"]
        return dump_record({"format": FORMAT, **fields})

    @classmethod
    def read(cls, path: Path) -> "Generation":
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format") != FORMAT:
                message = f"{path} has a newer format"
                raise TackroomError("UNSUPPORTED_FORMAT", message, "upgrade tackroom")
            return load_record(fields, cls)
        except (ValueError, KeyError, TypeError, AttributeError):
            message = f"{path} is damaged"
            raise TackroomError("HISTORY_CORRUPT", message, "delete that file") from None


def readable_lock(data: bytes) -> Lock | None:
    with contextlib.suppress(TackroomError):
        return parse_lock(data)
    return None


def key_of(root: Path) -> str:
    """Names a profile in the home, by where it is."""
    real = os.path.realpath(root)
    return f"{os.path.basename(real)[:40]}-{hashlib.sha256(os.fsencode(real)).hexdigest()[:16]}"


def note_seen(lock: Path, home: Path) -> None:
    """Tell `gc` where a lock is, so that what it names stays in the store."""
    note = home / "seen" / key_of(lock)
    with contextlib.suppress(OSError):  # Nothing is collected from a read-only home.
        if (home / "store").is_dir() and lock.is_file() and not note.exists():
            write_atomically(note, os.fsencode(os.path.realpath(lock)))


def seen_locks(home: Path) -> list[Path]:
    return [Path(os.fsdecode(note.read_bytes())) for note in home.glob("seen/[!.]*")]


def numbers_in(folder: Path) -> list[int]:
    matches = map(_GENERATION.fullmatch, names_in(folder))
    return sorted(int(found[1]) for found in matches if found)


def tell_of_strays(folder: Path, listener: Listener) -> None:
    for name in sorted(names_in(folder)):
        if not name.startswith(".") and not _GENERATION.fullmatch(name):
            listener.note(f"{folder / name} is no generation, and is ignored; move or delete it")


class History:
    def __init__(self, root: Path, home: Path) -> None:
        self.root, self.home = root, home
        self.folder = home / "history" / key_of(root)
        self._store = ContentStore(home)

    def numbers(self) -> list[int]:
        return numbers_in(self.folder)

    def path(self, number: int) -> Path:
        return self.folder / f"{number}.json"

    def generation(self, number: int) -> Generation:
        """Its file's name decides its number, even if the file was copied from another."""
        return Generation.read(self.path(number))._replace(number=number)

    def named(self, name: str) -> Generation | None:
        """The generation whose number a user typed, if there is one."""
        is_known = name.isdecimal() and int(name) in self.numbers()
        return self.generation(int(name)) if is_known else None

    def generations(self) -> list[Generation]:
        """Oldest first."""
        return [self.generation(number) for number in self.numbers()]

    def latest(self) -> Generation | None:
        numbers = self.numbers()
        return self.generation(numbers[-1]) if numbers else None

    def latest_if_partial(self) -> Generation | None:
        """Every run asks, so it types no other generation, and never fails for a damaged one."""
        with contextlib.suppress(TackroomError, OSError):
            numbers = self.numbers()
            if numbers and b'"is_partial"' in self.path(numbers[-1]).read_bytes():
                return self.generation(numbers[-1])
        return None

    def state(self, generation: Generation) -> State:
        """A generation, with as much of its content as the store still has."""
        found = filter(None, map(self._store.get, generation.digests))
        return State(generation.lock, generation.sources, {c.digest: c for c in found})

    def record_lock(self, state: State, write: Callable[..., None] = write_atomically) -> None:
        """Record a generation, unless it is the latest. The caller holds the home."""
        latest = self.latest()
        draft = self.draft(state, "lock")  # It also mends what the store has lost.
        if not latest or not latest.has_lock(state.lock_bytes) or latest.sources != state.sources:
            # Only its owner may read it: a state is kept as it was, credentials and all.
            write(self.path(draft.number), draft.to_bytes(), mode=0o600)

    def draft(self, state: State, note: str) -> Generation:
        """Store a state's content, and make the next generation of it, not yet saved."""
        for content in state.contents.values():
            self._store.keep(content)
        return Generation(
            number=max(self.numbers(), default=0) + 1,
            time=int(time.time()),
            note=note,
            lock=state.lock_bytes,
            sources=state.sources,
            digests=list(state.contents),
        )


@contextlib.contextmanager
def locked_home(home: Path) -> Iterator[None]:
    """Keep other commands from changing any history, or collecting the store, meanwhile."""
    from filelock import FileLock

    (home / "history").mkdir(parents=True, exist_ok=True)
    with FileLock(home / "history" / ".lock"):
        yield
