"""What the MapReduce kernels share: the exact capacity, and the fixed point of Lin et al.

K1 mappers of mean time s feed K2 reducers of mean time t through B waiting places. A mapped job
that finds no place holds its mapper.
"""

from libc.math cimport fabs

from fjperf._core.driver cimport mark_undefined
from fjperf._core.erlang cimport (
    Geometric,
    LossQueue,
    erlang_tails,
    geometric_sums,
    solve_loss_queues,
)
from fjperf._core.tile cimport WIDE, Tile


cdef enum:
    MAPPERS, MAP_TIME, REDUCERS, REDUCE_TIME, BUFFER, REDUCE_SCV, WAIT_FACTOR, ARRIVALS


cdef inline int require_exponential(Tile* tile, const char* message) except -1 nogil:
    cdef const double* scv = tile.inputs[<int> REDUCE_SCV]
    cdef long long others = 0
    cdef Py_ssize_t lane
    for lane in range(tile.lanes):
        others |= scv[lane] != 1
    for lane in range(tile.count if others else 0):
        if scv[lane] != 1:
            mark_undefined(tile, lane, message)
    return 0


cdef inline int exact_capacity(Tile* tile, double* capacity) except -1 nogil:
    """The throughput with an endless backlog, when all times are exponential.

    The number of jobs mapped and not yet reduced is then a birth-death chain, whose throughput is
    the same with the stages swapped. Let the slower stage have rate c and the faster c / r. With
    the Erlang tails F = S(K_fast, r K_fast) and L = S(K_slow, K_slow / r), and G the sum of r**i
    for i < B, it is c (F + G + r**B L / r) / (F + G + r**B (1 + L)).
    """
    cdef double slow[WIDE]
    cdef double fast[WIDE]
    cdef double slow_load[WIDE]
    cdef double fast_load[WIDE]
    cdef double least[WIDE]
    cdef double inverse[WIDE]
    cdef double excess[WIDE]
    cdef Geometric waiting
    cdef double mappers, reducers, map_rate, reduce_rate, most, ratio, common, power
    cdef Py_ssize_t lane, lanes = tile.lanes
    for lane in range(lanes):
        mappers, reducers = tile.inputs[<int> MAPPERS][lane], tile.inputs[<int> REDUCERS][lane]
        map_rate = mappers / tile.inputs[<int> MAP_TIME][lane]
        reduce_rate = reducers / tile.inputs[<int> REDUCE_TIME][lane]
        slow[lane] = mappers if map_rate <= reduce_rate else reducers
        fast[lane] = reducers if map_rate <= reduce_rate else mappers
        least[lane], most = min(map_rate, reduce_rate), max(map_rate, reduce_rate)
        ratio, inverse[lane] = least[lane] / most, most / least[lane]
        slow_load[lane], fast_load[lane] = slow[lane] * inverse[lane], fast[lane] * ratio
        excess[lane] = ratio - 1
    # L is below 1e5, so past this ceiling F drowns the other terms.
    erlang_tails(tile, fast, fast_load, 1e22, fast, lanes)
    erlang_tails(tile, slow, slow_load, 1e22, slow, lanes)
    geometric_sums(excess, tile.inputs[<int> BUFFER], &waiting, lanes)
    for lane in range(lanes):
        common, power = fast[lane] + waiting.total[lane], waiting.power[lane]
        ratio = (common + power * slow[lane] * inverse[lane]) / (common + power * (1 + slow[lane]))
        capacity[lane] = least[lane] * min(ratio, 1.0)
    return 0


cdef inline void first_finish(Tile* tile, double* wait) noexcept nogil:
    """The mean time m until the first of the busy reducers finishes.

    The caller gives K2 m / t unless the formula here is exact: for scv 0 or 1, or one reducer.
    """
    cdef const double* reducers = tile.inputs[<int> REDUCERS]
    cdef const double* time = tile.inputs[<int> REDUCE_TIME]
    cdef const double* scv = tile.inputs[<int> REDUCE_SCV]
    cdef const double* factor = tile.inputs[<int> WAIT_FACTOR]
    cdef Py_ssize_t lane
    cdef double k
    if factor != NULL:
        for lane in range(tile.lanes):
            wait[lane] = time[lane] * factor[lane] / reducers[lane]
    else:
        for lane in range(tile.lanes):
            k = reducers[lane]
            wait[lane] = time[lane] * (k + scv[lane]) / (k * (k + 1))


cdef inline int fixed_point(
    Tile* tile, const double* arrivals, bint newton, double* rate, double* blocking
) except -1 nogil:
    """The root of x = P(a(x)), where 1 / rate = s + m x and a = min(arrivals, K1 rate) t.

    The first trial is the x at which the mappers just keep up. If P is no higher, P is the root.
    Otherwise they are saturated, P falls as x rises, and the root lies between each x and its P.
    Bisection tries that P second, which leaves a far narrower bracket than [0, 1].
    """
    cdef const double* mappers = tile.inputs[<int> MAPPERS]
    cdef const double* map_time = tile.inputs[<int> MAP_TIME]
    cdef const double* reduce_time = tile.inputs[<int> REDUCE_TIME]
    cdef double wait[WIDE]
    cdef double x[WIDE]
    cdef double low[WIDE]
    cdef double high[WIDE]
    cdef double loads[WIDE]
    cdef double servers[WIDE]         # 0 in a lane that has its root
    cdef LossQueue queue
    cdef double full, lower, upper, elasticity, slope, guess, trial
    cdef long long keeps_up, close, trusted, going, any_going = 1, steps = 0
    cdef long long use_newton = newton
    cdef Py_ssize_t lane, lanes = tile.lanes
    first_finish(tile, wait)
    for lane in range(lanes):
        trial = (mappers[lane] / arrivals[lane] - map_time[lane]) / wait[lane]
        x[lane], low[lane], high[lane] = min(max(trial, 0.0), 1.0), 0, 1
        loads[lane] = min(arrivals[lane], mappers[lane] / map_time[lane]) * reduce_time[lane]
        servers[lane] = tile.inputs[<int> REDUCERS][lane]
    while any_going:
        solve_loss_queues(tile, servers, tile.inputs[<int> BUFFER], loads, &queue, lanes)
        any_going = 0
        for lane in range(lanes):
            full = queue.full[lane]
            keeps_up = (steps == 0) & (full <= x[lane])
            lower = max(low[lane], min(x[lane], full))
            upper = min(high[lane], max(x[lane], full))
            elasticity = wait[lane] / (map_time[lane] + wait[lane] * x[lane])
            slope = full * queue.vacant[lane] * elasticity
            guess = (full + slope * x[lane]) / (1 + slope)
            # The step changes P by this fraction at most, and leaves an error of its square.
            trial = fabs(guess - x[lane]) * elasticity * (1 + queue.vacant[lane])
            close = use_newton & (trial < 3e-8)
            trusted = close | (use_newton & (steps < 8) & (lower <= guess) & (guess <= upper))
            trial = guess if trusted else 0.5 * (lower + upper)
            trial = full if keeps_up | ((steps == 0) & (trusted ^ 1)) else trial
            x[lane] = trial if servers[lane] > 0 else x[lane]
            going = (servers[lane] > 0) & (upper - lower > 1e-13 * upper) & ((keeps_up | close) ^ 1)
            low[lane], high[lane], servers[lane] = lower, upper, servers[lane] if going else 0.0
            any_going |= going
        for lane in range(lanes):
            trial = 1 / (map_time[lane] + wait[lane] * x[lane])
            loads[lane] = mappers[lane] * trial * reduce_time[lane]
            rate[lane] = trial
        steps += 1
    for lane in range(lanes):
        blocking[lane] = x[lane]
    return 0
