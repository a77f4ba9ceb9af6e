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
from fjperf.markov._multigrid import PoissonSolver

_RESTART = 12
_GAIN = 1e-8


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
        self.solver = PoissonSolver(matrix, box.budget)
        self.is_coarsened = False
        self.error = 3 * rounding(int(np.diff(matrix.starts).max()))

    def flatten(self, start: Doubles, side: str) -> Doubles:
        """Level out a reward, round by round. Returns it with its low part and its error."""
        box, sums = self.box, self.matrix.sums
        g = np.zeros((3, self.matrix.n))
        g[0] = start
        while not box.is_tight and box.budget.left > 0:
            values = g[0] / sums
            middle, spread = np.median(values[:: values.size // 1000 + 1]), np.ptp(values)
            wanted = box.rtol * abs(middle) / (1 if side == "both" else 4)
            if spread <= max(wanted / 2, self.error * abs(middle), 4 * g[2].max(), box.floor):
                break
            h = self._solve((values - middle) / spread, max(wanted / spread / 2, _GAIN))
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

    def _solve(self, r: Doubles, gain: float) -> Doubles:
        """An h that shrinks the spread of `r` from 1 to `gain`, or as far as it will go."""
        h, norms = np.zeros(r.size), [float(np.linalg.norm(r))]
        while (spread := np.ptp(r)) > gain and self.box.budget.left > 0:
            steps = _RESTART if self.is_coarsened else _RESTART // 2
            step, _, r = self.solver.solve(r, steps, norms[-1] * gain / spread / 2)
            h += step
            norms.append(float(np.linalg.norm(r)))
            if not self.is_coarsened and norms[-1] > 0.02 * norms[-2] and np.ptp(r) > gain:
                self.solver.coarsen()
                self.is_coarsened = True
            elif len(norms) > 5 and not norms[-1] < 0.7 * norms[-5]:
                break
        return h
