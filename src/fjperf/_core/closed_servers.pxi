# Multi-server stations, exactly for the product form and with no subtraction.
#
# With D the demand per server, the generating function of c servers is P(z) / (1 - D z): one fast
# server, times the polynomial with coefficients P_j = (1 - j/c) (c D)^j / j! for j < c. So the real
# network at n jobs is a mixture of the networks with one fast server at n - J jobs, where the J
# others sit at the station, and
#
#     Pr(J = j + 1) / Pr(J = j) = X(n - j) P_(j+1) / P_j.
#
# Each such station is a stage that keeps its last c records and mixes them for the next stage.
# Mixing from the largest J down, with the chance that J = j given J >= j, nothing overflows
# however many servers there are.

cdef struct Stage:
    Py_ssize_t station
    Py_ssize_t length, filled, newest  # of the ring of records
    double window                      # how far back later stages look
    double* ring


cdef struct Mixer:
    Stage* stages
    Py_ssize_t count
    double* mixed


cdef double ring_length(Network* network, Py_ssize_t station) noexcept nogil:
    """Servers beyond a lane's population never work."""
    cdef Tile* tile = network.tile
    cdef const double* servers = tile.inputs[SERVERS] + station * tile.lanes
    cdef double length = network.stations.most_servers[station]
    cdef Py_ssize_t lane
    if length <= tile.stops[0] + 1:
        return length
    length = 1
    for lane in range(tile.count):
        length = max(length, min(servers[lane], wanted(tile, lane, last_stop(tile)) + 1))
    return length


cdef Py_ssize_t lane_with_most_servers(Network* network) noexcept nogil:
    cdef Tile* tile = network.tile
    cdef Py_ssize_t k, lane = 0
    cdef double busy, most = 0
    for k in range(network.stations.count * tile.lanes):
        busy = min(tile.inputs[SERVERS][k], wanted(tile, k % tile.lanes, last_stop(tile)))
        if busy > most:
            most, lane = busy, k % tile.lanes
    return lane


cdef inline double server_window(Network* network) noexcept nogil:
    """How many populations below a stop must be solved too."""
    cdef Py_ssize_t i
    cdef double window = 0
    for i in range(network.stations.count if network.stations.any_servers else 0):
        window += ring_length(network, i) - 1
    return window


cdef double mixing_work(Network* network, Py_ssize_t near) noexcept nogil:
    """The operations of the stages, and of the records that they need."""
    cdef Tile* tile = network.tile
    cdef Py_ssize_t i
    cdef double window = server_window(network), length, mixes
    cdef double steps = tile.stops[near - 1] if near else 0
    cdef double work = (network.stations.count + 8) * (
        steps + (window * CONTOUR_STEPS / 8 if near < tile.stop_count else 0)
    )
    for i in range(network.stations.count):
        length = ring_length(network, i)
        window -= length - 1
        mixes = min((window + 1) * tile.stop_count, last_stop(tile) + 1)
        work += (length - 1) * mixes * (network.record_rows + 8)
    return work


cdef int start_mixer(Network* network, Mixer* mixer) except -1 nogil:
    cdef Py_ssize_t i, size = network.record_rows * network.tile.lanes
    cdef double window = server_window(network), records = 1
    cdef double* rows
    cdef Stage* stage
    mixer.count = 0
    for i in range(network.stations.count):
        if ring_length(network, i) > 1:
            mixer.count += 1
            records += ring_length(network, i)
    rows = reserve(
        network.tile, SERVERS_SLOT,
        records * network.record_rows + mixer.count * (sizeof(Stage) // sizeof(double) + 1),
    )
    mixer.mixed = rows
    mixer.stages = stage = <Stage*> (rows + <Py_ssize_t> records * size)
    rows += size
    for i in range(network.stations.count):
        if ring_length(network, i) > 1:
            window -= ring_length(network, i) - 1
            stage[0] = Stage(i, <Py_ssize_t> ring_length(network, i), 0, 0, window, rows)
            rows += stage.length * size
            stage += 1
    return 0


cdef Row* mix_servers(Network* network, Mixer* mixer, Row* record, double back) except NULL nogil:
    """Feed the stages the record at `back` jobs under a stop. At 0, return the real network's."""
    cdef Py_ssize_t k
    cdef Stage* stage
    for k in range(mixer.count):
        stage = &mixer.stages[k]
        stage.newest = stage.newest + 1 if stage.newest + 1 < stage.length else 0
        stage.filled = min(stage.filled + 1, stage.length)
        memcpy(
            <Row*> stage.ring + stage.newest * network.record_rows, record,
            network.record_rows * sizeof(Row),
        )
        if back > stage.window:
            break
        record = <Row*> mixer.mixed
        mix_stage(network, stage, record)
        checkpoint(network.tile, stage.filled * (network.record_rows + 8) * lanes_of(record))
    return record


cdef void mix_stage(Network* network, Stage* stage, Row* mixed) noexcept nogil:
    cdef Py_ssize_t j, row, lane, rows = network.record_rows, own = 1 + stage.station
    cdef Py_ssize_t scores = network.stations.count + 1 if network.goal == GRADIENT else 0
    cdef Py_ssize_t position = (stage.newest + stage.length - stage.filled + 1) % stage.length
    cdef Row servers = (<Row*> network.tile.inputs[SERVERS])[stage.station]
    cdef Row demand = (<Row*> network.stations.demand)[stage.station]
    cdef Row* record = <Row*> stage.ring + position * rows
    cdef Row here, beyond, beyond_per_demand, spread
    cdef double free, up, down, inverse
    memcpy(mixed, record, rows * sizeof(Row))
    for lane in range(lanes_of(mixed)):
        here.lane[lane] = 1
    for j in range(stage.filled - 1, 0, -1):
        position = position + 1 if position + 1 < stage.length else 0
        record = <Row*> stage.ring + position * rows
        for lane in range(lanes_of(mixed)):
            free = max(servers.lane[lane] - j, 0.0)
            up = record.lane[lane] * servers.lane[lane] * free
            down = here.lane[lane] * (j * (free + 1))
            inverse = 1 / (down + up * demand.lane[lane])
            here.lane[lane] = down * inverse + 1e-100  # never 0, which could give 0 / 0
            beyond_per_demand.lane[lane] = up * inverse
            beyond.lane[lane] = up * demand.lane[lane] * inverse
            spread.lane[lane] = here.lane[lane] * (record.lane[lane] - mixed.lane[lane])
        # The weights move with the parameters too, which adds the covariance of X and the score.
        for row in range(1, 1 + scores):
            for lane in range(lanes_of(mixed)):
                mixed[scores + row].lane[lane] += spread.lane[lane] * (
                    record[row].lane[lane] - mixed[row].lane[lane]
                )
        for row in range(rows):
            for lane in range(lanes_of(mixed)):
                mixed[row].lane[lane] *= beyond.lane[lane]
                mixed[row].lane[lane] += here.lane[lane] * record[row].lane[lane]
        if scores:
            for lane in range(lanes_of(mixed)):
                mixed[own].lane[lane] += beyond_per_demand.lane[lane]
                mixed[scores + own].lane[lane] -= spread.lane[lane] * beyond_per_demand.lane[lane]
        elif rows > 1:
            for lane in range(lanes_of(mixed)):
                mixed[own].lane[lane] += beyond.lane[lane]
