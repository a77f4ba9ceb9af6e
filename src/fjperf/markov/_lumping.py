"""Small monotone chains that bound a reward of a large one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fjperf._core.markov.matrix import Doubles, Indices, Matrix
from fjperf.markov._enclosure import Budget, rounding
from fjperf.markov._input import SIDES, stochastic
from fjperf.markov._st_bound import lump

# Of each stored probability of a lumped bound, against the exact one that its odds define.
ENTRY_ERROR = 2 * rounding(4)
_AUTOMATIC_LEVELS = 200
_MAX_LEVELS = 2000


class Lumping(NamedTuple):
    """A bound on the levels of a chain, with a nondecreasing reward that bounds the states'."""

    side: str
    levels: Indices
    matrix: Matrix
    reward: Doubles


def lumpings(
    matrix: Matrix, reward: Doubles, given: Indices | None, budget: Budget, *, lazy: bool
) -> Iterator[Lumping]:
    """Both bounds for the `given` levels, and for equal bins of the logarithm of the reward."""
    for keys in [_logarithmic_bins(reward)] + ([] if given is None else [given]):
        levels = (np.cumsum(np.bincount(keys) > 0, dtype=np.intc) - 1)[keys]
        levels //= levels.max() // _MAX_LEVELS + 1  # any levels give a bound, and few a cheap one
        for side in SIDES:
            table, _ = lump(matrix, levels, side, lazy=lazy)
            budget.spend(10 * matrix.values.size + table.size * (10 + len(table) / 50))
            if side == "upper":
                extremes = np.zeros(len(table))
                np.maximum.at(extremes, levels, reward)
                extremes = np.maximum.accumulate(extremes)
            else:
                extremes = np.full(len(table), np.inf)
                np.minimum.at(extremes, levels, reward)
                extremes = np.minimum.accumulate(extremes[::-1])[::-1].copy()
            yield Lumping(side, levels, stochastic("bound", table), extremes)


def _logarithmic_bins(reward: Doubles) -> Indices:
    bins, positive = np.zeros(reward.size, np.intc), reward > 0
    if positive.any():
        logs = np.log(reward[positive])
        bins[positive] = 1 + (logs - logs.min()) * (_AUTOMATIC_LEVELS - 2) / (np.ptp(logs) or 1)
    return bins
