"""Pieces of an approximate solver for (D - L - U) h + c = r. No bound rests on their accuracy.

L and U are the rates to lower and to higher states, and the diagonal D holds their row sums.
"""

from libc.stdint cimport int64_t

import numpy as np

from fjperf._core.markov.rows cimport Pace, Row, Rows, doubles, ints, longs, row_at, rows_of, spend


cdef struct Triangle:
    double* values
    int* columns
    int64_t* starts


cdef inline double row_product(const Triangle* part, Py_ssize_t i, const double* x) noexcept nogil:
    cdef double total = 0
    cdef int64_t k
    for k in range(part.starts[i], part.starts[i + 1]):
        total += part.values[k] * x[part.columns[k]]
    return total


cdef inline double entry(const Triangle* part, Py_ssize_t i, int column) noexcept nogil:
    cdef int64_t middle, low = part.starts[i], high = part.starts[i + 1]
    while low < high:
        middle = (low + high) // 2
        if part.columns[middle] == column:
            return part.values[middle]
        if part.columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return 0


cdef class Relaxation:
    """The rates of a chain, and their incomplete factorization (E - L) E⁻¹ (E - U).

    The diagonal E makes the product agree with D on the diagonal.
    """

    cdef Triangle lower, upper
    cdef double* exits
    cdef double* inverse_pivots
    cdef Py_ssize_t n
    cdef list owned

    def __init__(self, matrix):
        cdef Rows rows = rows_of(matrix)
        self.n, self.owned = rows.count, []
        self.exits, self.inverse_pivots = doubles(self.own(self.n)), doubles(self.own(self.n))
        self.lower, self.upper = self.triangle(&rows), self.triangle(&rows)
        with nogil:
            self.factor(&rows)

    cdef own(self, Py_ssize_t size, dtype=float):
        self.owned.append(np.empty(size, dtype))
        return self.owned[len(self.owned) - 1]

    cdef Triangle triangle(self, const Rows* rows):
        # Each has room for every entry; pages that stay unwritten cost nothing.
        cdef Py_ssize_t size = rows.starts[self.n]
        return Triangle(
            doubles(self.own(size)), ints(self.own(size, np.intc)),
            longs(self.own(self.n + 1, np.int64)),
        )

    cdef int factor(self, const Rows* rows) except -1 nogil:
        cdef Pace pace = Pace(0, 0)
        cdef Triangle* part
        cdef double rate, returned
        cdef Py_ssize_t k
        cdef int i, j
        cdef Row row
        self.lower.starts[0] = self.upper.starts[0] = 0
        for i in range(self.n):
            row, returned, self.exits[i] = row_at(rows, i), 0, 0
            self.lower.starts[i + 1] = self.lower.starts[i]
            self.upper.starts[i + 1] = self.upper.starts[i]
            for k in range(row.size):
                j, rate = row.columns[k], row.values[k] / rows.sums[i]
                if j != i and rate != 0:
                    part = &self.lower if j < i else &self.upper
                    part.values[part.starts[i + 1]], part.columns[part.starts[i + 1]] = rate, j
                    part.starts[i + 1] += 1
                    self.exits[i] += rate
                    if j < i:
                        returned += rate * self.inverse_pivots[j] * entry(&self.upper, j, i)
            # The matrix is singular, so the last pivot would be 0 where the factors are exact.
            self.inverse_pivots[i] = 1 / max(self.exits[i] * (1 + 1e-6) - returned, 1e-200)
            spend(&pace, 4 * row.size)
        return 0

    def apply(self, h_array, double c):
        """(D - L - U) h + c."""
        out = np.empty(self.n)
        cdef const double* h = doubles(h_array)
        cdef double* y = doubles(out)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n):
                y[i] = c + self.exits[i] * h[i] - (
                    row_product(&self.lower, i, h) + row_product(&self.upper, i, h)
                )
        return out

    def relax(self, r_array):
        """Solve with the incomplete factors."""
        out = np.empty(self.n)
        cdef const double* r = doubles(r_array)
        cdef double* h = doubles(out)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n):
                h[i] = (r[i] + row_product(&self.lower, i, h)) * self.inverse_pivots[i]
            for i in range(self.n - 1, -1, -1):
                h[i] += row_product(&self.upper, i, h) * self.inverse_pivots[i]
        return out


def pair_up(matrix):
    """Group each state with the free state that it most often moves to, if that move is common.

    Otherwise it joins the group of its likeliest move. Returns the groups and their number.
    """
    cdef Rows rows = rows_of(matrix)
    out = np.full(rows.count, -1, np.intc)
    cdef int* groups = ints(out)
    cdef int i, j, count = 0, likeliest, partner
    cdef double top, free_top
    cdef Py_ssize_t k
    cdef Row row
    with nogil:
        for i in range(rows.count):
            if groups[i] >= 0:
                continue
            row, top, free_top, likeliest, partner = row_at(&rows, i), 0, 0, i, i
            for k in range(row.size):
                j = row.columns[k]
                if j != i and row.values[k] > top:
                    top, likeliest = row.values[k], j
                if j != i and row.values[k] > free_top and groups[j] < 0:
                    free_top, partner = row.values[k], j
            if 4 * free_top >= top:
                groups[i] = groups[partner] = count
                count += 1
            else:
                groups[i] = groups[likeliest]
    return out, count
