"""Harmonic numbers: the common ones from a table, the rest by the series of harmonic.pxd."""

from fjperf._core.elementary cimport logs

cdef enum:
    TABLE_SIZE = 1024

cdef double TABLE[TABLE_SIZE]


cdef void by_series(const double* k, double* result, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef double head
    cdef int j
    for i in range(size):
        result[i] = k[i] + 0.5
    logs(result, result, size)
    for i in range(size):
        head = 0
        for j in range(12, 0, -1):
            head += 1.0 / j if j <= k[i] else 0.0
        result[i] += 0.5772156649015329 + digamma_excess(k[i] + 0.5)
        result[i] = result[i] if k[i] > 12 else head


cdef void fill_table() noexcept:
    cdef double counts[TABLE_SIZE]
    cdef int k
    for k in range(TABLE_SIZE):
        counts[k] = k + 1
    by_series(counts, TABLE, TABLE_SIZE)


fill_table()


cdef void harmonic_numbers(const double* k, double* result, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i, others = 0
    cdef double limit = TABLE_SIZE
    for i in range(size):
        others |= k[i] != <int> min(max(k[i], 1.0), limit)
    if others:
        by_series(k, result, size)
    else:
        for i in range(size):
            result[i] = TABLE[<int> k[i] - 1]


def harmonic_number(double k):
    """1 + 1/2 + ... + 1/k."""
    cdef double result
    harmonic_numbers(&k, &result, 1)
    return result
