"""ForkTail's law for a sub-task's response time: P(T <= x) = (1 - exp(-x / scale))**shape.

Its mean is scale * (digamma(shape + 1) - digamma(1)) and its variance is
scale**2 * (trigamma(1) - trigamma(shape + 1)). They are matched to the M/G/1 queue's.
"""

from fjperf._core.elementary cimport log1ps
from fjperf._core.fanout_laws cimport task_variance
from fjperf._core.fanout_model cimport LANES
from fjperf._core.fanout_roots cimport find_roots
from fjperf._core.harmonic cimport (
    digamma_excess,
    reciprocal_sum,
    squared_reciprocal_sum,
    trigamma_excess,
)


cdef struct Fit:
    Py_ssize_t size
    double scv[LANES]               # of the response time
    double mean[LANES]              # of the law with scale 1, at the latest shape


cdef inline double digamma_less_log(double shape) noexcept nogil:
    """digamma(shape + 1) - log(shape + 12.5)."""
    return digamma_excess(shape + 12.5) - reciprocal_sum(12, shape + 1, 0)


cdef inline double trigamma(double shape) noexcept nogil:
    """trigamma(shape + 1)."""
    cdef double x = shape + 12.5
    return squared_reciprocal_sum(12, shape + 1) + 1 / x + trigamma_excess(x)


cdef int excess(void* context, const double* shape, double* result) except -1 nogil:
    cdef Fit* fit = <Fit*> context
    cdef double mean, digamma_start = digamma_less_log(0), trigamma_start = trigamma(0)
    cdef Py_ssize_t lane
    for lane in range(fit.size):
        fit.mean[lane] = shape[lane] * (1 / 12.5)
    log1ps(fit.mean, fit.mean, fit.size)
    for lane in range(fit.size):
        fit.mean[lane] = mean = fit.mean[lane] + digamma_less_log(shape[lane]) - digamma_start
        result[lane] = fit.scv[lane] * mean * mean / (trigamma_start - trigamma(shape[lane])) - 1
    return 0


cdef int fit_tasks(const Model* model, double* shape, double* scale) except -1 nogil:
    """For response times whose scv is from 0.2 to 10."""
    cdef Fit fit
    cdef double mean[LANES]
    cdef double low[LANES]
    cdef double high[LANES]
    cdef double scv
    cdef Py_ssize_t lane
    fit.size = model.size
    for lane in range(model.size):
        mean[lane] = model.slack[lane] + model.load[lane] * (1 + model.scv[lane]) / 2
        scv = task_variance(model.scv[lane], model.load[lane], model.slack[lane])
        fit.scv[lane] = scv = min(max(scv / (mean[lane] * mean[lane]), 0.2), 10.0)
        low[lane], high[lane] = 0.85 / scv, 2 / scv
    find_roots(excess, &fit, low, high, shape, model.size)
    excess(&fit, shape, low)
    for lane in range(model.size):
        scale[lane] = mean[lane] / fit.mean[lane]
    return 0
