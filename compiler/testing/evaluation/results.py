"""An evaluation's plan and trials, their sums, and the gates that CI holds them to."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tackroom.runtime.kit.usage import context_tokens

from ...reports.text import some
from ..targets import spoken
from .statistics import Contrast, Score, contrast
from .trials import Trial


class Price(NamedTuple):
    """For a million tokens, in any one currency."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, usage: Mapping[str, int]) -> float:
        keys = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
        return sum(usage.get(key, 0) * each for key, each in zip(keys, self, strict=True)) / 1e6


class Target(NamedTuple):
    name: str
    digest: str


class Slot(NamedTuple):
    """A trial's place in the plan. `target` counts from 0, and `run` from 1."""

    target: int
    scenario: str
    run: int


class Shard(NamedTuple):
    number: int = 1
    of: int = 1


class Plan(NamedTuple):
    """`scenarios` has each one's digest by its name."""

    targets: Sequence[Target]
    scenarios: Mapping[str, str]
    runs: int
    shard: Shard = Shard()

    @property
    def slots(self) -> list[Slot]:
        """The targets take turns, in one shard, so that a provider's bad hour hits all alike."""
        rounds = [(name, run) for run in range(1, self.runs + 1) for name in self.scenarios]
        own = rounds[self.shard.number - 1 :: self.shard.of]
        return [Slot(index, *each) for each in own for index in range(len(self.targets))]


class Tally:
    """Sums over some trials. A `cost` is None unless every model that was used has a price."""

    def __init__(self, trials: Iterable[Trial], prices: Mapping[str, Price]) -> None:
        listed = list(trials)
        self.trials = len(listed)
        self.passed = sum(trial.status == "passed" for trial in listed)
        self.errors = sum(trial.status == "error" for trial in listed)
        self.failed = self.trials - self.passed - self.errors
        self.steps = sum(trial.steps for trial in listed)
        self.seconds = sum(trial.seconds for trial in listed)
        used = [pair for trial in listed for pair in trial.usage.items()]
        self.tokens = sum(context_tokens(usage) for _, usage in used)
        self.models = {model for model, _ in used}
        self.cost = None
        if self.models and self.models <= prices.keys():
            self.cost = sum(prices[model].of(usage) for model, usage in used)

    @property
    def score(self) -> Score | None:
        """Errors are left out. None if that leaves nothing."""
        judged = self.passed + self.failed
        return Score(self.passed, judged) if judged else None


class Comparison(NamedTuple):
    """A target against the first. It covers the scenarios that were judged on both."""

    target: int
    whole: Contrast
    scenarios: Mapping[str, Contrast]


class Evaluation(NamedTuple):
    plan: Plan
    trials: Mapping[Slot, Trial]
    prices: Mapping[str, Price] = {}

    def of(self, target: int, scenario: str | None = None) -> list[tuple[Slot, Trial]]:
        names = self.plan.scenarios if scenario is None else [scenario]
        runs = range(1, self.plan.runs + 1)
        slots = (Slot(target, *each) for each in itertools.product(names, runs))
        return [(slot, self.trials[slot]) for slot in slots if slot in self.trials]

    def tally(self, target: int, scenario: str | None = None) -> Tally:
        return Tally((trial for _, trial in self.of(target, scenario)), self.prices)

    def name(self, target: int) -> str:
        return spoken(self.plan.targets[target].name)

    @property
    def targets(self) -> range:
        return range(len(self.plan.targets))

    def comparisons(self) -> Iterator[Comparison]:
        for target in self.targets[1:]:
            pairs = {}
            for name in self.plan.scenarios:
                old, new = self.tally(0, name).score, self.tally(target, name).score
                if old and new:
                    pairs[name] = old, new
            if pairs:
                each = {name: contrast([pair]) for name, pair in pairs.items()}
                yield Comparison(target, contrast(list(pairs.values())), each)

    def unpriced(self) -> list[str]:
        """The models that lack a price, if any is given."""
        models = Tally(self.trials.values(), self.prices).models
        return sorted(models - self.prices.keys()) if self.prices else []

    def objections(self, fail_under: float | None, fail_on_regression: bool) -> Iterator[str]:
        """Why CI should fail. No gate passes for lack of results."""
        is_gated = fail_under is not None or fail_on_regression
        for target in self.targets:
            name, tally = self.name(target), self.tally(target)
            unjudged = [each for each in self.plan.scenarios if not self.tally(target, each).score]
            is_baseline = target == 0 and len(self.targets) > 1
            if tally.trials and not tally.score:
                yield f"{name}: no trial could be judged"
            elif is_gated and unjudged:
                yield f"{name}: no trial of {some(unjudged, 5)} could be judged"
            elif tally.score and not is_baseline and tally.score.rate < (fail_under or 0):
                passed = f"{tally.passed} of {tally.score.judged}"
                yield f"{name} passed {passed} trials, which is under {(fail_under or 0) * 100:g}%"
        for comparison in self.comparisons() if fail_on_regression else ():
            if comparison.whole.verdict == "worse":
                yield f"{self.name(comparison.target)} is worse than {self.name(0)}"
