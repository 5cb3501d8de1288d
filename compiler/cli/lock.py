"""`lock`."""

import sys

import click

from tackroom.runtime.values import short

from ..project import Drift
from ..reading.text import nearby
from ..reports.text import count
from . import many
from .options import Chosen, chooses, example
from .output import note, report, report_as, show_changes, tell


@click.command(epilog=example("tackroom lock", "tackroom lock --check --all --format github"))
@chooses(formats=("text", "json", "github", "sarif"), many=many.lock)
@click.option("--check", is_flag=True, help="Write nothing, and fail if the lock would change.")
@click.option(
    "--upgrade",
    metavar="[NAME]",
    is_flag=False,
    flag_value="*",
    multiple=True,
    help="Move the pin of one bundle, ancestor, policy or package, or of all.",
)
@click.option("--probe", is_flag=True, help="Boot the profile, and record its tools' definitions.")
@click.option("--drop-policy", is_flag=True, help="Forget the --policy files that the lock holds.")
@click.option("--downgrade", is_flag=True, help="Write over the lock of a later tackroom.")
def lock(chosen: Chosen, check: bool, probe: bool) -> None:
    """Write tackroom.lock, or check that it is current."""
    project = many.probe_of(chosen.project) if probe else chosen.project
    drift = project.drift() if check else project.lock()
    problems = drift.problems if check else ()
    if chosen.form == "text":
        show_changes(drift.differences)
        if problems:
            report(problems[:1])
        else:
            _tell_state(drift, check)
    else:
        report_as(
            chosen.form,
            [*drift.compiled.diagnostics, *problems],
            nearby(drift.path),
            changed=drift.changed,
            digest=drift.compiled.lock.digest,
            changes=[difference.to_json() for difference in drift.differences],
        )
    sys.exit(1 if problems else 0)


def _tell_state(drift: Drift, check: bool) -> None:
    if not check:
        for line in drift.notes():
            note(line)
    locked = drift.compiled.lock
    sizes = f"{count(len(locked.rows), 'row')}, {count(len(locked.bundles), 'bundle')}"
    state = f"{locked.name} {locked.version} ({sizes}) at {short(locked.digest)}"
    tell("Locked" if drift.changed else "Up to date:", state)
