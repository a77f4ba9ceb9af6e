"""Bounds on the stationary mean of a non-negative reward."""

from __future__ import annotations

import numpy as np

from fjperf._core.machine import memory_limit, require_memory
from fjperf._core.markov.enclosure import step_back
from fjperf._core.markov.matrix import Doubles, Indices, Matrix
from fjperf.markov._elimination import BandPlan, Law, Plan, reordered_plan
from fjperf.markov._enclosure import Budget, Enclosure
from fjperf.markov._graph import ClosedClasses, States, band_order
from fjperf.markov._lumping import ENTRY_ERROR, lumpings
from fjperf.markov._residual import narrow_by_residuals
from fjperf.markov._stationary import solve

# Multiply-adds of BLAS in the time that it takes to read one entry of a sparse matrix.
_ENTRY_COST = 25


def enclose_stationary(
    matrix: Matrix, reward: Doubles, levels: Indices | None, rtol: float, budget: Budget
) -> Enclosure:
    """Bounds that hold for every stationary law of the chain."""
    box = Enclosure(reward, rtol, budget)
    if box.lower == box.upper:
        return box
    natural = BandPlan(matrix)
    # Success proves that there is one closed class, and spares small chains the search for them.
    if _is_cheap(natural, matrix, budget) and (law := natural.run(matrix)):
        _offer_law(law, reward, box)
        if box.is_tight and box.lower > 0:
            return box
    classes = ClosedClasses(matrix)
    if classes.states.size < matrix.n or len(classes) > 1:
        matrix, reward = matrix.among(classes.states), reward[classes.states]
        levels = None if levels is None else levels[classes.states]
    if len(classes) > 1:
        return _enclose_classes(matrix, reward, levels, classes, rtol, budget)
    if reward.min() == reward.max():
        box.lower = box.upper = float(reward[0])
        box.lower_method = box.upper_method = "closed class"
    elif not box.is_tight:
        box.offer("closed class", reward.min(), reward.max(), error=0)
        _narrow_irreducible(matrix, reward, levels, box)
    return box


def _narrow_irreducible(
    matrix: Matrix, reward: Doubles, levels: Indices | None, box: Enclosure
) -> None:
    plan: Plan = BandPlan(matrix)
    order: States = np.arange(matrix.n)
    if not matrix.dense and not _is_cheap(plan, matrix, box.budget):
        order, hubs = band_order(matrix)
        plan = min(plan, reordered_plan(matrix, order, hubs), key=lambda plan: plan.cost)
    is_solved = _is_cheap(plan, matrix, box.budget) and _eliminate(plan, matrix, reward, box)
    if box.is_tight or box.budget.left <= 0:
        return
    size = (20 if matrix.dense else 48) * matrix.values.size + 400 * matrix.n
    require_memory(size, f"bounding a reward on {matrix.n:,} states", "use st_bound with levels")
    # In band order, neighbours are near in memory and the incomplete factors are good.
    ordered = matrix if matrix.dense else matrix.among(order)
    narrow_by_residuals(ordered, reward[order], box)
    if not (box.is_tight or is_solved or _eliminate(plan, matrix, reward, box)):
        _narrow_by_steps(ordered, reward[order], None if levels is None else levels[order], box)


def _is_cheap(plan: Plan, matrix: Matrix, budget: Budget) -> bool:
    """Whether elimination is likely to beat iteration."""
    return plan.cost < 1e9 + 2000 * matrix.values.size and _is_affordable(plan, budget)


def _is_affordable(plan: Plan, budget: Budget) -> bool:
    fits = plan.size < 2**26 or plan.size < memory_limit() / 4
    return fits and plan.cost <= _ENTRY_COST * budget.left


def _eliminate(plan: Plan, matrix: Matrix, reward: Doubles, box: Enclosure) -> bool:
    while _is_affordable(plan, box.budget):
        box.budget.spend(plan.cost / _ENTRY_COST)
        if law := plan.run(matrix):
            _offer_law(law, reward, box)
            return True
        assert isinstance(plan, BandPlan)
        plan = plan.without_underflow()
    return False


def _offer_law(law: Law, reward: Doubles, box: Enclosure) -> None:
    mean = float(law.probabilities @ reward)
    box.offer("elimination", mean, mean, error=law.error)


def _narrow_by_steps(matrix: Matrix, g: Doubles, levels: Indices | None, box: Enclosure) -> None:
    """Steps back keep the stationary mean of a reward, flatten it, and order the states by it."""
    taken, error = 0, 0.0
    while True:
        box.offer("backward steps", g.min(), g.max(), error=error)
        for lumping in lumpings(matrix, g, levels, box.budget, lazy=True):
            law = solve(lumping.matrix, lumping.side)
            total = error + law.error + 2 * lumping.matrix.n * ENTRY_ERROR
            mean = float(law.probabilities @ lumping.reward)
            box.offer("lumped", **{lumping.side: mean}, error=total)
        if box.is_tight or box.budget.left <= 0 or np.ptp(g) <= error * g.max():
            return
        steps = min(max(taken, 16), 1 + int(box.budget.left / (matrix.values.size + matrix.n)))
        g, added = step_back(matrix, g, steps, True)
        box.budget.spend(steps * (matrix.values.size + matrix.n))
        taken, error = taken + steps, error + added


def _enclose_classes(
    matrix: Matrix,
    reward: Doubles,
    levels: Indices | None,
    classes: ClosedClasses,
    rtol: float,
    budget: Budget,
) -> Enclosure:
    """The hull of the closed classes, whose states are consecutive in `matrix`."""
    starts, rows = classes.starts, matrix.native()
    lowers, uppers = (extreme.reduceat(reward, starts[:-1]) for extreme in (np.minimum, np.maximum))
    # Some class has a mean as low as `least`, and some class one as high as `most`.
    least, most = uppers.min(), lowers.max()
    for k in np.flatnonzero((lowers < least) | (uppers > most)):
        if budget.left > 0 and (lowers[k] < least or uppers[k] > most):
            span = slice(starts[k], starts[k + 1])
            block = rows[span, span]
            part = (
                Matrix.from_dense(block)
                if isinstance(block, np.ndarray)
                else Matrix.from_sparse(block)
            )
            part.sums = matrix.sums[span]
            box = Enclosure(reward[span], rtol / 4, budget)
            budget.spend(1e5)
            _narrow_irreducible(part, reward[span], None if levels is None else levels[span], box)
            lowers[k], uppers[k] = box.lower, box.upper
            least, most = min(least, box.upper), max(most, box.lower)
    hull = Enclosure(np.array([lowers.min(), uppers.max()]), rtol, budget)
    hull.lower_method = hull.upper_method = "closed class"
    hull.stopped = "not unique"
    return hull
