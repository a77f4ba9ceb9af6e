"""Mean waits in a MapReduce pipeline with exponential times: decomposed, or from its chain.

The decomposition treats the mappers as an M/M/K1 queue at their effective rate, and the reducers
as an M/M/K2/(K2 + B) queue that is full with probability P. A job that finds it full waits m on
its mapper and then B m in the buffer. When P vanishes this is two queues in tandem, and exact.
"""

from libc.math cimport INFINITY

from fjperf._core.driver cimport Kernel, mark_undefined
from fjperf._core.erlang cimport (
    Geometric,
    LossQueue,
    erlang_tails,
    geometric_sums,
    solve_loss_queues,
)
from fjperf._core.mapreduce_model cimport (
    ARRIVALS,
    BUFFER,
    MAP_TIME,
    MAPPERS,
    REDUCE_SCV,
    REDUCE_TIME,
    REDUCERS,
    exact_capacity,
    require_exponential,
)
from fjperf._core.tile cimport WIDE, Tile

from fjperf._core.mapreduce_inputs import ARRIVAL_RATE, PIPELINE, WAIT_FACTOR
from fjperf._core.signature import Output

include "mapreduce_chain.pxi"

cdef double MOST_WORK = 2e11


cdef int decompose(Tile* tile, double* coupling) except -1 nogil:
    """Fill in the three waits. `coupling` is about how much blocking can change them."""
    cdef const double* arrivals = tile.inputs[<int> ARRIVALS]
    cdef const double* mappers = tile.inputs[<int> MAPPERS]
    cdef const double* reducers = tile.inputs[<int> REDUCERS]
    cdef const double* buffers = tile.inputs[<int> BUFFER]
    cdef double loads[WIDE]
    cdef double busy[WIDE]
    cdef double excess[WIDE]
    cdef double held[WIDE]
    cdef double tails[WIDE]
    cdef double waits[3][WIDE]
    cdef LossQueue queue
    cdef Geometric waiting
    cdef double first, spare, queued
    cdef bint stable
    cdef Py_ssize_t k, lane, lanes = tile.lanes
    for lane in range(lanes):
        loads[lane] = arrivals[lane] * tile.inputs[<int> REDUCE_TIME][lane]
        busy[lane] = loads[lane] / reducers[lane]
        excess[lane] = busy[lane] - 1
    solve_loss_queues(tile, reducers, buffers, loads, &queue, lanes)
    geometric_sums(excess, buffers, &waiting, lanes)
    for lane in range(lanes):
        first = tile.inputs[<int> REDUCE_TIME][lane] / reducers[lane]
        queued = (waiting.total[lane] + waiting.moment[lane]) / (
            1 + queue.tail[lane] + busy[lane] * waiting.total[lane]
        )
        queued = queued if queue.tail[lane] < 1e290 else 0.0
        waits[1][lane] = first * queue.full[lane]
        waits[2][lane] = first * (queued + queue.full[lane] * buffers[lane])
        held[lane] = tile.inputs[<int> MAP_TIME][lane] + waits[1][lane]
        loads[lane] = arrivals[lane] * held[lane]
    erlang_tails(tile, mappers, loads, 1e290, tails, lanes)
    for lane in range(lanes):
        spare = mappers[lane] - loads[lane]
        queued = held[lane] / (spare * (1 + tails[lane] * (spare / mappers[lane])))
        waits[0][lane] = queued if tails[lane] < 1e290 else 0.0
        stable = (spare > 0) & (busy[lane] < 1)
        waits[0][lane] = waits[0][lane] if stable else INFINITY
        waits[1][lane] = waits[1][lane] if stable else INFINITY
        waits[2][lane] = waits[2][lane] if stable else INFINITY
        spare *= excess[lane] / mappers[lane]
        busy[lane] = queue.full[lane] / (spare * spare) if stable else 0.0
    for k in range(3):
        for lane in range(lanes):
            tile.outputs[k][lane] = waits[k][lane]
    for lane in range(lanes):
        coupling[lane] = busy[lane]
    return 0


cdef int solve_tile(Tile* tile, bint only_screen) except -1 nogil:
    cdef double coupling[WIDE]
    cdef double capacity[WIDE]
    cdef double waits[3]
    cdef double arrivals, mappers, reducers, buffer, phases, work
    cdef bint exact = tile.method == 0
    cdef Py_ssize_t k, lane
    require_exponential(
        tile,
        "waits are known only for exponential reduce times (reduce_scv=1), got"
        " reduce_scv={reduce_scv}; effective_rate and method='lin' of capacity take other values",
    )
    decompose(tile, coupling)
    if exact:
        exact_capacity(tile, capacity)
    for lane in range(tile.count if exact else 0):
        arrivals, buffer = tile.inputs[<int> ARRIVALS][lane], tile.inputs[<int> BUFFER][lane]
        mappers, reducers = tile.inputs[<int> MAPPERS][lane], tile.inputs[<int> REDUCERS][lane]
        phases = mappers + reducers + buffer + 1
        work = (mappers + 50) * phases * phases * phases
        waits[0] = waits[1] = waits[2] = INFINITY
        if arrivals < capacity[lane]:
            if coupling[lane] < 1e-20:
                continue
            if work > MOST_WORK:
                mark_undefined(
                    tile, lane,
                    "exact waits for mappers={mappers}, reducers={reducers} and buffer={buffer}"
                    " would take {detail:.1e} steps, over the limit of 2e+11; method='lin' gives an"
                    " estimate, which is too low near capacity",
                    -1, work,
                )
            elif not only_screen and tile.inputs[<int> REDUCE_SCV][lane] == 1:
                chain_waits(
                    tile, arrivals, <Py_ssize_t> mappers, tile.inputs[<int> MAP_TIME][lane],
                    <Py_ssize_t> reducers, tile.inputs[<int> REDUCE_TIME][lane],
                    <Py_ssize_t> buffer, waits,
                )
        for k in range(3):
            tile.outputs[k][lane] = waits[k]
    for lane in range(tile.lanes):
        tile.outputs[3][lane] = (
            tile.inputs[<int> MAP_TIME][lane] + tile.inputs[<int> REDUCE_TIME][lane]
            + tile.outputs[0][lane] + tile.outputs[1][lane] + tile.outputs[2][lane]
        )
    return 0


cdef int solve(Tile* tile) except -1 nogil:
    return solve_tile(tile, False)


cdef int screen(Tile* tile) except -1 nogil:
    """Raise what `solve` would, without solving any chain."""
    return solve_tile(tile, True)


_inputs = [*PIPELINE, WAIT_FACTOR, ARRIVAL_RATE]
_outputs = [Output(name) for name in ("map_queue", "blocked", "reduce_buffer", "response_time")]

cdef Kernel _lin = Kernel(_inputs, _outputs, methods=("exact", "lin"))
_lin.solve = solve
lin_kernel = _lin

# With one chain to a tile, even a few of them can be shared among threads.
cdef Kernel _exact = Kernel(_inputs, _outputs, lanes=1)
_exact.solve = solve
exact_kernel = _exact

cdef Kernel _screen = Kernel(_inputs, _outputs)
_screen.solve = screen
screen_kernel = _screen
