"""Bounds whose row i is the mixture (1 - r[i]) a + r[i] b of two distributions.

With A and B the tails of a and b, each nonzero of the input puts one linear constraint on A[j] and
B[j]. Its demand is moved outwards by more than all the roundings that follow can take back.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

import numpy as np

from fjperf._core.markov.rows cimport (
    Pace, Row, Rows, doubles, ints, longs, rounding, row_at, rows_of, spend
)

cdef double DOWN = 1 - 2.220446049250313e-16


cpdef enum Constraint:
    TAIL_ABOVE
    TAIL_BELOW
    STOP_LOSS_BELOW


def solve_constraints(matrix, Constraint kind, own_weights, other_weights, other_array):
    """For each column, the extreme x such that own[i] x + other_weights[i] other[j] bounds row i.

    Only the columns where a row's constraint can bind are visited, and only the rows with a weight
    of their own. The result has n + 1 entries, infinite where there was no constraint.
    """
    cdef Rows rows = rows_of(matrix)
    out = np.full(rows.width + 1, -INFINITY if kind == TAIL_ABOVE else INFINITY)
    cdef double* x = doubles(out)
    cdef const double* own = doubles(own_weights)
    cdef const double* weights = doubles(other_weights)
    cdef const double* other = doubles(other_array)
    cdef Pace pace = Pace(0, 0)
    cdef double tail, loss, scale, inverse, weight
    cdef Py_ssize_t i, j, k, previous
    cdef Row row
    with nogil:
        for i in range(rows.count):
            if own[i] == 0:
                continue
            row, inverse, weight, tail = row_at(&rows, i), 1 / own[i], weights[i], 0
            if kind == TAIL_ABOVE:
                scale = (1 + rounding(row.size + 4)) / rows.sums[i]
                for k in range(row.size - 1, -1, -1):
                    if row.values[k] != 0:
                        j = row.columns[k]
                        tail += row.values[k]
                        x[j] = max(x[j], (tail * scale - weight * other[j]) * inverse)
            elif kind == TAIL_BELOW:
                scale = (1 - rounding(row.size + 4)) / rows.sums[i]
                for k in range(row.size - 1, -1, -1):
                    if row.values[k] != 0:
                        j = row.columns[k] + 1
                        x[j] = min(x[j], (tail * scale - weight * other[j]) * inverse)
                        tail += row.values[k]
            else:
                scale, loss, previous = 1 / rows.sums[i], 0, 0
                for k in range(row.size - 1, -2, -1):
                    if k < 0 or row.values[k] != 0:
                        j = row.columns[k] if k >= 0 else 0
                        loss += tail * (previous - j)
                        x[j] = min(x[j], (loss * scale - weight * other[j]) * inverse)
                        tail, previous = tail + (row.values[k] if k >= 0 else 0), j
            spend(&pace, row.size)
    return out


cdef struct Cursor:
    # A row read from the right: its next nonzero, and its tail and stop-loss there.
    Py_ssize_t entry
    double tail
    double loss
    double scale  # from its sums to probabilities, rounded up
    double demand


cdef int list_by_column(
    const Rows* rows, int64_t* starts, int* members, Pace* pace
) except -1 nogil:
    """List the rows with a nonzero in each column j, from starts[j] to starts[j + 1]."""
    cdef Py_ssize_t i, k
    cdef Row row
    for i in range(rows.count):
        row = row_at(rows, i)
        for k in range(row.size):
            starts[row.columns[k] + 2] += row.values[k] != 0
        spend(pace, row.size)
    for k in range(rows.width):
        starts[k + 2] += starts[k + 1]
    for i in range(rows.count):
        row = row_at(rows, i)
        for k in range(row.size):
            if row.values[k] != 0:
                members[starts[row.columns[k] + 1]] = <int>i
                starts[row.columns[k] + 1] += 1
        spend(pace, row.size)
    return 0


cdef inline void advance(Cursor* at, Row row, double bound_loss) noexcept nogil:
    """Demand the least tail that keeps the bound's stop-loss above the row's to its next entry."""
    cdef Py_ssize_t k = row.size - 1 - at.entry
    while row.values[k] == 0:
        k -= 1
    cdef double gap = row.columns[k]
    at.tail += row.values[k]
    k -= 1
    while k >= 0 and row.values[k] == 0:
        k -= 1
    if k >= 0:
        gap -= row.columns[k]
    at.entry = row.size - 1 - k
    cdef double spare = max(bound_loss - at.loss * at.scale, 0)
    at.demand = at.tail * at.scale - (spare if gap == 1 else spare / gap)
    at.loss += at.tail * gap


cdef inline double raised(double tail, double demand, double weight) noexcept nogil:
    """The least value from `tail` up that meets `demand` when given `weight`, if any can."""
    return max(tail, demand / weight) if demand > tail * weight and weight > 0 else tail


def icx_upper_tails(matrix, weights, bint first):
    """The tails A and B of an icx upper bound, chosen column by column from the last."""
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t i, j, k, n = rows.count
    tails, state = np.zeros((2, n + 1)), np.zeros((n, 5))
    offsets, listed = np.zeros(n + 2, np.int64), np.empty(rows.starts[n], np.intc)
    cdef double* A = doubles(tails)
    cdef double* B = A + n + 1
    cdef const double* r = doubles(weights)
    cdef Cursor* cursors = <Cursor*>doubles(state)
    cdef int64_t* starts = longs(offsets)
    cdef int* members = ints(listed)
    cdef Pace pace = Pace(0, 0)
    cdef double a = 0, b = 0, cap, needed, loss
    cdef double loss_a = 0, loss_b = 0, excess = 0  # of b over a; all three are rounded down
    with nogil:
        list_by_column(&rows, starts, members, &pace)
        for i in range(n):
            cursors[i].scale = (1 + rounding(2 * row_at(&rows, i).size + 8)) / rows.sums[i]
        for j in range(n - 1, 0, -1):
            cap = 1 if first else b
            for k in range(starts[j], starts[j + 1]):
                i = members[k]
                loss = ((1 - r[i]) * loss_a + r[i] * loss_b) * (1 - rounding(1))
                advance(cursors + i, row_at(&rows, i), loss)
                cap = max(cap, cursors[i].demand)
            cap, needed = min(cap, 1), b
            for k in range(starts[j], starts[j + 1]):
                i = members[k]
                a = raised(a, cursors[i].demand - r[i] * cap, 1 - r[i])
            A[j] = a = min(a, 1)
            for k in range(starts[j], starts[j + 1]):
                i = members[k]
                needed = raised(needed, cursors[i].demand - (1 - r[i]) * a, r[i])
            B[j] = b = max(b, min(needed, cap), min((a - excess) / DOWN, a))
            loss_a, loss_b = (loss_a + a) * DOWN, (loss_b + b) * DOWN
            excess = max(((excess + b) * DOWN - a) * DOWN, 0)
            spend(&pace, 1 + starts[j + 1] - starts[j])
        A[0] = B[0] = 1
    return tails


def limit_fall(values):
    """Lower each value, in place, to at most 1 above the next."""
    cdef double* y = doubles(values)
    cdef Py_ssize_t j
    for j in range(len(values) - 2, -1, -1):
        y[j] = min(y[j], y[j + 1] + 1)


def hull_corners(values):
    """The indices of the corners of the greatest convex minorant of finite values."""
    cdef Py_ssize_t j, size = 0, n = len(values)
    out = np.empty(n, np.int64)
    cdef int64_t* corners = longs(out)
    cdef const double* y = doubles(values)
    cdef int64_t left, middle
    for j in range(n):
        while size > 1:
            left, middle = corners[size - 2], corners[size - 1]
            if (y[middle] - y[left]) * (j - middle) < (y[j] - y[middle]) * (middle - left):
                break
            size -= 1
        corners[size] = j
        size += 1
    return out[:size]
