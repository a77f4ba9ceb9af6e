# The recursion over every population vector n up to N: R_ri(n) = D_ri g_i(n - e_r).
#
# Vectors with the same total are independent of each other, so they fill the vector lanes. A
# level's g is stored over all classes but the largest, whose count is then the total less theirs.
# One job fewer of any class is a fixed distance back in that array, so going through it from the
# end updates it in place. Models with equal populations are interleaved in the same array.

cdef enum:
    BLOCK = 16

cdef double MAX_LATTICE_WORK = 1e11, MAX_LEVEL_POINTS = 1e7, MAX_BATCH_WORK = 1e14


cdef struct Block:
    double at[BLOCK]


cdef struct Lattice:
    Py_ssize_t first, models      # the lanes that it solves
    Py_ssize_t largest            # the class whose count is implied
    Py_ssize_t size, pitch        # of one station's array, without and with its padding
    Py_ssize_t top                # where N is in that array
    double total
    Py_ssize_t* distances         # per class: how far back one job fewer is
    double* counts                # per class; for the largest, the sum of the others
    double* factors               # per station
    Block* demand                 # per class and station, repeated to fill a block
    Block* think
    Block* constants              # per station: h and the two refined coefficients
    Block* throughput             # scratch, per class


cdef int solve_lattices(Model* model) except -1 nogil:
    cdef Tile* tile = model.tile
    cdef Lattice lattice
    cdef Py_ssize_t group, together = 1
    if tile.lanes > 1 and tile.uniform >> 1 & 1 and count_points(model, 0) <= 4096:
        together = min(tile.lanes, BLOCK)
    for group in range((tile.count + together - 1) // together):
        lattice.first, lattice.models = group * together, together
        lay_out(model, &lattice)
        climb(model, &lattice)
    return 0


cdef inline double jobs_of(const Model* model, Py_ssize_t r, Py_ssize_t lane) noexcept nogil:
    return model.jobs[r * model.tile.lanes + lane]


cdef double count_points(const Model* model, Py_ssize_t lane) noexcept nogil:
    cdef double points = 1
    cdef Py_ssize_t r
    for r in range(model.classes):
        points *= jobs_of(model, r, lane) + 1
    return points


cdef int limit_work(Model* model, const Lattice* lattice) except -1 nogil:
    cdef Tile* tile = model.tile
    cdef double points = count_points(model, lattice.first)
    cdef double per_point = (model.classes + 1) * (model.stations + 4)
    cdef double work = per_point * (points + 4 * BLOCK * lattice.total)  # a level has some overhead
    if work > MAX_LATTICE_WORK:
        refuse(
            tile, lattice.first, "the populations make a lattice of {detail:.3g} points, which"
            ' takes over 1e+11 operations; use method="linearizer"', -1, points,
        )
    if points > MAX_LEVEL_POINTS and points > MAX_LEVEL_POINTS * (
        jobs_of(model, lattice.largest, lattice.first) + 1
    ):
        refuse(
            tile, lattice.first, "the populations make a lattice of {detail:.3g} points, with over"
            ' 1e+07 to hold at once; use method="linearizer"', -1, points,
        )
    if tile.uniform >> 1 & 1 and work * tile.models > MAX_BATCH_WORK:
        refuse(
            tile, 0, "the batch takes about {detail:.1e} operations, over the limit of 1e+14; use"
            ' method="linearizer", or solve it in parts', -1, work * tile.models,
        )
    return 0


cdef int lay_out(Model* model, Lattice* lattice) except -1 nogil:
    cdef Py_ssize_t r, classes = model.classes, stations = model.stations, lanes = model.tile.lanes
    cdef Py_ssize_t padding, distance = lattice.models
    cdef Py_ssize_t blocks = classes * (stations + 3) + 3 * stations
    cdef double* rows
    lattice.largest, lattice.total = 0, 0
    for r in range(classes):
        lattice.total += jobs_of(model, r, lattice.first)
        if jobs_of(model, r, lattice.first) > jobs_of(model, lattice.largest, lattice.first):
            lattice.largest = r
    limit_work(model, lattice)
    lattice.demand = <Block*> reserve(model.tile, 1, blocks * BLOCK // lanes + 1)
    lattice.think = lattice.demand + classes * stations
    lattice.throughput = lattice.think + classes
    lattice.constants = lattice.throughput + classes
    lattice.distances = <Py_ssize_t*> (lattice.constants + 3 * stations)
    padding = 0
    for r in range(classes):
        lattice.distances[r] = 0
        if r != lattice.largest and jobs_of(model, r, lattice.first):
            padding = lattice.distances[r] = distance
            distance *= <Py_ssize_t> jobs_of(model, r, lattice.first) + 1
    padding = (padding + BLOCK - 1) // BLOCK * BLOCK
    lattice.size = (distance + BLOCK - 1) // BLOCK * BLOCK
    # An odd number of cache lines keeps the stations' arrays out of each other's cache sets.
    lattice.pitch = lattice.size + padding + BLOCK // 2
    rows = reserve(model.tile, 2, (classes * lattice.size + stations * lattice.pitch) // lanes + 1)
    lattice.counts = rows
    lattice.factors = rows + classes * lattice.size + padding
    fill_blocks(model, lattice)
    fill_arrays(model, lattice, padding, distance)
    return 0


cdef void fill_blocks(const Model* model, Lattice* lattice) noexcept nogil:
    cdef Py_ssize_t k, j, lanes = model.tile.lanes, mask = lattice.models - 1
    cdef Block* constants
    for k in range(model.classes * model.stations):
        for j in range(BLOCK):
            lattice.demand[k].at[j] = model.demand[k * lanes + lattice.first + (j & mask)]
    for k in range(model.classes):
        for j in range(BLOCK):
            lattice.think[k].at[j] = model.think[k * lanes + lattice.first + (j & mask)]
    for k in range(model.stations):
        constants = lattice.constants + 3 * k
        for j in range(BLOCK):
            constants[0].at[j] = model.shape[k * lanes + lattice.first + (j & mask)]
        for j in range(BLOCK):
            relief_coefficients(constants[0].at[j], 1, &constants[1].at[j], &constants[2].at[j])


cdef int fill_arrays(
    Model* model, Lattice* lattice, Py_ssize_t padding, Py_ssize_t used
) except -1 nogil:
    cdef Py_ssize_t r, i, k, run, distance
    cdef double* others = lattice.counts + lattice.largest * lattice.size
    cdef double* counts
    cdef double count
    for r in range(model.classes):
        memset(lattice.counts + r * lattice.size, 0, lattice.size * sizeof(double))
        checkpoint(model.tile, lattice.size)
    for r in range(model.classes):
        checkpoint(model.tile, used)
        counts, count, distance = lattice.counts + r * lattice.size, 0, lattice.distances[r]
        for run in range(used // distance if distance else 0):
            for k in range(run * distance, (run + 1) * distance):
                counts[k] = count
                others[k] += count
            count = count + 1 if count < jobs_of(model, r, lattice.first) else 0.0
    for k in range(used, lattice.size if model.classes else 0):
        others[k] = lattice.total + 1  # never reached
    for i in range(model.stations):
        for k in range(-padding, lattice.size):
            lattice.factors[i * lattice.pitch + k] = lattice.constants[3 * i].at[k & (BLOCK - 1)]
        checkpoint(model.tile, lattice.size)
    lattice.top = used - lattice.models
    return 0


cdef int climb(Model* model, Lattice* lattice) except -1 nogil:
    cdef Py_ssize_t r, i, j, block, start, live, lanes = model.tile.lanes
    cdef const double* others = lattice.counts + lattice.largest * lattice.size
    cdef double* target
    cdef double level = 1
    cdef double most = jobs_of(model, lattice.largest, lattice.first) if model.classes else 0
    while level < lattice.total:
        for block in range(lattice.size // BLOCK - 1, -1, -1):
            start, live = block * BLOCK, 0
            for j in range(start, start + BLOCK):
                live += (others[j] <= level) & (others[j] + most >= level)
            if live:
                update_block(model, lattice, start, level)
                checkpoint(model.tile, 4 * model.classes * (model.stations + 4))
        level += 1
    for r in range(model.classes):
        for i in range(model.stations):
            start = i * lattice.pitch + lattice.top - lattice.distances[r]
            target = model.factor + (r * model.stations + i) * lanes + lattice.first
            memcpy(target, lattice.factors + start, lattice.models * sizeof(double))
    return 0


cdef inline void update_block(
    const Model* model, Lattice* lattice, Py_ssize_t start, double level
) noexcept nogil:
    cdef Py_ssize_t r, i, j, stations = model.stations
    cdef const double* others = lattice.counts + lattice.largest * lattice.size + start
    cdef const double* counts
    cdef const double* before
    cdef const Block* demand
    cdef const Block* constants
    cdef Block total
    cdef double count, sign, shift, per_job = 1 / level
    for r in range(model.classes):
        total, demand = lattice.think[r], lattice.demand + r * stations
        before = lattice.factors + start - lattice.distances[r]
        for i in range(stations):
            for j in range(BLOCK):
                total.at[j] += demand[i].at[j] * before[j]
            before += lattice.pitch
        counts = lattice.counts + r * lattice.size + start
        sign, shift = (-1.0, level) if r == lattice.largest else (1.0, 0.0)
        for j in range(BLOCK):
            count = shift + sign * counts[j]
            total.at[j] = (count if others[j] <= level else 0.0) / total.at[j]
        lattice.throughput[r] = total
    for i in range(stations):
        for j in range(BLOCK):
            total.at[j] = 0
        for r in range(model.classes):
            demand = lattice.demand + r * stations + i
            before = lattice.factors + i * lattice.pitch + start - lattice.distances[r]
            for j in range(BLOCK):
                total.at[j] += lattice.throughput[r].at[j] * demand.at[j] * before[j]
        constants = lattice.constants + 3 * i
        if model.any_forks and model.tile.method == REFINED:
            for j in range(BLOCK):
                total.at[j] = refined_factor(
                    total.at[j], constants[0].at[j], constants[1].at[j], constants[2].at[j], per_job
                )
        else:
            for j in range(BLOCK):
                total.at[j] += constants[0].at[j]
        (<Block*> (lattice.factors + i * lattice.pitch + start))[0] = total
