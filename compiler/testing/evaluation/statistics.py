"""How sure a pass rate is, and whether two differ. All intervals are at 95%."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

_Z = 1.959964
_ALPHA = 0.05
_NEGLIGIBLE = 0.1
_HALVINGS = 30

Verdict = Literal["better", "worse", "same", "unclear"]


class Score(NamedTuple):
    passed: int
    judged: int

    @property
    def rate(self) -> float:
        return self.passed / self.judged

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, which holds for few trials and for rates near 0 or 1."""
        n, rate = self.judged, self.rate
        centre = rate + _Z**2 / (2 * n)
        margin = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2))
        low, high = ((centre + side * margin) / (1 + _Z**2 / n) for side in (-1, 1))
        return (low if self.passed else 0.0), (high if self.passed < n else 1.0)


class Contrast(NamedTuple):
    """How far a pass rate lies above the baseline's, as a mean over the scenarios."""

    difference: float
    interval: tuple[float, float]
    p: float

    @property
    def verdict(self) -> Verdict:
        low, high = self.interval
        if low > 0:
            return "better"
        if high < 0:
            return "worse"
        return "same" if max(-low, high) <= _NEGLIGIBLE else "unclear"


def contrast(pairs: Sequence[tuple[Score, Score]]) -> Contrast:
    """Compare scenario by scenario, the baseline's score first. Each needs a judged trial.

    The interval is Miettinen and Nurminen's, with the scenarios as strata of equal weight. With
    few runs it is too bold, so it is widened to zero unless the exact test agrees.
    """
    difference = sum(new.rate - old.rate for old, new in pairs) / len(pairs)

    def margin(supposed: float) -> float:
        return _Z * math.sqrt(sum(_variance(*pair, supposed) for pair in pairs)) / len(pairs)

    low = _turning_point(lambda each: each + margin(each) < difference, -1, difference)
    high = _turning_point(lambda each: each - margin(each) < difference, difference, 1)
    p = _exact_p(pairs)
    if p >= _ALPHA:
        low, high = min(low, 0.0), max(high, 0.0)
    return Contrast(difference, (round(low, 6), round(high, 6)), p)


@lru_cache(maxsize=2**12)
def _variance(old: Score, new: Score, difference: float) -> float:
    """That of `new.rate - old.rate`, at the likeliest two rates that lie `difference` apart."""

    def slope(score: Score, rate: float) -> float:
        """That of the logarithm of the likelihood."""
        spread = rate * (1 - rate)
        return (score.passed - score.judged * rate) / spread if spread > 0 else 0.0

    def is_rising(rate: float) -> bool:
        return slope(old, rate) + slope(new, rate + difference) > 0

    first = _turning_point(is_rising, max(0, -difference), min(1, 1 - difference))
    second, trials = first + difference, old.judged + new.judged
    variance = first * (1 - first) / old.judged + second * (1 - second) / new.judged
    return max(0.0, variance * trials / (trials - 1))


def _turning_point(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where something that holds at `low` ceases to, on the way to `high`."""
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return (low + high) / 2


def _exact_p(pairs: Sequence[tuple[Score, Score]]) -> float:
    """The chance of so uneven a split, if each scenario's passes fell to either side at random.

    This is Fisher's exact test with the scenarios as strata, and twice the smaller tail.
    """
    chances = {0: 1.0}  # By the number of passes that fall to the second side.
    for old, new in pairs:
        passes = old.passed + new.passed
        ways = math.comb(old.judged + new.judged, passes)
        combined: dict[int, float] = {}
        for own in range(max(0, passes - old.judged), min(passes, new.judged) + 1):
            chance = math.comb(new.judged, own) * math.comb(old.judged, passes - own) / ways
            for earlier, so_far in chances.items():
                combined[earlier + own] = combined.get(earlier + own, 0.0) + so_far * chance
        chances = combined
    seen = sum(new.passed for _, new in pairs)
    lower = sum(chance for total, chance in chances.items() if total <= seen)
    upper = sum(chance for total, chance in chances.items() if total >= seen)
    return min(1.0, 2 * min(lower, upper))
