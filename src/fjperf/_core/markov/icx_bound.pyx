"""An icx-monotone upper bound of any chain, built on the stop-loss sequences of its rows.

The stop-loss of a row at j is the mean of max(state - j, 0). A sequence is one if it is convex,
falls by 0 to 1 at each step and ends at 0; the largest is Z(j) = n - 1 - j. The bound's sequences
R[i] must lie above those of the input, W[i], and be nondecreasing and convex in i.
"""

import numpy as np

from fjperf._core.markov.rows cimport Pace, Row, Rows, doubles, rounding, row_at, rows_of, spend


cdef void to_stop_loss(Row row, double total, Py_ssize_t n, double* y) noexcept nogil:
    cdef double tail = 0, loss = 0, scale = 1 / total
    cdef Py_ssize_t j
    for j in range(row.size):
        y[row.columns[j]] = row.values[j] * scale
    for j in range(n - 1, -1, -1):
        tail += y[j]
        y[j] = loss
        loss += tail


cdef void to_distribution(double* y, Py_ssize_t n) noexcept nogil:
    # Differences leave noise, and a noisy move down could open a closed class: round tails up.
    cdef double tail, next_tail = 0, widen = 1 + rounding(n), certain = 1 - 16 * rounding(n)
    cdef Py_ssize_t j
    for j in range(n - 1, 0, -1):
        tail = max(next_tail, (y[j - 1] - y[j]) * widen)
        tail = 1 if tail > certain else tail
        y[j] = tail - next_tail
        next_tail = tail
    y[0] = 1 - next_tail


cdef void sandwich(double* y, const double* ceiling, Py_ssize_t n) noexcept nogil:
    """Raise `y` to a stop-loss sequence below `ceiling`, which is one.

    Forwards, y may fall no faster than the tangent from the ceiling allows; backwards, it is made
    convex. Without the caps at the ceiling, rounding errors grow exponentially.
    """
    cdef Py_ssize_t j, k = 0
    cdef double last = min(y[0], ceiling[0]), before_last = 0, own, run, fall = 1
    y[0] = last
    for j in range(1, n):
        own, run = min(y[j], ceiling[j]), j - 1 - k
        while run > 1 and (ceiling[k + 1] - last) * run <= (ceiling[k] - last) * (run - 1):
            k, run = k + 1, run - 1
        if run:
            fall = min(1, (ceiling[k] - last) * (1 / run))
        y[j] = last = max(own, last - fall)
    y[n - 1] = last = 0
    for j in range(n - 2, -1, -1):
        y[j] = min(max(y[j], 2 * last - before_last), ceiling[j])
        before_last, last = last, y[j]


cdef inline void extrapolate(
    double* y, const double* near, const double* far, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        y[j] = max(y[j], 2 * near[j] - far[j])


cdef int from_first_row(double* rows, int n, double* ceiling, Pace* pace) except -1 nogil:
    """Keep each row as low as it can be while the later ones can still stay convex and below Z."""
    cdef double* y
    cdef double left
    cdef int i, j
    for i in range(n - 3, -1, -1):
        y, left = rows + <Py_ssize_t>i * n, n - 1 - i
        for j in range(n):
            y[j] = max(y[j], (left * y[n + j] - (n - 1 - j)) / (left - 1))
        spend(pace, n)
    for i in range(1, n):
        y, left = rows + <Py_ssize_t>i * n, n - 1 - i
        extrapolate(y, y - n, y - min(i, 2) * n, n)
        for j in range(n):
            ceiling[j] = (left * y[j - n] + (n - 1 - j)) / (left + 1)
        sandwich(y, ceiling, n)
        spend(pace, n)
    return 0


cdef int from_last_row(double* rows, Py_ssize_t n, Pace* pace) except -1 nogil:
    cdef Py_ssize_t i, j
    for i in range(1, n):
        for j in range(i * n, (i + 1) * n):
            rows[j] = max(rows[j], rows[j - n])
        spend(pace, n)
    for i in range(n - 3, -1, -1):
        extrapolate(rows + i * n, rows + (i + 1) * n, rows + (i + 2) * n, n)
        sandwich(rows + i * n, rows + (i + 1) * n, n)
        spend(pace, n)
    return 0


def bound(matrix, bint first):
    """The bound as a dense matrix, built from the `first` row or from the last."""
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t i, n = rows.count
    out, scratch = np.zeros((n, n)), np.empty(n)
    cdef double* q = doubles(out)
    cdef double* ceiling = doubles(scratch)
    cdef Pace pace = Pace(0, 0)
    with nogil:
        for i in range(n):
            to_stop_loss(row_at(&rows, i), rows.sums[i], n, q + i * n)
            spend(&pace, n)
        if first:
            from_first_row(q, <int>n, ceiling, &pace)
        else:
            from_last_row(q, n, &pace)
        for i in range(n):
            to_distribution(q + i * n, n)
            spend(&pace, n)
    return out
