"""The delay through M/M/1 queues in series with rates K, ..., 2, 1, which no fork-join job beats.

With slack d it is distributed as -log(B) for B ~ Beta(d, K). Times here are multiplied by d, so
z = exp(-x / d) and P(delay > x) = I(z; d, K), the regularised incomplete beta function. SciPy's
is twenty times slower to invert, and z underflows under heavy load.
"""

from libc.math cimport exp, expm1, fabs, log, log1p

from fjperf._core.elementary cimport expm1s, exps, log1ps, logs
from fjperf._core.fanout_laws cimport hazards, quantiles_of_largest
from fjperf._core.fanout_model cimport LANES
from fjperf._core.fanout_roots cimport find_roots
from fjperf._core.harmonic cimport digamma_excess

from numpy.polynomial.laguerre import laggauss

cdef enum:
    NODES = 32

cdef double POSITIONS[NODES]
cdef double WEIGHTS[NODES]
POSITIONS[:], WEIGHTS[:] = laggauss(NODES)


cdef struct Series:
    Py_ssize_t size
    const double* width
    const double* slack
    double offset[LANES]            # -log(d Beta(d, K)), the sum of log1p(d / j) for j < K
    double wanted[LANES]            # the hazard that a quantile has


cdef inline double mean_digamma_excess(double w, double d) noexcept nogil:
    """The mean of digamma(t + 1/2) over an interval of length d around w, less log(w)."""
    cdef double u = 1 / (w * w), v = d * d * u
    return digamma_excess(w) - v * (
        (1 - u * (1 / 4.0 - u * (7 / 48.0 - u * (31 / 192.0)))) * (1 / 24.0)
        + v * ((6 - u * (5 - u * (49 / 8.0))) * (1 / 1920.0) + v * (1 / 2688.0))
    )


cdef void start(
    Series* series, const double* width, const double* slack, Py_ssize_t size
) noexcept nogil:
    cdef double head[LANES]
    cdef double tail[LANES]
    cdef double product, first
    cdef Py_ssize_t lane
    cdef int j
    series.size, series.width, series.slack = size, width, slack
    for lane in range(size):
        product = 0  # less 1, which keeps the digits of a small slack
        for j in range(1, 12):
            product += (1 + product) * slack[lane] * (1.0 / j) if j < width[lane] else 0.0
        head[lane], tail[lane] = product, max(width[lane] - 12, 0.0) / (11.5 + slack[lane] / 2)
    log1ps(head, head, size)
    log1ps(tail, tail, size)
    for lane in range(size):
        first = 11.5 + slack[lane] / 2
        series.offset[lane] = head[lane] + slack[lane] * (
            tail[lane]
            + mean_digamma_excess(first + max(width[lane] - 12, 0.0), slack[lane])
            - mean_digamma_excess(first, slack[lane])
        )


cdef double early_hazard(double width, double slack, double offset, double x) noexcept nogil:
    """The hazard where K z is large, by Gauss-Laguerre quadrature over s > 0 of

    1 - I = (1 - z)**K / (K Beta(d, K)) * exp(-s) * (1 - (1 - z) exp(-s / K))**(d - 1).
    """
    cdef double row[NODES]
    cdef double y = max(x / slack, 5e-324), total = 0
    cdef double log_rest = log(-expm1(-y)) if y < 1 else log1p(-exp(-y))
    cdef int j
    for j in range(NODES):
        row[j] = log_rest - POSITIONS[j] / width
    expm1s(row, row, NODES)
    for j in range(NODES):
        row[j] = -row[j]
    logs(row, row, NODES)
    for j in range(NODES):
        row[j] *= slack - 1
    exps(row, row, NODES)
    for j in range(NODES):
        total += WEIGHTS[j] * row[j]
    return -log1p(-total * slack / width * exp(offset + width * log_rest))


cdef void evaluate(const Series* series, const double* x, double* result) noexcept nogil:
    """I = z**d / (d Beta(d, K)) * (1 + d * sum over n > 0 of (1 - K)_n z**n / (n! (d + n)))."""
    cdef const double* width = series.width
    cdef const double* slack = series.slack
    cdef double z[LANES]
    cdef double term[LANES]
    cdef double total[LANES]
    cdef double n, inverse
    cdef Py_ssize_t lane, large = 1, early = 0, size = series.size
    for lane in range(size):
        z[lane] = -min(x[lane] / slack[lane], 100.0)
    exps(z, z, size)
    for lane in range(size):
        # This is about where -K log(1 - z) passes 2.
        z[lane] = 0.0 if z[lane] * (width[lane] + 1.3) > 2 else z[lane]
        early += z[lane] == 0
        term[lane], total[lane] = 1, 0
    n = 0
    while large:
        n, inverse, large = n + 1, 1 / (n + 1), 0
        for lane in range(size):
            term[lane] *= (n - width[lane]) * z[lane] * inverse
            total[lane] += term[lane] / (slack[lane] + n)
            term[lane] = term[lane] if fabs(term[lane]) > 1e-16 else 0.0
            large += term[lane] != 0
    for lane in range(size):
        total[lane] *= slack[lane]
    log1ps(total, total, size)
    for lane in range(size):
        result[lane] = x[lane] - series.offset[lane] - total[lane]
    for lane in range(size if early else 0):
        if z[lane] == 0:
            result[lane] = early_hazard(width[lane], slack[lane], series.offset[lane], x[lane])


cdef void series_hazards(
    const double* width, const double* slack, const double* x, double* result, Py_ssize_t size
) noexcept nogil:
    cdef Series series
    start(&series, width, slack, size)
    evaluate(&series, x, result)


cdef int log_excess(void* context, const double* x, double* result) except -1 nogil:
    cdef Series* series = <Series*> context
    cdef Py_ssize_t lane
    evaluate(series, x, result)
    for lane in range(series.size):
        result[lane] = min(max(result[lane] / series.wanted[lane], 1e-300), 1e300)
    logs(result, result, series.size)
    return 0


cdef int series_quantiles(
    const double* width, const double* slack, const double* log_q, double* result, Py_ssize_t size
) except -1 nogil:
    cdef Series series
    cdef double low[LANES]
    cdef double high[LANES]
    cdef Py_ssize_t lane
    start(&series, width, slack, size)
    hazards(log_q, series.wanted, size)
    quantiles_of_largest(log_q, width, high, size)
    for lane in range(size):
        low[lane] = max(series.wanted[lane], slack[lane] * high[lane])
        high[lane] = min(high[lane], series.wanted[lane] + series.offset[lane])
    return find_roots(log_excess, &series, low, high, result, size)
