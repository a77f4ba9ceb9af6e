"""Single passes over a matrix: its validity, its nonzeros and its envelope."""

from libc.stdint cimport int64_t

import numpy as np

from fjperf._core.markov.rows cimport (
    Pace, Row, Rows, checked_sum, doubles, ints, longs, row_at, rows_of, spend
)


def is_canonical(matrix):
    """Whether the columns of every row of a sparse matrix ascend strictly, within range."""
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t i, k, stored = len(matrix.values)
    cdef Row row
    cdef int bad = rows.starts[0] != 0
    with nogil:
        for i in range(rows.count):
            if bad or not rows.starts[i] <= rows.starts[i + 1] <= stored:
                bad = True
                break
            row = row_at(&rows, i)
            if row.size:
                bad = (row.columns[0] < 0) | (row.columns[row.size - 1] >= rows.width)
            for k in range(1, row.size):
                bad |= row.columns[k] <= row.columns[k - 1]
    return not bad


def sum_rows(matrix):
    """Fill `matrix.sums`. Return the first row that is not a distribution, or -1."""
    cdef Rows rows = rows_of(matrix)
    cdef double* sums = doubles(matrix.sums)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i, fault = -1
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row = row_at(&rows, i)
            sums[i] = checked_sum(row)
            if sums[i] == 0:
                fault = i
                break
            spend(&pace, row.size)
    return fault


def copy_nonzeros(matrix, target):
    """Fill the compressed rows of `target`, which has room for exactly the nonzeros."""
    cdef Rows rows = rows_of(matrix)
    cdef double* values = doubles(target.values)
    cdef int* columns = ints(target.columns)
    cdef int64_t* starts = longs(target.starts)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i, k, size = 0
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row, starts[i] = row_at(&rows, i), size
            for k in range(row.size):
                if row.values[k] != 0:
                    values[size], columns[size] = row.values[k], row.columns[k]
                    size += 1
            spend(&pace, row.size)
        starts[rows.count] = size


def envelope(matrix, position):
    """Where elimination can fill in, once state i has moved to `position[i]`.

    Pivot k touches the rows before `below[k]` and the columns before `right[k]`. Returns those
    two arrays, the lower and upper bandwidths, and the number of multiply-adds.
    """
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t n = rows.count
    below_array, right_array = np.zeros(n, np.intc), np.empty(n, np.intc)
    cdef int* below = ints(below_array)
    cdef int* right = ints(right_array)
    cdef const int* moved = ints(position)
    cdef Pace pace = Pace(0, 0)
    cdef int i, place, first, last, lower = 0, upper = 0
    cdef Py_ssize_t k
    cdef double work = 0
    cdef Row row
    with nogil:
        for i in range(n):
            row = row_at(&rows, i)
            first = last = place = moved[i] if moved else i
            if moved:
                for k in range(row.size):
                    if row.values[k] != 0:
                        first = min(first, moved[row.columns[k]])
                        last = max(last, moved[row.columns[k]])
            else:
                for k in range(row.size):
                    if row.values[k] != 0:
                        first = min(first, row.columns[k])
                        break
                for k in range(row.size - 1, -1, -1):
                    if row.values[k] != 0:
                        last = max(last, row.columns[k])
                        break
            below[first] = max(below[first], place + 1)
            right[place] = last + 1
            spend(&pace, row.size)
        first = last = 0
        for i in range(n):
            below[i] = first = max(first, below[i])
            right[i] = last = max(last, right[i])
            lower, upper = max(lower, first - i - 1), max(upper, last - i - 1)
            work += <double>(first - i - 1) * (last - i - 1)
    return below_array, right_array, lower, upper, work
