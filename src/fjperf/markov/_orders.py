"""Tests of monotonicity and of dominance."""

from typing import Any

from fjperf._core import arguments
from fjperf._core.markov import orders
from fjperf._core.markov.matrix import Matrix
from fjperf.markov._input import ORDERS, MatrixLike, distribution, stochastic


def is_monotone(P: MatrixLike, order: str = "st", *, rtol: float = 1e-12) -> bool:
    """Whether a step of the chain keeps ordered distributions in order.

    For "st", the probability of reaching j or above must not fall from one row to the next. For
    "icx", the mean of ``max(state - j, 0)`` must be nondecreasing and convex across the rows.
    Neither implies the other.

    Parameters
    ----------
    P : (n, n) array_like or sparse matrix
        Transition probabilities.
    order : {"st", "icx"}
    rtol : float
        The relative violation to forgive, beyond the rounding of the sums. Rare events are
        compared as finely as common ones.

    Examples
    --------
    >>> from fjperf import markov
    >>> markov.is_monotone([[0.9, 0.1], [0.3, 0.7]])
    True
    """
    icx = arguments.choice("order", order, ORDERS) == 1
    rtol = arguments.scalar("rtol", rtol, arguments.FRACTION)
    return orders.is_monotone(stochastic("P", P), icx, rtol)


def dominates(Q: MatrixLike, P: MatrixLike, order: str = "st", *, rtol: float = 1e-12) -> bool:
    """Whether each row of `Q` is at least the same row of `P` in a stochastic order.

    Parameters
    ----------
    Q, P : array_like or sparse matrix
        Two transition matrices, or two distributions, on the same states.
    order : {"st", "icx"}
        `Q` must give at least the mean of `P` to every nondecreasing function, or for "icx" to
        those that are also convex.
    rtol : float
        The relative violation to forgive, beyond the rounding of the sums.

    Examples
    --------
    >>> from fjperf import markov
    >>> markov.dominates([0.4, 0, 0.6], [0, 1, 0])
    False
    >>> markov.dominates([0.4, 0, 0.6], [0, 1, 0], "icx")
    True
    """
    icx = arguments.choice("order", order, ORDERS) == 1
    rtol = arguments.scalar("rtol", rtol, arguments.FRACTION)
    upper, lower = _rows("Q", Q), _rows("P", P)
    shapes = [(rows.sums.size, rows.n) for rows in (upper, lower)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"Q and P must have the same shape, got {shapes[0]} and {shapes[1]}")
    return orders.dominates(upper, lower, icx, rtol)


def _rows(name: str, value: Any) -> Matrix:
    if not hasattr(value, "toarray") and (value := arguments.as_array(name, value)).ndim == 1:
        row = Matrix.from_dense(distribution(name, value, None)[None])
        row.sums[0] = 1
        return row
    return stochastic(name, value)
