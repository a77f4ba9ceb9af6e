"""What the two GTH solvers share: a law with exponents of its own, and the error of a pivot."""

from libc.math cimport ldexp
from libc.stdint cimport int64_t


cdef inline double shifted(double mantissa, int64_t exponent) noexcept nogil:
    if exponent == 0:
        return mantissa
    return ldexp(mantissa, <int>max(-4000, min(exponent, 4000)))


cdef inline void normalize(
    Py_ssize_t n, const double* sums, const int* position, const double* mantissa,
    const int64_t* exponent, double* law,
) noexcept nogil:
    """Turn the solution, in elimination order, into the law of the row-normalized chain."""
    cdef int64_t top = exponent[n - 1]
    cdef double total = 0
    cdef Py_ssize_t i, k
    for k in range(n):
        if mantissa[k] > 0:
            top = max(top, exponent[k])
    for i in range(n):
        k = position[i] if position else i
        law[i] = shifted(mantissa[k] * sums[i], exponent[k] - top)
        total += law[i]
    for i in range(n):
        law[i] /= total


cdef inline double pivot_error(Py_ssize_t width) noexcept nogil:
    """What a pivot with `width` entries in its row or column adds to the relative error.

    It changes at most `width` rows by (width + 3)u each, and by the Markov chain tree theorem
    each such row changes the law by at most twice that. 4(width + 4)²u also covers the back
    substitution, the normalization and a dot product with the law.
    """
    return 4.440892098500626e-16 * (width + 4.0) * (width + 4.0)
