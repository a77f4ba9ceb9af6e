"""The two constants of the fan-out formulas that have no closed form.

Each is an integral with a running integral inside it. Both are taken together, on panels of
Gauss-Legendre nodes, to about ten digits in a microsecond. A small cache per thread serves sweeps.
"""

from libc.math cimport M_PI, exp, expm1, fabs, log, pow, sqrt, tgamma
from libc.stdint cimport uint64_t

from fjperf._core.driver cimport reserve
from fjperf._core.elementary cimport expm1s, exps, log1ps
from fjperf._core.fanout_model cimport GAMMA, POLICY, fill
from fjperf._core.tile cimport Tile

import numpy as np
from numpy.polynomial import legendre

cdef enum:
    NODES = 16
    ENTRIES_PER_LANE = 32

# On [0, 1]. RUNNING[j][i] is the weight of node j in the integral from 0 to node i.
cdef double POSITIONS[NODES]
cdef double WEIGHTS[NODES]
cdef double RUNNING[NODES][NODES]

_nodes, _weights = legendre.leggauss(NODES)
_interpolants = np.linalg.inv(legendre.legvander(_nodes, NODES - 1))
POSITIONS[:], WEIGHTS[:] = (_nodes + 1) / 2, _weights / 2
for _row, _running in enumerate(legendre.legval(_nodes, legendre.legint(_interpolants, lbnd=-1))):
    RUNNING[_row][:] = _running / 2


cdef inline double integral(const double* values, double length) noexcept nogil:
    cdef double total = 0
    cdef int j
    for j in range(NODES):
        total += WEIGHTS[j] * values[j]
    return length * total


cdef inline double accumulate(
    const double* values, double length, double start, double* running
) noexcept nogil:
    """Set the running integral at a panel's nodes, and return it at the panel's end."""
    cdef double total[NODES]
    cdef double end = start + integral(values, length)
    cdef int i, j
    fill(total, 0, NODES)
    for j in range(NODES):
        for i in range(NODES):
            total[i] += RUNNING[j][i] * values[j]
    for i in range(NODES):
        running[i] = start + length * total[i]
    return end


cdef inline void any_of(double* chance, double count) noexcept nogil:
    """Replace each chance by 1 - (1 - chance)**count."""
    cdef int j
    for j in range(NODES):
        chance[j] = -min(chance[j], 1 - 1e-16)
    log1ps(chance, chance, NODES)
    for j in range(NODES):
        chance[j] = max(count * chance[j], -50.0)
    expm1s(chance, chance, NODES)
    for j in range(NODES):
        chance[j] = -chance[j]


cdef double largest_gamma(double count, double scv) noexcept nogil:
    """The mean of the largest of `count` gamma times of mean 1: the integral of 1 - F**count.

    In y = log(time) the density is proportional to exp(-shape * (expm1(y) - y)). The panels run
    down from the far tail, so that the survival function keeps its relative accuracy.
    """
    if count == 1 or scv < 1e-26:
        return 1
    cdef double y[NODES]
    cdef double time[NODES]
    cdef double row[NODES]
    cdef double shape = 1 / scv, peak, length, shortfall, survival = 0, total = 0
    cdef double depth = (log(count) + 28) * scv, top = log(1 + depth + sqrt(2 * depth))
    cdef int j
    if shape < 100:
        peak = pow(shape / exp(1), shape) / tgamma(shape)
    else:
        peak = sqrt(shape / (2 * M_PI)) * exp(scv * (scv * scv / 360 - 1 / 12.0))
    while True:
        # The density changes by a bounded factor on a panel, which may be larger far out.
        length = (12 if count * survival < 1e-7 else 5) / (
            shape * fabs(expm1(top)) + sqrt(shape * exp(top)) + 1
        )
        for j in range(NODES):
            y[j] = top - length * POSITIONS[j]
        expm1s(y, time, NODES)
        for j in range(NODES):
            row[j] = shape * (y[j] - time[j])
        exps(row, row, NODES)
        survival = accumulate(row, peak * length, survival, row)
        any_of(row, count)
        top -= length
        shortfall = (1 - row[NODES - 1]) * exp(top)
        for j in range(NODES):
            row[j] *= 1 + time[j]
        total += integral(row, length)
        if shortfall < 1e-12:
            return total + exp(top)


cdef double light_traffic_slope(double width, double _) noexcept nogil:
    """Varma and Makowski's V, whose alternating sum is useless in doubles by a width of 64.

    With w = x / expm1(x), it is the integral over x > 0 of A(x) (1 - (1 - w)**width) (-w' / w),
    where A is the running integral of (1 - exp(-x))**width.
    """
    if width == 1:
        return 1
    cdef double x[NODES]
    cdef double grown[NODES]
    cdef double running[NODES]
    cdef double row[NODES]
    cdef double centre = log(width), start = max(centre - 4, 0.0), length, area = 0, total = 0
    cdef int j
    while start < centre + 40:
        length = 2 if start < centre + 6 else 8
        for j in range(NODES):
            x[j] = start + length * POSITIONS[j]
        expm1s(x, grown, NODES)
        for j in range(NODES):
            running[j], row[j] = 1 / (1 + grown[j]), x[j] / grown[j]
        any_of(running, width)
        any_of(row, width)
        for j in range(NODES):
            running[j] = 1 - running[j]
        area = accumulate(running, length, area, running)
        for j in range(NODES):
            row[j] *= running[j] * (1 + 1 / grown[j] - 1 / x[j])
        total += integral(row, length)
        start += length
    return total


cdef struct Entry:
    double width, scv, value


cdef Entry* open_cache(Tile* tile) except NULL nogil:
    cdef double* cache = reserve(tile, 3, 3 * ENTRIES_PER_LANE)
    # The policy is never swept, so it changes only in a thread's first tile.
    if tile.changed >> POLICY & 1:
        fill(cache, 0, 3 * ENTRIES_PER_LANE * tile.lanes)
    return <Entry*> cache


cdef inline double cached(
    Tile* tile, Entry* cache, double (*function)(double, double) noexcept nogil,
    double width, double scv,
) noexcept nogil:
    cdef uint64_t key = <uint64_t> width + (<uint64_t> (scv * 1e12) * 0x9E3779B97F4A7C15ULL >> 40)
    cdef Entry* entry = &cache[key & <uint64_t> (ENTRIES_PER_LANE * tile.lanes - 1)]
    if entry.width != width or entry.scv != scv:
        entry[0] = Entry(width, scv, function(width, scv))
    return entry.value


cdef int largest_gammas(Model* model, double* result) except -1 nogil:
    """The mean of a job's longest service time. Call it for every tile or for none."""
    cdef Entry* cache = open_cache(model.tile)
    cdef Py_ssize_t lane
    for lane in range(model.size if model.kinds & GAMMA else 0):
        result[lane] = 1
        if model.kind[lane] == GAMMA:
            result[lane] = cached(
                model.tile, cache, largest_gamma, model.width[lane], model.scv[lane]
            )
    return 0


cdef int light_traffic_slopes(Model* model, double* result) except -1 nogil:
    """V for each width. Call it for every tile or for none."""
    cdef Entry* cache = open_cache(model.tile)
    cdef Py_ssize_t lane
    for lane in range(model.size):
        result[lane] = cached(model.tile, cache, light_traffic_slope, model.width[lane], 0)
    return 0
