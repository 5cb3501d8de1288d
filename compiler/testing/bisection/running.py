"""Tries both targets, and then the mixtures that the search asks about."""

from collections.abc import Sequence
from typing import NamedTuple

from tackroom.runtime import TackroomError

from ...model.diagnostics import CompileError
from ...project import Project
from ...reports.diff import Difference
from ...reports.text import count
from ...sources.options import Listener
from ..evaluation.running import Effort
from ..scenarios import choose, read_scenarios
from ..targets import compile_targets, spoken
from .changes import Change, find_changes
from .judges import VARIABLE, Commanded, Judge, Live, Scripted, Showing
from .mixtures import Mixer
from .search import Search


class Bisection(NamedTuple):
    """A trial tries one mixture, in one or more `runs`. `details` say how the culprits fail.

    `untold` counts the trials that told nothing. With any, a culprit may be innocent.
    """

    culprits: Sequence[Difference]
    changes: int
    trials: int
    runs: int
    untold: int
    details: Sequence[str]


def scenario_judge(project: Project, name: str, effort: Effort, *, is_live: bool) -> Judge:
    [scenario] = choose(read_scenarios(project.root), [name])
    if is_live or scenario.replies is None:
        return Live(project, scenario, effort)
    return Scripted(project, scenario)


async def find_culprits(project: Project, good: str, bad: str, judge: Judge) -> Bisection:
    old, new = compile_targets(project, [good, bad])
    good, bad, changes = spoken(good), spoken(bad), find_changes(old, new)
    if not changes:
        message = f"{good} and {bad} have the same rows, files, bundles and policy"
        raise TackroomError("NOTHING_TO_BISECT", message, "give an earlier GOOD")
    listener = project.options.listener
    listener.progress("Bisecting", f"{count(len(changes), 'change')} from {good} to {bad}")
    trials = _Trials(Mixer(old, new, changes, project.root), judge, listener)
    await trials.try_ends(good, bad, frozenset(changes))
    found = await Search(trials.compiles, trials.fails).culprits(list(changes))
    return Bisection(
        [difference for change in found for difference in changes[change]],
        len(changes),
        len(trials.shown),
        len(trials.shown) * judge.runs,
        sum(trials.verdict(showing) is None for showing in trials.shown.values()),
        (await trials.showing(frozenset(found))).details,
    )


class _Trials:
    """Compiles and tries each mixture once. One fails if it did no better than halfway."""

    def __init__(self, mixer: Mixer, judge: Judge, listener: Listener) -> None:
        self._mixer, self._judge, self._listener = mixer, judge, listener
        self._compiles: dict[frozenset[Change], bool] = {}
        self.shown: dict[frozenset[Change], Showing] = {}
        self._halfway, self._is_bad_broken = 0.0, False

    async def try_ends(self, good: str, bad: str, everything: frozenset[Change]) -> None:
        """Raise unless the good target does better than the bad one."""
        for end in (frozenset[Change](), everything):
            if not (mixture := self._mixer.mix(end)).ok:
                raise CompileError(mixture.diagnostics)
        hint = "give a GOOD that passes, and a BAD that fails"
        if isinstance(self._judge, Commanded):
            hint += f'; the command must look at the mixture, as with `-p "${VARIABLE}"`'
        elif isinstance(self._judge, Live):
            hint += "; if it fails only at times, raise --runs"
        else:
            hint += "; a script does not heed the prompt, and --live asks the real model"
        best = await self.showing(frozenset(), good)
        if not best.rate:
            trouble = "cannot be judged" if best.rate is None else "fails too"
            raise _refusal(f"{good} {trouble}", best, hint)
        worst = await self.showing(everything, bad)
        if worst.rate is None:
            raise _refusal(f"{bad} cannot be judged", worst, hint)
        if worst.rate >= best.rate:
            raise _refusal(f"{bad} does no worse than {good}", worst, hint)
        self._halfway, self._is_bad_broken = (best.rate + worst.rate) / 2, worst.is_broken

    def compiles(self, chosen: frozenset[Change]) -> bool:
        if chosen not in self._compiles:
            self._compiles[chosen] = self._mixer.mix(chosen).ok
        return self._compiles[chosen]

    async def fails(self, chosen: frozenset[Change]) -> bool | None:
        return self.verdict(await self.showing(chosen)) if self.compiles(chosen) else None

    def verdict(self, showing: Showing) -> bool | None:
        """A mixture that does not boot tells nothing, unless that is what is looked for."""
        if showing.rate is None or (showing.is_broken and not self._is_bad_broken):
            return None
        return showing.rate <= self._halfway

    async def showing(self, chosen: frozenset[Change], title: str = "") -> Showing:
        if chosen not in self.shown:
            self.shown[chosen] = showing = await self._judge(self._mixer.mix(chosen))
            tried = f"of {title}" if title else f"with {count(len(chosen), 'change')}"
            self._listener.progress(f"Trial {len(self.shown)}", f"{tried}: {_outcome(showing)}")
        return self.shown[chosen]


def _outcome(showing: Showing) -> str:
    if showing.rate is None or showing.is_broken:
        return f"could not be judged ({''.join(showing.details[:1])})"
    if 0 < showing.rate < 1:
        return f"passed {showing.rate:.0%} of its runs"
    return "passed" if showing.rate else "failed"


def _refusal(message: str, showing: Showing, hint: str) -> TackroomError:
    why = "; ".join(line.strip() for line in showing.details)
    return TackroomError("NOTHING_TO_BISECT", f"{message}: {why}" if why else message, hint)
