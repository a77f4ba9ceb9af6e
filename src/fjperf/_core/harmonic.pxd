"""Sums of reciprocals in constant time and to full precision, in a form that vectorises.

S(k, d) = 1/d + 1/(d + 1) + ... + 1/(d + k - 1), so the harmonic number H_k is S(k, 1). Twelve
terms are summed as one fraction. The rest are digamma(d + k) - digamma(d + 12), each from the
series digamma(x + 1/2) = log(x) + `digamma_excess(x)`.
"""

from fjperf._core.elementary cimport log1ps


cdef inline double digamma_excess(double x) noexcept nogil:
    cdef double u = 1 / (x * x)
    return u * (1 / 24.0 + u * (-7 / 960.0 + u * (31 / 8064.0 + u * (
        -127 / 30720.0 + u * (511 / 67584.0 - u * (1414477 / 67092480.0))))))


cdef inline double tail_growth(double k, double d) noexcept nogil:
    """The number whose log1p `reciprocal_sum` needs."""
    return max(k - 12, 0.0) / (11.5 + d)


cdef inline double reciprocal_sum(double k, double d, double log_growth) noexcept nogil:
    """S(k, d) for k >= 1 and 0 < d < 1e20, given log1p(tail_growth(k, d))."""
    cdef double x, numerator = 0, denominator = 1, start = 11.5 + d
    cdef int j
    for j in range(1, 12):
        x = j + d
        numerator = numerator * x + denominator if j < k else numerator
        denominator = denominator * x if j < k else denominator
    x = digamma_excess(start + max(k - 12, 0.0)) - digamma_excess(start)
    return 1 / d + (numerator / denominator + (log_growth + (x if k > 12 else 0.0)))


# H_k for each k >= 1. `result` may not overlap `k`.
cdef void harmonic_numbers(const double* k, double* result, Py_ssize_t size) noexcept nogil


cdef inline double trigamma_excess(double x) noexcept nogil:
    """The derivative of `digamma_excess`: trigamma(x + 1/2) = 1/x + this."""
    cdef double u = 1 / (x * x)
    return -u / x * (1 / 12.0 + u * (-7 / 240.0 + u * (31 / 1344.0 + u * (
        -127 / 3840.0 + u * (2555 / 33792.0 - u * (1414477 / 5591040.0))))))


cdef inline double squared_reciprocal_sum(double k, double d) noexcept nogil:
    """The sum of the squares of the terms of S(k, d)."""
    cdef double x, numerator = 0, denominator = 1, start = 11.5 + d, rest = max(k - 12, 0.0)
    cdef int j
    for j in range(1, 12):
        x = (j + d) * (j + d)
        numerator = numerator * x + denominator if j < k else numerator
        denominator = denominator * x if j < k else denominator
    x = rest / (start * (start + rest)) + (trigamma_excess(start) - trigamma_excess(start + rest))
    return 1 / (d * d) + (numerator / denominator + (x if k > 12 else 0.0))


cdef inline void reciprocal_sums(
    const double* k, const double* d, double* result, Py_ssize_t size
) noexcept nogil:
    """S(k, d) for each pair. `result` may not overlap them."""
    cdef Py_ssize_t i
    for i in range(size):
        result[i] = tail_growth(k[i], d[i])
    log1ps(result, result, size)
    for i in range(size):
        result[i] = reciprocal_sum(k[i], d[i], result[i])
