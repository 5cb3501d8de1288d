"""What an auditor should look at. Each check works on a lock alone."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.manifest.references import find_references, names_credential
from tackroom.runtime.values import FieldPath, format_path, parse_path

from ..diagnostics import Diagnostic, Related
from ..origins import MISSING, Origin, Seq, plain
from ..passes.outcome import Outcome
from ..passes.policy import GUARD_SERVICES
from ..passes.rows import Edit, Row, leaves
from .security import declaration, is_guard, is_sensitive
from .text import spell
from .why import touched

_PRESETS = ["read-only", "workspace-write", "danger-full-access"]
_SECURITY_KEY = re.compile("allow|deny|writable|private|insecure|verify")
_ACCEPTABLE = ("LOOSENED_GUARD", "UNCOVERED_TOOL")
_RUNS_COMMANDS = {"run_code", "workflow", "shell"}


def finding(code: str, message: str, origin: Origin, hint: str, *related: Related) -> Diagnostic:
    return Diagnostic(code, message, origin, hint, related, "warning")


def find_all(manifest: Manifest, outcome: Outcome) -> Iterator[Diagnostic]:
    """A finding is only a note if the policy's `equals` asserts the value, or dsh ships it."""
    own = {f"bundle:{name}" for name, b in manifest.bundles.items() if "dsh" in b["source"]}
    fields = [parse_path(rule["field"]) for rule in manifest.document["policy"]["equals"]]
    rows = outcome.rows
    accepted = {id(rows[str(name)].get(tuple(path))[1]) for name, *path in fields if name in rows}
    for found in _findings(manifest, outcome, own):
        places = [found.origin, *(related.origin for related in found.related)]
        is_accepted = found.code in _ACCEPTABLE and not accepted.isdisjoint(map(id, places))
        is_dshs = found.origin is not None and found.origin.layer in own
        yield found._replace(severity="note") if is_accepted or is_dshs else found


def _findings(manifest: Manifest, outcome: Outcome, own: set[str]) -> Iterator[Diagnostic]:
    first_guards: dict[str, Row] = {}
    for row in (*outcome.rows.values(), *outcome.removed.values()):
        if is_guard(manifest, row):
            yield from _loosened(row, own if "dsh" in manifest.document else None)
        for key in sorted(
            GUARD_SERVICES.intersection(declaration(manifest, row).get("provides", ()))
        ):
            first = first_guards.setdefault(key, row)
            if first is not row and not (row.removed or row.disabled_by):
                message = (
                    f"{row.id!r} provides {key} beside {first.id!r}, and may serve in its place"
                )
                yield finding(
                    "LOOSENED_GUARD", message, row.introduced, "check that it is as strict"
                )
        yield from _uncovered(manifest, outcome, row)
        yield from _left_to_environment(manifest, row)
        # dsh's own bundles build on each other, and its users can do nothing about that.
        found = (*_foreign_edits(row), *_overridden(row))
        yield from (d for d in found if not (d.origin and d.origin.layer in own))
        yield from _expressions(row)


def _expressions(row: Row) -> Iterator[Diagnostic]:
    for path, reference in find_references(row.fields):
        if "$js" in reference:
            message = f"{row.id}.{format_path(path)} runs {spell(reference, 200)}"
            hint = "dsh evaluates it at boot, with the full rights of its process"
            yield Diagnostic("JS_EXPRESSION", message, row.get(path)[1], hint, severity="note")


def _foreign_edits(row: Row) -> Iterator[Diagnostic]:
    hint = "check that you expect this of the bundle; the profile's patch can undo it"
    inserted = row.edits[0].origin
    for edit in row.edits:
        if edit.op == "insert":
            inserted, group = edit.origin, row.parent or row
            owner, what = (
                group.introduced if row.parent else inserted,
                f"adds {row.id!r} to {group.id!r}",
            )
        elif edit.op == "default" or (edit.op == "use" and edit.path != ("name",)):
            continue
        else:
            owner, what = inserted, f"applies {_said(edit)} to {row.id!r}"
        if edit.origin.layer.startswith("bundle:") and edit.origin.layer != owner.layer:
            message = f"{edit.origin.layer} {what}, which {owner.layer} introduced"
            yield finding(
                "BUNDLE_EDITS_ROW", message, edit.origin, hint, Related("introduced here", owner)
            )


def _said(edit: Edit) -> str:
    return edit.op if edit.value is MISSING else f"{edit.op} {spell(edit.value, 80)}"


def _loosened(row: Row, trusted: set[str] | None) -> Iterator[Diagnostic]:
    """tackroom knows what its own guards' keys mean. In a dsh profile, any change may loosen,
    unless it comes from one of dsh's own layers, which are `trusted`.
    """
    hint = "undo it, or accept the value by asserting it with `equals` in the policy"
    if trusted is not None:
        owner = row.introduced.layer
        edits = [
            (e.origin, f"changes it: {_said(e)}")
            for e in row.edits[1:]
            if e.origin.layer not in trusted
        ]
        own = [] if owner in trusted else [(row.introduced, "adds it")]
        found = iter([*own, *edits])
    else:
        found = _loosenings(row)
    for origin, what in found:
        yield finding(
            "LOOSENED_GUARD",
            f"{row.id!r} guards the agent, and {origin.layer} {what}",
            origin,
            hint,
        )


def _loosenings(row: Row) -> Iterator[tuple[Origin, str]]:
    if off := row.removed or row.disabled_by:
        yield off, "removes it" if row.removed else "disables it"
        return
    if row.fields.get("name") != row.edits[0].value.get("name"):
        yield row.get(("name",))[1], f"swaps its plugin for {row.plugin}"
    presets = [c for c in row.history(("config", "preset")) if c.value in _PRESETS]
    if presets and presets[-1].value == row.config.get("preset"):
        rank = _PRESETS.index(presets[-1].value)
        if rank == 2 or rank > min(_PRESETS.index(change.value) for change in presets):
            yield presets[-1].origin, f"widens the preset to {presets[-1].value}"
    for key in ("allow", "writable"):
        value, origin = row.get(("config", key))
        if value and value is not MISSING:
            yield origin, f"sets `{key}` to {spell(value, 80)}"
    for key in ("ask", "deny"):
        changes, now = row.history(("config", key)), plain(row.config.get(key, []))
        earlier = [name for c in changes if isinstance(c.value, list) for name in c.value]
        if lost := [name for name in earlier if name not in now]:
            last = [change for change in changes if change.op != "default"][-1]
            yield last.origin, f"takes {spell(lost, 80)} out of `{key}`"


def approval_of(outcome: Outcome, row: Row) -> Row | None:
    """The approval row that a tool row's calls pass, if any."""
    for registry in outcome.bindings.get(row.id, {}).get("tools", ()):
        for name in outcome.bindings.get(registry, {}).get("approval", ()):
            return outcome.rows[name]
    return None


def _uncovered(manifest: Manifest, outcome: Outcome, row: Row) -> Iterator[Diagnostic]:
    declared, bound = declaration(manifest, row), outcome.bindings.get(row.id, {})
    if row.removed or row.disabled_by:
        return
    approval, names = approval_of(outcome, row), declared.get("tools", ())
    if approval and (around := _RUNS_COMMANDS & set(names)):
        held = [*_patterns(approval, "ask"), *_patterns(approval, "deny")]
        if _matches("bash", held) and (
            free := [n for n in sorted(around) if not _matches(n, held)]
        ):
            message = f"`bash` is held back, but {', '.join(free)} can start processes too"
            yield finding(
                "UNCOVERED_TOOL", message, row.introduced, f"list it beside bash in {approval.id!r}"
            )
    access = manifest.rows[row.id].access if row.id in manifest.rows else ()
    if not access or not (names or "tools" in bound):
        return
    reach = f"reaches {', '.join(access)} outside the sandbox"
    if not approval:
        message = f"{row.id!r} {reach}, and no approval row covers its tools"
        yield finding("UNCOVERED_TOOL", message, row.introduced, "enable the `approval` row")
        return
    # A row that lists no tools, such as an MCP server's, names them only once it runs.
    unknown = [
        p
        for p in _patterns(approval, "allow")
        if not names and (p.startswith(("*", "mcp")) or p == row.id)
    ]
    if (
        allowed := [name for name in names if _matches(name, _patterns(approval, "allow"))]
        + unknown
    ):
        message = f"{row.id!r} {reach}, and {', '.join(allowed)} needs no approval"
        related = Related("allowed here", approval.get(("config", "allow"))[1])
        yield finding(
            "UNCOVERED_TOOL", message, row.introduced, "take it out of `allow` to be asked", related
        )


def _patterns(approval: Row, key: str) -> list[str]:
    listed = approval.config.get(key)
    return [item for item in listed if isinstance(item, str)] if isinstance(listed, list) else []


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _left_to_environment(manifest: Manifest, row: Row) -> Iterator[Diagnostic]:
    if row.removed or row.fields.get("disabled") is True or not is_sensitive(manifest, row):
        return
    for path, reference in find_references(row.fields):
        field = format_path(path)
        matters = is_guard(manifest, row) or _SECURITY_KEY.search(field)
        if (
            matters
            and ("$env" in reference or "$js" in reference)
            and not names_credential(path[-1])
        ):
            message = f"{row.id}.{field} is {spell(reference, 80)}, and can change at any start"
            yield finding(
                "SECURITY_FROM_ENVIRONMENT", message, row.get(path)[1], "write the value itself"
            )


def _overridden(row: Row) -> Iterator[Diagnostic]:
    for edit in row.edits:
        if edit.op in ("insert", "remove", "default") or row.removed or edit.value == {}:
            continue
        written = list(leaves(edit.value, edit.path, edit.origin))
        if not any(_stands(row, edit, *leaf) for leaf in written):
            later = [change for change in row.history(written[0][0]) if change.op != "default"]
            winner = later[-1].origin if later else row.edits[-1].origin
            fields = ", ".join(touched(edit))
            lost = f"{edit.origin.layer} sets {fields} of {row.id!r} to no effect"
            message = f"{lost}: {winner.layer} overrides it all"
            yield finding(
                "OVERRIDDEN_PATCH",
                message,
                edit.origin,
                "delete one of the two",
                Related("this wins", winner),
            )


def _stands(row: Row, edit: Edit, path: FieldPath, value: Any, origin: Origin) -> bool:
    final, at = row.get(path)
    if final is MISSING or any(e.op == "default" and e.origin is at for e in row.edits):
        return value is MISSING or (value is None and edit.op in ("merge", "bind"))
    if isinstance(value, Seq) and isinstance(final, Seq) and value:
        return any(item is value.at[0] or item is value.at[-1] for item in final.at) and (
            at is origin or any(e.op == "append" for e in row.edits)
        )
    return at is origin or value == {}
