"""`history`, `pin`, `rollback` and `gc`."""

import contextlib
import re
import time

import click

from tackroom.runtime.errors import TackroomError
from tackroom.runtime.manifest.model import Manifest
from tackroom.runtime.values import JsonObject, short

from ..diagnostics import DiagnosticError
from ..locking.document import outcome_of
from ..locking.garbage import discard, garbage, size_of
from ..locking.history import History, locked_home
from ..locking.locked import lock_as_text, read_pins
from ..locking.rollback import Rollback
from ..locking.targets import pin_path
from ..origins import plain
from ..reading.text import nearby
from ..reports.diff import Side, compare, diff_text
from ..reports.text import count, paint, table
from ..shipping.archive import pack
from ..sources.files import write_atomically
from ..sources.inputs import Inputs
from ..sources.places import LOCK, default_home
from .lock import current_snapshot
from .options import Chosen, chooses, example
from .output import note, show, show_json, tell


@click.command(epilog=example("tackroom history"))
@chooses(layers=False, formats=("text", "json"))
def history(chosen: Chosen) -> None:
    """List the profile's generations, oldest first, and its pins."""
    root = chosen.folder()
    present = lock_as_text((root / LOCK).read_bytes()) if (root / LOCK).is_file() else None
    pins = {
        name.removesuffix(".tar.zst"): snapshot.manifest.digest
        for name, snapshot in read_pins(root)
    }
    generations = History(root, chosen.home).generations()
    current = max((g.number for g in generations if lock_as_text(g.lock) == present), default=None)
    listed: list[JsonObject] = []
    before = None
    for generation in generations:
        manifest = generation.manifest
        listed.append(
            {
                "generation": generation.number,
                "digest": manifest and manifest.digest,
                "version": manifest and manifest.document["version"],
                "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(generation.time)),
                "note": generation.note,
                "changes": [d.subject for d in compare(_side(before), _side(manifest))]
                if before and manifest
                else [],
                "pins": [
                    name for name, digest in pins.items() if manifest and digest == manifest.digest
                ],
                "current": generation.number == current,
            }
        )
        before = manifest or before
    if chosen.form == "json":
        show_json(listed)
        return
    lines = [_line(entry) for entry in listed]
    shown = {name for entry in listed for name in entry["pins"]}
    lines += [
        ["  -", short(digest), "", paint(name, "note"), "only in pins/"]
        for name, digest in pins.items()
        if name not in shown
    ]
    if lines:
        show(table(lines, ("  GEN", "DIGEST", "TIME (UTC)", "PINS", "WHAT")))
    else:
        note("there is no generation yet: each `tackroom lock` that changes something records one")


def _line(entry: JsonObject) -> list[str]:
    changes = entry["changes"]
    what = ", ".join(changes[:3]) + (f" and {len(changes) - 3} more" if len(changes) > 3 else "")
    return [
        paint(
            f"{'*' if entry['current'] else ' '} {entry['generation']}",
            "good" if entry["current"] else "",
        ),
        short(entry["digest"] or "-"),
        entry["time"][:16].replace("T", " "),
        paint(", ".join(entry["pins"]), "note"),
        paint(entry["note"] + (f": {what}" if what else "")),
    ]


def _side(manifest: Manifest) -> Side:
    return Side(manifest, outcome_of(manifest))


@click.command(epilog=example("tackroom pin v1", "git add pins"))
@chooses()
@click.argument("name")
@click.option("--force", is_flag=True, help="Move a pin that exists.")
def pin(chosen: Chosen, name: str, force: bool) -> None:
    """Keep the current state as pins/NAME.tar.zst, to be committed."""
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII) or name.isdecimal() or name == "lock":
        hint = "use letters, digits, `.`, `-` and `_`, such as v1; numbers and `lock` are taken"
        raise TackroomError("INVALID_VALUE", f"{name!r} cannot name a pin", hint)
    snapshot = current_snapshot(chosen)
    path, data = pin_path(chosen.folder(), name), pack(snapshot)
    if path.exists() and path.read_bytes() != data and not force:
        hint = "choose another name, or move it with --force"
        raise TackroomError("ALREADY_EXISTS", f"{nearby(path)} holds another state", hint)
    write_atomically(path, data)
    tell("Pinned", f"{short(snapshot.manifest.digest)} as {nearby(path)}; commit that file")


@click.command(
    epilog=example(
        "tackroom rollback",
        "tackroom rollback v1 --with-bundles",
        "tackroom rollback git:HEAD~1 --dry-run",
    )
)
@chooses(layers=False, formats=("text", "json"))
@click.argument("target", required=False)
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option("--with-bundles", is_flag=True, help="Restore local bundles and !path files too.")
def rollback(chosen: Chosen, target: str | None, dry_run: bool, with_bundles: bool) -> None:
    """Restore an earlier lock, with profile.yml and patch.yml.

    TARGET is a generation, a digest prefix, a pin, an archive or git:REV; by default, the previous
    generation. The present state is saved first, so a second rollback undoes the first.
    """
    root = chosen.folder()
    with locked_home(chosen.home):
        plan = Rollback(History(root, chosen.home), target, with_bundles=with_bundles)
        notes = [*plan.leftovers(), *_outside(plan, chosen)]
        saved = plan.perform() if plan.files and not dry_run else None
    changes = []
    if plan.before and plan.after:
        old = _side(plan.before)._replace(contents=plan.present.contents)
        changes = compare(old, _side(plan.after)._replace(contents=plan.target.contents))
    if chosen.form == "json":
        outcome = {
            "target": plan.label,
            "digest": plan.after and plan.after.digest,
            "dry_run": dry_run,
        }
        show_json(
            {
                **outcome,
                "files": list(plan.files),
                "notes": notes,
                "changes": [c.to_json() for c in changes],
            }
        )
        return
    show(diff_text(changes))
    files = ", ".join(plan.files)
    if saved:
        tell(
            "Restored",
            f"{plan.label}: {files}. `tackroom rollback` returns to generation {saved.number}",
        )
    elif files:
        tell("Would restore", f"{plan.label}: {files}")
    else:
        tell("Already at", plan.label)
    for line in notes:
        note(line)


def _outside(plan: Rollback, chosen: Chosen) -> list[str]:
    """What a rollback does not reach: the home's patch, and a dsh profile's packages."""
    if not plan.after:
        return []
    notes, inputs = [], Inputs(None, chosen.options)
    if "dsh" in plan.after.document:
        notes.append(f"now reinstall its packages: run `pnpm install` in {nearby(chosen.folder())}")
        with contextlib.suppress(TackroomError, DiagnosticError):
            inputs = chosen.attempt().inputs
    else:
        inputs.add_home_layer()
    present = [plain(layer.entries) for layer in inputs.layers if layer.name == "home"]
    locked = [kept["entries"] for kept in plan.after.document["layers"] if kept["name"] == "home"]
    if present != locked:
        effect = "it is left alone, and applies to every run but `run --locked`"
        notes.append(f"the home's patch differs from the restored lock's; {effect}")
    return notes


@click.command(epilog=example("tackroom gc --keep 10"))
@click.option(
    "--keep",
    metavar="N",
    type=click.IntRange(1),
    help="Keep only each profile's last N generations.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and free nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def gc(keep: int | None, dry_run: bool, as_json: bool) -> None:
    """Free stored content that no kept generation needs. Pins and sessions stay."""
    home = default_home()
    with locked_home(home):
        sizes = {path: size_of(path) for path in garbage(home, keep)}
        for path in sizes if not dry_run else ():
            discard(path)
    generations, contents = (
        sum(path.is_relative_to(home / part) for path in sizes) for part in ("history", "store")
    )
    if as_json:
        show_json({"generations": generations, "contents": contents, "bytes": sum(sizes.values())})
    else:
        what = f"{count(generations, 'generation')} and {count(contents, 'stored folder')}"
        tell("Would free" if dry_run else "Freed", f"{sum(sizes.values()) / 1024:,.0f} KiB: {what}")
