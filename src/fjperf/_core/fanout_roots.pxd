"""The roots of a row of rising functions, side by side."""

from libc.math cimport fabs

from fjperf._core.fanout_model cimport LANES

ctypedef int (*Rising)(void* context, const double* x, double* result) except -1 nogil


cdef inline int find_roots(
    Rising function, void* context, const double* lowest, const double* highest, double* x,
    Py_ssize_t size,
) except -1 nogil:
    """Set `x` to the root between two non-negative ends, or to the end nearest to one.

    It is the secant method, bisecting where that leaves the bracket or is slow. A short step ends
    it, so a function should be scaled until its slope varies by less than about a million.
    """
    cdef double low[LANES]
    cdef double high[LANES]
    cdef double value[LANES]
    cdef double last[LANES]
    cdef double last_value[LANES]
    cdef double moving[LANES]
    cdef double here, residual, step, secant, middle, left, right, tolerance, trust, inside
    cdef Py_ssize_t lane, iteration, unsettled
    function(context, lowest, last_value)
    function(context, highest, value)
    for lane in range(size):
        low[lane] = last[lane] = lowest[lane]
        high[lane] = highest[lane]
        x[lane] = lowest[lane] if last_value[lane] >= 0 else highest[lane]
        moving[lane] = 1.0 if (last_value[lane] < 0) & (value[lane] > 0) else 0.0
    for iteration in range(300):
        trust, unsettled = iteration <= 10 or iteration % 2 == 0, 0
        for lane in range(size):
            here, residual, left, right = x[lane], value[lane], low[lane], high[lane]
            left = here if residual < 0 else left
            right = right if residual < 0 else here
            step = residual * ((last[lane] - here) / (residual - last_value[lane]))
            low[lane], high[lane], last[lane], last_value[lane] = left, right, here, residual
            secant, middle, tolerance = here + step, 0.5 * (left + right), 1e-11 * here
            # Positive if the secant is to be followed; NaN, from a flat stretch, is not.
            inside = trust * min(secant - left, right - secant)
            middle = secant if inside > 0 else middle
            secant = min(max(secant, left), right)
            middle = secant if fabs(step) <= tolerance else middle
            x[lane] = middle if moving[lane] != 0 else here
            moving[lane] *= (0.0 if fabs(step) <= tolerance else 1.0) * (
                1.0 if right - left > tolerance else 0.0
            )
        for lane in range(size):
            unsettled += moving[lane] != 0
        if not unsettled:
            break
        function(context, x, value)
    return 0
