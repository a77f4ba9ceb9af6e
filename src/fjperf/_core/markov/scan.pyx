"""Single passes over a matrix: its validity and its envelope."""

from libc.math cimport fabs

import numpy as np

from fjperf._core.markov.rows cimport Pace, Row, Rows, doubles, ints, row_at, rows_of, spend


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


cdef inline double checked_sum(Row row) noexcept nogil:
    """The sum of a row, or -1 if an entry is negative."""
    cdef double[8] totals
    cdef double[8] lows
    cdef double total = 0, low = 0
    cdef Py_ssize_t k, lane, done = 0
    if row.size >= 32:
        for lane in range(8):
            totals[lane] = lows[lane] = 0
        while done + 8 <= row.size:
            for lane in range(8):
                totals[lane] += row.values[done + lane]
                lows[lane] = min(lows[lane], row.values[done + lane])
            done += 8
        for lane in range(8):
            total += totals[lane]
            low = min(low, lows[lane])
    for k in range(done, row.size):
        total += row.values[k]
        low = min(low, row.values[k])
    return total if low >= 0 else -1


def sum_rows(matrix, double tolerance):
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
            if not fabs(sums[i] - 1) <= tolerance:
                fault = i
                break
            spend(&pace, row.size)
    return fault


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
