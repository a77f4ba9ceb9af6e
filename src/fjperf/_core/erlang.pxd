"""Erlang's loss formula and the M/M/K/(K + B) queue, for rows of models.

For K servers and offered load a, the chance that all are busy is E = 1 / (1 + S), where the tail
S = t_1 + ... + t_K, t_0 = 1 and t_(j+1) = t_j (K - j) / a. Nothing is subtracted, 1 - E is
S / (1 + S), and at most about 45 sqrt(K) terms count.
"""

from libc.math cimport fabs

from fjperf._core.driver cimport checkpoint
from fjperf._core.elementary cimport expm1s, log1ps
from fjperf._core.tile cimport Tile


cdef enum:
    LONGEST_ROW = 48
    TERMS_PER_TEST = 8


cdef inline bint any_nonzero(const double* row, Py_ssize_t size) noexcept nogil:
    # SSE2 cannot turn a comparison of doubles into an integer, so this is kept out of hot loops.
    cdef long long found = 0
    cdef Py_ssize_t lane
    for lane in range(size):
        found |= row[lane] != 0
    return found != 0


cdef inline int erlang_tails(
    Tile* tile, const double* servers, const double* loads, double ceiling,
    double* tails, Py_ssize_t size,
) except -1 nogil:
    """min(S, ceiling) for each lane. A lane with no servers costs nothing."""
    cdef double left[LONGEST_ROW]
    cdef double inverse[LONGEST_ROW]
    cdef double terms[LONGEST_ROW]
    cdef double sums[LONGEST_ROW]
    cdef double term, total, ratio
    cdef bint going = True
    cdef Py_ssize_t lane
    cdef int j
    for lane in range(size):
        left[lane], inverse[lane] = servers[lane], 1 / max(loads[lane], 1e-295)
        terms[lane], sums[lane] = 1, 0
    while going:
        for lane in range(size):
            term, total = terms[lane], sums[lane]
            for j in range(TERMS_PER_TEST):
                term *= (left[lane] - j) * inverse[lane]
                total += term
            left[lane] = max(left[lane] - <double> TERMS_PER_TEST, 0.0)
            ratio = left[lane] * inverse[lane]
            term = term if term * ratio > 1e-17 * (1 - ratio) * total else 0.0
            # A sum that overflowed may be NaN, which fails the comparison with the ceiling.
            terms[lane] = term if total < ceiling else 0.0
            sums[lane] = total if total < ceiling else ceiling
        going = any_nonzero(terms, size)
        checkpoint(tile, 8 + size)
    for lane in range(size):
        tails[lane] = sums[lane]
    return 0


cdef struct Geometric:
    double power[LONGEST_ROW]         # r**n, at most exp(700), to within 1e-16 if it is below 1
    double total[LONGEST_ROW]         # the sum of r**i for i < n
    double moment[LONGEST_ROW]        # the sum of i r**i for i < n


cdef inline void geometric_sums(
    const double* excess, const double* counts, Geometric* sums, Py_ssize_t size
) noexcept nogil:
    """The sums for r = 1 + excess and n = counts, in constant time."""
    cdef double exponent[LONGEST_ROW]
    cdef double growth[LONGEST_ROW]
    cdef double n, inverse, total
    cdef Py_ssize_t lane
    if not any_nonzero(counts, size):
        for lane in range(size):
            sums.power[lane], sums.total[lane], sums.moment[lane] = 1, 0, 0
        return
    for lane in range(size):
        exponent[lane] = max(excess[lane], -1 + 2e-16)
    log1ps(exponent, exponent, size)
    for lane in range(size):
        exponent[lane] = min(max(exponent[lane] * counts[lane], -50.0), 700.0)
    expm1s(exponent, growth, size)
    for lane in range(size):
        n, inverse = counts[lane], 1 / excess[lane]
        total = n if excess[lane] == 0 else growth[lane] * inverse
        sums.power[lane], sums.total[lane] = 1 + growth[lane], total
        sums.moment[lane] = (
            n * (n - 1) * (0.5 + excess[lane] * (2 * n - 1) * (1 / 6.0))
            if fabs(exponent[lane]) < 1e-5
            else (n * (1 + growth[lane]) - (1 + excess[lane]) * total) * inverse
        )


cdef struct LossQueue:
    double tail[LONGEST_ROW]          # S, as if there were no buffer
    double full[LONGEST_ROW]          # the chance P that every place is taken; 0 below 1e-290
    double vacant[LONGEST_ROW]        # the mean number of free places, which is d log P / d log a


cdef inline int solve_loss_queues(
    Tile* tile, const double* servers, const double* buffers, const double* loads,
    LossQueue* queue, Py_ssize_t size,
) except -1 nogil:
    """With r = K / a, 1 / P = r**B (1 + S) + the sum of r**i for i < B."""
    cdef double excess[LONGEST_ROW]
    cdef Geometric waiting
    cdef double load, tail, weight, full, vacant
    cdef Py_ssize_t lane
    erlang_tails(tile, servers, loads, 1e290, queue.tail, size)
    for lane in range(size):
        load = max(loads[lane], 1e-295)
        excess[lane] = (servers[lane] - load) / load
    geometric_sums(excess, buffers, &waiting, size)
    for lane in range(size):
        tail = queue.tail[lane]
        weight = waiting.power[lane] * (1 + tail) + waiting.total[lane]
        full = 1 / weight
        vacant = full * waiting.moment[lane] + full * waiting.power[lane] * (
            (servers[lane] + buffers[lane]) * (1 + tail) - loads[lane] * tail
        )
        queue.full[lane] = min(full, 1.0) if weight < 1e290 else 0.0
        queue.vacant[lane] = max(vacant, 0.0) if weight < 1e290 else 0.0
    return 0
