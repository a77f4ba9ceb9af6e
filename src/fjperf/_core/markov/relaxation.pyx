"""Pieces of an approximate solver for (D - L - U) h + c = r. No bound rests on their accuracy.

L and U are the rates to lower and to higher states, and the diagonal D holds their row sums.
A solution is one array: h, and then c.
"""

cimport cython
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


cdef inline void scatter_row(
    const Triangle* part, Py_ssize_t i, double weight, double* y
) noexcept nogil:
    cdef int64_t k
    for k in range(part.starts[i], part.starts[i + 1]):
        y[part.columns[k]] += weight * part.values[k]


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


cdef Py_ssize_t count_below_diagonal(const Rows* rows) noexcept nogil:
    cdef Py_ssize_t i, k, count = 0
    cdef Row row
    for i in range(rows.count):
        row = row_at(rows, i)
        for k in range(row.size):
            count += row.columns[k] < i
    return count


@cython.final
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
        cdef Py_ssize_t below = count_below_diagonal(&rows)
        self.lower, self.upper = self.triangle(below), self.triangle(rows.starts[self.n] - below)
        with nogil:
            self.factor(&rows)

    cdef own(self, Py_ssize_t size, dtype=float):
        self.owned.append(np.empty(size, dtype))
        return self.owned[len(self.owned) - 1]

    cdef Triangle triangle(self, Py_ssize_t size):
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

    cdef inline double product_at(self, Py_ssize_t i, const double* x) noexcept nogil:
        return x[self.n] + self.exits[i] * x[i] - (
            row_product(&self.lower, i, x) + row_product(&self.upper, i, x)
        )

    cdef inline void sweep_back(self, double* h) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n - 1, -1, -1):
            h[i] += row_product(&self.upper, i, h) * self.inverse_pivots[i]

    def apply(self, solution):
        """(D - L - U) h + c."""
        out = np.empty(self.n)
        cdef const double* x = doubles(solution)
        cdef double* y = doubles(out)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n):
                y[i] = self.product_at(i, x)
        return out

    def relax(self, right_side):
        """The solution that the incomplete factors give, with c = 0."""
        out = np.empty(self.n + 1)
        cdef const double* r = doubles(right_side)
        cdef double* x = doubles(out)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n):
                x[i] = (r[i] + row_product(&self.lower, i, x)) * self.inverse_pivots[i]
            self.sweep_back(x)
            x[self.n] = 0
        return out

    def group_residual(self, right_side, solution, groups, shares, Py_ssize_t count):
        """The mean residual in each group of states, given each state's share of its group."""
        out = np.zeros(count)
        cdef const double* r = doubles(right_side)
        cdef const double* x = doubles(solution)
        cdef const double* share = doubles(shares)
        cdef const int* group = ints(groups)
        cdef double* means = doubles(out)
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.n):
                means[group[i]] += share[i] * (r[i] - self.product_at(i, x))
        return out

    def correct(self, right_side, solution, groups, correction):
        """Add a solution on the groups to `solution`, and relax what residual is left."""
        scratch = np.empty(self.n)
        cdef const double* r = doubles(right_side)
        cdef const double* coarse = doubles(correction)
        cdef const int* group = ints(groups)
        cdef double* x = doubles(solution)
        cdef double* step = doubles(scratch)
        cdef Py_ssize_t i
        x[self.n] += coarse[len(correction) - 1]
        with nogil:
            for i in range(self.n):
                x[i] += coarse[group[i]]
            for i in range(self.n):
                step[i] = self.inverse_pivots[i] * (
                    r[i] - self.product_at(i, x) + row_product(&self.lower, i, step)
                )
            self.sweep_back(step)
            for i in range(self.n):
                x[i] += step[i]

    cdef void balance_sweep(
        self, bint upwards, double* weights, double* fresh, double* stale
    ) noexcept nogil:
        """Match each weight to its inflow: `fresh` from this sweep, `stale` from the last."""
        cdef Py_ssize_t i, k
        for k in range(self.n):
            i = k if upwards else self.n - 1 - k
            weights[i] = min(max((fresh[i] + stale[i]) / self.exits[i], 1e-200), 1e100)
            stale[i] = 0
            scatter_row(&self.upper if upwards else &self.lower, i, weights[i], fresh)

    def balance(self, guess, int sweeps):
        """Bring weights nearer to the stationary law, by symmetric Gauss-Seidel sweeps."""
        out, scratch = guess.copy(), np.zeros(2 * self.n)
        cdef double* weights = doubles(out)
        cdef double* from_below = doubles(scratch)
        cdef double* from_above = from_below + self.n
        cdef Pace pace = Pace(0, 0)
        cdef Py_ssize_t _, i
        with nogil:
            for i in range(self.n):
                scatter_row(&self.lower, i, weights[i], from_above)
            for _ in range(sweeps):
                self.balance_sweep(True, weights, from_below, from_above)
                self.balance_sweep(False, weights, from_above, from_below)
                spend(&pace, self.lower.starts[self.n] + self.upper.starts[self.n])
        return out


def pair_up(matrix):
    """Group each state with the free state that it has the most flow with, if that flow is large.

    Otherwise it joins the group of its largest flow. Returns the groups and their number.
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
