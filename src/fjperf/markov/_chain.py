"""The chain that a bound returns."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fjperf._core.machine import require_memory
from fjperf._core.markov.matrix import Doubles
from fjperf.markov._elimination import Planner
from fjperf.markov._input import stochastic
from fjperf.markov._stationary import solve

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class BoundingChain:
    """A monotone chain that bounds another, as returned by `st_bound` and `icx_bound`.

    Every function that takes a transition matrix takes one of these.

    Attributes
    ----------
    matrix : ndarray or scipy.sparse.csr_array
        The transition matrix.
    order : {"st", "icx"}
        It bounds nondecreasing rewards, or for "icx" those that are also convex.
    side : {"upper", "lower"}
    trap : int or None
        For a lumped bound, a state that in one step cannot get below (for a lower bound, above)
        some level. The bound cannot either once it is there, so splitting or moving that state's
        level may tighten it greatly.

    Examples
    --------
    >>> from fjperf import markov
    >>> bound = markov.st_bound([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]])
    >>> bound
    <dense st upper bound on 3 states>
    >>> bound.stationary()
    array([0. , 0.5, 0.5])
    """

    def __init__(
        self,
        matrix: Doubles | csr_array[np.float64],
        order: str,
        side: str,
        *,
        trap: int | None = None,
        planner: Planner | None = None,
    ) -> None:
        self.matrix, self.order, self.side, self.trap = matrix, order, side, trap
        self._planner = planner

    def __repr__(self) -> str:
        layout = "dense" if isinstance(self.matrix, np.ndarray) else "sparse"
        trap = "" if self.trap is None else f", trapped by state {self.trap}"
        return f"<{layout} {self.order} {self.side} bound on {self.shape[0]:,} states{trap}>"

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the transition matrix."""
        return self.matrix.shape[0], self.matrix.shape[1]

    @cached_property
    def is_trivial(self) -> bool:
        """Whether the stationary bound is just the last state (for a lower bound, the first)."""
        end = self.shape[0] - 1 if self.side == "upper" else 0
        return bool(np.all(self.matrix[[end]].nonzero()[1] == end))

    def toarray(self) -> Doubles:
        """The transition matrix as a NumPy array: `matrix` itself if that is one."""
        if isinstance(self.matrix, np.ndarray):
            return self.matrix
        require_memory(8 * self.shape[0] ** 2, "the dense matrix", "use the attribute `matrix`")
        return self.matrix.toarray()

    def stationary(self) -> Doubles:
        """A distribution that bounds every stationary distribution of the original chain.

        A bound may be reducible. This is the law on its highest closed class, or for a lower
        bound its lowest.
        """
        return solve(stochastic("matrix", self.matrix), self.side, self._planner).probabilities
