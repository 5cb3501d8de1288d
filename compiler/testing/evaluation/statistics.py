"""How sure a pass rate is, and whether two differ. All intervals are at 95%."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

_Z = 1.959964
_ALPHA = 0.05
_NEGLIGIBLE = 0.1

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

    The interval is Newcombe's, summed over the scenarios. With few runs it is too bold, so it is
    widened to zero unless the exact test agrees that there is a difference.
    """
    below = above = 0.0
    for old, new in pairs:
        below += (new.rate - new.interval[0]) ** 2 + (old.interval[1] - old.rate) ** 2
        above += (new.interval[1] - new.rate) ** 2 + (old.rate - old.interval[0]) ** 2
    difference = sum(new.rate - old.rate for old, new in pairs) / len(pairs)
    low = max(-1.0, difference - math.sqrt(below) / len(pairs))
    high = min(1.0, difference + math.sqrt(above) / len(pairs))
    p = _exact_p(pairs)
    if p >= _ALPHA:
        low, high = min(low, 0.0), max(high, 0.0)
    return Contrast(difference, (low, high), p)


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
