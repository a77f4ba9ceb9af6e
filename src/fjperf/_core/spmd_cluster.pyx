"""The exact cycle time of d classes of k jobs that share a delay and a queue, and own one each.

Multi-class mean value analysis would take (k + 1)**d states. Writing M! as the integral of
t**M exp(-t), for the M jobs at the shared queue, separates the classes in the product form. With
a = (Z + D t) / y, F(a) the sum of a**l / l! for l <= k, and E(a) Erlang's loss formula,

    T = k y integral(W) / integral(W (1 - E)),    W(t) = exp(-t) F(a)**d,    t from 0 up.

log W is concave and its slope is at least -1. The shared queue is idle with probability
W(0) / integral(W), so where that is negligible T is d k D.
"""

from libc.math cimport lgamma, log, sqrt

from fjperf._core.elementary cimport exps, log1ps, logs
from fjperf._core.erlang cimport LONGEST_ROW, erlang_tails

from numpy.polynomial.legendre import leggauss


cdef enum:
    PROBES = 24
    NODES = LONGEST_ROW

cdef double NEGLIGIBLE = 37           # in log W
cdef double[NODES] ABSCISSAS = leggauss(NODES)[0]
cdef double[NODES] WEIGHTS = leggauss(NODES)[1]


cdef inline int sample(
    Tile* tile, const Clusters* model, double log_factorial, const double* times,
    double* heights, double* busy, Py_ssize_t size,
) except -1 nogil:
    """log W and 1 - E at each time."""
    cdef double servers[NODES]
    cdef double loads[NODES]
    cdef double tails[NODES]
    cdef double log_loads[NODES]
    cdef double log_tails[NODES]
    cdef double log_sum, start = model.delay / model.node, slope = model.medium / model.node
    cdef Py_ssize_t i
    for i in range(size):
        servers[i], loads[i] = model.jobs, max(start + slope * times[i], 1e-100)
    erlang_tails(tile, servers, loads, 1e25, tails, size)
    logs(loads, log_loads, size)
    log1ps(tails, log_tails, size)
    for i in range(size):
        log_sum = model.jobs * log_loads[i] - log_factorial + log_tails[i]
        # Once its last term is negligible, F is the whole exponential series.
        heights[i] = model.count * (log_sum if tails[i] < 1e25 else loads[i]) - times[i]
        busy[i] = tails[i] / (1 + tails[i])
    return 0


cdef inline bint is_far_below(double ratio, double count) noexcept nogil:
    """Whether a Poisson variable of mean `ratio` * `count` hardly ever reaches `count`."""
    return ratio < 1 and count * (ratio - 1 - log(ratio)) > NEGLIGIBLE


cdef double clustered_cycle(Tile* tile, const Clusters* model) except -1 nogil:
    """T for positive D and y."""
    cdef double times[NODES]
    cdef double heights[NODES]
    cdef double busy[NODES]
    cdef double cuts[4]
    cdef double log_factorial, jobs = model.count * model.jobs
    cdef double shared_work = jobs * model.medium, own_work = model.jobs * model.node
    cdef double half, top = 0, start = 0, whole = 0, weighted = 0
    cdef double end = jobs + 10 * sqrt(jobs) + 50
    cdef double steepest = shared_work / max(model.delay, own_work) - 1
    cdef Py_ssize_t i, piece, peak = 0, last = 0
    # As 1 - E is at least k / (a + k), the same exponent bounds the rise of log W.
    if is_far_below((model.delay + own_work) / shared_work, jobs):
        return shared_work
    if steepest < 0:
        end = min(end, -NEGLIGIBLE / steepest)
    if is_far_below((model.delay + model.medium * end) / own_work, model.jobs):
        return own_work
    log_factorial = lgamma(model.jobs + 1)
    # Shrink the range until W matters over most of it.
    while 2 * last < PROBES:
        for i in range(PROBES):
            times[i] = i * (end / (PROBES - 1))
        sample(tile, model, log_factorial, times, heights, busy, PROBES)
        peak = 0
        for i in range(PROBES):
            peak = i if heights[i] > heights[peak] else peak
        top, last = heights[peak], PROBES - 1
        if heights[0] < top - NEGLIGIBLE:
            return shared_work
        while heights[last] < top - NEGLIGIBLE:
            last -= 1
        end = times[min(last + 1, PROBES - 1)]
        if busy[min(last + 1, PROBES - 1)] == 1:
            return own_work
    # W bends at its peak, and where the clusters' own queues stop being saturated.
    cuts[1] = (own_work - model.delay) / model.medium
    cuts[0] = cuts[1] - 8 * sqrt(model.jobs) * model.node / model.medium
    cuts[2], cuts[3] = max(cuts[1], times[peak]), end
    cuts[0], cuts[1] = min(cuts[0], times[peak]), max(cuts[0], min(cuts[1], times[peak]))
    for piece in range(4):
        half = 0.5 * (min(cuts[piece], end) - start)
        if half <= 0:
            continue
        for i in range(NODES):
            times[i] = start + half * (1 + ABSCISSAS[i])
        sample(tile, model, log_factorial, times, heights, busy, NODES)
        for i in range(NODES):
            heights[i] = max(heights[i] - top, -300.0)
        exps(heights, heights, NODES)
        for i in range(NODES):
            heights[i] *= half * WEIGHTS[i]
            whole += heights[i]
            weighted += heights[i] * busy[i]
        start = min(cuts[piece], end)
    return own_work * whole / weighted
