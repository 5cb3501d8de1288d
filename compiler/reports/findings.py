"""What an auditor should look at, in any dialect. Each check works on a lock alone."""

from collections.abc import Iterator
from typing import Any

from tackroom.runtime.credentials import names_credential
from tackroom.runtime.values import FieldPath, format_path

from ..model.diagnostics import Diagnostic, Related
from ..model.origins import Origin
from ..model.stages import Stage, is_ancestor
from ..model.values import MISSING, Seq, find_references, is_changeable_at_boot
from ..passes.powers import Powers
from ..passes.rows import Edit, Row, leaves
from .text import spell
from .why import touched


def finding(
    code: str, row: Row, message: str, origin: Origin, hint: str, *related: Related
) -> Diagnostic:
    return Diagnostic(code, message, origin, hint, related, "warning").about(row.id)


def loosened(row: Row, origin: Origin, what: str) -> Diagnostic:
    message = f"{row.id!r} guards the agent, and {origin.layer} {what}"
    hint = "undo it, or accept the value by asserting it with `equals` in the policy"
    return finding("LOOSENED_GUARD", row, message, origin, hint)


def describe_edit(edit: Edit) -> str:
    return edit.op if edit.value is MISSING else f"{edit.op} {spell(edit.value, 80)}"


def foreign_edits(row: Row) -> Iterator[Diagnostic]:
    """Report each edit that a bundle makes to a row, or a group, of another layer."""
    hint = "undo it in the profile's patch; or, if you expect it of the bundle, `accept` it"
    inserted = row.edits[0].origin
    last_insert = next(edit for edit in reversed(row.edits) if edit.op == "insert")
    for edit in row.edits:
        if edit.op == "insert":
            inserted = edit.origin
            if not row.parent or edit is not last_insert:  # Only that one chose its group.
                continue
            owner, what = row.parent.introduced, f"adds {row.id!r} to {row.parent.id!r}"
        elif edit.op == "default" or (edit.op == "use" and edit.path != ("name",)):
            continue
        else:
            owner, what = inserted, f"applies {describe_edit(edit)} to {row.id!r}"
        if edit.origin.stage is Stage.BUNDLE and edit.origin.layer != owner.layer:
            message = f"{edit.origin.layer} {what}, which {owner.layer} introduced"
            related = Related("introduced here", owner)
            yield finding("BUNDLE_EDITS_ROW", row, message, edit.origin, hint, related)


def left_to_environment(row: Row, powers: Powers) -> Iterator[Diagnostic]:
    """Report each field that bears on security, and is decided only at boot."""
    if row.removed or row.fields.get("disabled") is True:
        return
    for path, reference in find_references(row.fields):
        field = format_path(path)
        matters = powers.bears_on_security(row, path)
        if matters and is_changeable_at_boot(reference) and not names_credential(path[-1]):
            message = f"{row.id}.{field} is {spell(reference, 80)}, and can change at any start"
            origin = row.get(path)[1]
            hint = "write the value itself"
            yield finding("SECURITY_FROM_ENVIRONMENT", row, message, origin, hint)


def overridden(row: Row) -> Iterator[Diagnostic]:
    """Report each edit of which later ones have left nothing."""
    for edit in row.edits:
        if edit.op in ("insert", "remove", "drop", "default") or row.removed or edit.value == {}:
            continue
        written = list(leaves(edit.value, edit.path, edit.origin))
        if any(_stands(row, edit, *leaf) for leaf in written):
            continue
        first_path = written[0][0]
        later = [change for change in row.history(first_path) if change.op != "default"]
        winner = later[-1].origin if later else row.edits[-1].origin
        if is_ancestor(edit.origin.layer) and winner.layer != edit.origin.layer:
            continue  # It stands for the ancestor's other descendants.
        lost = f"{edit.origin.layer} sets {', '.join(touched(edit))} of {row.id!r} to no effect"
        message = f"{lost}: {winner.layer} overrides it all"
        related = Related("this wins", winner)
        hint = "delete one of the two"
        yield finding("OVERRIDDEN_PATCH", row, message, edit.origin, hint, related)


def _stands(row: Row, edit: Edit, path: FieldPath, value: Any, origin: Origin) -> bool:
    """Say whether one value that an edit wrote is still in the row."""
    final, written_at = row.get(path)
    is_default = any(e.op == "default" and e.origin is written_at for e in row.edits)
    if final is MISSING or is_default:  # Then only a deletion stands.
        return value is MISSING or (value is None and edit.op in ("merge", "bind"))
    if isinstance(value, Seq) and isinstance(final, Seq) and value:
        keeps_an_item = not set(map(id, value.at)).isdisjoint(map(id, final.at))
        was_reworked = any(e.op in ("append", "drop") for e in row.edits)
        return keeps_an_item and (written_at is origin or was_reworked)
    return written_at is origin or value == {}
