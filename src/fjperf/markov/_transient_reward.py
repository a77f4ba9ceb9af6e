"""Bounds on the mean of a non-negative reward after a number of steps.

Stepping back from the reward f gives g, its mean some steps after each state. Once every step is
taken, the answer is the initial law's mean of g; until then it lies between the extremes of g.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from fjperf._core.markov.enclosure import step_back
from fjperf._core.markov.matrix import Doubles, Indices, Matrix
from fjperf.markov._enclosure import Budget, Enclosure, rounding
from fjperf.markov._lumping import ENTRY_ERROR, lumpings

# A product of dense matrices cannot be interrupted, so it must stay short.
_MAX_SQUARED_STATES = 2000


def enclose_transient(
    matrix: Matrix,
    reward: Doubles,
    levels: Indices | None,
    rtol: float,
    budget: Budget,
    *,
    initial: Doubles,
    steps: int,
) -> Enclosure:
    """Bounds on the mean reward `steps` steps after the law `initial`."""
    box = Enclosure(reward, rtol, budget)
    if box.lower == box.upper:
        return box
    g, left, error = _step_to_start(matrix, reward, initial, steps, box)
    if box.is_tight or not left:
        return box
    for lumping in lumpings(matrix, g, levels, budget, lazy=False):
        start = np.bincount(lumping.levels, initial).astype(float)
        bound = Enclosure(lumping.reward, rtol / 4, Budget(1e9))
        _step_to_start(lumping.matrix, lumping.reward, start, left, bound)
        total = error + 2 * rounding(matrix.n) + left * ENTRY_ERROR
        box.offer("lumped", **{lumping.side: getattr(bound, lumping.side)}, error=total)
    return box


def _step_to_start(
    matrix: Matrix, g: Doubles, initial: Doubles, steps: int, box: Enclosure
) -> tuple[Doubles, int, float]:
    """Narrow `box`. Returns the last g, the steps still to take, and the relative error of g."""
    squaring_cost = steps.bit_length() * (matrix.n**3 / 25 + 1e4)
    by_squaring = squaring_cost < min(steps * (matrix.values.size + matrix.n), box.budget.left)
    stages = _by_squaring if by_squaring and matrix.n <= _MAX_SQUARED_STATES else _by_steps
    stage = g, steps, 0.0
    for stage in stages(matrix, g, steps, box.budget):
        g, left, error = stage
        box.offer("backward steps", g.min(), g.max(), error=error)
        # Stop short only if that saves time that anyone would notice.
        if error > 1 or (box.is_tight and min(squaring_cost, left * matrix.values.size) > 1e7):
            break
    g, left, error = stage
    if not left:
        mean = float(initial @ g)
        box.offer("backward steps", mean, mean, error=error + rounding(matrix.n))
    return stage


def _by_steps(
    matrix: Matrix, g: Doubles, left: int, budget: Budget
) -> Iterator[tuple[Doubles, int, float]]:
    cost, error = matrix.values.size + matrix.n, 0.0
    while left and budget.left > 0:
        steps = min(left, 8 + 10**6 // cost, 1 + int(budget.left / cost))
        g, added = step_back(matrix, g, steps, False)
        budget.spend(steps * cost)
        left, error = left - steps, error + added
        yield g, left, error


def _by_squaring(
    matrix: Matrix, g: Doubles, left: int, budget: Budget
) -> Iterator[tuple[Doubles, int, float]]:
    power = matrix.toarray()
    steps, error, power_error = 1, 0.0, rounding(matrix.n)
    while left:
        # Once for a set bit, and twice for a clear one, so that g moves on with every power.
        for _ in range(1 if left & steps else 2):
            g, left, error = power @ g, left - steps, error + power_error + rounding(matrix.n)
        yield g, left, error
        if left:
            power, steps, power_error = (
                power @ power,
                2 * steps,
                2 * power_error + rounding(matrix.n),
            )
            budget.spend(matrix.n**3 / 25)
