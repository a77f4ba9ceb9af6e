"""Standard patterns for `st_bound`, each of which makes the bound cheap to solve or irreducible.

They take the size of whatever chain they are applied to, and never store n² letters. Each is
described for an upper bound. For a lower bound it is mirrored: read "down" for "up", "first" for
"last" and "highest" for "lowest".
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import arguments
from fjperf._core.markov.matrix import Indices, Matrix, Shape
from fjperf.markov._elimination import SparsePlan
from fjperf.markov._graph import States
from fjperf.markov._input import MAX_STATES

__all__ = ["Pattern", "complement", "hessenberg", "irreducible", "single_input"]

_SIZES = arguments.counts(1, MAX_STATES)


class Pattern:
    """What the functions of this module return, to be passed to `st_bound`.

    Examples
    --------
    >>> from fjperf.markov import patterns
    >>> isinstance(patterns.hessenberg(), patterns.Pattern)
    True
    """

    def _shape(self, n: int, side: str) -> Shape:
        """The pattern on `n` states, which for a lower bound are numbered from the last."""
        ends = np.full(n, n, np.intc)
        return Shape(np.zeros(n, np.intc), ends, ends)

    def _plan(self, n: int, side: str, states: States, closed: Matrix) -> SparsePlan | None:
        """How to eliminate the closed class `states` of a bound, if its band is no guide."""
        return None


@dataclass(frozen=True, repr=False)
class _Hessenberg(Pattern):
    def __repr__(self) -> str:
        return "hessenberg()"

    def _shape(self, n: int, side: str) -> Shape:
        below = np.arange(-1, n - 1, dtype=np.intc)
        return super()._shape(n, side)._replace(free_from=np.maximum(below, 0))


@dataclass(frozen=True, repr=False)
class _Irreducible(Pattern):
    def __repr__(self) -> str:
        return "irreducible()"

    def _shape(self, n: int, side: str) -> Shape:
        return super()._shape(n, side)._replace(keeps=True)


@dataclass(frozen=True, repr=False, eq=False)
class _SingleInput(Pattern):
    sizes: States

    def __repr__(self) -> str:
        return f"single_input({np.array2string(self.sizes, separator=', ')})"

    def _shape(self, n: int, side: str) -> Shape:
        if (total := self.sizes.sum()) != n:
            raise ValueError(f"block_sizes must add up to the {n} states, got {total}")
        sizes = self.sizes if side == "upper" else self.sizes[::-1]
        ends: Indices = np.cumsum(sizes, dtype=np.intc)
        free_to = np.repeat(ends, sizes)
        return Shape(np.repeat(ends - sizes.astype(np.intc), sizes), free_to, free_to - 1)

    def _plan(self, n: int, side: str, states: States, closed: Matrix) -> SparsePlan:
        # Eliminating a state that is not a gate touches only the rows of its own block.
        ends = np.cumsum(self.sizes)
        is_gate = np.isin(states, ends - 1 if side == "upper" else ends - self.sizes)
        sizes = np.bincount(np.searchsorted(ends, states, side="right")).astype(float)
        gates = float(is_gate.sum())
        work = sizes**2 @ (sizes / 3 + gates / 2) + gates**3 / 3
        return SparsePlan(np.argsort(is_gate, kind="stable"), work, sizes @ (sizes + gates))


@dataclass(frozen=True, repr=False)
class _Complement(Pattern):
    m: int

    def __repr__(self) -> str:
        return f"complement({self.m})"

    def _shape(self, n: int, side: str) -> Shape:
        if self.m > n:
            raise ValueError(f"m must be at most the {n} states, got {self.m}")
        states = np.arange(n, dtype=np.intc)
        gates = np.where(states < self.m, states, np.intc(n))
        return super()._shape(n, side)._replace(free_from=states, next_gate=gates)

    def _plan(self, n: int, side: str, states: States, closed: Matrix) -> SparsePlan:
        # From the far end inwards, each row has only the m states left when its turn comes.
        order = np.arange(states.size)
        core = min(self.m, states.size)
        stored = int(np.count_nonzero(closed.values))
        work = core * (stored + core**2 / 3)
        return SparsePlan(
            order[::-1] if side == "upper" else order, work, stored + 2 * core * states.size
        )


def hessenberg() -> Pattern:
    """No state moves down by more than one.

    The bound always exists, and is solved in O(n w) if it moves up by at most w. Every long jump
    down is lost, so it suits queues that serve one job at a time.

    Examples
    --------
    >>> from fjperf import markov
    >>> P = [[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]]
    >>> markov.st_bound(P, pattern=markov.patterns.hessenberg()).toarray()[2]
    array([0. , 0.5, 0.5])
    """
    return _Hessenberg()


def single_input(block_sizes: ArrayLike) -> Pattern:
    """The states form consecutive blocks, each entered only through its last state.

    The bound always exists, and is solved block by block.

    Parameters
    ----------
    block_sizes : array_like of int
        The number of states in each block, from state 0 up.

    Examples
    --------
    >>> import numpy as np
    >>> from fjperf import markov
    >>> P = np.full((4, 4), 0.25)
    >>> markov.st_bound(P, pattern=markov.patterns.single_input([2, 2])).toarray()[0]
    array([0.25, 0.25, 0.  , 0.5 ])
    """
    sizes = arguments.checked("block_sizes", block_sizes, _SIZES)
    if sizes.ndim != 1 or not sizes.size:
        raise ValueError(f"block_sizes must be a list of sizes, got shape {sizes.shape}")
    return _SingleInput(sizes.astype(np.int64))


def complement(m: int) -> Pattern:
    """A state moves down only into the `m` lowest.

    The bound always exists, and is solved through its stochastic complement on those states, in
    O(m³) plus `m` times its entries. It suits chains whose high states can jump straight there.

    Examples
    --------
    >>> import numpy as np
    >>> from fjperf import markov
    >>> P = np.full((4, 4), 0.25)
    >>> markov.st_bound(P, pattern=markov.patterns.complement(1)).toarray()[3]
    array([0.25, 0.  , 0.  , 0.75])
    """
    return _Complement(int(arguments.scalar("m", m, _SIZES)))


def irreducible() -> Pattern:
    """Every move up is kept, and every state can move down by one.

    The bound of an irreducible chain is then irreducible. It exists if state 0 can stay where it
    is and every other state can move down. It is never tighter than the bound with no pattern,
    which is valid even when it is reducible.

    Examples
    --------
    >>> from fjperf import markov
    >>> P = [[0.5, 0.5, 0], [0.5, 0, 0.5], [0.5, 0, 0.5]]
    >>> markov.st_bound(P, pattern=markov.patterns.irreducible(), eps=0.5).toarray()[2]
    array([0.4, 0.1, 0.5])
    """
    return _Irreducible()
