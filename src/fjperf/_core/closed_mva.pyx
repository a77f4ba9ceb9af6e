"""Mean value analysis of single-class closed networks: choose the solver, and name its results.

Every solver writes a *record* of the network at one population: the throughput X, then as much as
is asked for of

- the queue lengths, or
- the *scores* and then the derivatives of X, each with respect to the demands and the think time.
  A score is a derivative of log G, where G(n) = 1 / (X(1) ... X(n)).

Solvers take a station of c servers as one server that is c times as fast, and closed_servers.pxi
makes up the difference.
"""

from libc.math cimport ceil, exp, fabs, sqrt
from libc.string cimport memcpy, memset

from fjperf._core.closed_stations cimport (
    DELAYS,
    OWNERS,
    POPULATION,
    RATIOS,
    SERVERS,
    Stations,
    read_stations,
    refined_factor,
    relief_coefficients,
)
from fjperf._core.driver cimport Kernel, Solver, checkpoint, emit, refuse, reserve
from fjperf._core.elementary cimport arctan2s, logs
from fjperf._core.tile cimport NARROW, WIDE, Narrow, Row, Single, Tile, Wide, lanes_of

from fjperf._core.closed_stations import INPUTS
from fjperf._core.signature import Output

cdef enum Goal:
    THROUGHPUT
    QUEUES
    GRADIENT

cdef enum:
    REFINED = 0                   # position in `methods`
    RECORD_SLOT = 1               # read_stations has slot 0
    STATE_SLOT = 2
    EXTRA_SLOT = 3
    SERVERS_SLOT = 4
    # The contour integral costs as much as this many steps of the recursion, on full tiles.
    CONTOUR_STEPS = 16384

cdef double MAX_WORK_PER_MODEL = 1e10, MAX_WORK_PER_CALL = 1e14


cdef struct Network:
    Tile* tile
    Stations stations
    Goal goal
    bint refined
    double* record
    Py_ssize_t record_rows
    double recorded               # the population that the record is of
    double* state                 # of the recursion
    double reached                # the population that the state is of
    double shrinkage              # see closed_product.pxi


include "closed_product.pxi"
include "closed_contour.pxi"
include "closed_refined.pxi"
include "closed_refined_gradient.pxi"
include "closed_servers.pxi"


cdef int solve(Tile* tile, Goal goal) except -1 nogil:
    cdef Network network
    cdef Py_ssize_t count = tile.sizes[0]
    read_stations(tile, &network.stations)
    network.tile, network.goal, network.recorded = tile, goal, -1
    network.refined = tile.method == REFINED and network.stations.any_forks
    network.record_rows = 2 * count + 3 if goal == GRADIENT else 1 + count * (goal == QUEUES)
    network.record = reserve(tile, RECORD_SLOT, network.record_rows)
    if tile.lanes == WIDE:
        return pass_stops(&network, <Wide*> network.record)
    if tile.lanes == NARROW:
        return pass_stops(&network, <Narrow*> network.record)
    return pass_stops(&network, <Single*> network.record)


cdef int pass_stops(Network* network, Row* record) except -1 nogil:
    cdef Tile* tile = network.tile
    cdef Py_ssize_t k
    cdef double n, window = server_window(network)
    cdef Py_ssize_t near = count_near_stops(network, window)
    cdef bint backward = prefers_backward_sweeps(network, near)
    cdef Mixer mixer
    cdef Row* result = record
    if network.refined or window:
        limit_work(network, near, backward)
    if network.refined:
        start_refined(network, record, network.goal == GRADIENT and not backward)
    else:
        start_product(network, record)
    if window:
        start_mixer(network, &mixer)
    for k in range(tile.stop_count):
        # Off a curve, the contour integral and the backward sweep serve all their stops at once.
        if k < near and backward:
            if tile.is_curve or k == 0:
                sweep_backward(network, record, tile.stops[k if tile.is_curve else near - 1])
        elif k <= near or tile.is_curve:
            n = max(tile.stops[k] - window, 0.0)
            if k < near or tile.is_curve:
                n = max(n, network.recorded + 1)
            while n <= tile.stops[k]:
                if k >= near:
                    integrate_contour(network, record, tile.stops[k], tile.stops[k] - n)
                elif network.refined:
                    record_refined(network, record, n)
                else:
                    record_product(network, record, n)
                network.recorded = n
                if window:
                    result = mix_servers(network, &mixer, record, tile.stops[k] - n)
                n += 1
        report(network, result)
        emit(tile, k)
    return 0


cdef Py_ssize_t count_near_stops(Network* network, double window) noexcept nogil:
    """How many stops the recursion should reach. The contour integral takes the rest."""
    cdef Tile* tile = network.tile
    cdef double cost, far_cost = CONTOUR_STEPS * (window + 1)
    cdef double least = last_stop(tile), must_reach = far_cost
    cdef Py_ssize_t k, near = tile.stop_count
    if least <= far_cost:
        return near
    if network.refined:
        must_reach = max(must_reach, last_stop_with_forks(network))
    for k in range(tile.stop_count - 1, -1, -1):
        if tile.stops[k] <= must_reach:
            break
        cost = far_cost * (tile.stop_count - k if tile.is_curve else 1)
        cost += tile.stops[k - 1] if k else 0
        if cost < least:
            least, near = cost, k
    return near


cdef double last_stop_with_forks(Network* network) noexcept nogil:
    cdef Tile* tile = network.tile
    cdef Py_ssize_t k
    cdef double last = 0
    for k in range(network.stations.count * tile.lanes):
        if network.stations.relief[k] > 0 and network.stations.demand[k] > 0:
            last = max(last, wanted(tile, k % tile.lanes, last_stop(tile)))
    return last


cdef inline double last_stop(const Tile* tile) noexcept nogil:
    return tile.stops[tile.stop_count - 1]


cdef inline double wanted(const Tile* tile, Py_ssize_t lane, double on_curve) noexcept nogil:
    return on_curve if tile.is_curve else tile.inputs[POPULATION][lane]


cdef int limit_work(Network* network, Py_ssize_t near, bint backward) except -1 nogil:
    cdef Tile* tile = network.tile
    cdef Py_ssize_t lane = 0
    cdef double last = tile.stops[near - 1] if near else 0, work
    cdef double step = network.stations.count + (tile.sizes[1] if tile.inputs[RATIOS] else 0) + 8
    if network.refined and network.goal == GRADIENT and not backward:
        step *= 1 + network.stations.count / 4.0
    work = 5 * step * last if network.refined else 0
    if work > MAX_WORK_PER_MODEL:
        while wanted(tile, lane, last) != last:
            lane += 1
        refuse(
            tile, lane, 'population={population} is over the limit of {detail:,} for "refined" on'
            ' this network; use method="varki", which takes constant time and converges to it',
            -1, <long long> (MAX_WORK_PER_MODEL / (5 * step)),
        )
    if network.stations.any_servers and mixing_work(network, near) > MAX_WORK_PER_MODEL:
        refuse(
            tile, lane_with_most_servers(network), "so many servers take {detail:.1e} operations,"
            ' over the limit of 1e+10; use bounds, or throughput with method="geometric"',
            -1, mixing_work(network, near),
        )
    # Off a curve, one large population says nothing about the rest of the batch.
    if work and not tile.is_curve:
        work = 5 * step * tile.stops[0]
    work *= tile.models
    if work > MAX_WORK_PER_CALL:
        refuse(
            tile, 0, "the batch takes about {detail:.1e} operations, over the limit of 1e+14; use"
            ' method="varki" or bounds, or solve it in parts', -1, work,
        )
    return 0


cdef inline void report(Network* network, Row* record) noexcept nogil:
    """Turn a record into the outputs."""
    cdef Tile* tile = network.tile
    cdef Py_ssize_t k, lane, over = 0, count = network.stations.count
    cdef const double* bottleneck = network.stations.bottleneck
    cdef Row throughput = record[0]
    for lane in range(lanes_of(record)):
        over |= throughput.lane[lane] * bottleneck[lane] > 1  # by rounding
    for lane in range(lanes_of(record) if over else 0):
        if throughput.lane[lane] * bottleneck[lane] > 1:
            throughput.lane[lane] = 1 / bottleneck[lane]
    (<Row*> tile.outputs[0])[0] = throughput
    if network.goal == GRADIENT:
        for k in range(count * lanes_of(record)):
            tile.outputs[1][k] = network.stations.scale[k] * (<double*> (record + count + 2))[k]
        (<Row*> tile.outputs[2])[0] = record[2 * count + 2]
    elif network.goal != THROUGHPUT:
        report_queues(network, record + 1, &throughput)


cdef inline void report_queues(Network* network, Row* queues, Row* throughput) noexcept nogil:
    cdef Tile* tile = network.tile
    cdef Py_ssize_t i, lane, count = network.stations.count
    cdef Row* demand = <Row*> network.stations.demand
    cdef Row* scale = <Row*> network.stations.scale
    cdef Row* delays = <Row*> tile.inputs[DELAYS]
    cdef Row* residence = <Row*> tile.outputs[2]
    cdef Row* queue = <Row*> tile.outputs[3]
    cdef Row* utilization = <Row*> tile.outputs[4]
    cdef Row cycle, total
    cdef double jobs
    for lane in range(lanes_of(queues)):
        cycle.lane[lane] = 1 / throughput.lane[lane] if throughput.lane[lane] else 0.0
        total.lane[lane] = 0
    for i in range(count):
        for lane in range(lanes_of(queues)):
            jobs = queues[i].lane[lane]
            if delays:
                jobs += throughput.lane[lane] * delays[i].lane[lane] * scale[i].lane[lane]
            queue[i].lane[lane], residence[i].lane[lane] = jobs, jobs * cycle.lane[lane]
            utilization[i].lane[lane] = throughput.lane[lane] * demand[i].lane[lane]
            total.lane[lane] += jobs * cycle.lane[lane]
    (<Row*> tile.outputs[1])[0] = total


cdef int solve_throughput(Tile* tile) except -1 nogil:
    return solve(tile, THROUGHPUT)


cdef int solve_queues(Tile* tile) except -1 nogil:
    return solve(tile, QUEUES)


cdef int solve_gradient(Tile* tile) except -1 nogil:
    return solve(tile, GRADIENT)


cdef Kernel make_kernel(Solver solver, outputs):
    inputs = [spec._replace(curve=spec.name == "population") for spec in INPUTS]
    cdef Kernel kernel = Kernel(inputs, outputs, methods=("refined", "varki"))
    kernel.solve = solver
    return kernel


_X, _STATION = Output("throughput"), ("station",)
throughput = make_kernel(solve_throughput, [_X])
mva = make_kernel(
    solve_queues,
    [_X, Output("response_time")]
    + [Output(name, _STATION) for name in ("residence_time", "queue_length", "utilization")],
)
gradient = make_kernel(
    solve_gradient, [_X, Output("d_service_times", _STATION), Output("d_think_time")]
)
