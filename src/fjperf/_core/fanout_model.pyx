"""A tile of open fork-join queues, reduced to the numbers that the formulas need."""

from libc.math cimport INFINITY, log1p

from fjperf._core.driver cimport Kernel, checkpoint, mark_undefined
from fjperf._core.fanout_roots cimport find_roots
from fjperf._core.harmonic cimport harmonic_numbers, reciprocal_sum, tail_growth
from fjperf._core.tile cimport WIDE

from fjperf._core.arguments import DEVICES, FRACTION, NON_NEGATIVE, POSITIVE, counts, reals
from fjperf._core.signature import Input

POLICIES = ("fork-join", "cancel", "split-merge")
SCVS = reals(0, 1e6)

cdef enum:
    FORK_JOIN_POLICY, CANCEL_POLICY, SPLIT_MERGE_POLICY


cdef tuple kernels(Solver solve, demand, level, outputs, methods=()):
    """The kernels for a fixed width, for a random width and for unequal branches."""
    cdef Kernel kernel
    fixed = [
        Input("service_time", POSITIVE),
        demand,
        Input("branches", DEVICES),
        Input("width", DEVICES, optional=True),
        Input("quorum", DEVICES, optional=True),
        Input("scv", SCVS, optional=True),
        Input("policy", counts(0, len(POLICIES) - 1)),
        level or Input("unused", FRACTION, optional=True),
        Input("probability", FRACTION, optional=True),
    ]
    random, unequal = list(fixed), list(fixed)
    random[WIDTH] = Input("width", DEVICES, ("width",))
    random[PROBABILITY] = Input("probability", FRACTION, ("width",))
    unequal[SERVICE_TIME] = Input("service_time", NON_NEGATIVE, ("branch",))
    made = (
        Kernel(fixed, outputs, methods=methods, lanes=LANES),
        Kernel(random, outputs, methods=methods, lanes=LANES),
        Kernel(unequal, outputs, methods=methods, lanes=WIDE),
    )
    for kernel in made:
        kernel.solve = solve
    return made


cdef int read_model(Tile* tile, Model* model) except -1 nogil:
    """Set all that does not depend on the arrival rate."""
    cdef Py_ssize_t lane, size = tile.count
    model.tile, model.size, model.kinds = tile, size, JOIN
    model.random_width = tile.inputs[PROBABILITY] != NULL
    model.same_width = tile.uniform >> (BRANCHES if tile.inputs[WIDTH] == NULL else WIDTH) & 1
    for lane in range(size):
        model.time[lane] = tile.inputs[SERVICE_TIME][lane]
    if model.random_width:
        read_random_width(tile, model)
    else:
        read_fixed_width(tile, model)
    cdef bint unequal = tile.sizes[0] > 1 and not model.random_width
    if unequal:
        read_slowest(tile, model)
    if unequal or tile.inputs[QUORUM] or tile.inputs[SCV] or tile.inputs[POLICY][0]:
        model.kinds = 0
        for lane in range(size):
            model.kind[lane] = classify(tile, model, lane, unequal)
            model.kinds |= model.kind[lane]
        model.same_width = is_constant(model.width, size)
    set_harmonic(model)
    return 0


cdef inline bint is_constant(const double* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane, changes = 0
    for lane in range(size):
        changes += row[lane] != row[0]
    return changes == 0


cdef inline void set_harmonic(Model* model) noexcept nogil:
    if model.same_width:
        harmonic_numbers(model.width, model.harmonic, 1)
        fill(model.harmonic, model.harmonic[0], model.size)
    else:
        harmonic_numbers(model.width, model.harmonic, model.size)


cdef inline int too_wide(Tile* tile, Py_ssize_t lane, Py_ssize_t item) except -1 nogil:
    return mark_undefined(
        tile, lane, "width must be at most branches, got {width!r} and {branches!r}", item
    )


cdef inline int too_narrow(Tile* tile, Py_ssize_t lane, double width) except -1 nogil:
    return mark_undefined(
        tile, lane, "quorum must be at most the width, got {quorum!r} and {detail!r}", -1, width
    )


cdef int read_fixed_width(Tile* tile, Model* model) except -1 nogil:
    cdef const double* branches = tile.inputs[BRANCHES]
    cdef const double* width = tile.inputs[WIDTH]
    cdef Py_ssize_t lane, faults = 0, size = model.size
    if width == NULL:
        for lane in range(size):
            model.width[lane] = branches[lane]
        fill(model.capacity, 1, size)
        fill(model.overlap, 1, size)
        return 0
    for lane in range(size):
        faults += width[lane] > branches[lane]
        model.width[lane] = min(width[lane], branches[lane])
    for lane in range(size):
        model.capacity[lane] = branches[lane] / model.width[lane]
        model.overlap[lane] = (model.width[lane] - 1) / max(branches[lane] - 1, 1.0)
    for lane in range(size if faults else 0):
        if width[lane] > branches[lane]:
            too_wide(tile, lane, -1)
    return 0


cdef int read_random_width(Tile* tile, Model* model) except -1 nogil:
    cdef const double* branches = tile.inputs[BRANCHES]
    cdef const double* probability
    cdef double width
    cdef double tasks[LANES]
    cdef double pairs[LANES]
    cdef Py_ssize_t lane, item, faults, size = model.size
    fill(tasks, 0, size)
    fill(pairs, 0, size)
    for item in range(tile.sizes[0]):
        width, faults = tile.inputs[WIDTH][item * tile.lanes], 0
        probability = tile.inputs[PROBABILITY] + item * tile.lanes
        for lane in range(size):
            tasks[lane] += probability[lane] * width
            pairs[lane] += probability[lane] * width * (width - 1)
            faults += width > branches[lane]
        for lane in range(size if faults else 0):
            if width > branches[lane] and probability[lane] > 0:
                too_wide(tile, lane, item)
        for lane in range(size if tile.inputs[QUORUM] else 0):
            if tile.inputs[QUORUM][lane] > width and probability[lane] > 0:
                too_narrow(tile, lane, width)
    for lane in range(size):
        model.width[lane] = tasks[lane]
        model.capacity[lane] = branches[lane] / tasks[lane]
        model.overlap[lane] = min(pairs[lane] / (tasks[lane] * max(branches[lane] - 1, 1.0)), 1.0)
    model.same_width = False
    return 0


cdef void read_slowest(Tile* tile, Model* model) noexcept nogil:
    cdef const double* times = tile.inputs[SERVICE_TIME]
    cdef Py_ssize_t lane, branch
    for branch in range(1, tile.sizes[0]):
        for lane in range(model.size):
            model.time[lane] = max(model.time[lane], times[branch * tile.lanes + lane])


cdef int classify(Tile* tile, Model* model, Py_ssize_t lane, bint unequal) except -1 nogil:
    """One model's kind, after rewriting it as a simpler one that it equals.

    With no formula, `capacity` is a rate that is sure to overload it, if one is known.
    """
    cdef double branches = tile.inputs[BRANCHES][lane], width = model.width[lane], h
    cdef double quorum = tile.inputs[QUORUM][lane] if tile.inputs[QUORUM] else width
    cdef double scv = tile.inputs[SCV][lane] if tile.inputs[SCV] else 1
    cdef int policy = <int> tile.inputs[POLICY][0]
    cdef bint full = width == branches and not model.random_width
    if quorum > width and not model.random_width:
        too_narrow(tile, lane, width)
        quorum = width
    cdef bint early = tile.inputs[QUORUM] != NULL and (quorum < width or model.random_width)
    model.quorum[lane], model.scv[lane] = quorum, scv
    if width == 1 or (policy == CANCEL_POLICY and not early):
        policy = FORK_JOIN_POLICY

    if unequal or model.random_width:
        if early and policy != FORK_JOIN_POLICY:
            model.capacity[lane] = INFINITY
        if early or scv != 1 or policy != FORK_JOIN_POLICY or (unequal and not full):
            return NO_FORMULA
        return UNEQUAL if unequal else JOIN

    # The branches move in step, so the system is a single queue.
    if full and (scv == 0 or (scv == 1 and quorum == 1 and policy != FORK_JOIN_POLICY)):
        model.time[lane] /= width if scv == 1 else 1
        model.width[lane] = model.quorum[lane] = 1
        return JOIN if scv == 1 else GAMMA

    if policy == FORK_JOIN_POLICY:
        if scv == 1:
            return EARLY if early else JOIN
        return NO_FORMULA if early else GAMMA
    # Exponential servers finish sub-tasks at a steady rate, and each job takes `quorum` of them.
    model.capacity[lane] = branches / quorum if scv == 1 or not early else INFINITY
    if scv != 1 or not full:
        return NO_FORMULA
    if policy == CANCEL_POLICY:
        return CANCEL
    h = width - quorum + 1
    model.capacity[lane] = 1 / reciprocal_sum(quorum, h, log1p(tail_growth(quorum, h)))
    return SPLIT_MERGE


cdef void read_load(Model* model) noexcept nogil:
    cdef const double* rate = model.tile.inputs[DEMAND]
    cdef double load
    cdef Py_ssize_t lane
    for lane in range(model.size):
        # Ending in a division keeps 1 - load unfused, so every build agrees on what is overloaded.
        load = rate[lane] * model.time[lane] / model.capacity[lane]
        model.unit[lane] = model.time[lane] / (1 - load) if load < 1 else INFINITY
        load = load if load < 1 else 0.0
        model.load[lane], model.slack[lane] = load, 1 - load


cdef void to_times(const Model* model, double* row) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(model.size):
        row[lane] = row[lane] * model.unit[lane] if model.unit[lane] < INFINITY else INFINITY


cdef struct Target:
    Model* model
    Formula formula
    const void* context
    double time[LANES]              # in service times


cdef int time_to_spare(void* context, const double* slack, double* result) except -1 nogil:
    cdef Target* target = <Target*> context
    cdef Model* model = target.model
    cdef Py_ssize_t lane
    for lane in range(model.size):
        model.load[lane], model.slack[lane] = 1 - slack[lane], slack[lane]
    target.formula(model, target.context, result)
    for lane in range(model.size):
        result[lane] = slack[lane] * target.time[lane] - result[lane]
    return 0


cdef int find_load(Model* model, Formula formula, const void* context) except -1 nogil:
    """Load the model until `formula` reaches the target, and output that arrival rate."""
    cdef Tile* tile = model.tile
    cdef Target target
    cdef double low[LANES]
    cdef double high[LANES]
    cdef double slack[LANES]
    cdef Py_ssize_t lane, size = model.size
    target.model, target.formula, target.context = model, formula, context
    for lane in range(size):
        # The margins here and below put rounding errors on the side that meets the target.
        target.time[lane] = tile.inputs[DEMAND][lane] / model.time[lane] * (1 - 1e-14)
        low[lane], high[lane] = 1e-17, 1
    find_roots(time_to_spare, &target, low, high, slack, size)
    for lane in range(size):
        model.load[lane], model.slack[lane] = 1 - slack[lane], slack[lane]
        model.unit[lane] = model.time[lane] / slack[lane]
        tile.outputs[0][lane] = (
            model.load[lane] * model.capacity[lane] / model.time[lane] * (1 - 1e-15)
        )
    return 0


cdef int require_reachable(Model* model, Formula formula, const void* context) except -1 nogil:
    """After `find_load`, reject a target that even an idle system misses."""
    cdef Py_ssize_t lane, idle = 0
    cdef double fastest[LANES]
    for lane in range(model.size):
        idle += model.load[lane] == 0
    if idle:
        formula(model, context, fastest)
        to_times(model, fastest)
    for lane in range(model.size if idle else 0):
        if model.load[lane] == 0 and fastest[lane] > model.tile.inputs[DEMAND][lane] * (1 + 1e-14):
            mark_undefined(
                model.tile, lane,
                "no arrival rate meets target={target!r}: an idle system takes {detail:.6g}",
                -1, fastest[lane],
            )
    return 0


cdef void select_width(Model* model, Py_ssize_t item) noexcept nogil:
    """Turn a model of random width to the jobs of one width. The load and overlap stay."""
    fill(model.width, model.tile.inputs[WIDTH][item * model.tile.lanes], model.size)
    model.same_width = True
    set_harmonic(model)


cdef int average(Model* model, Formula formula, double* result) except -1 nogil:
    """A formula for a mean, averaged over the widths if there are several."""
    cdef Tile* tile = model.tile
    cdef double term[LANES]
    cdef Py_ssize_t lane, item
    if not model.random_width:
        return formula(model, NULL, result)
    fill(result, 0, model.size)
    for item in range(tile.sizes[0]):
        select_width(model, item)
        formula(model, NULL, term)
        for lane in range(model.size):
            result[lane] += tile.inputs[PROBABILITY][item * tile.lanes + lane] * term[lane]
        checkpoint(tile, 50 + 5 * model.size)
    return 0


cdef int decline(Model* model, Py_ssize_t lane, const char* message) except -1 nogil:
    """Say that no formula is accurate here, unless the answer is known to be infinite."""
    if model.unit[lane] < INFINITY:
        mark_undefined(model.tile, lane, message)
    return 0


cdef int decline_kinds(Model* model, int kinds, const char* message) except -1 nogil:
    """`decline` the models of some kinds other than JOIN."""
    cdef Py_ssize_t lane
    for lane in range(model.size if model.kinds & kinds else 0):
        if model.kind[lane] & kinds:
            decline(model, lane, message)
    return 0
