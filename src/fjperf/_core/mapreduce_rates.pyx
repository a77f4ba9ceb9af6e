"""The mappers' effective rate, and the highest arrival rate that a pipeline can carry."""

from libc.math cimport INFINITY

from fjperf._core.driver cimport Kernel
from fjperf._core.mapreduce_model cimport (
    ARRIVALS,
    MAPPERS,
    REDUCE_TIME,
    REDUCERS,
    exact_capacity,
    fixed_point,
    require_exponential,
)
from fjperf._core.tile cimport WIDE, Tile

from fjperf._core.mapreduce_inputs import ARRIVAL_RATE, PIPELINE, WAIT_FACTOR
from fjperf._core.signature import Output


cdef int solve_rate(Tile* tile) except -1 nogil:
    cdef Py_ssize_t lane
    cdef bint newton = tile.method == 0
    fixed_point(tile, tile.inputs[<int> ARRIVALS], newton, tile.outputs[0], tile.outputs[2])
    for lane in range(tile.lanes):
        tile.outputs[1][lane] = tile.outputs[0][lane]
    return 0


cdef int solve_capacity(Tile* tile) except -1 nogil:
    cdef double endless[WIDE]
    cdef double rate[WIDE]
    cdef double blocking[WIDE]
    cdef Py_ssize_t lane
    if tile.method == 0:
        require_exponential(
            tile,
            "no exact capacity is known for reduce_scv={reduce_scv}, only for exponential reduce"
            " times (reduce_scv=1); method='lin' gives an estimate, which can be off by 20%",
        )
        return exact_capacity(tile, tile.outputs[0])
    for lane in range(tile.lanes):
        endless[lane] = INFINITY
    fixed_point(tile, endless, True, rate, blocking)
    for lane in range(tile.lanes):
        tile.outputs[0][lane] = min(
            tile.inputs[<int> MAPPERS][lane] * rate[lane],
            tile.inputs[<int> REDUCERS][lane] / tile.inputs[<int> REDUCE_TIME][lane],
        )
    return 0


cdef Kernel _rate = Kernel(
    [*PIPELINE, WAIT_FACTOR, ARRIVAL_RATE],
    [Output("rate"), Output("largest_rate"), Output("blocking_probability")],
    methods=("newton", "bisect"),
)
_rate.solve = solve_rate
rate_kernel = _rate

cdef Kernel _capacity = Kernel(
    [*PIPELINE, WAIT_FACTOR], [Output("capacity")], methods=("exact", "lin")
)
_capacity.solve = solve_capacity
capacity_kernel = _capacity
