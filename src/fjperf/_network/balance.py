"""Solve the balance equations of a large sparse chain, however stiff its rates."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from fjperf._core.markov.matrix import Matrix
from fjperf._core.network.aggregation import Level
from fjperf._results import Array
from fjperf.markov._elimination import BandPlan, Plan

_TOLERANCE = 1e-12
_MOST_CYCLES = 1000
_HISTORY = 10
_LEAST_PROBABILITY = 1e-170
# What iterating typically costs, in the unit of the plans for elimination.
_FIXED_COST, _COST_PER_TRANSITION = 5e7, 5e3
_MOST_COST = 3e11


def stationary_law(
    rates: "csr_array[np.float64]",
    guess: Callable[[], Array],
    importance: Callable[[Array], Array],
    pulse: Callable[[], object],
) -> Array:
    """By elimination if the chain is small or narrow, or if iterating fails; see `_iterate`."""
    law = _eliminate(rates, _FIXED_COST + _COST_PER_TRANSITION * rates.nnz)
    try:
        return _iterate(rates, guess(), importance, pulse) if law is None else law
    except ArithmeticError:
        if (law := _eliminate(rates, _MOST_COST)) is None:
            raise
        return law


def _eliminate(rates: "csr_array[np.float64]", budget: float) -> Array | None:
    """The stationary law by GTH elimination, unless that costs more than the `budget`."""
    if rates.shape[0] == 1:
        return np.ones(1)
    rates.sum_duplicates()
    jumps = Matrix.from_sparse(rates)
    exits = np.add.reduceat(jumps.values, jumps.starts[:-1])
    jumps.values = jumps.values / np.repeat(exits, np.diff(jumps.starts))
    jumps.sums[:] = 1
    band = BandPlan(jumps)
    plans: list[Plan] = [band, band.without_underflow()]
    for plan in plans:
        if plan.cost < budget and plan.size < 2**29 and (law := plan.run(jumps)):
            times: Array = law.probabilities / exits
            return times / float(times.sum())
    return None


def _iterate(
    rates: "csr_array[np.float64]",
    guess: Array,
    importance: Callable[[Array], Array],
    pulse: Callable[[], object],
) -> Array:
    """The stationary law by multilevel aggregation, with Anderson acceleration.

    It stops when a cycle changes almost nothing, on a mean over the states whose weights are the
    law times its `importance`. `pulse` is called often.
    """
    inflows = rates.tocsc()
    law: Array = np.maximum(guess / guess.sum(), _LEAST_PROBABILITY)
    starts, sources = inflows.indptr.astype(np.intc), inflows.indices.astype(np.intc, copy=False)
    top = Level(starts, sources, inflows.data, law, _LEAST_PROBABILITY, np.inf)
    top.add_up_exits()
    for forward in True, False, True:
        top.sweep(forward)
    law /= law.sum()
    regroup_at, change = 0, np.inf
    for cycle in range(_MOST_CYCLES):
        if cycle == regroup_at:
            pulse()
            # Groups follow the flows, so they go out of date while the law is far off.
            regroup_at = cycle + (3 + cycle // 2 if change > 1e-2 else 30 + cycle)
            levels, emphasis, mixer = _levels(top), importance(law), _Anderson(law.size)
        before = law.copy()
        _cycle(levels, pulse)
        law /= law.sum()
        step, weights = np.log(law / before), law * emphasis
        change = float(np.einsum("i,i", weights, abs(step)))
        if change < _TOLERANCE:
            return law
        # Mixing assumes that the cycle is nearly linear, as it is only close to the solution.
        if change < 0.1:
            law *= mixer.factors(law, step * np.sqrt(weights))
        elif cycle > 5:
            law *= np.exp(-step / 2)  # full steps can swing back and forth for ever
        law /= law.sum()
    raise ArithmeticError(
        f"the Markov chain's solution still changed by {change:.1e} after {_MOST_CYCLES:,} cycles;"
        " use simulate"
    )


def _levels(top: Level) -> list[Level]:
    """Ever smaller chains, each made of pairs of pairs of the states before."""
    levels = [top]
    while (level := levels[-1]).size > 2:
        groups = level.pairs(np.ones(level.size, bool))
        paired = level.coarsen(groups)
        if paired.size == 1:
            break
        # Sweeps here barely move a pair that little flow leaves, so the next level must sweep it.
        twice = paired.pairs(paired.exits > 0.2 * np.bincount(groups, level.exits * level.x))
        levels.append(level.coarsen(twice[groups] if twice.any() else groups))
    return levels


def _cycle(levels: list[Level], pulse: Callable[[], object]) -> None:
    level, *coarser = levels
    if level.size > 10_000:
        pulse()
    level.sweep(True)
    if coarser:
        level.restrict(coarser[0])
        # A second visit is what keeps long chains converging, and is made wherever it is cheap.
        for _ in range(2 if level.sources.size > 2.2 * coarser[0].sources.size > 100 else 1):
            _cycle(coarser, pulse)
        level.correct(coarser[0])
    level.sweep(False)


class _Anderson:
    """Mixes the logarithms of the last few results, so as to cancel their residuals."""

    def __init__(self, size: int) -> None:
        self.steps, self.residual_steps = np.empty((2, _HISTORY, size))
        self.gram = np.empty((_HISTORY, _HISTORY))
        self.last: tuple[Array, Array] | None = None
        self.count = 0

    def factors(self, law: Array, residual: Array) -> Array | float:
        """What to multiply the newest result by."""
        last, self.last = self.last, (law.copy(), residual)
        if last is None:
            return 1.0
        row, self.count = self.count % _HISTORY, self.count + 1
        used = min(self.count, _HISTORY)
        difference = residual - last[1]
        length = float(np.linalg.norm(difference)) or 1.0
        self.residual_steps[row], self.steps[row] = difference, np.log(law / last[0])
        self.residual_steps[row] /= length
        self.steps[row] /= length
        history = self.residual_steps[:used]
        self.gram[row, :used] = self.gram[:used, row] = history @ history[row]
        shares = np.linalg.solve(self.gram[:used, :used] + 1e-10 * np.eye(used), history @ residual)
        # The fit says nothing of states with little weight, which must not be sent far.
        factors: Array = np.exp(np.clip(-shares @ self.steps[:used], -1, 1))
        return factors
