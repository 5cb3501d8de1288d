"""`lock`, and the check that a lock is current."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject, short

from ..compile import Compiled, compile_inputs
from ..diagnostics import Diagnostic, suggest
from ..locking.document import lock_text, outcome_of
from ..locking.locked import Finder, Snapshot, lock_as_text, read_manifest
from ..origins import Origin, Source
from ..passes import credentials
from ..passes.rows import changing_layers
from ..reading.patch import is_late
from ..reading.text import nearby
from ..reports.text import count, spell
from ..sources.files import write_atomically
from ..sources.folder import read_folder
from ..sources.places import LOCK
from .options import Chosen, chooses, example
from .output import note, report, report_as, show, tell

if TYPE_CHECKING:
    from ..reports.diff import Difference

_NO_HOME = "leave the home out with --no-home, or with `lock_home: false` in profile.yml"


@click.command(epilog=example("tackroom lock", "tackroom lock --check --format github"))
@chooses(formats=("text", "json", "github", "sarif"))
@click.option("--check", is_flag=True, help="Write nothing, and fail if the lock would change.")
@click.option(
    "--upgrade",
    metavar="[BUNDLE]",
    is_flag=False,
    flag_value="*",
    multiple=True,
    help="Move the pin of one git or url bundle, or of all.",
)
def lock(chosen: Chosen, check: bool, upgrade: tuple[str, ...]) -> None:
    """Write tackroom.lock, or check that it is current."""
    path = chosen.folder() / LOCK
    compiled = compile_for_lock(chosen, upgrade=upgrade)
    for name in upgrade:
        if name != "*" and name not in compiled.inputs.bundles:
            hint = suggest(name, compiled.inputs.bundles)
            raise TackroomError("UNKNOWN_BUNDLE", f"the profile has no bundle {name!r}", hint)
    manifest, text = compiled.manifest, lock_text(compiled.manifest)
    old = lock_as_text(path.read_bytes()) if path.is_file() else None
    if old and '"format": 1,' not in old[:40]:
        _refuse_newer(old)
    changed = text != old
    differences, drift = _drift(old, path, compiled) if changed else ([], [])
    if not check:
        from ..locking.history import History

        History(path.parent, chosen.home).record_lock(
            Snapshot(text.encode(), compiled.inputs.sources, compiled.contents),
            lambda: write_atomically(path, text.encode()) if changed else None,
        )
    failed = check and changed
    if chosen.form == "text":
        _tell_outcome(compiled, differences, drift[:1] if failed else [], changed, check)
    else:
        found = [*compiled.diagnostics, *(drift if failed else ())]
        changes = [difference.to_json() for difference in differences]
        report_as(
            chosen.form,
            found,
            nearby(path),
            changed=changed,
            digest=manifest.digest,
            changes=changes,
        )
    sys.exit(1 if failed else 0)


def compile_for_lock(chosen: Chosen, **changes: Any) -> Compiled:
    return _fit_to_keep(chosen, chosen.attempt(for_lock=True, **changes))


def _fit_to_keep(chosen: Chosen, compiled: Compiled) -> Compiled:
    """Report, and exit on an error. For what is kept or shipped, a literal credential is one."""
    chosen.settle(
        [
            d._replace(severity="error") if d.code == credentials.CODE else d
            for d in compiled.diagnostics
        ]
    )
    return compiled


def current_snapshot(chosen: Chosen) -> Snapshot:
    """The profile's lock with its sources and content, or an error if it is out of date.

    Without layer flags, the home and CLI layers that the lock holds are taken as they are.
    """
    path = chosen.folder() / LOCK
    locked = read_manifest(path)
    has_home = any(layer["name"] == "home" for layer in locked.document["layers"])
    if chosen.has_layers or "dsh" in locked.document:
        compiled = compile_for_lock(chosen, use_home=has_home)
    else:
        from ..sources.snapshot import add_recorded

        inputs = read_folder(path.parent, chosen.options._replace(use_home=False))
        add_recorded(inputs, locked, Finder(path.parent, chosen.home).contents(locked))
        compiled = _fit_to_keep(chosen, compile_inputs(inputs))
    if compiled.manifest.digest != locked.digest:
        differences, drift = _drift(lock_text(locked), path, compiled)
        _tell_outcome(compiled, differences, drift[:1], changed=True, check=True)
        sys.exit(1)
    return Snapshot(
        lock_text(compiled.manifest).encode(), compiled.inputs.sources, compiled.contents
    )


def _refuse_newer(text: str) -> None:
    """Whatever else is wrong with a lock, `lock` mends. A newer format it must not overwrite."""
    try:
        Manifest.parse(text)
    except TackroomError as error:
        if error.code == "UNSUPPORTED_FORMAT":
            raise


def _drift(
    old: str | None, path: Path, compiled: Compiled
) -> tuple[list["Difference"], list[Diagnostic]]:
    """What differs, and the same as diagnostics: one for the lock, then one for each change."""
    from ..reports.diff import Side, compare

    at_lock = Origin(Source("lock", LOCK, path=nearby(path)))
    if old is None:
        return [], [Diagnostic("NO_LOCK", "there is no lock yet", at_lock, "run `tackroom lock`")]
    try:
        before = Manifest.parse(old, LOCK)
    except TackroomError as error:
        return [], [
            Diagnostic(error.code, error.message, at_lock, "run `tackroom lock` to mend it")
        ]
    stored = Finder(path.parent, compiled.inputs.options.home).contents(before)
    now = Side(compiled.manifest, compiled.outcome, compiled.contents)
    differences = compare(Side(before, outcome_of(before), stored), now)
    why = count(len(differences), "change") if differences else "its layout was edited"
    hint = "; or ".join([*_other_causes(before, compiled.manifest), "run `tackroom lock`"])
    drift = [Diagnostic("LOCK_DRIFT", f"the lock is out of date: {why}", at_lock, hint)]
    for difference in differences:
        origin = difference.origin if difference.origin and difference.origin.line else at_lock
        layer = f" (by {difference.origin.layer})" if difference.origin else ""
        message = f"{difference.kind} {difference.subject}: {difference.summary}{layer}"
        drift.append(Diagnostic("LOCK_DRIFT", message, origin, hint))
    return differences, drift


def _other_causes(before: Manifest, after: Manifest) -> Iterator[str]:
    """Reasons for drift that lie outside the repository."""

    def layers(manifest: Manifest, prefix: str) -> list[JsonObject]:
        return [layer for layer in manifest.document["layers"] if layer["name"].startswith(prefix)]

    if layers(before, "home") != layers(after, "home"):
        whose = (
            "the lock holds another home patch"
            if layers(before, "home")
            else "your home patch is not in the lock"
        )
        yield f"{whose}: {_NO_HOME}"
    if layers(before, "cli:") != layers(after, "cli:"):
        flags = " ".join(map(_flag, layers(before, "cli:")))
        yield f"the lock was made with {flags or 'no --patch or --set'}: use the same flags"
    if (files := before.document["policy"]["files"]) != after.document["policy"]["files"]:
        flags = " ".join(f"--policy {shlex.quote(name)}" for name in files)
        yield f"the lock was made with {flags or 'no --policy'}: use the same flags"


def _flag(layer: JsonObject) -> str:
    if layer["file"] != "--set":
        return f"--patch {shlex.quote(layer['file'])}"
    entry = dict(layer["entries"][0])
    row, (field, value) = entry.pop("id"), entry.popitem()
    if field == "set":
        field, value = value["path"], value["value"]
    return f"--set {shlex.quote(f'{row}.{field}={spell(value)}')}"


def _tell_outcome(
    compiled: Compiled,
    differences: list["Difference"],
    drift: list[Diagnostic],
    changed: bool,
    check: bool,
) -> None:
    if differences:
        from ..reports.diff import diff_text

        show(diff_text(differences))
    if drift:
        report(drift)
        return
    rows = (*compiled.outcome.rows.values(), *compiled.outcome.removed.values())
    touched: dict[str, list[str]] = {}
    for row in rows if not check else ():
        for layer in {origin.layer: None for origin in (row.introduced, *changing_layers(row))}:
            if is_late(layer):
                touched.setdefault(layer, []).append(row.id)
    for layer, names in sorted(touched.items(), key=lambda item: item[0] != "home"):
        advice = _NO_HOME if layer == "home" else "`lock --check` will need the same flag"
        note(f"the lock holds the layer {layer}, which changes {', '.join(names[:10])}; {advice}")
    manifest = compiled.manifest
    sizes = f"{count(len(compiled.outcome.rows), 'row')}, {count(len(manifest.bundles), 'bundle')}"
    state = f"{manifest.name} {manifest.document['version']} ({sizes}) at {short(manifest.digest)}"
    tell("Locked" if changed else "Up to date:", state)
