"""Runs an evaluation's trials, several at a time."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from tackroom.runtime import TackroomError, finish

from ...project import Project
from ...reports.text import count, some
from ...sources.options import Listener
from ..scenarios import GREETING, choose, read_scenarios
from ..targets import compile_targets
from .journal import Journal, open_journal
from .results import Evaluation, Plan, Shard, Slot, Target
from .trials import run_trial

T = TypeVar("T")
_REPORT_SECONDS = 10


class Effort(NamedTuple):
    """How often a scenario runs, how many trials at a time, and how long an agent may take."""

    runs: int
    jobs: int
    seconds: float


async def evaluate(
    project: Project,
    targets: Sequence[str],
    names: Sequence[str],
    effort: Effort,
    shard: Shard,
    *,
    fresh: bool,
) -> Evaluation:
    """The scenarios are the project's own, as they are now, for every target."""
    scenarios = {each.name: each for each in choose(read_scenarios(project.root), names)}
    if GREETING in scenarios.values():
        hint = "write a tests/NAME.yml with `task` and `expect`"
        raise TackroomError("UNKNOWN_SCENARIO", "this profile has no scenario", hint)
    listener, states = project.options.listener, compile_targets(project, targets)
    if bare := [name for name, each in scenarios.items() if not each.has_expectations]:
        listener.note(f"without `expect`, any turn that ends well passes: {some(bare, 5)}")
    distributions = [compiled.distribution.situated(is_locked=True) for compiled in states]
    for distribution in distributions:
        project.elsewhere(distribution)  # Packages are installed once, and before any trial.
    plan = Plan(
        [Target(n, d.manifest.digest) for n, d in zip(targets, distributions, strict=True)],
        {name: scenario.digest for name, scenario in scenarios.items()},
        effort.runs,
        shard,
    )
    with open_journal(project.options.home, plan, effort.seconds, fresh=fresh) as journal:
        progress = _Progress(listener, journal, len(plan.slots))

        async def fill(slot: Slot) -> None:
            distribution, scenario = distributions[slot.target], scenarios[slot.scenario]
            journal.add(slot, await run_trial(project, distribution, scenario, effort.seconds))
            progress.show()

        try:
            await side_by_side(
                fill, [s for s in plan.slots if s not in journal.trials], effort.jobs
            )
        except asyncio.CancelledError:
            listener.note(f"stopped at {progress.summary()}; the same command resumes")
            raise
        finally:
            listener.status("")
        return Evaluation(plan, journal.trials)


async def side_by_side(work: Callable[[T], Awaitable[None]], items: Iterable[T], jobs: int) -> None:
    """If one raises, or this is cancelled, the others have ended before it returns."""
    waiting = iter(items)

    async def worker() -> None:
        for item in waiting:
            await work(item)

    workers = [asyncio.create_task(worker()) for _ in range(jobs)]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            if not task.cancelling():
                task.cancel()
        await finish(asyncio.wait(workers))


class _Progress:
    """A status for a terminal, and now and then a line for a log."""

    def __init__(self, listener: Listener, journal: Journal, total: int) -> None:
        self._listener, self._trials, self._total = listener, journal.trials, total
        self._reported = time.monotonic()
        if self._trials:
            listener.progress("Resuming", f"at {self.summary()}; --fresh starts again")
        else:
            listener.progress("Running", count(total, "trial"))

    def summary(self) -> str:
        seen = Counter(trial.status for trial in self._trials.values())
        counts = (
            f"{seen['passed']} passed, {seen['failed']} failed, {count(seen['error'], 'error')}"
        )
        return f"{len(self._trials)} of {count(self._total, 'trial')} ({counts})"

    def show(self) -> None:
        if time.monotonic() - self._reported >= _REPORT_SECONDS:
            self._reported = time.monotonic()
            self._listener.progress("Finished", self.summary())
        self._listener.status(self.summary())
