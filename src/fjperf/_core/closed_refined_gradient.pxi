# Derivatives of the refined recursion.
#
# A backward sweep costs O(stations) a step but serves one population per lane. Forward tangents
# cost O(stations^2) a step and serve every population on the way, as long curves and multi-server
# stations need.

cdef bint prefers_backward_sweeps(Network* network, Py_ssize_t near) noexcept nogil:
    if network.goal != GRADIENT or not network.refined or network.stations.any_servers:
        return False
    return not network.tile.is_curve or 4 * near <= network.stations.count


cdef inline void factor_and_slope(
    Row* station, Py_ssize_t lane, double queue, double per_job, double* factor, double* slope
) noexcept nogil:
    """`refined_factor` and its derivative in the queue length, for one division."""
    cdef double shape = station[SHAPE].lane[lane]
    cdef double growth = station[RELIEF_SLOPE].lane[lane] * per_job
    cdef double inverse = 1 / (queue + 0.5 * shape), share = queue * inverse
    cdef double relief = station[RELIEF].lane[lane] + growth * queue
    factor[0] = shape + queue - share * relief
    slope[0] = 1 - relief * 0.5 * shape * inverse * inverse - share * growth


cdef void cap_gradient(Network* network, Row* record) noexcept nogil:
    """Where X is capped, its gradient is that of 1 / max(D), shared among tied bottlenecks."""
    cdef Py_ssize_t i, lane, ties, count = network.stations.count
    cdef Row* demand = <Row*> network.stations.demand
    cdef double largest
    for lane in range(lanes_of(record)):
        largest = network.stations.bottleneck[lane]
        if record.lane[lane] * largest <= 1:
            continue
        record.lane[lane], ties = 1 / largest, 0
        for i in range(count):
            ties += demand[i].lane[lane] == largest
        for i in range(count):
            record[count + 2 + i].lane[lane] = (
                -1 / (largest * largest * ties) if demand[i].lane[lane] == largest else 0.0
            )
        record[2 * count + 2].lane[lane] = 0


cdef int record_tangents(Network* network, Row* record, double target) except -1 nogil:
    cdef Py_ssize_t i, j, lane, count = network.stations.count
    cdef Row* state = <Row*> network.state
    cdef Row* station
    cdef Row* tangents = state + 1 + (1 + CONSTANTS) * count  # of Q_i, a row per parameter
    cdef Row* tangent
    cdef Row* derivatives = record + count + 2
    cdef Row factor, slope
    cdef double n
    while network.reached < target:
        n = network.reached + 1
        memset(derivatives, 0, (count + 1) * sizeof(Row))
        # First the tangents become those of R_i, and the derivatives those of the cycle time.
        for i in range(count):
            station, tangent = state + 1 + count + CONSTANTS * i, tangents + (count + 1) * i
            for lane in range(lanes_of(record)):
                factor_and_slope(
                    station, lane, state[0].lane[lane] * state[1 + i].lane[lane],
                    1 / max(n - 1, 1.0), &factor.lane[lane], &slope.lane[lane],
                )
                slope.lane[lane] *= station[DEMAND].lane[lane]
            for j in range(count + 1):
                for lane in range(lanes_of(record)):
                    tangent[j].lane[lane] *= slope.lane[lane]
                    tangent[j].lane[lane] += factor.lane[lane] if i == j else 0.0
                    derivatives[j].lane[lane] += tangent[j].lane[lane]
        step_refined(network, state, n)
        record[0] = state[0]
        for j in range(count + 1):
            for lane in range(lanes_of(record)):
                derivatives[j].lane[lane] += j == count
                derivatives[j].lane[lane] *= -record.lane[lane] * record.lane[lane] / n
        for i in range(count):
            tangent = tangents + (count + 1) * i
            for j in range(count + 1):
                for lane in range(lanes_of(record)):
                    tangent[j].lane[lane] *= record.lane[lane]
                    tangent[j].lane[lane] += state[1 + i].lane[lane] * derivatives[j].lane[lane]
        cap_gradient(network, record)
        for j in range(count + 1 if network.stations.any_servers else 0):
            for lane in range(lanes_of(record)):
                record[1 + j].lane[lane] -= derivatives[j].lane[lane] / record.lane[lane]
        checkpoint(network.tile, count * count * lanes_of(record))
    return 0


cdef int sweep_backward(Network* network, Row* record, double last) except -1 nogil:
    """Record each lane's gradient at its own population, which is at most `last`.

    Only the start of each stretch of steps is kept, and the stretch is run again when the sweep
    gets to it, so memory grows as the square root of the population.
    """
    cdef Py_ssize_t count = network.stations.count, rows = count + 1
    cdef Py_ssize_t k, step, steps, length = <Py_ssize_t> max(min(last, 128.0), sqrt(last), 1.0)
    cdef Py_ssize_t stretches = <Py_ssize_t> ceil(last / length)
    cdef Row* state = <Row*> network.state
    cdef Row* adjoints = <Row*> reserve(network.tile, EXTRA_SLOT, (stretches + length + 2.0) * rows)
    cdef Row* starts = adjoints + rows
    cdef Row* history = starts + stretches * rows
    memset(record, 0, network.record_rows * sizeof(Row))
    memset(adjoints, 0, rows * sizeof(Row))
    memset(state, 0, rows * sizeof(Row))
    network.reached = 0
    for k in range(stretches):
        reach_refined(network, state, <double> k * length)
        memcpy(starts + k * rows, state, rows * sizeof(Row))
    for k in range(stretches - 1, -1, -1):
        memcpy(state, starts + k * rows, rows * sizeof(Row))
        network.reached = <double> k * length
        steps = min(length, <Py_ssize_t> (last - network.reached))
        for step in range(steps + 1):
            step_refined(network, state, <double> k * length + step)
            memcpy(history + step * rows, state, rows * sizeof(Row))
        for step in range(steps, 0, -1):
            step_backward(network, record, adjoints, history + step * rows, k * length + step, last)
    cap_gradient(network, record)
    return 0


cdef inline void step_backward(
    Network* network, Row* record, Row* adjoints, Row* now, double n, double last
) noexcept nogil:
    """Take `adjoints` from dX/dQ_i(n) to dX/dQ_i(n-1), adding step n's share to the derivatives."""
    cdef Py_ssize_t i, lane, count = network.stations.count
    cdef Row* before = now - (count + 1)
    cdef Row* station = <Row*> network.state + 1 + count
    cdef Row* derivatives = record + count + 2
    cdef Row by_cycle, factor, slope, by_residence
    cdef double per_job = 1 / max(n - 1, 1.0)
    for lane in range(lanes_of(record)):
        by_cycle.lane[lane] = wanted(network.tile, lane, last) == n
        record.lane[lane] += by_cycle.lane[lane] * now.lane[lane]
    for i in range(count):
        for lane in range(lanes_of(record)):
            by_cycle.lane[lane] += adjoints[i].lane[lane] * now[1 + i].lane[lane]
    for lane in range(lanes_of(record)):
        by_cycle.lane[lane] *= -now.lane[lane] * now.lane[lane] * (1 / n)
        derivatives[count].lane[lane] += by_cycle.lane[lane]
    for i in range(count):
        for lane in range(lanes_of(record)):
            factor_and_slope(
                station, lane, before.lane[lane] * before[1 + i].lane[lane], per_job,
                &factor.lane[lane], &slope.lane[lane],
            )
            by_residence.lane[lane] = adjoints[i].lane[lane] * now.lane[lane] + by_cycle.lane[lane]
            slope.lane[lane] *= by_residence.lane[lane] * station[DEMAND].lane[lane]
        adjoints[i] = slope
        for lane in range(lanes_of(record)):
            derivatives[i].lane[lane] += by_residence.lane[lane] * factor.lane[lane]
        station += CONSTANTS
