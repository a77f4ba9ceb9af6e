"""Users' matrices and vectors, checked and laid out for the kernels."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from fjperf._core import arguments
from fjperf._core.machine import require_memory
from fjperf._core.markov import scan
from fjperf._core.markov.matrix import Doubles, Indices, Matrix

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix


class Expandable(Protocol):
    """A chain returned by one of the bounds."""

    def toarray(self) -> Doubles: ...


MatrixLike: TypeAlias = "ArrayLike | sparray[Any, Any] | spmatrix[Any] | Expandable"

SUM_TOLERANCE = 1.000001e-6  # as in the kernels
MAX_STATES = 2**31 - 2
SIDES = ("upper", "lower")
ORDERS = ("st", "icx")
RULES = ("first", "last")


def is_sparse(value: object) -> bool:
    # A module that is not loaded has no instances, so nothing is imported to ask.
    module = sys.modules.get("scipy.sparse")
    return hasattr(module, "issparse") and module.issparse(value)  # type: ignore[union-attr]


def square(name: str, value: Any) -> Matrix:
    """`value` as a square matrix of any real numbers. The caller's arrays are never changed."""
    if not isinstance(value, np.ndarray):
        value = getattr(value, "matrix", value)
        if is_sparse(value):
            _require_square(name, value.shape)
            return _compress(name, value)
        if hasattr(value, "toarray"):
            value = value.toarray()
    array = arguments.as_array(name, value)
    _require_square(name, array.shape)
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        require_memory(8 * array.size, f"a contiguous copy of {name}", "pass a sparse matrix")
    return Matrix.from_dense(np.ascontiguousarray(array, dtype=np.float64))


def _require_square(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ValueError(f"{name} must be a square matrix with at least one row, got shape {shape}")
    if shape[0] > MAX_STATES:
        raise ValueError(f"{name} has {shape[0]:,} states, over the limit of {MAX_STATES:,}")


def _compress(name: str, value: Any) -> Matrix:
    if value.dtype.kind not in "fiu":
        raise TypeError(f"{name} must hold real numbers, got dtype {value.dtype}")
    require_memory(64 * value.shape[0], f"the states of {name}", "use a smaller chain")
    rows = value.tocsr()
    matrix = Matrix.from_sparse(rows)
    consistent = (matrix.starts.size, matrix.columns.size) == (matrix.n + 1, matrix.values.size)
    if consistent and scan.is_canonical(matrix) and matrix.starts[-1] == matrix.values.size:
        return matrix
    rows = rows.astype(np.float64)
    rows.check_format()
    rows.has_canonical_format = rows.has_sorted_indices = False
    rows.sum_duplicates()
    return Matrix.from_sparse(rows)


def stochastic(name: str, value: MatrixLike) -> Matrix:
    """`value` as a transition matrix."""
    return check_rows(name, square(name, value))


def check_rows(name: str, matrix: Matrix) -> Matrix:
    """Fill in the sums of a matrix, or raise a ValueError that names its first bad row."""
    if (row := scan.sum_rows(matrix)) >= 0:
        with np.errstate(all="ignore"):
            _explain(name, matrix, row)
    return matrix


def row_entries(matrix: Matrix, row: int) -> tuple[Indices, Doubles]:
    """The columns and the values that a row stores."""
    span = slice(matrix.starts[row], matrix.starts[row + 1])
    return matrix.columns if matrix.dense else matrix.columns[span], matrix.values[span]


def sums_to(matrix: Matrix, total: float, axis: int) -> bool:
    """Whether all columns (axis 0) or rows (axis 1) add up to `total`, given their size."""
    array = matrix.native()
    scale = 1 if total else np.abs(array.diagonal())
    return bool(np.all(np.abs(array.sum(axis=axis) - total) <= SUM_TOLERANCE * scale))


def _explain(name: str, matrix: Matrix, row: int) -> NoReturn:
    columns, values = row_entries(matrix, row)
    invalid = np.flatnonzero(~(np.isfinite(values) & (values >= 0)))
    if invalid.size:
        where, got = f"{name}[{row}, {columns[invalid[0]]}]", float(values[invalid[0]])
        message = f"row {row} is invalid: {where} must be a probability, got {got!r}"
    else:
        message = f"row {row} of {name} must sum to 1, got {float(values.sum())!r}"
    if matrix.values.any() and np.isfinite(matrix.values).all():
        if sums_to(matrix, 0, axis=1):
            message += f"; the rows sum to 0, so pass uniformize({name}).matrix for a generator"
        elif sums_to(matrix, 0, axis=0):
            message += f"; the columns sum to 0, so pass uniformize({name}.T).matrix"
        elif not invalid.size and sums_to(matrix, 1, axis=0):
            message += f"; the columns sum to 1, so pass the transpose, {name}.T"
    raise ValueError(message)


def per_state(name: str, value: ArrayLike, valid: arguments.Range, n: int | None) -> Doubles:
    """`value` as one float for each of `n` states, or for any number of them."""
    array = arguments.checked(name, value, valid)
    if array.ndim != 1 or not array.size or n not in (None, array.size):
        states = "state" if n is None else f"of the {n} states"
        raise ValueError(f"{name} must have one number for each {states}, got shape {array.shape}")
    return np.ascontiguousarray(array, dtype=np.float64)


def distribution(name: str, value: ArrayLike, n: int | None) -> Doubles:
    """`value` as a new vector of probabilities, divided by their sum."""
    law = per_state(name, value, arguments.NON_NEGATIVE, n)
    total = float(law.sum())
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"{name} must sum to 1, got {total!r}")
    return law / total


def initial_law(initial: ArrayLike, n: int) -> Doubles:
    """A starting distribution, given as such or as one state."""
    if arguments.as_array("initial", initial).ndim:
        return distribution("initial", initial, n)
    law = np.zeros(n)
    law[int(arguments.scalar("initial", initial, arguments.counts(0, n - 1)))] = 1
    return law


def level_numbers(levels: ArrayLike, n: int) -> Indices:
    """The level of each state, with every level from 0 to the highest in use."""
    numbers = per_state("levels", levels, arguments.counts(0, n - 1), n).astype(np.intc)
    used = np.zeros(numbers.max() + 1, bool)
    used[numbers] = True
    if not used.all():
        raise ValueError(
            f"levels must use every number from 0 to {used.size - 1}, but no state has level"
            f" {used.argmin()}; np.unique(levels, return_inverse=True)[1] renumbers them"
        )
    return numbers
