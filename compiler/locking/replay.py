"""Makes rows again from the edits in a lock. They know their layers and files, but no lines."""

from collections.abc import Iterable
from functools import cache

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.values import first_difference, parse_path

from ..model.lock import Lock, LockedEdit
from ..model.origins import Origin, SourceFile
from ..model.values import located
from ..passes.compose import Composition
from ..passes.credentials import screened
from ..passes.outcome import Outcome
from ..passes.rows import Edit, EditError, RowLog
from .document import REWRITE


def row_logs(lock: Lock) -> list[RowLog]:
    file_of = cache(SourceFile)  # One object for each file, as in a compile.

    def edit_of(locked: LockedEdit) -> Edit:
        origin = Origin(file_of(locked.layer, locked.file))
        path = parse_path(locked.field) if locked.field else ()
        return Edit(locked.op, origin, path, located(locked.value, origin))

    try:
        return [
            RowLog(row.id, row.parent, [edit_of(edit) for edit in row.provenance.edits])
            for row in (*lock.rows, *lock.removed)
        ]
    except ValueError as error:
        raise _forged(str(error)) from None


def outcome_of(lock: Lock, logs: Iterable[RowLog] | None = None) -> Outcome:
    """Replay a lock's edits, or `logs` that equal them.

    Reports read the edits, and boot reads the rows. So a lock in which they disagree is refused.
    """
    outcome = _replayed(lock, row_logs(lock) if logs is None else logs)
    for locked in lock.rows:
        row = outcome.rows.get(locked.id)
        if (
            row is None
            or (row.plugin, bool(row.disabled_by)) != (locked.plugin, locked.disabled)
            or first_difference(row.config, locked.config) is not None
        ):
            raise _forged(f"the row {locked.id!r} is not what its edits make")
    if set(lock.boot_order) != {row.id for row in lock.rows if not row.disabled}:
        raise _forged("it boots other rows than those that are enabled")
    return outcome


def fit_to_show(lock: Lock, outcome: Outcome) -> Outcome:
    """Mask the credentials that an earlier release let into a lock. The result is not to boot."""
    if lock.is_screened:
        return outcome

    def masked(edit: Edit) -> Edit:
        key = str(edit.path[-1]) if edit.path else None
        return edit._replace(value=screened(edit.value, key, edit.origin.source.vouched))

    logs = [
        RowLog(row.id, row.parent.id if row.parent else None, [*map(masked, row.edits)])
        for row in outcome.every_row
    ]
    replayed = _replayed(lock, logs)
    return Outcome(replayed.rows, replayed.removed, outcome.bindings)  # Layers may have rebound.


def sealed_outcome_of(lock: Lock) -> Outcome:
    """The rows as the profile's patch left them, with the defaults that the lock has for them."""
    early = [log.as_sealed() for log in row_logs(lock)]
    outcome = _replayed(lock, [log for log in early if log.edits])
    for log in row_logs(lock):
        if row := outcome.rows.get(log.id):
            row.fill_gaps(edit for edit in log.edits if edit.op == "default")
    return outcome


def _replayed(lock: Lock, logs: Iterable[RowLog]) -> Outcome:
    try:
        composition = Composition((), {}, logs)
    except (EditError, AttributeError, TypeError):
        raise _forged("its edits do not apply to each other") from None
    bindings = {row.id: row.bindings for row in lock.rows}
    return Outcome(composition.rows, composition.removed, bindings)


def _forged(why: str) -> TackroomError:
    return TackroomError("INVALID_LOCK", f"no compile gives this lock: {why}", REWRITE)
