# The refined recursion: R_i = D_i g(Q_i(n-1)), with g the `refined_factor`.
#
# Varki's h overstates synchronisation once the branches have queues, and g takes a fitted share of
# it back. The result is an approximation, not a bound, and can pass 1 / max(D) by a few parts in
# 100,000; records are capped there.

# The state's rows: X and R per station, which are all that changes, then these per station.
cdef enum:
    DEMAND
    SHAPE
    RELIEF
    RELIEF_SLOPE
    CONSTANTS


cdef int start_refined(Network* network, Row* record, bint with_tangents) except -1 nogil:
    cdef Stations* stations = &network.stations
    cdef Py_ssize_t i, count = stations.count
    cdef Py_ssize_t tangents = (count + 1) * (count + 1) if with_tangents else 0
    cdef Py_ssize_t rows = 1 + (1 + CONSTANTS) * count + tangents
    cdef Row* state = <Row*> reserve(network.tile, STATE_SLOT, rows)
    cdef Row* station = state + 1 + count
    network.state, network.reached = <double*> state, 0
    memset(state, 0, (1 + count) * sizeof(Row))
    memset(record, 0, network.record_rows * sizeof(Row))
    for i in range(count):
        station[DEMAND], station[SHAPE] = (<Row*> stations.demand)[i], (<Row*> stations.shape)[i]
        station[RELIEF] = (<Row*> stations.relief)[i]
        station[RELIEF_SLOPE] = (<Row*> stations.relief_slope)[i]
        station += CONSTANTS
    memset(station, 0, tangents * sizeof(Row))
    return 0


cdef inline int step_refined(Network* network, Row* state, double target) except -1 nogil:
    cdef Row throughput = state[0], cycle
    cdef Row* residence = state + 1
    cdef Row* station
    cdef Py_ssize_t i, lane, count = network.stations.count
    cdef double time, per_job, n = network.reached
    while n < target:
        if network.tile.inputs[RATIOS]:
            state[0] = throughput
            reshape_unequal(network, state)
        per_job = 1 / max(n, 1.0)
        n += 1
        for lane in range(lanes_of(state)):
            cycle.lane[lane] = network.stations.think[lane]
        station = residence + count
        for i in range(count):
            if network.stations.forks[i]:
                for lane in range(lanes_of(state)):
                    time = station[DEMAND].lane[lane] * refined_factor(
                        throughput.lane[lane] * residence[i].lane[lane],
                        station[SHAPE].lane[lane],
                        station[RELIEF].lane[lane],
                        station[RELIEF_SLOPE].lane[lane],
                        per_job,
                    )
                    residence[i].lane[lane] = time
                    cycle.lane[lane] += time
            else:
                for lane in range(lanes_of(state)):
                    time = station[DEMAND].lane[lane] * (
                        station[SHAPE].lane[lane] + throughput.lane[lane] * residence[i].lane[lane]
                    )
                    residence[i].lane[lane] = time
                    cycle.lane[lane] += time
            station += CONSTANTS
        for lane in range(lanes_of(state)):
            throughput.lane[lane] = n / cycle.lane[lane]
    state[0] = throughput
    checkpoint(network.tile, (n - network.reached) * (count + 8) * (1 + lanes_of(state) // 4))
    network.reached = n
    return 0


cdef inline int reach_refined(Network* network, Row* state, double target) except -1 nogil:
    cdef Py_ssize_t rows = network.stations.count + network.tile.sizes[1]
    while network.reached < target:
        step_refined(network, state, min(target, network.reached + (4096 if rows < 256 else 16)))
    return 0


cdef void reshape_unequal(Network* network, Row* state) noexcept nogil:
    """As its queue grows, a station's faster branches matter less: refit its h and coefficients.

    With ratios r_j to the slowest branch and H the mean of the slowest sub-task,
    x_j = r_j / (1 + 4 (1 - r_j) Q / (3 H)), phi(x) = sum over j >= 2 of x_j^2 / (j (1 + x_j)),
    and H becomes 1 + (H - 1) phi(x) / phi(r). The 4/3 is fitted.
    """
    cdef Tile* tile = network.tile
    cdef Row* ratios = <Row*> tile.inputs[RATIOS]
    cdef Row* owners = <Row*> tile.inputs[OWNERS]
    cdef Row* alone = <Row*> network.stations.shape
    cdef Row* station
    cdef Row pressure, now, at_rest
    cdef Py_ssize_t i, lane, j = 0
    cdef double queue, rank, r, d
    while j < tile.sizes[1]:
        i, rank = <Py_ssize_t> owners[j].lane[0], 2
        station = state + 1 + network.stations.count + CONSTANTS * i
        for lane in range(lanes_of(state)):
            queue = state[0].lane[lane] * state[1 + i].lane[lane]
            pressure.lane[lane] = 4 * queue / (3 * alone[i].lane[lane])
            now.lane[lane], at_rest.lane[lane] = 0, 1e-300
        while j < tile.sizes[1] and owners[j].lane[0] == i:
            for lane in range(lanes_of(state)):
                r = ratios[j].lane[lane]
                d = 1 + (1 - r) * pressure.lane[lane]
                now.lane[lane] += r * r / (rank * d * (d + r))
                at_rest.lane[lane] += r * r / (rank * (1 + r))
            j, rank = j + 1, rank + 1
        for lane in range(lanes_of(state)):
            r = 1 + (alone[i].lane[lane] - 1) * (now.lane[lane] / at_rest.lane[lane])
            station[SHAPE].lane[lane] = r
            relief_coefficients(
                r, 1, &station[RELIEF].lane[lane], &station[RELIEF_SLOPE].lane[lane]
            )


cdef inline int record_refined(Network* network, Row* record, double n) except -1 nogil:
    cdef Row* state = <Row*> network.state
    cdef Stations* stations = &network.stations
    cdef Row factor, total
    cdef Py_ssize_t i, lane
    cdef bint capped
    if network.goal == GRADIENT:
        return record_tangents(network, record, n)
    reach_refined(network, state, n)
    for lane in range(lanes_of(record)):
        capped = state.lane[lane] * stations.bottleneck[lane] > 1
        record.lane[lane] = 1 / stations.bottleneck[lane] if capped else state.lane[lane]
        total.lane[lane] = 0
    if network.goal == THROUGHPUT:
        return 0
    for i in range(stations.count):
        for lane in range(lanes_of(record)):
            total.lane[lane] += state[1 + i].lane[lane]
    for lane in range(lanes_of(record)):
        factor.lane[lane] = state.lane[lane]
        if record.lane[lane] != state.lane[lane]:  # capped: keep Little's law
            factor.lane[lane] = (n - stations.think[lane] * record.lane[lane]) / total.lane[lane]
    for i in range(stations.count):
        for lane in range(lanes_of(record)):
            record[1 + i].lane[lane] = factor.lane[lane] * state[1 + i].lane[lane]
    return 0
