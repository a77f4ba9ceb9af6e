"""A rough inverse for Poisson's equation (I - P) h + c = r, in a vector h and a number c.

An incomplete factorization removes the errors that vary from state to state. A chain of groups of
about four states removes the smoother ones, and so on down to a chain small enough to invert.
No bound rests on the accuracy of any of this.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from fjperf._core.machine import memory_limit
from fjperf._core.markov.matrix import Doubles, Indices, Matrix
from fjperf._core.markov.relaxation import Relaxation, pair_up
from fjperf.markov._enclosure import Budget

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_DIRECT_STATES = 400


class Multigrid:
    """An irreducible chain and, once `coarsen` is called, the coarser chains below it.

    A solution is one array: h, and then c.
    """

    def __init__(self, matrix: Matrix, budget: Budget) -> None:
        self.matrix, self.budget = matrix, budget
        self.rates = Relaxation(matrix)
        self.inverse = _bordered_inverse(matrix) if matrix.n <= _DIRECT_STATES else None
        self.coarse: Multigrid | None = None
        self.spend(5)

    def spend(self, products: float) -> None:
        self.budget.spend(products * (self.matrix.values.size + 2 * self.matrix.n))

    def coarsen(self, sweeps: int, weights: Doubles) -> None:
        """Group the states between which most probability flows, by a guess of their law."""
        if self.inverse is not None or 80 * self.matrix.values.size > 0.75 * memory_limit():
            return
        self.coarse = None
        # A group leaves at the rates of its likelier states. Only ratios of neighbours matter.
        weights = self.rates.balance(weights, sweeps)
        flows = self.matrix.sparse().copy()
        flows.data *= np.repeat(weights / self.matrix.sums, np.diff(flows.indptr))
        pairs, flows = _merge_pairs(flows)
        quads, flows = _merge_pairs(flows)
        self.groups = quads[pairs]
        merged = Matrix.from_sparse(flows)
        merged.sums = np.bincount(self.groups, weights).astype(float)
        self.shares = weights / merged.sums[self.groups]
        self.spend(50 + sweeps)
        if merged.n <= self.matrix.n / 2:
            self.coarse = Multigrid(merged, self.budget)
            self.coarse.coarsen(sweeps, merged.sums)
            # Two visits to each chain are affordable only if the chains shrink fast.
            self.visits_twice = 2.5 * merged.values.size < self.matrix.values.size

    def solve(self, r: Doubles) -> Doubles:
        """One cycle. It is linear in `r`."""
        if self.inverse is not None:
            return self.inverse @ r
        self.spend(1 if self.coarse is None else 5)
        x = self.rates.relax(r)
        if self.coarse is None:
            x[-1] = x[0]
            return x
        means = self.rates.group_residual(r, x, self.groups, self.shares, self.coarse.matrix.n)
        correction = self.coarse.solve(means)
        if self.visits_twice and self.coarse.inverse is None:
            correction += self.coarse.solve(means - self.coarse.rates.apply(correction))
        self.rates.correct(r, x, self.groups, correction)
        return x


def _merge_pairs(flows: csr_array[np.float64]) -> tuple[Indices, csr_array[np.float64]]:
    """The pair of each state, and the flows between the pairs."""
    from scipy.sparse import csr_array

    n = flows.shape[0]
    pairs, count = pair_up(Matrix.from_sparse(flows + flows.T))
    members = csr_array((np.ones(n), pairs, np.arange(n + 1, dtype=np.intc)), shape=(n, count))
    merged = csr_array(members.T) @ flows @ members
    merged.sort_indices()
    return pairs, merged


def _bordered_inverse(matrix: Matrix) -> Doubles:
    """The matrix that takes r to the solution with h[0] = 0."""
    system = -matrix.toarray()
    np.fill_diagonal(system, 0)
    np.fill_diagonal(system, -system.sum(axis=1))
    system[:, 0] = 1
    inverse = np.zeros((matrix.n + 1, matrix.n))
    with suppress(np.linalg.LinAlgError):
        inverse[[matrix.n, *range(1, matrix.n)]] = np.linalg.inv(system)
    return inverse
