"""`test`."""

import difflib
import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from tackroom.runtime.errors import TackroomError

from ...diagnostics import suggest
from ...reports.text import paint
from ...sources.files import write_atomically
from ..host import host
from ..options import Chosen, chooses, example
from ..output import note, show, show_json
from .scenario import Recording, manifest_snapshot, read_scenarios, record

_MANIFEST = "_manifest"


@click.command(epilog=example("tackroom test --update", "tackroom test"))
@chooses(formats=("text", "json"))
@click.option("--update", is_flag=True, help="Accept what happens now as the snapshots.")
@click.argument("names", metavar="[SCENARIO]...", nargs=-1)
def test(chosen: Chosen, update: bool, names: tuple[str, ...]) -> None:
    """Run scripted scenarios, and compare with their snapshots.

    Scenarios are tests/*.yml, and snapshots are in tests/__snapshots__. It needs no key, and
    leaves out the home's patch.
    """
    root = chosen.folder()
    distribution, scenarios = chosen.compile(use_home=False).distribution, read_scenarios(root)
    for name in names:
        if name not in scenarios:
            raise TackroomError(
                "UNKNOWN_SCENARIO", f"there is no tests/{name}.yml", suggest(name, scenarios)
            )
    recordings = {_MANIFEST: Recording(manifest_snapshot(distribution.manifest), [])}
    for name in names or scenarios:
        recordings[name] = host(functools.partial(record, distribution, scenarios[name]))
    folder = root / "tests" / "__snapshots__"
    outcomes = {name: _judge(folder / f"{name}.txt", r, update) for name, r in recordings.items()}
    for stale in sorted(folder.glob("*.txt")) if not names else ():
        if stale.stem not in recordings:
            note(f"{stale.name} belongs to no scenario, and can be deleted")
    if chosen.form == "json":
        show_json([{"name": n, "status": s, "details": d} for n, (s, d) in outcomes.items()])
    else:
        show(_lines(outcomes))
    sys.exit(1 if any(status == "failed" for status, _ in outcomes.values()) else 0)


def _judge(path: Path, recording: Recording, update: bool) -> tuple[str, list[str]]:
    if recording.faults:
        return "failed", [
            *recording.faults,
            "if an error is intended, list its code under `errors`",
        ]
    stored = path.read_text(encoding="utf-8-sig") if path.is_file() else None
    if stored == recording.text:
        return "passed", []
    lines = [(stored or "").split("\n"), recording.text.split("\n")]
    changes = list(difflib.unified_diff(lines[0], lines[1], "snapshot", "now", lineterm="", n=2))
    if update:
        write_atomically(path, recording.text.encode())
        return ("updated", changes) if stored else ("written", [])
    if stored is None:
        return "failed", ["there is no snapshot yet: run `tackroom test --update`, and read it"]
    return "failed", [*changes, "if that is intended, run `tackroom test --update`"]


def _lines(outcomes: dict[str, tuple[str, list[str]]]) -> Iterator[str]:
    for name, (status, details) in outcomes.items():
        style = {"failed": "error", "passed": "good"}.get(status, "note")
        yield f"{paint(status.ljust(7), style)} {paint(name.removeprefix('_'))}"
        for line in details:
            yield "  " + paint(line, {"+": "added", "-": "removed"}.get(line[:1], ""))
