"""Bounds on a real closed network, in time independent of its population.

closed_geometric.pxi bounds product-form networks. A network with forks or multi-server stations is
not one of those, so each end comes from a product-form stand-in:

- The faster one makes a multi-server station a delay. Equal branches keep their demand D, take the
  shape K E[k] / E[k^2] (1 for a full fork), and the rest of h D becomes a delay. Of unequal
  branches only the slowest is kept.
- The slower one makes c servers one server c times as fast, and the rest of the service a delay.
  Forks keep h, and partial forks add 1/4 to it (twice the largest excess measured). With a random
  width only the asymptotic bound is used: rare wide jobs make the output bursty.

Coupling proves the faster one without partial forks, and the slower one without forks. The other
cases are observed.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from fjperf._core.closed_stations cimport (
    BRANCHES,
    DELAYS,
    MEAN_SQUARE_WIDTH,
    MEAN_WIDTH,
    OWNERS,
    POPULATION,
    SERVERS,
    Stations,
    read_stations,
)
from fjperf._core.driver cimport Kernel, reserve
from fjperf._core.elementary cimport expm1s, exps, log1ps
from fjperf._core.tile cimport NARROW, WIDE, Narrow, Row, Single, Tile, Wide, lanes_of

from fjperf._core.closed_stations import INPUTS
from fjperf._core.signature import Output

include "closed_geometric.pxi"

cdef enum Kind:
    SLOWER
    FASTER
    RECURSION                     # the slower one with no 1/4: what Varki's recursion solves

cdef enum:
    THROUGHPUT_LOWER
    THROUGHPUT_UPPER
    RESPONSE_LOWER
    RESPONSE_UPPER
    QUEUE_LOWER
    QUEUE_UPPER


cdef int stand_in(
    Tile* tile, Stations* stations, Kind kind, ProductForm* form, Row* delay
) except -1 nogil:
    """Fill `form`, and `delay` with the part of the response time that it has as think time."""
    cdef Py_ssize_t i, k, lane, lanes = lanes_of(delay), size = stations.count * lanes
    cdef double* rows = reserve(tile, 1 + (kind == FASTER), 5 * stations.count)
    cdef const double* servers = tile.inputs[SERVERS]
    cdef const double* branches = tile.inputs[BRANCHES]
    cdef double* moved = rows + 4 * size
    cdef const double* means = tile.inputs[MEAN_WIDTH]
    cdef double widest, mean, square, rest
    cdef bint partial
    if means == NULL:
        means = stations.widest
    form.count, form.demand, form.shape = stations.count, rows, rows + size
    form.log_ratio, form.power, form.scratch = rows + 2 * size, rows + 3 * size, moved
    if kind == FASTER:
        for k in range(size):
            form.shape[k] = branches[k] / stations.widest[k]
        for k in range(size if tile.inputs[MEAN_WIDTH] else 0):
            mean, square = tile.inputs[MEAN_WIDTH][k], tile.inputs[MEAN_SQUARE_WIDTH][k]
            if mean:
                form.shape[k] = min(branches[k] * mean / square, stations.shape[k])
        for k in range(size):
            form.demand[k] = stations.demand[k] * (1.0 if servers[k] == 1 else 0.0)
        for k in range(size):
            rest = stations.shape[k] - form.shape[k]
            moved[k] = stations.demand[k] * (rest if servers[k] == 1 else servers[k])
        for i in range(tile.sizes[1] if tile.inputs[OWNERS] else 0):
            for lane in range(lanes):
                moved[<Py_ssize_t> tile.inputs[OWNERS][i * lanes] * lanes + lane] = 0
    else:
        for k in range(size):
            form.demand[k], moved[k] = stations.demand[k], stations.demand[k] * (servers[k] - 1)
        for k in range(size):
            widest, mean = stations.widest[k], means[k]
            partial = (widest > 1) & ((mean if mean else widest) < branches[k])
            form.shape[k] = stations.shape[k] + (0.25 if partial & (kind == SLOWER) else 0.0)
    for lane in range(lanes):
        delay.lane[lane] = 0
    for i in range(stations.count):
        for lane in range(lanes):
            delay.lane[lane] += moved[i * lanes + lane]
    for lane in range(lanes):
        form.think[lane] = stations.think[lane] + delay.lane[lane]
        form.jobs[lane] = max(tile.inputs[POPULATION][lane], 1.0)
    summarise(form, delay)
    return 0


cdef void survey(
    Tile* tile, Stations* stations, Row* alone, Row* exact, Row* random
) noexcept nogil:
    """Per lane: a lone job's time, whether it has a product form, whether a width is random."""
    cdef Py_ssize_t i, k, lane, lanes = lanes_of(alone)
    cdef const double* servers = tile.inputs[SERVERS]
    cdef const double* mean = tile.inputs[MEAN_WIDTH]
    cdef Row time, plain
    for lane in range(lanes):
        time.lane[lane], plain.lane[lane], random.lane[lane] = stations.load[lane], 1, 0
    for i in range(stations.count if stations.any_forks or stations.any_servers else 0):
        for lane in range(lanes):
            k = i * lanes + lane
            time.lane[lane] += stations.demand[k] * (servers[k] - 1)
            if (stations.demand[k] > 0) & (stations.widest[k] * servers[k] > 1):
                plain.lane[lane] = 0
    alone[0], exact[0] = time, plain
    for k in range(stations.count * lanes if mean else 0):
        if 0 < mean[k] < stations.widest[k] and stations.demand[k] > 0:
            random.lane[k % lanes] = 1


cdef int bound(Tile* tile, Stations* stations, Row* _) except -1 nogil:
    cdef ProductForm forms[2]
    cdef ProductForm* slower = forms
    cdef ProductForm* faster = forms + (stations.any_forks or stations.any_servers)
    cdef Row slow, fast, slow_delay, fast_delay, alone, exact, random, lowest, highest
    cdef Py_ssize_t lane
    cdef double jobs, think, longest, shortest, limit
    cdef double margin = 2e-16 * (stations.count + 64)  # covers rounding
    survey(tile, stations, &alone, &exact, &random)
    stand_in(tile, stations, SLOWER, slower, &slow_delay)
    fast_delay = slow_delay
    if faster != slower:
        stand_in(tile, stations, FASTER, faster, &fast_delay)
    bound_response(slower, tile.method, True, &slow)
    bound_response(faster, tile.method, False, &fast)
    for lane in range(lanes_of(_)):
        jobs, think = tile.inputs[POPULATION][lane], stations.think[lane]
        limit = asymptotic(slower, lane, jobs, True)
        longest = slow_delay.lane[lane] + (limit if random.lane[lane] else slow.lane[lane])
        shortest = fast_delay.lane[lane] + fast.lane[lane]
        # Product forms get each method as published. Stand-ins are held to the real limits.
        limit = min(longest, jobs * alone.lane[lane] + (jobs - 1) * think)
        longest = longest if exact.lane[lane] else limit
        limit = max(shortest, alone.lane[lane], saturated(jobs, stations.bottleneck[lane], think))
        shortest = shortest if exact.lane[lane] else limit
        lowest.lane[lane] = jobs / ((think + longest) * (1 + margin)) if jobs else 0.0
        highest.lane[lane] = jobs / ((think + shortest) * (1 - margin)) if jobs else 0.0
        slow.lane[lane] = longest * (1 + margin) if jobs else 0.0
        fast.lane[lane] = max(shortest, alone.lane[lane]) * (1 - margin) if jobs else 0.0
    (<Row*> tile.outputs[THROUGHPUT_LOWER])[0] = lowest
    (<Row*> tile.outputs[THROUGHPUT_UPPER])[0] = highest
    (<Row*> tile.outputs[RESPONSE_LOWER])[0] = fast
    (<Row*> tile.outputs[RESPONSE_UPPER])[0] = slow
    if tile.method <= GB:
        bound_queues(slower, True, <Row*> tile.outputs[QUEUE_LOWER])
        bound_queues(faster, False, <Row*> tile.outputs[QUEUE_UPPER])
    else:
        memset(tile.outputs[QUEUE_LOWER], 0, stations.count * sizeof(Row))
        memset(tile.outputs[QUEUE_UPPER], 0, stations.count * sizeof(Row))
    apply_littles_law(tile, stations, &exact, margin)
    if tile.inputs[DELAYS]:
        add_delays(tile, stations, margin, _)
    return 0


cdef void apply_littles_law(
    Tile* tile, Stations* stations, Row* exact, double margin
) noexcept nogil:
    """A station holds at least X h D jobs, and what the others leave of X R.

    In a product form the bottlenecks share their jobs in proportion to h, so they count as one.
    """
    cdef Py_ssize_t i, lane
    cdef Row* lower = <Row*> tile.outputs[QUEUE_LOWER]
    cdef Row* upper = <Row*> tile.outputs[QUEUE_UPPER]
    cdef Row* servers = <Row*> tile.inputs[SERVERS]
    cdef Row* demand = <Row*> stations.demand
    cdef Row* shape = <Row*> stations.shape
    cdef Row slow = (<Row*> tile.outputs[THROUGHPUT_LOWER])[0]
    cdef Row most, geometric, tie, tied_shape, tied_lower, tied_upper
    cdef Row spare, owed  # the most and the fewest jobs in all, less the stations' own bounds
    cdef double jobs, low, high, tied, share
    for lane in range(lanes_of(exact)):
        jobs = tile.inputs[POPULATION][lane]
        low, high = tile.outputs[RESPONSE_LOWER][lane], tile.outputs[RESPONSE_UPPER][lane]
        most.lane[lane] = min(jobs, slow.lane[lane] * high * (1 + 4 * margin))
        spare.lane[lane] = most.lane[lane] * (1 + 4 * margin)
        owed.lane[lane] = jobs * low / (stations.think[lane] + low + 1e-300) * (1 - 4 * margin)
        geometric.lane[lane] = exact.lane[lane] * min(jobs, 1.0) * (tile.method <= GB)
        low = stations.bottleneck[lane]
        tie.lane[lane] = low if exact.lane[lane] else -1.0
        tied_shape.lane[lane] = tied_lower.lane[lane] = tied_upper.lane[lane] = 0
    for i in range(stations.count):
        for lane in range(lanes_of(exact)):
            tied = 1.0 if demand[i].lane[lane] == tie.lane[lane] else 0.0
            low = shape[i].lane[lane] * demand[i].lane[lane] * servers[i].lane[lane]
            low = max(
                low * slow.lane[lane], lower[i].lane[lane] * geometric.lane[lane] * (1 - margin)
            )
            high = min(upper[i].lane[lane] * (1 + margin), most.lane[lane])
            high = high if geometric.lane[lane] else most.lane[lane]
            high = high if demand[i].lane[lane] else 0.0
            spare.lane[lane] -= low
            owed.lane[lane] -= high * (1 + margin)
            tied_shape.lane[lane] += tied * shape[i].lane[lane]
            tied_lower.lane[lane] += tied * low
            tied_upper.lane[lane] += tied * high
            lower[i].lane[lane], upper[i].lane[lane] = low, high
    for lane in range(lanes_of(exact)):
        tied_shape.lane[lane] = 1 / max(tied_shape.lane[lane], 1.0)
    for i in range(stations.count):
        for lane in range(lanes_of(exact)):
            low, high = lower[i].lane[lane], upper[i].lane[lane]
            share = shape[i].lane[lane] * tied_shape.lane[lane]
            if demand[i].lane[lane] == tie.lane[lane]:
                low, high = tied_lower.lane[lane], tied_upper.lane[lane]
            else:
                share = 1
            lower[i].lane[lane] = max(lower[i].lane[lane], share * (owed.lane[lane] + high))
            upper[i].lane[lane] = min(upper[i].lane[lane], share * (spare.lane[lane] + low))


cdef void add_delays(Tile* tile, Stations* stations, double margin, Row* _) noexcept nogil:
    """Delay stations were part of the think time so far."""
    cdef Py_ssize_t k, lane, side
    cdef double time, rate
    for k in range(stations.count * lanes_of(_)):
        lane = k % lanes_of(_)
        time = tile.inputs[DELAYS][k] * stations.scale[k] if tile.inputs[POPULATION][lane] else 0.0
        for side in range(2):
            rate = tile.outputs[THROUGHPUT_LOWER + side][lane]
            tile.outputs[QUEUE_LOWER + side][k] += time * rate
            tile.outputs[RESPONSE_LOWER + side][lane] += time * (1 + (2 * side - 1) * margin)


cdef int approximate(Tile* tile, Stations* stations, Row* _) except -1 nogil:
    """The harmonic mean of the two best bounds on the throughput of Varki's recursion."""
    cdef ProductForm form
    cdef Row slow, fast, delay
    cdef Py_ssize_t lane
    stand_in(tile, stations, RECURSION, &form, &delay)
    bound_response(&form, BEST, True, &slow)
    bound_response(&form, BEST, False, &fast)
    for lane in range(lanes_of(_)):
        tile.outputs[0][lane] = tile.inputs[POPULATION][lane] / (
            form.think[lane] + 0.5 * (slow.lane[lane] + fast.lane[lane])
        )
    return 0


cdef int solve_bounds(Tile* tile) except -1 nogil:
    cdef Stations stations
    read_stations(tile, &stations)
    if tile.lanes == WIDE:
        return bound(tile, &stations, <Wide*> NULL)
    if tile.lanes == NARROW:
        return bound(tile, &stations, <Narrow*> NULL)
    return bound(tile, &stations, <Single*> NULL)


cdef int solve_geometric(Tile* tile) except -1 nogil:
    cdef Stations stations
    read_stations(tile, &stations)
    if tile.lanes == WIDE:
        return approximate(tile, &stations, <Wide*> NULL)
    if tile.lanes == NARROW:
        return approximate(tile, &stations, <Narrow*> NULL)
    return approximate(tile, &stations, <Single*> NULL)


cdef Kernel _bounds = Kernel(
    INPUTS,
    [
        Output(f"{name}_{end}", ("station",) if name == "queue_length" else ())
        for name in ("throughput", "response_time", "queue_length")
        for end in ("lower", "upper")
    ],
    methods=("best", "gsb", "gb", "pb", "bjb", "aba"),
)
cdef Kernel _geometric = Kernel(INPUTS, [Output("throughput")])
_bounds.solve, _geometric.solve = solve_bounds, solve_geometric
bounds, geometric = _bounds, _geometric
