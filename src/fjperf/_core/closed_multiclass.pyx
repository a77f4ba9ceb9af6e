"""Closed networks with several classes of job: check the model, pick a solver, name the results.

Each solver finds, for class r and station i, the factor g_ri by which a job's residence time there
exceeds its demand D_ri. Everything else follows by Little's law.
"""

from libc.math cimport fabs
from libc.string cimport memcpy, memset

from fjperf._core.closed_stations cimport refined_factor, relief_coefficients
from fjperf._core.driver cimport Kernel, checkpoint, mark_undefined, refuse, reserve
from fjperf._core.harmonic cimport harmonic_numbers
from fjperf._core.tile cimport NARROW, WIDE, Narrow, Row, Single, Tile, Wide, lanes_of

from fjperf._core.arguments import DEVICES, FRACTION, NON_NEGATIVE, POPULATION
from fjperf._core.closed_stations import VISIT_COUNTS
from fjperf._core.signature import Input, Output

# Positions in the kernel's `methods`.
cdef enum:
    REFINED
    VARKI
    LINEARIZER
    SCHWEITZER


cdef struct Model:
    Tile* tile
    Py_ssize_t classes, stations
    const double* jobs            # a row per class
    double* think
    double* demand                # a row per class and station
    double* factor
    double* shape                 # a row per station
    bint any_forks


include "closed_lattice.pxi"
include "closed_linearizer.pxi"


cdef int solve(Tile* tile) except -1 nogil:
    cdef Model model
    read_model(tile, &model)
    check_disciplines(&model)
    if tile.method <= VARKI:
        solve_lattices(&model)
    elif tile.lanes == WIDE:
        solve_fixed_point(&model, <Wide*> NULL)
    elif tile.lanes == NARROW:
        solve_fixed_point(&model, <Narrow*> NULL)
    else:
        solve_fixed_point(&model, <Single*> NULL)
    report(&model)
    return 0


cdef int read_model(Tile* tile, Model* model) except -1 nogil:
    cdef Py_ssize_t r, k, lane, lanes = tile.lanes
    cdef Py_ssize_t classes = tile.sizes[0], stations = tile.sizes[1]
    cdef Py_ssize_t size = classes * stations * lanes
    cdef double* rows = reserve(tile, 0, 2 * classes * stations + stations + classes)
    cdef double total[WIDE]
    model.tile, model.classes, model.stations, model.jobs = tile, classes, stations, tile.inputs[1]
    model.demand, model.factor, model.shape = rows, rows + size, rows + 2 * size
    model.think, model.any_forks = model.shape + stations * lanes, False
    harmonic_numbers(tile.inputs[3], model.shape, stations * lanes)
    for k in range(stations * lanes):
        model.any_forks |= model.shape[k] > 1
    for k in range(size):
        model.demand[k] = tile.inputs[0][k] * tile.inputs[4][k]
    for r in range(classes):
        for lane in range(lanes):
            total[lane] = tile.inputs[2][r * lanes + lane]
        for k in range(r * stations, (r + 1) * stations):
            for lane in range(lanes):
                total[lane] += model.demand[k * lanes + lane]
        for lane in range(lanes):
            k = r * lanes + lane
            if model.jobs[k] and total[lane] < 1e-120:
                refuse(
                    tile, lane, "a cycle of class {detail} takes no time, so its throughput is"
                    " infinite: its think_time and all of its service_times * visits are 0", -1, r,
                )
            # A class with no jobs gets a think time, which keeps 0 / 0 out of the solvers.
            model.think[k] = tile.inputs[2][k] if model.jobs[k] else 1.0
    return 0


cdef int check_disciplines(Model* model) except -1 nogil:
    """A first-come-first-served station must serve all its classes at one speed."""
    cdef Tile* tile = model.tile
    cdef Py_ssize_t r, i, k, lane, lanes = tile.lanes
    cdef bint sharing = tile.inputs[5][0] != 0, served
    cdef double shortest[WIDE]
    cdef double longest[WIDE]
    if sharing and not model.any_forks:
        return 0
    for i in range(model.stations):
        for lane in range(lanes):
            shortest[lane], longest[lane] = 1e300, 0
        for r in range(model.classes):
            for lane in range(lanes):
                k = (r * model.stations + i) * lanes + lane
                served = (model.demand[k] > 0) & (model.jobs[r * lanes + lane] > 0)
                shortest[lane] = min(shortest[lane], tile.inputs[0][k] if served else 1e300)
                longest[lane] = max(longest[lane], tile.inputs[0][k] if served else 0.0)
        for lane in range(tile.count):
            if longest[lane] <= shortest[lane] * (1 + 1e-12):
                continue
            if model.shape[i * lanes + lane] > 1:
                mark_undefined(
                    tile, lane, "service_times differ between classes at station {detail}, a"
                    " fork-join station, and no formula is accurate there; give them one time",
                    -1, i,
                )
            elif not sharing:
                mark_undefined(
                    tile, lane, "service_times differ between classes at station {detail}, and"
                    " no formula is accurate for that in order of arrival; pass"
                    ' discipline="ps" if the queues are processor-sharing', -1, i,
                )
    return 0


cdef void report(Model* model) noexcept nogil:
    cdef Tile* tile = model.tile
    cdef Py_ssize_t r, i, k, lane, lanes = tile.lanes, stations = model.stations
    cdef double* throughput = tile.outputs[0]
    cdef double* response = tile.outputs[1]
    cdef double* residence = tile.outputs[2]
    cdef double* busy = model.shape  # no longer needed
    cdef double overload[WIDE]
    cdef double total[WIDE]
    cdef double stretch
    memset(busy, 0, stations * lanes * sizeof(double))
    for r in range(model.classes):
        for lane in range(lanes):
            total[lane] = 0
        for i in range(stations):
            for lane in range(lanes):
                k = (r * stations + i) * lanes + lane
                residence[k] = model.demand[k] * model.factor[k]
                residence[k] *= model.jobs[r * lanes + lane] > 0
                total[lane] += residence[k]
        for lane in range(lanes):
            k = r * lanes + lane
            response[k], throughput[k] = total[lane], model.jobs[k] / (model.think[k] + total[lane])
        for i in range(stations):
            for lane in range(lanes):
                k = (r * stations + i) * lanes + lane
                busy[i * lanes + lane] += throughput[r * lanes + lane] * model.demand[k]
    # The approximations can load a device slightly past 1: slow down the classes that use it.
    for r in range(model.classes):
        for lane in range(lanes):
            overload[lane] = 1
        for i in range(stations):
            for lane in range(lanes):
                k = (r * stations + i) * lanes + lane
                overload[lane] = max(overload[lane], busy[i * lanes + lane] * (residence[k] > 0))
        for lane in range(lanes):
            k = r * lanes + lane
            stretch = (overload[lane] - 1) * (model.think[k] + response[k])
            stretch = stretch if overload[lane] > 1 + 1e-14 else 0.0  # more than rounding
            total[lane] = 1 + stretch / response[k] if stretch else 1.0
            throughput[k] /= overload[lane]
            response[k] += stretch
        for i in range(stations):
            for lane in range(lanes):
                k = (r * stations + i) * lanes + lane
                residence[k] *= total[lane]
                tile.outputs[3][k] = throughput[r * lanes + lane] * residence[k]
                tile.outputs[4][k] = throughput[r * lanes + lane] * model.demand[k]


_CLASS, _BOTH = ("class",), ("class", "station")
cdef Kernel _kernel = Kernel(
    [
        Input("service_times", NON_NEGATIVE, _BOTH),
        Input("population", POPULATION, _CLASS),
        Input("think_time", NON_NEGATIVE, _CLASS),
        Input("branches", DEVICES, ("station",)),
        Input("visits", VISIT_COUNTS, _BOTH),
        Input("processor_sharing", FRACTION),
    ],
    [Output("throughput", _CLASS), Output("response_time", _CLASS)]
    + [Output(name, _BOTH) for name in ("residence_time", "queue_length", "utilization")],
    methods=("refined", "varki", "linearizer", "schweitzer"),
)
_kernel.solve = solve
kernel = _kernel
