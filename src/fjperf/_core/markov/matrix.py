"""The layouts in which the kernels read a matrix and a pattern."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fjperf._core.machine import require_memory
from fjperf._core.markov import scan

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Doubles: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intc]
Offsets: TypeAlias = NDArray[np.int64]


@dataclass(slots=True)
class Matrix:
    """Compressed rows of width `n`, in contiguous arrays that may belong to the caller.

    The chain that it stands for has each row divided by its exact sum, which `sums` approximates.
    The rows of a dense matrix share one list of columns.
    """

    n: int
    values: Doubles
    columns: Indices
    starts: Offsets
    sums: Doubles
    dense: bool

    @classmethod
    def from_dense(cls, array: Doubles) -> Matrix:
        """Wrap a two-dimensional array, leaving `sums` to be filled."""
        count, n = array.shape
        starts = np.arange(0, (count + 1) * n, n, dtype=np.int64)
        return cls(n, array.ravel(), np.arange(n, dtype=np.intc), starts, np.empty(count), True)

    @classmethod
    def from_sparse(cls, array: csr_array[np.float64]) -> Matrix:
        """Wrap compressed rows, leaving `sums` to be filled."""
        return cls(
            array.shape[1],
            np.require(array.data, np.float64, ["C", "A"]),
            np.require(array.indices, np.intc, ["C", "A"]),
            np.require(array.indptr, np.int64, ["C", "A"]),
            np.empty(array.shape[0]),
            False,
        )

    def native(self) -> Doubles | csr_array[np.float64]:
        """A NumPy or SciPy array on the same memory."""
        return self.values.reshape(-1, self.n) if self.dense else self.sparse()

    def sparse(self) -> csr_array[np.float64]:
        """A SciPy array, on the same memory unless the matrix is dense."""
        from scipy.sparse import csr_array

        if self.dense:
            return self.nonzeros().sparse()
        starts = self.starts.astype(np.intc) if self.values.size < 2**31 else self.starts
        return csr_array((self.values, self.columns, starts), shape=(self.sums.size, self.n))

    def nonzeros(self) -> Matrix:
        """The matrix in compressed rows that store no zero."""
        size = int(np.count_nonzero(self.values))
        if size == self.values.size and not self.dense:
            return self
        require_memory(12 * size, "the graph of the chain", "use a smaller chain")
        arrays = np.empty(size), np.empty(size, np.intc), np.empty_like(self.starts)
        compressed = Matrix(self.n, *arrays, self.sums, False)
        scan.copy_nonzeros(self, compressed)
        return compressed

    def toarray(self) -> Doubles:
        """A new dense array, with each row divided by its sum."""
        rows = self.values.reshape(-1, self.n) if self.dense else self.sparse().toarray()
        return rows / self.sums[:, None]

    def means(self, values: Doubles) -> Doubles:
        """The mean of `values` one step after each state."""
        totals: Doubles = np.asarray(self.native() @ values)
        return totals / self.sums

    def among(self, states: NDArray[np.integer]) -> Matrix:
        """The chain on a closed set of states, numbered in the order given."""
        if self.dense:
            part = Matrix.from_dense(self.values.reshape(-1, self.n)[np.ix_(states, states)])
        else:
            from scipy.sparse import csr_array

            rows = self.sparse()[states]
            rows.eliminate_zeros()
            columns = positions(states, self.n)[rows.indices]
            rows = csr_array((rows.data, columns, rows.indptr), shape=(states.size, states.size))
            rows.sort_indices()
            part = Matrix.from_sparse(rows)
        part.sums = self.sums[states]
        return part


def positions(order: NDArray[np.integer], n: int) -> Indices:
    """Where each of `n` states stands in `order`."""
    position = np.zeros(n, np.intc)
    position[order] = np.arange(order.size, dtype=np.intc)
    return position


class Shape(NamedTuple):
    """A standard pattern for an upper bound, in O(n) numbers.

    Row i may use the columns from `free_from[i]` up to but excluding `free_to[i]`, and the gates.
    `next_gate[j]` is the first gate from j up, or n. If it `keeps`, every move up of the input and
    every step down by one must be positive.
    """

    free_from: Indices
    free_to: Indices
    next_gate: Indices
    keeps: bool = False
