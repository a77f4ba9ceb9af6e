"""From a continuous-time chain to a discrete-time one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fjperf._core import arguments
from fjperf._core.machine import require_memory
from fjperf._core.markov.matrix import Doubles, Matrix
from fjperf._results import Result, result, unlisted
from fjperf.markov._input import SUM_TOLERANCE, MatrixLike, square, sums_to

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@result
class Uniformized(Result):
    """A transition `matrix`, and the `rate` at which it steps. It unpacks in that order.

    Examples
    --------
    >>> from fjperf import markov
    >>> markov.uniformize([[-1, 1], [4, -4]]).rate
    4.0
    """

    matrix: Doubles | csr_array[np.float64] = unlisted()
    rate: float

    def __iter__(self) -> Iterator[Any]:
        return iter((self.matrix, self.rate))


def uniformize(generator: MatrixLike, *, rate: float | None = None) -> Uniformized:
    """The transition matrix ``I + generator / rate`` of a continuous-time chain.

    It has the same stationary distribution, and a bound on it is a bound on the original at
    every time.

    Parameters
    ----------
    generator : (n, n) array_like or sparse matrix
        Transition rates, with each diagonal entry equal to minus the sum of the rest of its row.
    rate : float, optional
        At least the largest exit rate, which is the default. Twice that never loosens, and
        often tightens, the stationary results of `st_bound`.

    Returns
    -------
    Uniformized
        `matrix`, which is sparse if `generator` is, and `rate`.

    Examples
    --------
    >>> from fjperf import markov
    >>> P, rate = markov.uniformize([[-1, 1], [4, -4]])
    >>> P
    array([[0.75, 0.25],
           [1.  , 0.  ]])
    """
    matrix = square("generator", generator)
    require_memory(8 * matrix.values.size, "the transition matrix", "pass a sparse generator")
    moves, diagonal = matrix.native().copy(), matrix.native().diagonal()
    if isinstance(moves, np.ndarray):
        np.fill_diagonal(moves, 0)
        rates = moves.reshape(-1)
    else:
        rates = moves.data
        rates[moves.indices == np.repeat(np.arange(matrix.n), np.diff(moves.indptr))] = 0
    with np.errstate(all="ignore"):
        exits: Doubles = moves.sum(axis=1)
        _check_rates(matrix, rates, exits, diagonal)
    fastest = float(exits.max())
    if rate is None:
        rate = fastest or 1.0
    elif (rate := arguments.scalar("rate", rate, arguments.POSITIVE)) < fastest * (1 - 1e-12):
        raise ValueError(f"rate must be at least the largest exit rate, {fastest!r}, got {rate!r}")
    rates /= rate
    stays = np.maximum(rate - exits, 0) / rate
    if isinstance(moves, np.ndarray):
        np.fill_diagonal(moves, stays)
        return Uniformized(moves, rate)
    from scipy.sparse import diags_array

    return Uniformized(moves + diags_array(stays, format="csr"), rate)


def _check_rates(matrix: Matrix, rates: Doubles, exits: Doubles, diagonal: Doubles) -> None:
    if rates.size and not (rates.min() >= 0 and rates.max() < np.inf):
        index = int(np.argmin((rates >= 0) & (rates < np.inf)))
        row = int(np.searchsorted(matrix.starts, index, side="right")) - 1
        column = index % matrix.n if matrix.dense else matrix.columns[index]
        raise ValueError(
            f"row {row} is invalid: generator[{row}, {column}] must be a finite rate of 0 or more,"
            f" got {float(rates[index])!r}"
        )
    balanced = (np.abs(exits + diagonal) <= SUM_TOLERANCE * exits) & np.isfinite(exits)
    if not balanced.all():
        row = int(balanced.argmin())
        message = f"row {row} of generator must sum to 0, got {float(exits[row] + diagonal[row])!r}"
        if sums_to(matrix, 1, axis=1):
            message += "; the rows sum to 1, so it is a transition matrix already"
        elif sums_to(matrix, 0, axis=0):
            message += "; the columns sum to 0, so pass the transpose, generator.T"
        raise ValueError(message)
