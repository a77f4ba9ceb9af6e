"""Approximate solutions of Poisson's equation (I - P) h + c = r, for a vector h and a number c.

Generalised conjugate residuals, preconditioned by an incomplete factorization. If that is slow,
ever coarser chains of grouped states correct its smooth errors, each solved by up to two steps of
the same method (Notay's K-cycle). No bound rests on the accuracy of the result.
"""

from __future__ import annotations

import math

import numpy as np

from fjperf._core.markov.matrix import Doubles, Indices, Matrix
from fjperf._core.markov.relaxation import Relaxation, pair_up
from fjperf.markov._enclosure import Budget

_DIRECT_STATES = 300


class PoissonSolver:
    """One chain of the hierarchy. It must be irreducible."""

    def __init__(self, matrix: Matrix, budget: Budget) -> None:
        self.matrix, self.budget = matrix, budget
        self.rates = Relaxation(matrix)
        self.inverse = _bordered_inverse(matrix) if matrix.n <= _DIRECT_STATES else None
        self.coarse: PoissonSolver | None = None
        self._spend(5)

    def _spend(self, products: float) -> None:
        self.budget.spend(products * (self.matrix.values.size + 2 * self.matrix.n))

    def coarsen(self) -> None:
        """Build the coarser chains."""
        if self.inverse is not None:
            return
        pairs, count = pair_up(self.matrix)
        halved = _merge(self.matrix, pairs, count)
        quads, count = pair_up(halved)
        self.groups = quads[pairs].astype(np.intp)
        quartered = _merge(halved, quads, count)
        self.sizes = quartered.sums = np.bincount(self.groups).astype(float)
        self._spend(30)
        if count <= self.matrix.n / 2:
            self.coarse = PoissonSolver(quartered, self.budget)
            self.coarse.coarsen()
            # Two steps on each chain are affordable only if the chains shrink fast.
            self.coarse_steps = 2 if 2.5 * quartered.values.size < self.matrix.values.size else 1

    def _precondition(self, r: Doubles) -> tuple[Doubles, float]:
        if self.inverse is not None:
            h = self.inverse @ r
            c, h[0] = h[0], 0
            return h, c
        h = self.rates.relax(r)
        if self.coarse is None:
            return h, h[0]
        self._spend(4)
        left = self.rates.apply(h, 0)
        means = np.bincount(self.groups, np.subtract(r, left, out=left)) / self.sizes
        correction, c, _ = self.coarse.solve(means, self.coarse_steps, 0.25 * _norm(means))
        h += correction.take(self.groups)
        left = self.rates.apply(h, c)
        h += self.rates.relax(np.subtract(r, left, out=left))
        return h, c

    def solve(self, r: Doubles, steps: int, tolerance: float) -> tuple[Doubles, float, Doubles]:
        """h, c and the residual after `steps` steps, or once its norm is within `tolerance`."""
        directions, images = np.empty((2, steps, r.size))
        constants, weights, overlaps = np.zeros(steps), np.zeros(steps), np.eye(steps)
        for k in range(steps):
            self._spend(3)
            directions[k], constants[k] = self._precondition(r)
            image = self.rates.apply(directions[k], constants[k])
            if k:
                overlaps[:k, k] = images[:k] @ image
                image -= overlaps[:k, k] @ images[:k]
            if not 0 < (length := _norm(image)) < np.inf:
                directions[k] = constants[k] = overlaps[:k, k] = 0
                break
            overlaps[k, k] = length
            weights[k] = np.divide(image, length, out=images[k]) @ r
            image *= -weights[k] / length
            r = np.add(image, r, out=image)
            if _norm(r) <= tolerance:
                break
        mix = np.asarray(np.linalg.solve(overlaps, weights), float)
        return mix[: k + 1] @ directions[: k + 1], float(mix @ constants), r


def _norm(vector: Doubles) -> float:
    return math.sqrt(vector @ vector)


def _merge(matrix: Matrix, groups: Indices, count: int) -> Matrix:
    """The total rates between groups of states."""
    from scipy.sparse import csr_array

    starts = np.arange(matrix.n + 1, dtype=np.intc)
    members = csr_array((np.ones(matrix.n), groups, starts), shape=(matrix.n, count))
    rates = csr_array(members.T) @ matrix.sparse() @ members
    rates.sort_indices()
    return Matrix.from_sparse(rates)


def _bordered_inverse(matrix: Matrix) -> Doubles:
    """The inverse of I - P with ones for its first column, so that c takes the place of h[0]."""
    rates = matrix.native()
    system = -(rates if isinstance(rates, np.ndarray) else rates.toarray()) / matrix.sums[:, None]
    np.fill_diagonal(system, 0)
    np.fill_diagonal(system, -system.sum(axis=1))
    system[:, 0] = 1
    try:
        return np.asarray(np.linalg.inv(system), float)
    except np.linalg.LinAlgError:
        return np.zeros_like(system)
