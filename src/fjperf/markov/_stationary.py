"""The stationary distribution of a chain."""

from __future__ import annotations

import numpy as np

from fjperf._core import band_gth
from fjperf._core.machine import require_memory
from fjperf._core.markov.matrix import Doubles, Matrix
from fjperf.markov._elimination import BandPlan, Law, Plan, Planner, cheapest_plan
from fjperf.markov._graph import ClosedClasses
from fjperf.markov._input import MatrixLike, stochastic

MAX_COST = 1e13
_ADVICE = "reward_bounds encloses a stationary reward without solving the chain"


def stationary(P: MatrixLike) -> Doubles:
    """The stationary distribution of a chain, each entry to full relative accuracy.

    Uses Grassmann-Taksar-Heyman elimination, which never subtracts, so a probability of 1e-200
    is as accurate as one of 0.5. Dense chains are eliminated in blocks; sparse ones inside
    their band, after reordering if that narrows it.

    Parameters
    ----------
    P : (n, n) array_like or sparse matrix
        Transition probabilities. Each row must sum to 1 within 1e-6, and is divided by its sum.
        For a continuous-time chain, see `uniformize`.

    Returns
    -------
    (n,) ndarray
        The distribution. Transient states, and probabilities too small for a float, get 0.

    Raises
    ------
    ValueError
        If the chain has several closed classes, which the message lists, or is too large to
        eliminate. `reward_bounds` handles both.

    Examples
    --------
    >>> from fjperf import markov
    >>> markov.stationary([[0.9, 0.1], [0.3, 0.7]])
    array([0.75, 0.25])
    >>> markov.stationary([[1, 1e-200], [0.5, 0.5]])
    array([1.e+000, 2.e-200])
    """
    law = band_gth.solve_small(P)
    return solve(stochastic("P", P)).probabilities if law is None else law


def solve(matrix: Matrix, side: str | None = None, planner: Planner | None = None) -> Law:
    """The law on the only closed class or, for a bound on some `side`, on the extreme one."""
    # Success proves that there is one closed class, which saves looking for them.
    if not planner and (law := _solve_as_given(matrix)):
        return law
    classes = ClosedClasses(matrix)
    states = classes.extreme(side) if side else classes.only()
    closed = matrix if states.size == matrix.n else matrix.among(states)
    plan = cheapest_plan(closed, planner(states, closed) if planner else None)
    while not (law := _affordable(plan, closed).run(closed)):
        assert isinstance(plan, BandPlan)
        plan = plan.without_underflow()
    probabilities = np.zeros(matrix.n)
    probabilities[states] = law.probabilities
    return Law(probabilities, law.error)


def _solve_as_given(matrix: Matrix) -> Law | None:
    plan = BandPlan(matrix)
    if matrix.dense or plan.is_near_best(matrix):
        return _affordable(plan, matrix).run(matrix)
    return None


def _affordable(plan: Plan, matrix: Matrix) -> Plan:
    what = f"eliminating these {matrix.n:,} states"
    require_memory(plan.size, what, _ADVICE)
    if plan.cost > MAX_COST:
        raise ValueError(
            f"{what} would take as long as {plan.cost:.1e} multiply-adds, over the limit of"
            f" {MAX_COST:.0e}; {_ADVICE}"
        )
    return plan
