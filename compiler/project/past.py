"""A profile's earlier states: listing them, and going back to one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tackroom.runtime.values import JsonObject, sha256

from ..dialects.dialect import Dialect
from ..locking.history import Generation, History, State, readable_lock, tell_of_strays
from ..locking.journal import commit
from ..locking.rollback import Rollback, Target, previous_generation
from ..model.lock import Lock
from ..model.stages import Stage
from ..model.values import plain
from ..reading.text import nearby
from ..reports.diff import Difference, Side, compare
from ..reports.history import Entry, Timeline
from ..sources.options import Listener, Options
from ..sources.places import LOCK
from .kept import Kept
from .sharing import sharing_note
from .sides import side_of
from .summaries import Summary, keep_summaries, read_summaries, summary_key
from .targets import Targets


class Restored(NamedTuple):
    """What a rollback did, or would do. `undo` is the generation that takes it back."""

    target: str
    digest: str | None
    dry_run: bool
    files: Sequence[str]
    notes: Sequence[str]
    changes: Sequence[Difference]
    undo: int | None

    def to_json(self) -> JsonObject:
        fields = self._asdict()
        del fields["undo"]
        return fields | {"changes": [change.to_json() for change in self.changes]}


def timeline(kept: Kept, history: History, listener: Listener) -> Timeline:
    tell_of_strays(history.folder, listener)
    pins = {name: snapshot.lock.digest for name, snapshot in kept.pins.items()}
    damaged = [name for name in kept.pin_names() if name not in pins]
    for name in damaged:
        listener.note(
            f"{nearby(kept.pin_path(name))} cannot be read;"
            " `tackroom verify` on it says why, and version control may have a sound copy"
        )
    path = kept.root / LOCK
    generations = history.generations()
    current = None
    if path.is_file():
        present = path.read_bytes()
        current = next((g.number for g in reversed(generations) if g.has_lock(present)), None)
    entries = [
        Entry(
            generation=generation.number,
            digest=summary.digest,
            version=summary.version,
            time=generation.time,
            note=generation.note,
            changes=summary.changes,
            pins=[name for name, digest in pins.items() if digest == summary.digest],
            current=generation.number == current,
        )
        for generation, summary in zip(generations, _summarise(history, generations), strict=True)
    ]
    return Timeline(entries, pins, damaged)


def _summarise(history: History, generations: Iterable[Generation]) -> list[Summary]:
    kept = read_summaries(history)
    new: dict[str, Summary] = {}
    summaries = []
    before, digest_before = b"", sha256(b"")
    for generation in generations:
        digest = sha256(generation.lock)
        key = summary_key(digest_before, digest)
        if key not in kept:
            kept[key] = new[key] = _summary(before, generation.lock)
        summaries.append(kept[key])
        if kept[key].digest:
            before, digest_before = generation.lock, digest
    keep_summaries(history, new)
    return summaries


def _summary(before: bytes, after: bytes) -> Summary:
    old, new = _side(before), _side(after)
    if not new:
        return Summary()
    return Summary.of(new.lock, compare(old, new) if old else [])


@lru_cache(maxsize=2)
def _side(lock_bytes: bytes) -> Side | None:
    lock = readable_lock(lock_bytes)
    return side_of(lock) if lock else None


class Plan:
    """One profile's rollback, which changes nothing until it is carried out."""

    def __init__(
        self,
        kept: Kept,
        dialect: Dialect,
        options: Options,
        name: str | None,
        *,
        with_bundles: bool,
        with_inherited: bool = False,
    ) -> None:
        self.history = History(kept.root, options.home)
        self.rollback = rollback = Rollback(
            self.history,
            kept.finder,
            dialect.source_names,
            _target(name, kept, options, with_bundles),
            with_bundles=with_bundles,
            with_inherited=with_inherited,
        )
        self.notes = list(rollback.leftovers())
        if rollback.after:
            self.notes += _out_of_reach(rollback.after, kept, dialect, options)

    @property
    def paths(self) -> list[Path]:
        return [self.history.root / name for name in self.rollback.files]

    def restored(self, *, dry_run: bool, undo: int | None = None) -> Restored:
        rollback, changes = self.rollback, []
        if rollback.before and rollback.after:
            old = side_of(rollback.before, rollback.present.contents)
            changes = compare(old, side_of(rollback.after, rollback.target.contents))
        return Restored(
            target=rollback.label,
            digest=rollback.after.digest if rollback.after else None,
            dry_run=dry_run,
            files=list(rollback.files),
            notes=self.notes,
            changes=changes,
            undo=undo,
        )


def roll_back(plan: Plan, *, dry_run: bool) -> Restored:
    """The caller holds the home."""
    if note := sharing_note(plan.paths, [plan.history.root], plan.history.home):
        plan.notes.append(
            f"{note}; `tackroom rollback --all TARGET` takes a workspace back together"
        )
    if dry_run or not plan.rollback.files:
        return plan.restored(dry_run=dry_run)
    step, saved = plan.rollback.step(f"rollback to {plan.rollback.label}")
    commit([step])
    return plan.restored(dry_run=False, undo=saved.number)


def _target(name: str | None, kept: Kept, options: Options, with_bundles: bool) -> Target:
    history = History(kept.root, options.home)
    generation = history.named(name) if name else previous_generation(history)
    if generation:
        # Undoing a rollback that restored bundles puts those back too.
        undo = generation.undo if with_bundles or not name else {}
        return Target(f"generation {generation.number}", history.state(generation), undo)
    snapshot = Targets(kept.root, kept, options).find(str(name))
    return Target(str(name), State(snapshot.lock_bytes, snapshot.sources, snapshot.contents))


def _out_of_reach(lock: Lock, kept: Kept, dialect: Dialect, options: Options) -> Iterator[str]:
    yield from dialect.after_rollback(kept.root)
    layers = dialect.home_layers(kept.surroundings, options)
    present = [plain(layer.entries) for layer in layers]
    if present != [layer.entries for layer in lock.layers_at(Stage.HOME)]:
        effect = "it is left alone, and applies to every run but `run --locked`"
        yield f"the home's patch differs from the restored lock's; {effect}"
