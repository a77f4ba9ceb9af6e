"""Chains whose rows are mixtures of two distributions, and their closed forms."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import arguments
from fjperf._core.machine import require_memory
from fjperf._core.markov import membership
from fjperf._core.markov.matrix import Doubles, Matrix
from fjperf.markov._input import (
    MatrixLike,
    distribution,
    initial_law,
    per_state,
    row_entries,
    stochastic,
)

_TOLERANCE = 1e-10


class ClassC:
    """A chain whose row i is ``(1 - r[i]) * a + r[i] * b``, so that its laws have closed forms.

    This is the generalised class of Ben Mamoun, Bušić and Pekergin; class C itself has evenly
    spaced weights. It is stored in O(n) numbers, and each law costs O(n).

    Parameters
    ----------
    a, b : (n,) array_like
        Two distributions.
    r : (n,) array_like, optional
        The weight of `b` in each row, from 0 to 1. By default they are evenly spaced.

    Attributes
    ----------
    a, b, r : (n,) ndarray
    side : {"upper", "lower"} or None
        The side on which it bounds another chain, if `class_bound` made it.

    Examples
    --------
    >>> from fjperf import markov
    >>> chain = markov.ClassC([0.6, 0.3, 0.1], [0.2, 0.4, 0.4])
    >>> chain.toarray()[1]
    array([0.4 , 0.35, 0.25])
    >>> chain.transient(0, [1, 2])
    array([[0.6  , 0.3  , 0.1  ],
           [0.5  , 0.325, 0.175]])
    """

    def __init__(self, a: ArrayLike, b: ArrayLike, r: ArrayLike | None = None) -> None:
        self.a = distribution("a", a, None)
        n = self.a.size
        self.b = distribution("b", b, n)
        self.r = even_weights(n) if r is None else per_state("r", r, arguments.FRACTION, n).copy()
        self.side: str | None = None

    @classmethod
    def _bounding(cls, a: Doubles, b: Doubles, r: Doubles, side: str) -> ClassC:
        chain = cls.__new__(cls)
        chain.a, chain.b, chain.r, chain.side = a, b, r, side
        return chain

    @classmethod
    def from_matrix(cls, P: MatrixLike, *, generalized: bool = True) -> ClassC | None:
        """The chain as a member of the class, or None if it is not one.

        Entries may differ from their mixtures by 1e-10 of the largest in their column. So a
        result proves nothing about `P`; for that, use `class_bound`.

        Parameters
        ----------
        P : (n, n) array_like or sparse matrix
            Transition probabilities.
        generalized : bool
            If false, the weights must be evenly spaced.

        Examples
        --------
        >>> from fjperf import markov
        >>> markov.ClassC.from_matrix([[0.6, 0.3, 0.1], [0.5, 0.3, 0.2], [0.2, 0.3, 0.5]]).r
        array([0.  , 0.25, 1.  ])
        """
        matrix = stochastic("P", P)
        r = _read_weights(matrix) if generalized else even_weights(matrix.n)
        a, b = _row(matrix, int(r.argmin())), _row(matrix, int(r.argmax()))
        return cls(a, b, r) if membership.are_mixtures(matrix, a, b, r, _TOLERANCE) else None

    def __repr__(self) -> str:
        fields = (
            f"{name}={np.array2string(getattr(self, name), separator=', ')}" for name in "abr"
        )
        return f"ClassC({', '.join(fields)})"

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the transition matrix."""
        return self.r.size, self.r.size

    def toarray(self) -> Doubles:
        """The transition matrix, as a new NumPy array."""
        require_memory(8 * self.r.size**2, "the dense matrix", "use the attributes a, b and r")
        return np.stack([1 - self.r, self.r], axis=1) @ np.stack([self.a, self.b])

    def stationary(self) -> Doubles:
        """The stationary distribution.

        If `a` and `b` lie in separate closed classes, an upper bound gives `b` and a lower bound
        `a`; any other chain raises ValueError.
        """
        up, down = self._switches()
        if up + down:
            return down / (up + down) * self.a + up / (up + down) * self.b
        if self.side is None:
            raise ValueError(
                "the stationary distribution is not unique, as the chain has 2 closed classes:"
                " the states of a and those of b"
            )
        return (self.b if self.side == "upper" else self.a).copy()

    def transient(self, initial: ArrayLike, steps: ArrayLike) -> Doubles:
        """The distribution after a number of steps.

        Parameters
        ----------
        initial : int or (n,) array_like
            The starting state or distribution.
        steps : int or array_like of int

        Returns
        -------
        ndarray
            The shape of `steps`, followed by the states.
        """
        t = arguments.checked("steps", steps, arguments.counts(0, 1e15)).astype(float)
        up, down = self._switches()
        later = np.maximum(t - 1, 0)
        if up + down < 1:
            exponent = later * math.log1p(-(up + down))
            first, limit = np.exp(exponent), -np.expm1(exponent)
        else:
            first = (1 - min(up + down, 2)) ** later
            limit = 1 - first
        return self._combine(initial, 1.0 * (t == 0), first * (t > 0), limit)

    def transient_continuous(self, initial: ArrayLike, rate_time: ArrayLike) -> Doubles:
        """The distribution at some time, if the chain steps at the events of a Poisson process.

        No sum is truncated, and small probabilities keep their relative accuracy.

        Parameters
        ----------
        initial : int or (n,) array_like
            The starting state or distribution.
        rate_time : float or array_like
            The mean number of steps: the rate from `uniformize` times the time.

        Returns
        -------
        ndarray
            The shape of `rate_time`, followed by the states.
        """
        z = arguments.checked("rate_time", rate_time, arguments.NON_NEGATIVE).astype(float)
        return self._combine(
            initial, np.exp(-z), *_poisson_weights(z, min(sum(self._switches()), 2))
        )

    def _switches(self) -> tuple[float, float]:
        """The probability that a draw from `a` is followed by one from `b`, and the reverse."""
        return float(self.a @ self.r), float(self.b @ (1 - self.r))

    def _combine(
        self, initial: ArrayLike, start: Doubles, first: Doubles, limit: Doubles
    ) -> Doubles:
        """Weigh the initial law, the law after one step and the stationary law."""
        x = initial_law(initial, self.r.size)
        require_memory(8 * start.size * x.size, "the distributions", "ask for fewer times at once")
        up, down = self._switches()
        total = up + down or 1.0
        of_a = np.maximum(first * (x @ (1 - self.r)) + limit * (down / total), 0)
        of_b = np.maximum(first * (x @ self.r) + limit * (up / total), 0)
        laws: Doubles = np.stack([start, of_a, of_b], axis=-1) @ np.stack([x, self.a, self.b])
        return laws


def even_weights(n: int) -> Doubles:
    """The weights of class C itself."""
    return np.arange(n) / max(n - 1, 1)


def _poisson_weights(z: Doubles, sigma: float) -> tuple[Doubles, Doubles]:
    """The Poisson(z) means of λ^(k-1) and of 1 - λ^(k-1) over k ≥ 1, where λ = 1 - sigma."""
    eigenvalue = 1 - sigma
    decay = -np.expm1(-z * abs(eigenvalue)) / abs(eigenvalue) if eigenvalue else z
    first = np.exp(-z * min(sigma, 1)) * decay
    if sigma < 0.5:
        limit = (-np.expm1(-sigma * z) + sigma * np.expm1(-z)) / eigenvalue
    else:
        limit = -np.expm1(-z) - first
    # Both forms cancel at short times, where the series is short.
    counts = np.arange(2, 41)
    series = np.cumsum(eigenvalue ** (counts - 2)) / np.cumprod(counts, dtype=float)
    short = np.minimum(z, 2)
    early = sigma * np.exp(-short) * short**2 * np.polyval(series[::-1], short)
    return first, np.where(z <= 2, early, limit)


def _row(matrix: Matrix, i: int) -> Doubles:
    columns, values = row_entries(matrix, i)
    row = np.zeros(matrix.n)
    row[columns] = values / matrix.sums[i]
    return row


def _read_weights(matrix: Matrix) -> Doubles:
    """The weights that a member must have: its most varied column, rescaled."""
    low, high = membership.column_ranges(matrix)
    spread = (high - low) / np.maximum(high, 1e-300)
    j = int(spread.argmax())
    if spread[j] <= _TOLERANCE:
        return even_weights(matrix.n)
    column = matrix.means(1.0 * (np.arange(matrix.n) == j))
    r: Doubles = (column - low[j] if column[0] <= column[-1] else high[j] - column) / (
        high[j] - low[j]
    )
    return r
