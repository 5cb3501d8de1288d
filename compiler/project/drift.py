"""How a profile's lock differs from what its sources compile to now, and why."""

import contextlib
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import sha256

from ..dialects.compiled import Compiled
from ..locking.finder import Finder
from ..locking.lockfile import as_text, lock_text, parse_lock
from ..model.diagnostics import Diagnostic
from ..model.lock import Lock, LockedLayer
from ..model.memo import NO_MEMO, Memo
from ..model.origins import Origin, SourceFile
from ..model.stages import Stage, is_late, stage_of
from ..passes.rows import changing_layers
from ..reading.text import nearby
from ..reports.text import count, spell
from ..sources.places import LOCK
from ..version import VERSION

if TYPE_CHECKING:
    from ..reports.diff import Difference

_NO_HOME = "leave the home out with --no-home, or with `lock_home: false` in profile.yml"


class Drift(NamedTuple):
    """`text` is what `lock` writes to `path`.

    `problems` is empty if the file holds that already. Otherwise the first is about the lock as a
    whole, and there is one more for each of the `differences`. `compared` is the digest of the
    file's bytes, if it was read as a lock to find those. `unprobed` are the rows that have changed
    since then, while the record of their tools has not.
    """

    compiled: Compiled
    path: Path
    text: str
    differences: "Sequence[Difference]" = ()
    problems: Sequence[Diagnostic] = ()
    compared: str | None = None
    unprobed: Sequence[str] = ()

    @property
    def changed(self) -> bool:
        return bool(self.problems)

    def notes(self) -> Iterator[str]:
        """What whoever writes this lock should know."""
        yield from self._late_layer_notes()
        if self.unprobed:
            yield (
                f"the tools of {', '.join(self.unprobed[:10])} may have changed, and a locked run"
                " withholds any that has; run `tackroom lock --probe`"
            )

    def _late_layer_notes(self) -> Iterator[str]:
        """Say which home and CLI layers the lock holds, since others will not have those."""
        touched: dict[str, list[str]] = {}
        for row in self.compiled.outcome.every_row:
            layers = dict.fromkeys(at.layer for at in (row.introduced, *changing_layers(row)))
            for layer in filter(is_late, layers):
                touched.setdefault(layer, []).append(row.id)
        for layer in sorted(touched, key=lambda layer: stage_of(layer) is Stage.CLI):
            is_home = stage_of(layer) is Stage.HOME
            advice = _NO_HOME if is_home else "`lock --check` will need the same flag"
            rows = ", ".join(touched[layer][:10])
            yield f"the lock holds the layer {layer}, which changes {rows}; {advice}"


class DriftError(TackroomError):
    """The work needs a lock that is current."""

    def __init__(self, drift: Drift) -> None:
        problem = drift.problems[0]
        super().__init__(problem.code, problem.message, problem.hint)
        self.drift = drift


def find_drift(compiled: Compiled, path: Path, finder: Finder, memo: Memo = NO_MEMO) -> Drift:
    """Whatever is wrong with a lock is drift, which `lock` mends. A newer format is an error."""
    drift = Drift(compiled, path, lock_text(compiled.lock, memo))
    at_lock = _at(path)
    if not path.is_file():
        return drift._replace(problems=[no_lock(path)])
    data = path.read_bytes()
    if as_text(data) == drift.text:
        return drift

    from ..reports.diff import compare
    from .sides import compiled_side, side_of

    try:
        before = parse_lock(data, LOCK)
        old_side = side_of(before, finder.contents(before))
    except TackroomError as error:
        if error.code == "UNSUPPORTED_FORMAT":
            raise
        broken = Diagnostic(error.code, error.message, at_lock, "run `tackroom lock` to mend it")
        return drift._replace(problems=[broken])
    differences = compare(old_side, compiled_side(compiled))
    why = count(len(differences), "change") if differences else "its layout was edited"
    is_probed = compiled.inputs.options.tools is not None
    remedy = "run `tackroom lock --probe`" if is_probed else "run `tackroom lock`"
    hint = "; or ".join([*_outside_causes(before, compiled.lock), remedy])
    problems = [Diagnostic("LOCK_DRIFT", f"the lock is out of date: {why}", at_lock, hint)]
    for difference in differences:
        origin = difference.origin
        message = f"{difference.kind} {difference.subject}: {difference.summary}"
        if origin:
            message += f" (by {origin.layer})"
        place = origin if origin and origin.line else at_lock
        problems.append(Diagnostic("LOCK_DRIFT", message, place, hint))
    unprobed = () if is_probed else _unprobed(before, compiled.lock)
    return drift._replace(
        differences=differences, problems=problems, compared=sha256(data), unprobed=unprobed
    )


def _unprobed(before: Lock, after: Lock) -> list[str]:
    def makings(lock: Lock, row_id: str) -> object:
        """All that a row's tools can depend on, as far as a lock knows."""
        row = lock.manifest.rows[row_id]
        bundle = lock.bundles.get(str(row.plugin).partition("/")[0])
        programs = [each for text, each in lock.programs.items() if text in row.config.values()]
        return row.plugin, row.config, row.bindings, bundle and bundle.digest, programs

    in_both = before.manifest.rows.keys() & after.manifest.rows.keys()
    return [
        row_id
        for row_id, tools in (after.tools or {}).items()
        if tools and row_id in in_both and tools == (before.tools or {}).get(row_id)
        if makings(before, row_id) != makings(after, row_id)
    ]


def no_lock(path: Path) -> Diagnostic:
    return Diagnostic("NO_LOCK", "there is no lock yet", _at(path), "run `tackroom lock`")


def _at(lock: Path) -> Origin:
    return Origin(SourceFile("lock", LOCK, path=nearby(lock)))


def refuse_downgrade(path: Path, versions: Iterable[str]) -> None:
    """`versions` are those of tackroom that the lock at `path` names."""
    for version in sorted(set(versions) - {VERSION}):
        from packaging.version import InvalidVersion, Version

        with contextlib.suppress(InvalidVersion):
            if Version(version) > Version(VERSION):
                message = f"{nearby(path)} was made by tackroom {version}, and this is {VERSION}"
                hint = f"install tackroom {version}; or go back with `tackroom lock --downgrade`"
                raise TackroomError("UNSUPPORTED_VERSION", message, hint)


def _outside_causes(before: Lock, after: Lock) -> Iterator[str]:
    """Reasons for drift that lie outside the repository."""
    if before.layers_at(Stage.HOME) != after.layers_at(Stage.HOME):
        if before.layers_at(Stage.HOME):
            yield f"the lock holds another home patch: {_NO_HOME}"
        else:
            yield f"your home patch is not in the lock: {_NO_HOME}"
    if before.layers_at(Stage.CLI) != after.layers_at(Stage.CLI):
        flags = " ".join(map(_flag, before.layers_at(Stage.CLI)))
        yield f"the lock was made with {flags or 'no --patch or --set'}: use the same flags"
    if after.policy.files != before.policy.files:
        flags = " ".join(f"--policy {shlex.quote(name)}" for name in before.policy.files)
        yield f"the lock was made with {flags or 'no --policy'}: use the same flags"


def _flag(layer: LockedLayer) -> str:
    """The flag that gave a CLI layer."""
    if layer.file != "--set" or not layer.entries:
        return f"--patch {shlex.quote(layer.file)}"
    entry = dict(layer.entries[0])
    row = entry.pop("id")
    field, value = entry.popitem()
    if field == "set":
        field, value = value["path"], value["value"]
    return f"--set {shlex.quote(f'{row}.{field}={spell(value)}')}"
