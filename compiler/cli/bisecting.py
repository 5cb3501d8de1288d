"""`bisect`."""

import click

from ..reports.text import count, paint
from ..testing.bisection.judges import Commanded, Judge
from ..testing.bisection.running import find_culprits, scenario_judge
from ..testing.evaluation.running import Effort
from .evaluate import JOBS, TIMEOUT
from .host import host
from .options import Chosen, chooses, example
from .output import note, show, show_changes, show_json, tell


@click.command(
    epilog=example(
        "tackroom bisect git:origin/main --scenario fix-test",
        "tackroom bisect v1 v2 --run './check.sh \"$TACKROOM_MIXTURE\"'",
    )
)
@chooses(formats=("text", "json"))
@click.argument("good")
@click.argument("bad", default=".")
@click.option("--scenario", metavar="NAME", help="The scenario that fails.")
@click.option(
    "--run",
    "command",
    metavar="COMMAND",
    help="Or a command that tries -p $TACKROOM_MIXTURE. 0 passes, and 125 cannot tell.",
)
@click.option("--live", is_flag=True, help="Ask the real model, though there is a script.")
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    help="Runs of each mixture.  [default: 3 with the real model, else 1]",
)
@JOBS
@TIMEOUT
def bisect(
    chosen: Chosen,
    good: str,
    bad: str,
    scenario: str | None,
    command: str | None,
    live: bool,
    runs: int | None,
    jobs: int,
    timeout: int,
) -> None:
    """Find the smallest set of changes that makes a scenario fail.

    GOOD and BAD are what `diff` takes. BAD is by default the working tree, which stays as it is.
    """
    judge: Judge
    if scenario and command is None:
        effort = Effort(runs or 3, jobs, timeout)
        judge = scenario_judge(chosen.project, scenario, effort, is_live=live)
    elif command and scenario is None and not live:
        judge = Commanded(command, runs or 1)
    else:
        raise click.UsageError("give either --scenario NAME, perhaps with --live, or --run COMMAND")
    if runs and judge.runs != runs:
        note("a script is played once; --live asks the real model, with --runs")
    found = host(lambda: find_culprits(chosen.project, good, bad, judge))
    if chosen.form == "json":
        show_json({**found._asdict(), "culprits": [each.to_json() for each in found.culprits]})
    else:
        effort_spent = f"{count(found.changes, 'change')}, in {count(found.trials, 'trial')}"
        tell("Found", f"{count(len(found.culprits), 'culprit')} among {effort_spent}")
        show_changes(found.culprits)
        show(paint(line, "dim") for line in found.details)
    if found.untold:
        note(f"{count(found.untold, 'trial')} told nothing, so a smaller set may fail too")
