"""The st-monotone upper bound of a chain, seen through the level of each state.

The odds of reaching level L or above from level K are the largest that any state of level K or
below has.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from fjperf._core.markov.odds cimport to_probabilities
from fjperf._core.markov.rows cimport (
    Pace, Row, Rows, doubles, ints, longs, rounding, row_at, rows_of, spend
)


cdef struct LumpedRow:
    double* mass  # by level, and zero between rows
    uint64_t* present  # a bit for each level with mass, which sorts them for free
    int* levels
    double* heads


cdef inline int lowest_bit(uint64_t word) noexcept nogil:
    # The exponent of the bit as a double: C has no portable count of trailing zeros.
    cdef double power = <double><int64_t>(word & (0 - word))
    memcpy(&word, &power, 8)
    return <int>((word >> 52) & 2047) - 1023


cdef inline void deposit(LumpedRow* lumped, int level, double mass) noexcept nogil:
    lumped.mass[level] += mass
    lumped.present[level >> 6] |= <uint64_t>(mass != 0) << (level & 63)


cdef inline Py_ssize_t lump(
    Row row, const int* level_of, int level, double mass, LumpedRow* lumped
) noexcept nogil:
    """Add a row to `mass` at its own `level`. Return the number of levels that it reaches."""
    cdef int lowest = level, highest = level, word
    cdef Py_ssize_t k, size = 0
    cdef double head = 0
    cdef uint64_t bits
    for k in range(row.size):
        if level_of[row.columns[k]] != level:
            deposit(lumped, level, mass)
            level, mass = level_of[row.columns[k]], 0
            lowest, highest = min(lowest, level), max(highest, level)
        mass += row.values[k]
    deposit(lumped, level, mass)
    for word in range(lowest >> 6, (highest >> 6) + 1):
        bits, lumped.present[word] = lumped.present[word], 0
        while bits:
            level = 64 * word + lowest_bit(bits)
            lumped.levels[size], lumped.heads[size] = level, head
            head += lumped.mass[level]
            bits &= bits - 1
            size += 1
    return size


cdef inline double representable(double odds) noexcept nogil:
    """Round up far enough that no probability of the bound loses accuracy to underflow."""
    return INFINITY if odds > 1e290 else 1e-290 if 0 < odds < 1e-290 else odds


def bound(matrix, levels, Py_ssize_t m, bint lazy):
    """The m × m bound of the chain or, if `lazy`, of its average with the identity.

    Also returns the state that traps the bound highest, or -1: it cannot get below some level
    above 0 and no lower than its own, and so neither can the bound.
    """
    cdef Rows rows = rows_of(matrix)
    table_array, scratch = np.zeros((m, m)), np.zeros(3 * (m + 1))
    present, reached = np.zeros(m // 64 + 1, np.int64), np.empty(m, np.intc)
    cdef LumpedRow lumped = LumpedRow(
        doubles(scratch), <uint64_t*>longs(present), ints(reached), doubles(scratch) + m + 1
    )
    cdef double* odds = lumped.heads + m + 1
    cdef double* table = doubles(table_array)
    cdef double* maxima
    cdef const int* level_of = ints(levels)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i, k, size, trap = -1
    cdef int level, floor = 0
    cdef double tail, widen, largest
    cdef Row row
    with nogil:
        for i in range(rows.count):
            row = row_at(&rows, i)
            size = lump(row, level_of, level_of[i], rows.sums[i] if lazy else 0, &lumped)
            if lumped.levels[0] > floor and lumped.levels[0] >= level_of[i]:
                trap, floor = i, lumped.levels[0]
            maxima = table + level_of[i] * m
            tail, widen = 0, 1 + rounding(2 * row.size if lazy else row.size)
            for k in range(size - 1, -1, -1):
                level = lumped.levels[k]
                tail += lumped.mass[level]
                lumped.mass[level] = 0
                maxima[level] = max(maxima[level], tail / lumped.heads[k] * widen)
            spend(&pace, row.size + m // 64)
        for i in range(m):
            largest = 0
            for k in range(m - 1, -1, -1):
                largest = max(largest, table[i * m + k])
                odds[k] = max(odds[k], representable(largest))
            to_probabilities(odds, m, lumped.heads, table + i * m)
            spend(&pace, m)
    return table_array, trap
