"""Grassmann-Taksar-Heyman elimination row by row, for any sparsity, without underflow.

It stores only the entries that fill in, each with a 64-bit exponent. That makes it the solver for
chains with no narrow band, and for those whose probabilities leave the range of a double.
"""

from libc.math cimport frexp, ldexp
from libc.stdint cimport int64_t
from libc.stdlib cimport free, realloc

import numpy as np

from fjperf._core.markov.rows cimport Pace, Row, Rows, doubles, ints, longs, row_at, rows_of, spend
from fjperf._core.markov.scaled cimport normalize, pivot_error

cdef double[128] HALVES
HALVES[:] = [ldexp(1, -power) for power in range(127)] + [0]


cdef struct Wide:
    double mantissa
    int64_t exponent


cdef struct Entry:
    Wide value
    int column


cdef struct Factor:
    Entry* entries
    int64_t* starts
    Py_ssize_t size
    Py_ssize_t capacity


cdef struct Accumulator:
    # The row being eliminated, with its nonzero columns on each side of the diagonal.
    Wide* values
    int diagonal
    int* heap
    Py_ssize_t heap_size
    int* right
    Py_ssize_t right_size


cdef inline Wide wide(double mantissa, int64_t exponent) noexcept nogil:
    cdef Wide number
    cdef int shift
    number.mantissa = frexp(mantissa, &shift)
    number.exponent = exponent + shift
    return number


cdef inline Wide product(Wide x, Wide y) noexcept nogil:
    x.mantissa *= y.mantissa
    x.exponent += y.exponent
    return x


cdef inline Wide quotient(Wide x, Wide y) noexcept nogil:
    return wide(x.mantissa / y.mantissa, x.exponent - y.exponent)


cdef inline void add(Wide* total, Wide term) noexcept nogil:
    if total.mantissa == 0:
        total[0] = term
        return
    cdef int64_t top = max(total.exponent, term.exponent)
    total.mantissa = (
        total.mantissa * HALVES[min(top - total.exponent, 127)]
        + term.mantissa * HALVES[min(top - term.exponent, 127)]
    )
    total.exponent = top


cdef inline int append(Factor* factor, int column, Wide value) except -1 nogil:
    cdef void* grown
    if factor.size == factor.capacity:
        factor.capacity += factor.capacity // 2 + 1024
        grown = realloc(factor.entries, factor.capacity * sizeof(Entry))
        if grown == NULL:
            with gil:
                raise MemoryError("no memory is left for the factors of the chain")
        factor.entries = <Entry*>grown
    factor.entries[factor.size].column = column
    factor.entries[factor.size].value = value
    factor.size += 1
    return 0


cdef void note_column(Accumulator* row, int column) noexcept nogil:
    cdef Py_ssize_t child = row.heap_size
    if column > row.diagonal:
        row.right[row.right_size] = column
        row.right_size += 1
    elif column < row.diagonal:
        row.heap_size += 1
        while child and row.heap[(child - 1) // 2] > column:
            row.heap[child] = row.heap[(child - 1) // 2]
            child = (child - 1) // 2
        row.heap[child] = column


cdef int pop_leftmost(Accumulator* row) noexcept nogil:
    row.heap_size -= 1
    cdef int leftmost = row.heap[0], last = row.heap[row.heap_size]
    cdef Py_ssize_t parent = 0, child = 1
    while child < row.heap_size:
        child += child + 1 < row.heap_size and row.heap[child + 1] < row.heap[child]
        if last <= row.heap[child]:
            break
        row.heap[parent] = row.heap[child]
        parent, child = child, 2 * child + 1
    row.heap[parent] = last
    return leftmost


cdef inline void accumulate(Accumulator* row, int column, Wide term) noexcept nogil:
    if row.values[column].mantissa == 0:
        note_column(row, column)
    add(row.values + column, term)


cdef inline Wide take(Accumulator* row, int column) noexcept nogil:
    cdef Wide value = wide(row.values[column].mantissa, row.values[column].exponent)
    row.values[column].mantissa = 0
    return value


cdef int eliminate_row(
    Accumulator* row, Factor* lower, Factor* upper, Wide* pivot, Pace* pace
) except -1 nogil:
    cdef Py_ssize_t k
    cdef Wide weight
    cdef int column
    while row.heap_size:
        column = pop_leftmost(row)
        weight = take(row, column)
        append(lower, column, weight)
        for k in range(upper.starts[column], upper.starts[column + 1]):
            accumulate(row, upper.entries[k].column, product(weight, upper.entries[k].value))
        spend(pace, 8 + upper.starts[column + 1] - upper.starts[column])
    row.values[row.diagonal].mantissa = 0
    for k in range(row.right_size):
        add(pivot, row.values[row.right[k]])
    for k in range(row.right_size):
        append(upper, row.right[k], quotient(take(row, row.right[k]), pivot[0]))
    lower.starts[row.diagonal + 1], upper.starts[row.diagonal + 1] = lower.size, upper.size
    return 0


def solve(matrix, position):
    """The stationary law of an irreducible chain, and a bound on its relative error."""
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t k, n = rows.count
    order_array = np.empty(n, np.intc)
    order_array[position] = np.arange(n, dtype=np.intc)
    wides, indices = np.zeros((2 * n, 2)), np.zeros(3 * n, np.intc)
    starts = np.zeros(2 * n + 2, np.int64)
    law_array, mantissa_array, exponent_array = np.empty(n), np.empty(n), np.empty(n, np.int64)
    cdef Accumulator row = Accumulator(
        <Wide*>doubles(wides), 0, ints(indices), 0, ints(indices) + n, 0
    )
    cdef Factor lower = Factor(NULL, longs(starts), 0, 0)
    cdef Factor upper = Factor(NULL, longs(starts) + n + 1, 0, 0)
    cdef Wide* pivots = row.values + n
    cdef Wide* inflow = row.values
    cdef int* heights = ints(indices) + 2 * n
    cdef const int* order = ints(order_array)
    cdef const int* moved = ints(position)
    cdef double* law = doubles(law_array)
    cdef double* mantissa = doubles(mantissa_array)
    cdef int64_t* exponent = longs(exponent_array)
    cdef Pace pace = Pace(0, 0)
    cdef double error = 0
    cdef Row given
    cdef Wide x = Wide(1, 0)
    cdef int i
    try:
        with nogil:
            for i in range(n):
                given = row_at(&rows, order[i])
                row.diagonal, row.right_size = i, 0
                for k in range(given.size):
                    if given.values[k] != 0:
                        accumulate(&row, moved[given.columns[k]], wide(given.values[k], 0))
                eliminate_row(&row, &lower, &upper, pivots + i, &pace)
                spend(&pace, given.size)
            for i in range(n - 1, -1, -1):
                if i < n - 1:
                    x = quotient(inflow[i], pivots[i])
                mantissa[i], exponent[i] = x.mantissa, x.exponent
                for k in range(lower.starts[i], lower.starts[i + 1]):
                    add(inflow + lower.entries[k].column, product(x, lower.entries[k].value))
                    heights[lower.entries[k].column] += 1
                error += pivot_error(max(heights[i], upper.starts[i + 1] - upper.starts[i]))
                spend(&pace, heights[i])
            normalize(n, rows.sums, moved, mantissa, exponent, law)
    finally:
        free(lower.entries)
        free(upper.entries)
    return law_array, error
