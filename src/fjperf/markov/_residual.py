"""Bounds on a stationary reward from the residual of Poisson's equation.

For any vector h, f + (P - I)h has the stationary mean of f, so its least and greatest entries
enclose that mean. An h that nearly solves the equation makes them nearly equal. A poor h costs
width, never validity.

Rewards are held times their row's sum, which spares dividing the rows.
"""

from __future__ import annotations

import math

import numpy as np

from fjperf._core.markov.enclosure import add_drift
from fjperf._core.markov.matrix import Doubles, Matrix
from fjperf.markov._enclosure import Enclosure, rounding
from fjperf.markov._multigrid import Multigrid

# Sweeps to guess the law with: the stiffer the chain, the better the guess must be.
_EFFORTS = [20, 100, 500]
_GAIN = 1e-9  # for one round; its updated residual drifts from the true one beyond that


def narrow_by_residuals(matrix: Matrix, reward: Doubles, box: Enclosure) -> None:
    """Narrow `box` for an irreducible chain, until it is tight or the solver stalls."""
    with np.errstate(all="ignore"):
        refiner = _Refiner(matrix, box)
        high, low, error = refiner.flatten(reward * matrix.sums, "both")
        if box.is_tight or np.ptp(high / matrix.sums) > 100 * error.max():
            return
        # The rounding errors are largest in rare states, so their mean is far below their maximum.
        margin = 2 * (error + np.abs(low)) + rounding(0) * np.abs(high)
        refiner.flatten(high + margin, "upper")
        refiner.flatten(high - margin, "lower")


class _Refiner:
    def __init__(self, matrix: Matrix, box: Enclosure) -> None:
        self.matrix, self.box = matrix, box
        self.grid = Multigrid(matrix, box.budget)
        self.efforts = _EFFORTS.copy()
        self.error = 3 * rounding(int(np.diff(matrix.starts).max()))

    def flatten(self, start: Doubles, side: str) -> Doubles:
        """Level out a reward, round by round. Returns it with its low part and its error."""
        box, sums = self.box, self.matrix.sums
        g = np.zeros((3, self.matrix.n))
        g[0] = start
        rtol = max(box.rtol / (2 if side == "both" else 4), self.error)
        while not box.is_tight and box.budget.left > 0:
            values = g[0] / sums
            middle, spread = np.median(values[:: values.size // 1000 + 1]), np.ptp(values)
            if spread <= max(rtol * abs(middle), 4 * g[2].max(), box.floor):
                break
            h = self._solve((values - middle) / spread, middle / spread, 0.8 * rtol)
            updated = add_drift(self.matrix, g, h * spread)
            box.budget.spend(10 * self.matrix.values.size)
            self._offer(updated, side)
            if not np.ptp(updated[0] / sums) < spread / 2:
                break
            g = updated
        return g

    def _offer(self, g: Doubles, side: str) -> None:
        margin = 2 * (g[2] + np.abs(g[1]))
        lower = ((g[0] - margin) / self.matrix.sums).min() if side != "upper" else 0
        upper = ((g[0] + margin) / self.matrix.sums).max() if side != "lower" else math.inf
        if np.isfinite(margin).all():
            self.box.offer("residual", lower, upper, error=self.error)

    def _solve(self, r: Doubles, offset: float, rtol: float) -> Doubles:
        """Start cheaply, as a chain that mixes fast needs no coarser ones, then try harder."""
        while True:
            patience = 2 if self.efforts == _EFFORTS else 40
            h, is_solved = _bicgstab(self.grid, r, offset, rtol, patience)
            if is_solved or not self.efforts or self.box.budget.left <= 0:
                return h
            self.grid.coarsen(self.efforts.pop(0), np.ones(r.size))


def _bicgstab(
    grid: Multigrid, r: Doubles, offset: float, rtol: float, patience: int
) -> tuple[Doubles, bool]:
    """The h that best levels `r`, whose spread is 1, and whether it did so well enough.

    The aim is a spread of `rtol` times the mean of r + `offset`. It gives up once `patience`
    iterations have not cut the spread to a quarter. SciPy's version has no such rules, and returns
    its last h, not its best.
    """
    x, shadow, direction, r = np.zeros(r.size + 1), r, r, r.copy()
    best, spreads, overlap = x.copy(), [1.0], shadow @ r
    while grid.budget.left > 0:
        step = grid.solve(direction)
        image = grid.rates.apply(step)
        alpha = overlap / (shadow @ image)
        r -= alpha * image
        second_step = grid.solve(r)
        second_image = grid.rates.apply(second_step)
        omega = (second_image @ r) / ((second_image @ second_image) or 1)
        x += alpha * step
        x += omega * second_step
        r -= omega * second_image
        grid.spend(4)
        if (spread := float(np.ptp(r))) < spreads[-1]:
            best[:] = x
        if spread <= max(rtol * abs(offset + x[-1] + r[0]), _GAIN):
            return x[:-1], True
        spreads.append(min(spreads[-1], spread))
        if math.isnan(spread) or (
            len(spreads) > patience and spreads[-1] > spreads[-1 - patience] / 4
        ):
            break
        previous, overlap = overlap, shadow @ r
        direction = r + overlap / previous * alpha / omega * (direction - omega * image)
    return best[:-1], spreads[-1] < 1e-4
