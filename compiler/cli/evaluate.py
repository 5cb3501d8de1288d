"""`eval`."""

import json
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from ..model.diagnostics import Diagnostic
from ..testing.evaluation import views
from ..testing.evaluation.document import merge, to_json
from ..testing.evaluation.page import as_page
from ..testing.evaluation.results import Evaluation, Price, Shard
from ..testing.evaluation.running import Effort, evaluate
from .host import host
from .options import Chosen, chooses, example
from .output import note, report, show_or_write

JOBS = click.option(
    "--jobs", type=click.IntRange(1, 1024), default=4, help="Runs at a time.  [default: 4]"
)
TIMEOUT = click.option(
    "--timeout",
    type=click.IntRange(min=1),
    default=900,
    metavar="SECONDS",
    help="Fail a run whose agent takes longer.  [default: 900]",
)


def _rate(ctx: click.Context, param: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    rate = _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= rate <= 1:
        raise click.BadParameter("give a rate from 0 to 1, as 0.8, or a percentage, as 80%")
    return rate


def _shard(ctx: click.Context, param: click.Parameter, text: str | None) -> Shard:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text or "1/1")
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise click.BadParameter("give I/N with I from 1 to N, as 2/4")
    return Shard(int(found[1]), int(found[2]))


def _prices(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Price]:
    prices = {}
    for text in texts:
        model, _, listed = text.rpartition("=")
        numbers = [_number(each) for each in listed.split(",")]
        if (
            not model
            or len(numbers) not in (2, 3, 4)
            or not all(0 <= n < math.inf for n in numbers)
        ):
            raise click.BadParameter("give MODEL=IN,OUT for a million tokens, as my-model=0.3,1.2")
        prices[model] = Price(*numbers, *[numbers[0]] * (4 - len(numbers)))
    return prices


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


@click.command(
    epilog=example(
        "tackroom eval git:origin/main . --runs 10 --fail-on-regression",
        "tackroom eval --shard 1/4 --json -o part-1.json",
        "tackroom eval --merge part-*.json --format html -o eval.html",
    )
)
@chooses(formats=("table", "json", "markdown", "junit", "html"))
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@click.option("--scenario", "names", metavar="NAME", multiple=True, help="Run only this scenario.")
@click.option(
    "--runs",
    type=click.IntRange(min=1),
    default=5,
    help="Trials of each scenario on each target.  [default: 5]",
)
@JOBS
@TIMEOUT
@click.option("--shard", metavar="I/N", callback=_shard, help="Run one part of N.")
@click.option("--merge", "merges", is_flag=True, help="Run nothing: report on these JSON files.")
@click.option("--fresh", is_flag=True, help="Do not resume an interrupted evaluation.")
@click.option(
    "--price",
    "prices",
    metavar="MODEL=IN,OUT",
    multiple=True,
    callback=_prices,
    help="The price of a million tokens. Those of cache reads and writes may follow.",
)
@click.option("--fail-under", metavar="RATE", callback=_rate, help="Fail below this pass rate.")
@click.option("--fail-on-regression", is_flag=True, help="Fail if one is worse than the first.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path, dir_okay=False), help="Write to a file."
)
def eval(
    chosen: Chosen,
    targets: tuple[str, ...],
    names: tuple[str, ...],
    runs: int,
    jobs: int,
    timeout: int,
    shard: Shard,
    merges: bool,
    fresh: bool,
    prices: dict[str, Price],
    fail_under: float | None,
    fail_on_regression: bool,
    output: Path | None,
) -> None:
    """Run scenarios against the real model, and compare pass rates.

    A TARGET is what `diff` takes, or `.` for the working tree, which is the default. Each is
    compared with the first. The scenarios are tests/*.yml, as they are now.
    """
    if shard.of > 1 and (fail_under is not None or fail_on_regression):
        raise click.UsageError("a shard is too little to judge: give the gates to --merge")
    if merges:
        if not targets or names or shard.of > 1 or chosen.options.has_layers:
            raise click.UsageError(
                "--merge takes the parts' files, and nothing that chooses trials"
            )
        evaluation = merge([Path(name) for name in targets])
        _check_usage(len(evaluation.targets), fail_on_regression, output)
    else:
        _check_usage(len(targets), fail_on_regression, output)
        project, effort = chosen.project, Effort(runs, jobs, timeout)
        evaluation = host(
            lambda: evaluate(project, targets or ["."], names, effort, shard, fresh=fresh)
        )
    evaluation = evaluation._replace(prices={**evaluation.prices, **prices})
    show_or_write(_formatted(evaluation, chosen.form), output)
    if unpriced := evaluation.unpriced():
        note(f"some costs are left out, for lack of a --price for {', '.join(unpriced)}")
    objections = evaluation.objections(fail_under, fail_on_regression)
    report(problems := [Diagnostic("EVAL_FAILED", objection) for objection in objections])
    sys.exit(1 if problems else 0)


def _check_usage(targets: int, fail_on_regression: bool, output: Path | None) -> None:
    """Refuse now what would otherwise fail once the trials are paid for."""
    if fail_on_regression and targets < 2:
        raise click.UsageError("--fail-on-regression needs a baseline, as in `eval git:main .`")
    folder = next((each for each in output.parents if each.exists()), None) if output else None
    if folder and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise click.UsageError(f"-o cannot write in {folder}")


def _formatted(evaluation: Evaluation, form: str) -> Iterator[str]:
    match form:
        case "json":
            yield json.dumps(to_json(evaluation), indent=2)
        case "markdown":
            yield from views.as_markdown(evaluation)
        case "junit":
            yield views.as_junit(evaluation)
        case "html":
            yield as_page(evaluation)
        case _:
            yield from views.as_text(evaluation)
