"""Steps that change a reward but not its mean, with every rounding accounted for."""

from libc.math cimport fabs

import numpy as np

from fjperf._core.markov.rows cimport Pace, Row, Rows, doubles, rounding, row_at, rows_of, spend


def step_back(matrix, reward, Py_ssize_t steps, bint lazy):
    """The mean of a non-negative reward `steps` steps after each state, and its relative error.

    If `lazy`, each step stays put with probability 1/2. Underflow can add 1e-323 for each entry of
    the longest row and each step, which the error leaves out.
    """
    cdef Rows rows = rows_of(matrix)
    arrays = np.array(reward), np.empty(rows.count)
    cdef double* g = doubles(arrays[0])
    cdef double* following = doubles(arrays[1])
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t _, i, k, longest = 0
    cdef double total
    cdef Row row
    with nogil:
        for _ in range(steps):
            for i in range(rows.count):
                row, total = row_at(&rows, i), 0
                for k in range(row.size):
                    total += row.values[k] * g[row.columns[k]]
                total /= rows.sums[i]
                following[i] = (total + g[i]) / 2 if lazy else total
                longest = max(longest, row.size)
                spend(&pace, row.size)
            g, following = following, g
    return arrays[steps % 2], steps * rounding(longest)


cdef inline double sum_error(double x, double y) noexcept nogil:
    """What rounding takes from x + y, exactly (Knuth)."""
    cdef double total = x + y, share = total - x
    return (x - (total - share)) + (y - share)


cdef inline double high_half(double x) noexcept nogil:
    cdef double spread = 134217729.0 * x
    return spread - (spread - x)


cdef inline double product_error(double x, double y) noexcept nogil:
    """What rounding takes from x * y, exactly unless it underflows (Dekker)."""
    cdef double x1 = high_half(x), y1 = high_half(y), x2 = x - x1, y2 = y - y1
    return x2 * y2 - (((x * y - x1 * y1) - x2 * y1) - x1 * y2)


def add_drift(matrix, reward, h_array):
    """Add the sum of p[i, j] (h[j] - h[i]) over j to each g[i], in twice the usual precision.

    Both `reward` and the result have three rows: g is within the third of the sum of the first
    two. The sums cancel almost entirely, so single roundings would hide any event below 1e-20.
    """
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t i, k, n = rows.count
    out = np.empty((3, n))
    cdef double* updated = doubles(out)
    cdef const double* g = doubles(reward)
    cdef const double* h = doubles(h_array)
    cdef Pace pace = Pace(0, 0)
    cdef double high, low, size, p, rise, from_rise, from_product, from_sum
    cdef Row row
    with nogil:
        for i in range(n):
            row, high, low, size = row_at(&rows, i), g[i], g[n + i], fabs(g[n + i])
            for k in range(row.size):
                p, rise = row.values[k], h[row.columns[k]] - h[i]
                from_rise = p * sum_error(h[row.columns[k]], -h[i])
                from_product, from_sum = product_error(p, rise), sum_error(high, p * rise)
                high += p * rise
                low += (from_rise + from_product) + from_sum
                size += (fabs(from_rise) + fabs(from_product)) + fabs(from_sum)
            updated[i], updated[n + i] = high + low, sum_error(high, low)
            updated[2 * n + i] = (1 + rounding(0)) * g[2 * n + i] + rounding(row.size + 2) * size
            spend(&pace, 4 * row.size)
    return out
