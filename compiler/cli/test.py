"""`test`."""

import sys
from collections.abc import Iterator, Sequence

import click

from ..project import Workspace
from ..reports.text import paint
from ..testing.snapshots import Judgement, run_scenarios
from ..testing.workspaces import run_for_workspace, shared_judgements
from .host import host
from .many import show_report
from .options import Chosen, chooses, example
from .output import show, show_json


def _for_many(workspace: Workspace, form: str, *, update: bool, names: tuple[str, ...]) -> bool:
    results = run_for_workspace(workspace, names, host, update=update)
    if form == "json":
        show_json(results.to_json(lambda done: {"scenarios": [each._asdict() for each in done]}))
    else:
        for judgement, profiles in shared_judgements(results):
            title, *details = _lines([judgement])
            show([f"{title}  {paint('in ' + results.reach(profiles), 'dim')}", *details])
        show_report(results, "Tested")
    return not results.failed


@click.command(epilog=example("tackroom test --update", "tackroom test"))
@chooses(formats=("text", "json"), many=_for_many)
@click.option("--update", is_flag=True, help="Accept what happens now as the snapshots.")
@click.argument("names", metavar="[SCENARIO]...", nargs=-1)
def test(chosen: Chosen, update: bool, names: tuple[str, ...]) -> None:
    """Run scripted scenarios, and compare with their snapshots.

    Scenarios are tests/*.yml, and snapshots are in tests/__snapshots__. It needs no key, and
    leaves out the home's patch.
    """
    judgements = host(lambda: run_scenarios(chosen.project, names, update=update))
    if chosen.form == "json":
        show_json([judgement._asdict() for judgement in judgements])
    else:
        show(_lines(judgements))
    sys.exit(1 if any(judgement.status == "failed" for judgement in judgements) else 0)


def _lines(judgements: Sequence[Judgement]) -> Iterator[str]:
    for name, status, details in judgements:
        style = {"failed": "error", "passed": "good"}.get(status, "note")
        yield f"{paint(status.ljust(7), style)} {paint(name.removeprefix('_'))}"
        for line in details:
            yield "  " + paint(line, {"+": "added", "-": "removed"}.get(line[:1], ""))
