"""An interval that each method in turn tries to narrow, and the work that they may spend."""

from __future__ import annotations

import math
from dataclasses import dataclass

from fjperf._core.markov.matrix import Doubles


def rounding(terms: float) -> float:
    """2(terms + 2)u: covers the relative error of a ratio of two sums of non-negative terms."""
    return (terms + 2) * 2.0**-52


@dataclass(slots=True)
class Budget:
    """The work that is `left`, in matrix entries read."""

    left: float

    def spend(self, entries: float) -> None:
        # A call from Python takes as long as reading a few thousand.
        self.left -= entries + 3000


class Enclosure:
    """Bounds on the mean of a non-negative reward, which start as its extremes."""

    def __init__(self, reward: Doubles, rtol: float, budget: Budget) -> None:
        self.lower, self.upper = float(reward.min()), float(reward.max())
        self.lower_method = self.upper_method = "trivial"
        self.rtol, self.budget = rtol, budget
        self.stopped = "rounding"
        # Far more than underflow can add up to in any of the methods.
        self.floor = 1e-290 * max(self.upper, 1)

    @property
    def is_tight(self) -> bool:
        return self.upper - self.lower <= max(self.rtol * self.lower, 4 * self.floor)

    def offer(
        self, method: str, lower: float = 0, upper: float = math.inf, *, error: float
    ) -> None:
        """Keep each end that is better once widened by the factor exp(error). NaN is never kept."""
        if error > 1:
            return
        factor = math.exp(error + rounding(2))
        lower, upper = float(lower) / factor - self.floor, float(upper) * factor + self.floor
        if lower > self.lower:
            self.lower, self.lower_method = lower, method
        if upper < self.upper:
            self.upper, self.upper_method = upper, method
