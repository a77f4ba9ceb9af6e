# Varki's recursion, R_i = D_i (h_i + Q_i(n-1)), which is exact MVA when every h is 1.
#
# It has a product form, X(n) = G(n-1) / G(n), and so needs no division. In units of Z + L,
#
#     b_i(n) = G(n-1) + D_i b_i(n-1),     n G(n) = G(n-1) + sum of h_i D_i^2 b_i(n-1),
#
# from G(0) = 1 and b = 0, with Q_i(n) = h_i D_i b_i(n) / G(n). G runs one step ahead of b, so one
# pass over the stations takes two steps: four multiply-adds for three loads and a store.

# The state's rows: these, then b, D and h D^2 for each station.
cdef enum:
    G_BEFORE
    G_NOW
    G_NEXT
    RATE_UNIT
    PRODUCT_HEADER


cdef int start_product(Network* network, Row* _) except -1 nogil:
    cdef Stations* stations = &network.stations
    cdef Row* state = <Row*> reserve(network.tile, STATE_SLOT, PRODUCT_HEADER + 3 * stations.count)
    cdef Row* station = state + PRODUCT_HEADER
    cdef Row unit
    cdef Py_ssize_t i, lane
    cdef double demand
    network.state, network.reached, network.shrinkage = <double*> state, 0, 1
    for lane in range(lanes_of(_)):
        unit.lane[lane] = 1 / (stations.think[lane] + stations.load[lane])
        state[G_BEFORE].lane[lane] = 0
        state[G_NOW].lane[lane] = state[G_NEXT].lane[lane] = 1
    state[RATE_UNIT] = unit
    for i in range(stations.count):
        for lane in range(lanes_of(_)):
            demand = (<Row*> stations.demand)[i].lane[lane] * unit.lane[lane]
            station[2].lane[lane] = (<Row*> stations.shape)[i].lane[lane] * demand * demand
            station[1].lane[lane] = demand
            station[0].lane[lane] = 0
        station += 3
    return 0


cdef inline void step_product(Network* network, Row* state, double target) noexcept nogil:
    """Take pairs of steps until within one of `target`, or until G must be rescaled."""
    cdef Row now, next, first, second
    cdef Row* station
    cdef Py_ssize_t lane, count = network.stations.count
    cdef double b, half, n = network.reached, shrinkage = network.shrinkage
    cdef bint last = False
    for lane in range(lanes_of(state)):
        now.lane[lane], next.lane[lane] = state[G_NOW].lane[lane], state[G_NEXT].lane[lane]
    while not last:
        n += 2
        shrinkage *= n * (n + 1)  # G never rises, and step n divides it by at most n
        last = (n + 1 >= target) | (shrinkage > 1e200)
        for lane in range(lanes_of(state)):
            state[G_BEFORE].lane[lane] = first.lane[lane] = next.lane[lane]
            second.lane[lane] = 0
        station = state + PRODUCT_HEADER
        for _ in range(count):
            for lane in range(lanes_of(state)):
                half = now.lane[lane] + station[1].lane[lane] * station[0].lane[lane]
                b = next.lane[lane] + station[1].lane[lane] * half
                first.lane[lane] += station[2].lane[lane] * half
                second.lane[lane] += station[2].lane[lane] * b
                station[0].lane[lane] = b
            station += 3
        for lane in range(lanes_of(state)):
            now.lane[lane] = first.lane[lane] * (1 / n)
            next.lane[lane] = (now.lane[lane] + second.lane[lane]) * (1 / (n + 1))
    for lane in range(lanes_of(state)):
        state[G_NOW].lane[lane], state[G_NEXT].lane[lane] = now.lane[lane], next.lane[lane]
    network.reached, network.shrinkage = n, shrinkage


cdef void rescale_product(Network* network, Row* state) noexcept nogil:
    cdef Row factor
    cdef Py_ssize_t i, lane
    for lane in range(lanes_of(state)):
        factor.lane[lane] = 1 / state[G_NOW].lane[lane]
    for i in range(RATE_UNIT):
        for lane in range(lanes_of(state)):
            state[i].lane[lane] *= factor.lane[lane]
    for i in range(network.stations.count):
        for lane in range(lanes_of(state)):
            state[PRODUCT_HEADER + 3 * i].lane[lane] *= factor.lane[lane]
    network.shrinkage = 1


cdef inline int reach_product(Network* network, Row* record, double n) except -1 nogil:
    """Record X(n) and, if wanted, the queue lengths or the scores Q / D."""
    cdef Row* state = <Row*> network.state
    cdef Row* station = state + PRODUCT_HEADER
    cdef Row* shape = <Row*> network.stations.shape
    cdef Row* weight = state + RATE_UNIT if network.goal == GRADIENT else station + 1
    cdef Row inverse
    cdef Py_ssize_t i, lane, ahead, count = network.stations.count
    cdef Py_ssize_t stride = 0 if network.goal == GRADIENT else 3
    cdef double b
    while network.reached + 1 < n:
        step_product(network, state, n)
        if network.shrinkage > 1e200:
            rescale_product(network, state)
            checkpoint(network.tile, 30 * network.stations.count * lanes_of(state) + 200)
    ahead = n > network.reached
    for lane in range(lanes_of(state)):
        inverse.lane[lane] = 1 / state[G_NOW + ahead].lane[lane]
        record.lane[lane] = (
            state[G_BEFORE + ahead].lane[lane] * inverse.lane[lane] * state[RATE_UNIT].lane[lane]
        )
    if network.goal == THROUGHPUT:
        return 0
    for i in range(count):
        for lane in range(lanes_of(state)):
            b = station[3 * i].lane[lane]
            b = state[G_NOW].lane[lane] + station[3 * i + 1].lane[lane] * b if ahead else b
            b *= inverse.lane[lane] * shape[i].lane[lane]
            record[1 + i].lane[lane] = b * weight[stride * i].lane[lane]
    if network.goal == GRADIENT:
        record[1 + network.stations.count] = record[0]
    return 0


cdef inline int record_product(Network* network, Row* record, double n) except -1 nogil:
    cdef Py_ssize_t i, lane, count = network.stations.count + 1
    cdef Row* derivatives = record + 1 + count
    if network.goal != GRADIENT:
        return reach_product(network, record, n)
    # X = G(n-1) / G(n), so its derivative is X times a difference of scores.
    reach_product(network, record, max(n - 1, 0.0))
    memcpy(derivatives, record + 1, count * sizeof(Row))
    reach_product(network, record, n)
    for i in range(count):
        for lane in range(lanes_of(record)):
            derivatives[i].lane[lane] -= record[1 + i].lane[lane]
            derivatives[i].lane[lane] *= record.lane[lane]
    return 0
