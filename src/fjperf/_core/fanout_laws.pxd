"""What the formulas for means and for tails share.

A tail is handled as its cumulative hazard, -log P(T > x), which keeps its digits at both ends.
"""

from libc.math cimport exp, expm1, log, log1p, sqrt

from fjperf._core.elementary cimport expm1s, exps, log1ps, logs
from fjperf._core.fanout_model cimport LANES


cdef inline double coupling(double harmonic, double load, double slack, double c) noexcept nogil:
    """The share of the wait for independent branches that common arrivals remove, over the load.

    `c` is the overlap. The first bracket comes from a large-deviation argument for infinite width,
    4t makes two branches exact, and the five decimal constants are fitted to simulations.
    """
    cdef double t = sqrt(1.5 / harmonic)
    return c / (
        (1 - t) * (2 * load + c * slack * (2 + slack) * (1 / 3.0))
        + 4 * t
        + 1.05 * t * t * (1 - c) * load * load
        + t * (1 - t) * (-4.82 + 3.65 * load + 2.58 * c * slack - 2.52 * t * load * slack)
    )


cdef inline double task_variance(double scv, double load, double slack) noexcept nogil:
    """Of a sub-task's response time under gamma service, in units of service_time / slack."""
    cdef double wait = load * (1 + scv) / 2
    return scv * slack * slack + wait * (wait + slack * (1 + 2 * scv) * (2 / 3.0))


cdef inline void log_cdfs(const double* hazard, double* result, Py_ssize_t size) noexcept nogil:
    """log(1 - exp(-hazard)), fastest for large hazards. The rows may not overlap."""
    cdef Py_ssize_t lane, small = 0
    for lane in range(size):
        result[lane] = -min(hazard[lane], 690.0)
        small += hazard[lane] < 0.01
    exps(result, result, size)
    for lane in range(size):
        result[lane] = -min(result[lane], 0.999)
    log1ps(result, result, size)
    for lane in range(size if small else 0):
        if hazard[lane] < 0.01:
            result[lane] = log(max(-expm1(-hazard[lane]), 5e-324))


cdef inline void hazards(const double* log_cdf, double* result, Py_ssize_t size) noexcept nogil:
    """The inverse of `log_cdfs`, fastest for large hazards. The rows may not overlap."""
    cdef double far[LANES]
    cdef double y, even, odd, coefficient
    cdef Py_ssize_t lane, small = 0
    cdef int j
    for lane in range(size):
        # Above the median, a short series is several times faster than expm1.
        y = log_cdf[lane]
        even, odd, coefficient = 1 / 20922789888000.0, 1 / 1307674368000.0, 1 / 87178291200.0
        for j in range(14, 0, -2):  # `coefficient` is 1 / j!
            even, odd = even * (y * y) + coefficient, odd * (y * y) + coefficient * j
            coefficient *= j * (j - 1)
        result[lane] = -y * (odd + y * even)
    for lane in range(size):
        small += log_cdf[lane] < -0.7
    if small:
        expm1s(log_cdf, far, size)
        for lane in range(size):
            result[lane] = -far[lane] if log_cdf[lane] < -0.7 else result[lane]
    logs(result, result, size)
    for lane in range(size):
        result[lane] = -result[lane]
    for lane in range(size if small else 0):
        if log_cdf[lane] < -4:
            result[lane] = -log1p(-exp(log_cdf[lane]))


cdef inline void hazards_of_largest(
    const double* x, const double* count, double* result, Py_ssize_t size
) noexcept nogil:
    """The hazard at `x` of the largest of `count` independent exponentials of mean 1."""
    cdef double log_cdf[LANES]
    cdef Py_ssize_t lane
    log_cdfs(x, log_cdf, size)
    for lane in range(size):
        log_cdf[lane] *= count[lane]
    hazards(log_cdf, result, size)
    for lane in range(size):
        result[lane] += max(x[lane] - 690, 0.0)


cdef inline void quantiles_of_largest(
    const double* log_q, const double* count, double* result, Py_ssize_t size
) noexcept nogil:
    """The q-quantile of the largest of `count` independent exponentials of mean 1."""
    cdef double log_cdf[LANES]
    cdef Py_ssize_t lane
    for lane in range(size):
        log_cdf[lane] = log_q[lane] / count[lane]
    hazards(log_cdf, result, size)
