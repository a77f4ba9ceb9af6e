"""Bounds for unequal exponential branches, each of which gets a sub-task of every job.

A job is no faster than on its j slowest branches alone, if all were as fast as the j-th, and no
slower than on independent branches.
"""

from libc.stdlib cimport qsort

from fjperf._core.driver cimport Kernel, Solver, checkpoint, reserve
from fjperf._core.elementary cimport logs
from fjperf._core.fanout_laws cimport hazards, log_cdfs, quantiles_of_largest
from fjperf._core.fanout_model cimport SERVICE_TIME, fill
from fjperf._core.fanout_roots cimport find_roots
from fjperf._core.fanout_series cimport series_quantiles
from fjperf._core.harmonic cimport reciprocal_sums
from fjperf._core.tile cimport WIDE, Tile

from fjperf._core.slowest_branch import kernel as _slowest_branch

cdef Solver slowest_branch = (<Kernel> _slowest_branch).solve


cdef inline double own_slack(double share, double slack) noexcept nogil:
    """The slack of a branch that takes this share of the slowest one's time."""
    return (1 - share) + share * slack


cdef int slower_first(const void* a, const void* b) noexcept nogil:
    cdef double x = (<const double*> a)[0], y = (<const double*> b)[0]
    return (x < y) - (x > y)


cdef int unequal_lower(Model* model, const double* log_q, double* result) except -1 nogil:
    cdef Tile* tile = model.tile
    cdef Py_ssize_t lane, j, size = model.size, branches = tile.sizes[0]
    cdef double* shares = reserve(tile, 2, branches)
    cdef double count[WIDE]
    cdef double slack[WIDE]
    cdef double bound[WIDE]
    for lane in range(size):
        for j in range(branches):
            shares[lane * branches + j] = (
                tile.inputs[SERVICE_TIME][j * tile.lanes + lane] / model.time[lane]
            )
        qsort(shares + lane * branches, branches, sizeof(double), slower_first)
        checkpoint(tile, 100 * branches)
    fill(result, 0, size)
    for j in range(branches):
        for lane in range(size):
            count[lane] = j + 1
            slack[lane] = own_slack(shares[lane * branches + j], model.slack[lane])
        if log_q == NULL:
            reciprocal_sums(count, slack, bound, size)
        else:
            series_quantiles(count, slack, log_q, bound, size)
            for lane in range(size):
                bound[lane] /= slack[lane]
        for lane in range(size):
            bound[lane] *= shares[lane * branches + j] * model.slack[lane]
            result[lane] = max(result[lane], bound[lane])
        checkpoint(tile, 100 * size)
    return 0


cdef struct Independent:
    Model* model
    const double* means
    const double* log_q


cdef int excess(void* context, const double* x, double* result) except -1 nogil:
    cdef Independent* branches = <Independent*> context
    cdef Tile* tile = branches.model.tile
    cdef double hazard[WIDE]
    cdef double log_cdf[WIDE]
    cdef Py_ssize_t lane, j, size = branches.model.size
    fill(result, 0, size)
    for j in range(tile.sizes[0]):
        for lane in range(size):
            hazard[lane] = x[lane] / max(branches.means[j * tile.lanes + lane], 5e-324)
        log_cdfs(hazard, log_cdf, size)
        for lane in range(size):
            result[lane] += log_cdf[lane]
    for lane in range(size):
        result[lane] = branches.log_q[lane] / result[lane]
    logs(result, result, size)
    return checkpoint(tile, 5 * size * tile.sizes[0])


cdef int unequal_upper(Model* model, const double* log_q, double* result) except -1 nogil:
    cdef Tile* tile = model.tile
    cdef double* times = tile.inputs[SERVICE_TIME]
    cdef double* output = tile.outputs[0]
    cdef double* means = reserve(tile, 1, tile.sizes[0])
    cdef double share
    cdef double low[WIDE]
    cdef double high[WIDE]
    cdef Py_ssize_t lane, j, size = model.size
    for j in range(tile.sizes[0]):
        for lane in range(size):
            share = times[j * tile.lanes + lane] / model.time[lane]
            means[j * tile.lanes + lane] = (
                share * model.slack[lane] / own_slack(share, model.slack[lane])
            )
        fill(means + j * tile.lanes + size, 1, tile.lanes - size)
    if log_q == NULL:
        # That kernel has the same item axis, so it can be lent this tile.
        tile.inputs[0], tile.outputs[0] = means, result
        slowest_branch(tile)
        tile.inputs[0], tile.outputs[0] = times, output
        return 0
    cdef Independent branches = Independent(model, means, log_q)
    hazards(log_q, low, size)
    quantiles_of_largest(log_q, model.width, high, size)
    return find_roots(excess, &branches, low, high, result, size)
