"""Whether every row of a matrix is a mixture (1 - r[i]) a + r[i] b of two distributions."""

from libc.math cimport fabs
from libc.stdint cimport int64_t

import numpy as np

from fjperf._core.markov.rows cimport (
    Pace, Row, Rows, doubles, longs, rounding, row_at, rows_of, spend
)


def column_ranges(matrix):
    """The least and the greatest probability of each column, counting the zeros left out."""
    cdef Rows rows = rows_of(matrix)
    lows, highs, counts = np.ones(rows.width), np.zeros(rows.width), np.zeros(rows.width, np.int64)
    cdef double* low = doubles(lows)
    cdef double* high = doubles(highs)
    cdef int64_t* count = longs(counts)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i, j, k
    cdef double p
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row = row_at(&rows, i)
            for k in range(row.size):
                j, p = row.columns[k], row.values[k] / rows.sums[i]
                low[j], high[j] = min(low[j], p), max(high[j], p)
                count[j] += 1
            spend(&pace, row.size)
    lows[counts < rows.count] = 0
    return lows, highs


def are_mixtures(matrix, a_array, b_array, weights, double tolerance):
    """Whether each entry is its mixture, within `tolerance` times the larger of a[j] and b[j]."""
    cdef Rows rows = rows_of(matrix)
    cdef const double* a = doubles(a_array)
    cdef const double* b = doubles(b_array)
    cdef const double* r = doubles(weights)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i, j, k
    cdef double scale, mixture, missing, whole_a = 0, whole_b = 0
    cdef bint member = True
    cdef Row row
    with nogil:
        for j in range(rows.width):
            scale = max(a[j], b[j], 5e-324)
            whole_a, whole_b = whole_a + a[j] / scale, whole_b + b[j] / scale
        for i in range(rows.count):
            # The columns that a sparse row leaves out are checked by their total.
            row, missing = row_at(&rows, i), (1 - r[i]) * whole_a + r[i] * whole_b
            for k in range(row.size):
                j = row.columns[k]
                scale, mixture = max(a[j], b[j], 5e-324), (1 - r[i]) * a[j] + r[i] * b[j]
                member &= fabs(row.values[k] / rows.sums[i] - mixture) <= tolerance * scale
                missing -= mixture / scale
            if not member or missing > tolerance + rounding(rows.width) * (whole_a + whole_b):
                member = False
                break
            spend(&pace, row.size)
    return member
