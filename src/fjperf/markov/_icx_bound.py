"""The upper bound of any chain in the increasing convex order."""

from fjperf._core import arguments
from fjperf._core.machine import require_memory
from fjperf._core.markov import icx_bound as kernel
from fjperf.markov._chain import BoundingChain
from fjperf.markov._input import RULES, MatrixLike, stochastic


def icx_bound(P: MatrixLike, *, rule: str = "first") -> BoundingChain:
    """An icx-monotone chain that bounds `P` from above in the increasing convex order.

    It bounds the mean of every nondecreasing convex reward, such as a backlog or an overflow, and
    for those it can be tighter than `st_bound`. The construction is this library's. It takes
    differences, so the bound holds up to rounding errors, not through them. A chain that is
    icx-monotone already is returned unchanged.

    Parameters
    ----------
    P : (n, n) array_like or sparse matrix
        Transition probabilities.
    rule : {"first", "last"}
        The row that the bound is built from. No least bound exists: "first" is usually tighter
        on queues and "last" on chains without structure, so try both.

    Returns
    -------
    BoundingChain
        Always dense. It takes O(n²) time and memory.

    Examples
    --------
    >>> from fjperf import markov
    >>> P = [[0.75, 0.25, 0, 0], [0.5, 0.25, 0.25, 0], [0, 0.5, 0.25, 0.25], [0, 0, 0.5, 0.5]]
    >>> markov.icx_bound(P).stationary()
    array([0.5  , 0.25 , 0.125, 0.125])
    """
    first = arguments.choice("rule", rule, RULES) == 0
    matrix = stochastic("P", P)
    what = f"the dense bound on {matrix.n:,} states"
    require_memory(8 * matrix.n**2, what, 'use class_bound(P, order="icx")')
    return BoundingChain(kernel.bound(matrix, first), "icx", "upper")
