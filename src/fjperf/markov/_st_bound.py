"""Bounds in the strong stochastic order: optimal, pattern-compliant and lumped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fjperf._core import arguments, dense_bound
from fjperf._core.machine import memory_limit, require_memory
from fjperf._core.markov import lumped_bound, sparse_bound
from fjperf._core.markov.matrix import Doubles, Indices, Matrix, Shape
from fjperf.markov._chain import BoundingChain
from fjperf.markov._input import SIDES, MatrixLike, check_rows, level_numbers, square
from fjperf.markov._letters import PatternError, letter_table
from fjperf.markov.patterns import Pattern

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_FILL = 200_000_000
_NO_ROOM, _OVERFLOW = 1, 3  # among the faults that the kernels report


def st_bound(
    P: MatrixLike,
    *,
    side: str = "upper",
    pattern: Pattern | Sequence[str] | None = None,
    levels: ArrayLike | None = None,
    eps: float = 2**-30,
) -> BoundingChain:
    """A monotone chain that bounds `P` in the strong stochastic order.

    Number the states so that higher is worse. Started no lower than `P`, an upper bound has at
    least the same mean of every nondecreasing reward, at every step and in the limit. This is
    proven, and the construction rounds to the safe side.

    With no options the result is the optimal bound of Abu-Amsha and Vincent, which is as costly
    to solve as `P`. A `pattern` or `levels` make it cheap, and looser. For stationary results,
    bounding ``(I + P) / 2`` instead is never looser and often tighter.

    Parameters
    ----------
    P : (n, n) array_like or sparse matrix
        Transition probabilities.
    side : {"upper", "lower"}
    pattern : Pattern or sequence of str, optional
        One of `fjperf.markov.patterns`, or a string for each row of the result with a letter for
        each column: ``0`` must be zero, ``1`` must be positive, ``*`` is free, ``w`` must be
        positive where `P` is, and ``s`` must be positive exactly where `P` is. The idea is Bušić
        and Fourneau's; the construction is this library's. Unless an entry is forced to be
        positive, no compliant bound is tighter.
    levels : (n,) array_like of int, optional
        A level from 0 to m − 1 for each state, in any order. The result is then a dense m × m
        chain that bounds the level of `P`.
    eps : float
        An entry forced to be positive raises the odds of its tail by the factor ``1 + eps``, or
        from 0 to `eps`, which can swamp rarer events.

    Returns
    -------
    BoundingChain
        Sparse if `P` is, unless it is lumped.

    Raises
    ------
    PatternError
        If no monotone bound complies with `pattern`.

    Examples
    --------
    >>> from fjperf import markov
    >>> P = [[0.6, 0.2, 0.2], [0.7, 0.2, 0.1], [0.2, 0.3, 0.5]]
    >>> markov.st_bound(P).toarray()
    array([[0.6, 0.2, 0.2],
           [0.6, 0.2, 0.2],
           [0.2, 0.3, 0.5]])
    >>> markov.st_bound(P, side="lower", levels=[0, 0, 1]).toarray()
    array([[0.9, 0.1],
           [0.5, 0.5]])
    """
    arguments.choice("side", side, SIDES)
    eps = arguments.scalar("eps", eps, arguments.reals(1e-290, 1))
    matrix, trap = square("P", P), None
    if levels is not None or not matrix.dense:
        check_rows("P", matrix)
    if levels is not None:
        table, trap = lump(matrix, level_numbers(levels, matrix.n), side, lazy=False)
        if pattern is None:
            return BoundingChain(table, "st", side, trap=trap)
        matrix = Matrix.from_dense(table)
    shape, letters, planner = None, None, None
    if isinstance(pattern, Pattern):
        shape, planner = pattern._shape(matrix.n, side), partial(pattern._plan, matrix.n, side)
    elif pattern is not None:
        letters = letter_table(pattern, matrix.n)
        letters = (
            letters if side == "upper" else letters.ravel()[::-1].copy().reshape(letters.shape)
        )
    if matrix.dense:
        bound = _bound_dense(matrix, side, letters, shape, eps)
        return BoundingChain(bound, "st", side, trap=trap, planner=planner)
    oriented = _oriented(matrix, side)
    if letters is None:
        oriented = _bound_sparse(oriented, side, shape, eps)
    else:
        oriented = Matrix.from_sparse(_bound_in_pieces(oriented, side, letters, eps))
    return BoundingChain(_oriented(oriented, side).sparse(), "st", side, planner=planner)


def lump(matrix: Matrix, levels: Indices, side: str, *, lazy: bool) -> tuple[Doubles, int | None]:
    """The lumped bound, and the state that traps it."""
    m = int(levels.max()) + 1
    size = 8 * m**2 * (1 if side == "upper" else 2)
    require_memory(size, f"a bound on {m:,} levels", "use fewer levels")
    table, trap = lumped_bound.bound(matrix, levels if side == "upper" else m - 1 - levels, m, lazy)
    return table if side == "upper" else table[::-1, ::-1].copy(), None if trap < 0 else trap


def _oriented(matrix: Matrix, side: str) -> Matrix:
    """A sparse chain, with its states reversed for a lower bound: that makes it an upper one."""
    if side == "upper":
        return matrix
    columns, starts = matrix.n - 1 - matrix.columns[::-1], matrix.values.size - matrix.starts[::-1]
    values, sums = matrix.values[::-1].copy(), matrix.sums[::-1].copy()
    return Matrix(matrix.n, values, columns, starts, sums, False)


def _raise_if(fault: tuple[int, int, int] | None, n: int, side: str, first_row: int = 0) -> None:
    if fault is None:
        return
    code, row, column = fault[0], first_row + fault[1], fault[2]
    if side == "lower":
        row, column = n - 1 - row, n - 1 - column
    if code == _OVERFLOW:
        raise ValueError(f"eps is too large for all the entries that row {row} forces")
    raise PatternError("no_room" if code == _NO_ROOM else "no_mass", row, column)


def _bound_dense(
    matrix: Matrix, side: str, letters: NDArray[np.uint8] | None, shape: Shape | None, eps: float
) -> Doubles:
    n = matrix.n
    require_memory(8 * n**2, "the bound", "pass a sparse matrix, or levels")
    if shape is not None:
        letters = np.where(shape.next_gate == np.arange(n), ord("*"), ord("0")).astype(np.uint8)
    bound = np.empty((n, n))
    odds = np.zeros(n + 1)
    if fault := dense_bound.bound_rows(matrix, side == "lower", odds, bound, letters, shape, eps):
        check_rows("P", matrix)
        _raise_if(fault, n, side)
    return bound


def _bound_in_pieces(
    matrix: Matrix, side: str, letters: NDArray[np.uint8], eps: float
) -> csr_array[np.float64]:
    """Spelled-out patterns cost n² time anyway, so a few rows at a time are made dense."""
    from scipy.sparse import csr_array, vstack

    n, rows, odds = matrix.n, matrix.sparse(), np.zeros(matrix.n + 1)
    pieces, entries, height = [], 0, max(2**18 // n, 1)
    for start in range(0, n, height):
        piece = rows[start : start + height].toarray()
        bound = np.empty_like(piece)
        fault = dense_bound.bound_rows(
            Matrix.from_dense(piece), False, odds, bound, letters[start:], None, eps
        )
        _raise_if(fault, n, side, start)
        pieces.append(Matrix.from_dense(bound).sparse())
        entries += pieces[-1].nnz
        require_memory(24 * entries, "the bound", "forbid more entries, or use levels")
    return csr_array(vstack(pieces))


def _bound_sparse(matrix: Matrix, side: str, shape: Shape | None, eps: float) -> Matrix:
    n, stored = matrix.n, matrix.values.size
    entry_size = 12 if side == "upper" else 24
    limit = min(stored + MAX_FILL, int(0.75 * memory_limit()) // entry_size)
    # Most bounds fit this guess, and pages that stay unwritten cost nothing.
    size = min(2 * stored, limit)
    while True:
        values, columns, starts = np.empty(size), np.empty(size, np.intc), np.empty(n + 1, np.int64)
        _raise_if(
            sparse_bound.bound_rows(matrix, shape, eps, values, columns, starts, limit), n, side
        )
        if (needed := int(starts[-1])) <= size:
            return Matrix(n, values[:needed], columns[:needed], starts, np.ones(n), False)
        if needed > limit:
            raise ValueError(
                f"the bound has more than the limit of {limit:,} entries"
                f" ({limit * entry_size / 2**30:.1f} GiB); use levels, class_bound or reward_bounds"
            )
        size = needed
