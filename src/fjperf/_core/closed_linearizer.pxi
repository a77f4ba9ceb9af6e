# Schweitzer's fixed point and the Linearizer, whose cost does not grow with the lattice.
#
# With F_ri the share of class r that is at station i, both take
#
#     Q_i(N - e_s) = sum over r of max(0, N_r - [r = s]) (F_ri + Delta_sri).
#
# Schweitzer has Delta = 0. The Linearizer solves at N and at each N - e_s, sets Delta_sri to the
# change in F_ri, and repeats that three times. Neither is proven to converge.

cdef enum:
    MAX_SWEEPS = 1_000_000
    LINEARIZER_ROUNDS = 3

cdef double TOLERANCE = 1e-13


cdef struct Iterate:
    double* jobs                  # per class: the population being solved
    double* shares                # per class and station
    double* offset                # per class s and station: h plus the Delta terms
    double* queue                 # per station
    double* deltas                # per class s, class r and station; NULL until there are any


cdef int solve_fixed_point(Model* model, Row* _) except -1 nogil:
    cdef Py_ssize_t s, k, lane, turn, classes = model.classes, size = classes * model.stations
    cdef Row* rows = <Row*> reserve(model.tile, 1, 3 * size + classes + model.stations)
    cdef Row* shares = rows
    cdef Row* full = rows + size  # the shares at N
    cdef Row* deltas
    cdef Row* updated
    cdef Iterate iterate = Iterate(
        <double*> (rows + 3 * size), <double*> shares, <double*> (rows + 2 * size),
        <double*> (rows + 3 * size + classes), NULL,
    )
    memset(shares, 0, size * sizeof(Row))
    converge(model, &iterate, -1, _)
    if model.tile.method == SCHWEITZER:
        return 0
    deltas = <Row*> reserve(model.tile, 2, 2.0 * classes * size)
    for turn in range(LINEARIZER_ROUNDS):
        updated = deltas + turn % 2 * classes * size
        for k in range(size):
            full[k] = shares[k]
        for s in range(classes):
            converge(model, &iterate, s, _)
            for k in range(size):
                for lane in range(lanes_of(_)):
                    updated[s * size + k].lane[lane] = shares[k].lane[lane] - full[k].lane[lane]
                shares[k] = full[k]
        iterate.deltas = <double*> updated
        converge(model, &iterate, -1, _)
    return 0


cdef void fix_population(Model* model, Iterate* iterate, Py_ssize_t fewer, Row* _) noexcept nogil:
    """Set the jobs and offsets for one job fewer of class `fewer`, or for N if that is -1."""
    cdef Py_ssize_t r, s, i, lane, classes = model.classes, stations = model.stations
    cdef Row* jobs = <Row*> iterate.jobs
    cdef Row* deltas = <Row*> iterate.deltas
    cdef Row offset
    for r in range(classes):
        for lane in range(lanes_of(_)):
            jobs[r].lane[lane] = max((<Row*> model.jobs)[r].lane[lane] - (r == fewer), 0.0)
    for s in range(classes):
        for i in range(stations):
            offset = (<Row*> model.shape)[i]
            for r in range(classes if deltas else 0):
                for lane in range(lanes_of(_)):
                    offset.lane[lane] += (
                        max(jobs[r].lane[lane] - (r == s), 0.0)
                        * deltas[(s * classes + r) * stations + i].lane[lane]
                    )
            (<Row*> iterate.offset)[s * stations + i] = offset


cdef int converge(Model* model, Iterate* iterate, Py_ssize_t fewer, Row* _) except -1 nogil:
    cdef Row moving
    cdef Py_ssize_t lane
    fix_population(model, iterate, fewer, _)
    for _sweep in range(MAX_SWEEPS):
        if not sweep(model, iterate, &moving):
            return 0
        checkpoint(model.tile, model.classes * (model.stations + 4) * lanes_of(_))
    for lane in range(model.tile.count):
        if moving.lane[lane] > 0:
            mark_undefined(
                model.tile, lane, "the iteration did not converge in {detail:,} sweeps, as happens"
                " with huge populations on nearly tied bottlenecks; use fewer jobs", -1, MAX_SWEEPS,
            )
    return 0


cdef inline bint sweep(Model* model, Iterate* iterate, Row* moving) noexcept nogil:
    """Update the factors and shares. Return whether any share moved by more than the tolerance."""
    cdef Py_ssize_t r, i, k, lane, lanes_moving = 0, stations = model.stations
    cdef Row* jobs = <Row*> iterate.jobs
    cdef Row* shares = <Row*> iterate.shares
    cdef Row* queue = <Row*> iterate.queue
    cdef Row* demand = <Row*> model.demand
    cdef Row* factors = <Row*> model.factor
    cdef Row total, value, excess
    cdef double change
    for i in range(stations):
        for lane in range(lanes_of(moving)):
            total.lane[lane] = 0
        for r in range(model.classes):
            for lane in range(lanes_of(moving)):
                total.lane[lane] += jobs[r].lane[lane] * shares[r * stations + i].lane[lane]
        queue[i] = total
    for lane in range(lanes_of(moving)):
        excess.lane[lane] = 0
    for r in range(model.classes):
        total = (<Row*> model.think)[r]
        for i in range(stations):
            k = r * stations + i
            for lane in range(lanes_of(moving)):
                value.lane[lane] = max(
                    (<Row*> iterate.offset)[k].lane[lane] + queue[i].lane[lane]
                    - min(jobs[r].lane[lane], 1.0) * shares[k].lane[lane],
                    (<Row*> model.shape)[i].lane[lane],
                )
                total.lane[lane] += demand[k].lane[lane] * value.lane[lane]
            factors[k] = value
        for lane in range(lanes_of(moving)):
            total.lane[lane] = 1 / total.lane[lane]
        for k in range(r * stations, (r + 1) * stations):
            for lane in range(lanes_of(moving)):
                value.lane[lane] = demand[k].lane[lane] * factors[k].lane[lane] * total.lane[lane]
                change = fabs(value.lane[lane] - shares[k].lane[lane]) - 1e-300
                excess.lane[lane] = max(excess.lane[lane], change - TOLERANCE * value.lane[lane])
            shares[k] = value
    moving[0] = excess
    for lane in range(lanes_of(moving)):
        lanes_moving += excess.lane[lane] > 0
    return lanes_moving > 0
