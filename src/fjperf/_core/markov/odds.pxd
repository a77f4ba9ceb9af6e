"""Rows as odds: o(j) is the probability of a state from j up, over that of a state below j.

Odds order rows exactly as tails do, keep relative accuracy near both 0 and 1, and ignore the scale
of a row. They are rounded up and maxima are exact, so the odds that a bound stores define a matrix
that is exactly stochastic, monotone and above the input.
"""

from libc.math cimport INFINITY

cdef enum Fault:
    NO_FAULT
    NO_ROOM
    NO_MASS
    OVERFLOW
    BAD_ROW


cdef inline double between(
    double odds, double next_odds, double head, double next_head
) noexcept nogil:
    """The probability of a column, from the odds on each side and their heads 1/(1 + odds)."""
    return next_head if odds == INFINITY else (odds - next_odds) * head * next_head


cdef inline void to_probabilities(
    const double* odds, Py_ssize_t n, double* heads, double* row
) noexcept nogil:
    """Fill a row from its n + 1 odds, with `heads` as scratch."""
    cdef Py_ssize_t j
    for j in range(n + 1):
        heads[j] = 1 / (1 + odds[j])
    for j in range(n):
        row[j] = between(odds[j], odds[j + 1], heads[j], heads[j + 1])


cdef inline double growth(double eps) noexcept nogil:
    return 1 + max(eps, 4.5e-16)


cdef inline Fault force(double* odds, double next_odds, double eps) noexcept nogil:
    """Raise the odds of a column until its probability is positive."""
    cdef double least = next_odds * growth(eps) + (5e-324 if next_odds < 1e-300 else 0)
    if least == INFINITY:
        return NO_MASS if next_odds == INFINITY else OVERFLOW
    odds[0] = max(odds[0], least) if odds[0] > 0 or next_odds > 0 else eps
    return NO_FAULT
