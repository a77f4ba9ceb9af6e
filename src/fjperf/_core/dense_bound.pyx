"""The least st-monotone upper bound that complies with a pattern, on dense rows.

Each row takes the larger of its own odds and those of the bound's previous row. The mass of a
forbidden column then moves up to the next allowed one, and a forced column raises its odds to
1 + eps times those of the next. Fused multiply-adds only spare a rounding here.
"""

cimport numpy as cnp
from libc.string cimport memchr, memcpy, memset

import numpy as np

from fjperf._core.markov.odds cimport (
    BAD_ROW, NO_FAULT, NO_ROOM, Fault, force, growth, to_probabilities
)
from fjperf._core.markov.rows cimport (
    Pace, Rows, checked_sum, doubles, ints, rounding, row_at, rows_of, spend
)

cdef enum:
    FORBIDDEN = 48  # 0
    FORCED = 49  # 1
    FREE = 42  # *
    WEAK = 119  # w
    STRONG = 115  # s


cdef struct Letters:
    const char* table  # every row, or with `free_from` one row that all start from
    const int* free_from
    const int* free_to
    bint keeps


def are_letters(bytes text):
    """Whether a pattern has only the five letters."""
    cdef const char* letters = text
    cdef Py_ssize_t k
    cdef char known = 1, letter
    for k in range(len(text)):
        letter = letters[k]
        known &= (
            (letter == FORBIDDEN) | (letter == FORCED) | (letter == FREE)
            | (letter == WEAK) | (letter == STRONG)
        )
    return known != 0


cdef inline void reverse(const double* source, Py_ssize_t n, double* target) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        target[j] = source[n - 1 - j]


cdef void raise_odds(
    const double* p, Py_ssize_t n, double* tails, double* heads, double* odds
) noexcept nogil:
    cdef double tail = 0, head = 0, widen
    cdef Py_ssize_t j, terms = 0
    for j in range(n):
        heads[j] = head
        head += p[j]
        tail += p[n - 1 - j]
        tails[n - 1 - j] = tail
    for j in range(n):
        terms += p[j] != 0
    widen = 1 + rounding(terms)
    for j in range(n):
        odds[j] = max(odds[j], tails[j] / heads[j] * widen)


cdef void resolve(
    const Letters* pattern, Py_ssize_t i, const double* p, Py_ssize_t n, char* row
) noexcept nogil:
    """Write row i of the pattern with forbidden, forced and free letters only."""
    cdef Py_ssize_t j
    cdef char letter, if_present, if_absent
    if pattern.free_from:
        memcpy(row, pattern.table, n)
        memset(row + pattern.free_from[i], FREE, pattern.free_to[i] - pattern.free_from[i])
        if pattern.keeps:
            memset(row + i + 1, WEAK, n - i - 1)
            if i:
                row[i - 1] = FORCED
    else:
        memcpy(row, pattern.table + i * n, n)
    if memchr(row, WEAK, n) or memchr(row, STRONG, n):
        for j in range(n):
            letter = row[j]
            if_present = FORCED if (letter == WEAK) | (letter == STRONG) else letter
            if_absent = FREE if letter == WEAK else FORBIDDEN if letter == STRONG else letter
            row[j] = if_present if p[j] != 0 else if_absent


cdef Fault comply(
    const char* letters, Py_ssize_t n, double eps, double* odds, Py_ssize_t* column
) noexcept nogil:
    cdef Py_ssize_t j, source, last = n - 1
    cdef double next_odds = 0, own
    cdef double[2] factors = [1, growth(eps)]
    cdef Fault fault
    while last >= 0 and letters[last] == FORBIDDEN:
        last -= 1
    if odds[last + 1] > 0:
        column[0] = n - 1
        while odds[column[0]] == 0:
            column[0] -= 1
        return NO_ROOM
    if memchr(letters, FORBIDDEN, last + 1):
        source = 0
        for j in range(1, last + 1):
            source = max(source, j * (letters[j - 1] != FORBIDDEN))
            odds[j] = odds[source]
    if memchr(letters, FORCED, last + 1):
        for j in range(last, -1, -1):
            own = odds[j]
            if 1e-300 < next_odds < 1e300:  # what `force` does, with no branch to mispredict
                next_odds *= factors[letters[j] == FORCED]
            elif letters[j] == FORCED:
                fault = force(&own, next_odds, eps)
                if fault:
                    column[0] = j
                    return fault
            odds[j] = next_odds = max(own, next_odds)
    return NO_FAULT


def bound_rows(matrix, bint mirrored, odds_array, out, cnp.ndarray table, shape, double eps):
    """Write the bound of these rows to `out`. Return None, or a fault with its row and column.

    `odds_array` carries the bound's previous row, so that a chain can be fed in pieces. The pattern
    is a `table` of letters, or a `Shape` with the letters of its gates as `table`, or neither.
    If `mirrored`, the states of `matrix` and `out`, but not of the pattern, are taken in reverse.
    The rows are checked here, which spares a pass through memory.
    """
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t i, place, column = 0, n = rows.width
    scratch, row_letters = np.empty(3 * (n + 1)), np.empty(n, np.uint8)
    cdef double* tails = doubles(scratch)
    cdef double* heads = tails + n + 1
    cdef double* reversed_row = heads + n + 1
    cdef double* odds = doubles(odds_array)
    cdef double* q = doubles(out)
    cdef char* letters = cnp.PyArray_BYTES(row_letters)
    cdef Letters pattern = Letters(NULL, NULL, NULL, False)
    if table is not None:
        pattern.table = cnp.PyArray_BYTES(table)
    if shape is not None:
        pattern.free_from, pattern.free_to = ints(shape.free_from), ints(shape.free_to)
        pattern.keeps = shape.keeps
    cdef Pace pace = Pace(0, 0)
    cdef Fault fault = NO_FAULT
    cdef const double* p
    with nogil:
        for i in range(rows.count):
            place = rows.count - 1 - i if mirrored else i
            if checked_sum(row_at(&rows, place)) == 0:
                fault = BAD_ROW
                break
            p = row_at(&rows, place).values
            if mirrored:
                reverse(p, n, reversed_row)
                p = reversed_row
            raise_odds(p, n, tails, heads, odds)
            if pattern.table:
                resolve(&pattern, i, p, n, letters)
                fault = comply(letters, n, eps, odds, &column)
                if fault:
                    break
            to_probabilities(odds, n, heads, reversed_row if mirrored else q + place * n)
            if mirrored:
                reverse(reversed_row, n, q + place * n)
            spend(&pace, n)
    return (fault, i, column) if fault else None
