"""The mean of the largest of independent exponential times.

It is the integral over t of 1 - prod(1 - exp(-t / mean)); expanding the product would give 2**K
terms that cancel. In units of the largest mean, t = exp(x - exp(-x)) makes the integrand fall
doubly exponentially at both ends, and the trapezoidal rule in x converges geometrically.
"""

from libc.math cimport exp, log

from fjperf._core.driver cimport Kernel, checkpoint, reserve
from fjperf._core.elementary cimport expm1s
from fjperf._core.tile cimport WIDE, Tile

from fjperf._core.arguments import NON_NEGATIVE
from fjperf._core.signature import Input, Output


cdef int solve(Tile* tile) except -1 nogil:
    cdef Py_ssize_t j, lane, node, lanes = tile.lanes, branches = tile.sizes[0]
    cdef Py_ssize_t size = branches * lanes
    cdef const double* means = tile.inputs[0]
    cdef double* rates = reserve(tile, 0, 2 * branches)
    cdef double* finished = rates + size
    cdef double largest[WIDE]
    cdef double all_finished[WIDE]
    cdef double total[WIDE]
    # The product rises from 0 to 1 more steeply the more branches there are.
    cdef double x, t, step = 0.3 / (2.5 + log(max(branches, 1)))
    for lane in range(lanes):
        largest[lane] = total[lane] = 0
    for j in range(branches):
        for lane in range(lanes):
            largest[lane] = max(largest[lane], means[j * lanes + lane])
    for j in range(branches):
        for lane in range(lanes):
            x = means[j * lanes + lane]
            rates[j * lanes + lane] = largest[lane] / x if x > 1e-30 * largest[lane] else 1e30
    for node in range(<Py_ssize_t> (7.6 / step)):
        x = node * step - 3.5
        t = exp(x - exp(-x))
        for j in range(size):
            finished[j] = max(-t * rates[j], -60.0)
        expm1s(finished, finished, size)
        for lane in range(lanes):
            all_finished[lane] = 1
        for j in range(branches):
            for lane in range(lanes):
                # The floor keeps the product out of the slow subnormal range.
                all_finished[lane] = max(-all_finished[lane] * finished[j * lanes + lane], 1e-100)
        t *= step * (1 + exp(-x))
        for lane in range(lanes):
            total[lane] += t * (1 - all_finished[lane])
        checkpoint(tile, 5 * size)
    for lane in range(lanes):
        tile.outputs[0][lane] = largest[lane] * total[lane]
    return 0


cdef Kernel _kernel = Kernel([Input("means", NON_NEGATIVE, ("branch",))], [Output("mean")])
_kernel.solve = solve
kernel = _kernel
