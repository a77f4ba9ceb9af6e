"""The tail of an open fork-join queue's response time: quantiles, their inverses and bounds.

Times are in units of service_time / slack, in which a sub-task's response time is exponential with
mean 1. Its q-quantile is l. If the K sub-tasks were independent the job's would be u, which is an
upper bound; fanout_series.pyx has the lower one. With c the overlap and z = u - H, the refined
quantile is

    u - (u - l) * load * coupling * exp(-v),  v = (0.37 + 1.36 z) / sqrt(H) - c (0.54 + 1.22 z) / H,

whose constants are fitted to simulations. It does not hold far below the median, so the law is
continued below its 0.1-quantile as that of independent sub-tasks, stretched to meet it there.
"""

from libc.math cimport INFINITY, log, sqrt

from fjperf._core.driver cimport checkpoint
from fjperf._core.elementary cimport expm1s, exps, logs
from fjperf._core.fanout_forktail cimport fit_tasks
from fjperf._core.fanout_laws cimport coupling, hazards, hazards_of_largest, quantiles_of_largest
from fjperf._core.fanout_model cimport (
    GAMMA,
    JOIN,
    LANES,
    LEVEL,
    PROBABILITY,
    UNEQUAL,
    WIDTH,
    Formula,
    Model,
    decline,
    decline_kinds,
    fill,
    find_load,
    kernels,
    read_load,
    read_model,
    require_reachable,
    select_width,
    to_times,
)
from fjperf._core.fanout_roots cimport find_roots
from fjperf._core.fanout_series cimport series_hazards, series_quantiles
from fjperf._core.fanout_unequal cimport unequal_lower, unequal_upper
from fjperf._core.tile cimport Tile

from fjperf._core.arguments import NON_NEGATIVE, OPEN_FRACTION, POSITIVE
from fjperf._core.signature import Input, Output

cdef double LOWEST_Q = 0.1
# Below this hazard, which is that of q = 0.2, the formula can dip 0.2% under the lower bound.
cdef double CLAMPED_HAZARD = 0.2231


cdef struct Level:
    double log_q[LANES]
    double single[LANES]            # l
    double independent[LANES]       # u


cdef void read_level(const Model* model, Level* level) noexcept nogil:
    cdef Py_ssize_t size = model.size
    cdef bint same_q = model.tile.uniform >> LEVEL & 1
    logs(model.tile.inputs[LEVEL], level.log_q, 1 if same_q else size)
    hazards(level.log_q, level.single, 1 if same_q else size)
    if same_q:
        fill(level.log_q, level.log_q[0], size)
        fill(level.single, level.single[0], size)
    if same_q and model.same_width:
        quantiles_of_largest(level.log_q, model.width, level.independent, 1)
        fill(level.independent, level.independent[0], size)
    else:
        quantiles_of_largest(level.log_q, model.width, level.independent, size)


cdef void refine(
    const Model* model, const double* independent, const double* single, double* result
) noexcept nogil:
    cdef double share[LANES]
    cdef double decay[LANES]
    cdef double z, root, harmonic, c
    cdef Py_ssize_t lane, size = model.size
    for lane in range(size):
        harmonic, c = model.harmonic[lane], model.overlap[lane]
        z, root = independent[lane] - harmonic, sqrt(1.5 / harmonic) * sqrt(2 / 3.0)
        decay[lane] = root * (c * root * (0.54 + 1.22 * z) - (0.37 + 1.36 * z))
        share[lane] = model.load[lane] * coupling(harmonic, model.load[lane], model.slack[lane], c)
    exps(decay, decay, size)
    for lane in range(size):
        result[lane] = independent[lane] - (independent[lane] - single[lane]) * min(
            share[lane] * decay[lane], 1.0
        )


cdef inline bint any_below(const double* row, double limit, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane, count = 0
    for lane in range(size):
        count += row[lane] < limit
    return count > 0


cdef struct Deadline:
    const Model* model
    const double* x


cdef int overshoot(void* context, const double* independent, double* result) except -1 nogil:
    cdef Deadline* deadline = <Deadline*> context
    cdef const Model* model = deadline.model
    cdef double single[LANES]
    cdef Py_ssize_t lane
    hazards_of_largest(independent, model.width, single, model.size)
    refine(model, independent, single, result)
    for lane in range(model.size):
        result[lane] -= deadline.x[lane]
    return 0


# A law is a Formula whose context is a row of times, and whose result is the hazard at each.

cdef int refined_law(Model* model, const void* times, double* result) except -1 nogil:
    cdef double x[LANES]
    cdef double lowest[LANES]
    cdef double refined_lowest[LANES]
    cdef double low[LANES]
    cdef double high[LANES]
    cdef double root[LANES]
    cdef Deadline deadline = Deadline(model, &x[0])
    cdef Py_ssize_t lane, size = model.size
    fill(low, log(LOWEST_Q), size)
    fill(high, -log(1 - LOWEST_Q), size)
    quantiles_of_largest(low, model.width, lowest, size)
    refine(model, lowest, high, refined_lowest)
    for lane in range(size):
        # Past this, the chance of missing underflows.
        x[lane] = min((<const double*> times)[lane], 800.0)
        low[lane] = max(x[lane], lowest[lane])
        high[lane] = low[lane] + max(
            lowest[lane] - refined_lowest[lane], model.harmonic[lane] * model.load[lane] / 2
        )
    find_roots(overshoot, &deadline, low, high, root, size)
    for lane in range(size):
        if x[lane] < refined_lowest[lane]:
            root[lane] = x[lane] * lowest[lane] / refined_lowest[lane]
    hazards_of_largest(root, model.width, result, size)
    if any_below(result, CLAMPED_HAZARD, size):
        series_hazards(model.width, model.slack, x, root, size)
        for lane in range(size):
            result[lane] = min(result[lane], root[lane])
    return 0


cdef int independent_law(Model* model, const void* times, double* result) except -1 nogil:
    hazards_of_largest(<const double*> times, model.width, result, model.size)
    return 0


cdef int series_law(Model* model, const void* times, double* result) except -1 nogil:
    series_hazards(model.width, model.slack, <const double*> times, result, model.size)
    return 0


cdef int mix(
    Model* model, Formula law, const double* x, double* met, double* missed
) except -1 nogil:
    """The chances of taking at most and more than `x`, for jobs of random width."""
    cdef Tile* tile = model.tile
    cdef const double* probability
    cdef double late[LANES]
    cdef double early[LANES]
    cdef Py_ssize_t lane, item, size = model.size
    fill(met, 0, size)
    fill(missed, 0, size)
    for item in range(tile.sizes[0]):
        probability = tile.inputs[PROBABILITY] + item * tile.lanes
        select_width(model, item)
        law(model, x, late)
        for lane in range(size):
            late[lane] = -late[lane]
        expm1s(late, early, size)
        exps(late, late, size)
        for lane in range(size):
            met[lane] -= probability[lane] * early[lane]
            missed[lane] += probability[lane] * late[lane]
        checkpoint(tile, 500 + 50 * size)
    return 0


cdef struct Mixture:
    Model* model
    Formula law
    const Level* level


cdef int excess_log_odds(void* context, const double* x, double* result) except -1 nogil:
    cdef Mixture* mixture = <Mixture*> context
    cdef double missed[LANES]
    cdef Py_ssize_t lane, size = mixture.model.size
    mix(mixture.model, mixture.law, x, result, missed)
    for lane in range(size):
        result[lane] = max(result[lane], 5e-324) / max(missed[lane], 1e-300)
    logs(result, result, size)
    for lane in range(size):
        result[lane] -= mixture.level.log_q[lane] + mixture.level.single[lane]
    return 0


cdef int mixed_quantiles(
    Model* model, Formula law, const Level* level, double* result
) except -1 nogil:
    """They lie between those of one sub-task and of the most independent ones."""
    cdef Tile* tile = model.tile
    cdef Mixture mixture = Mixture(model, law, level)
    cdef double high[LANES]
    cdef double widest = 1
    cdef Py_ssize_t item
    for item in range(tile.sizes[0]):
        widest = max(widest, tile.inputs[WIDTH][item * tile.lanes])
    fill(model.width, widest, model.size)
    quantiles_of_largest(level.log_q, model.width, high, model.size)
    return find_roots(excess_log_odds, &mixture, level.single, high, result, model.size)


cdef int refined_quantiles(Model* model, const void* context, double* result) except -1 nogil:
    cdef const Level* level = <const Level*> context
    cdef double shape[LANES]
    cdef double scale[LANES]
    cdef double row[LANES]
    cdef Py_ssize_t lane, size = model.size
    if model.random_width:
        return mixed_quantiles(model, refined_law, level, result)
    refine(model, level.independent, level.single, result)
    if any_below(level.single, CLAMPED_HAZARD, size):
        series_quantiles(model.width, model.slack, level.log_q, row, size)
        for lane in range(size):
            result[lane] = max(result[lane], row[lane])
    if model.kinds & GAMMA:
        fit_tasks(model, shape, scale)
        for lane in range(size):
            shape[lane] *= model.width[lane]
        quantiles_of_largest(level.log_q, shape, row, size)
        for lane in range(size):
            result[lane] = scale[lane] * row[lane] if model.kind[lane] == GAMMA else result[lane]
    return 0


cdef int require_tail(Model* model) except -1 nogil:
    return decline_kinds(
        model, ~(JOIN | GAMMA),
        "no formula is accurate for the tail with a quorum, split-merge, unequal branches or a mix"
        " of options; use fanout.simulate",
    )


cdef int require_accurate_gamma(Model* model, const double* q) except -1 nogil:
    cdef Py_ssize_t lane
    for lane in range(model.size if model.kinds & GAMMA else 0):
        # The margins let `miss_probability` undo `quantile` at the ends.
        if model.kind[lane] == GAMMA and not (
            0.5 <= model.scv[lane] <= 2
            and 0.99 - 1e-12 <= q[lane] <= 0.9999 + 1e-12
            and model.width[lane] <= 100
        ):
            decline(
                model, lane,
                "no formula is accurate here: with scv={scv!r}, the tail's needs scv from 0.5 to 2,"
                " a width of at most 100 and a time from p99 to p99.99; use fanout.simulate",
            )
    return 0


cdef int require_accurate_quantile(Model* model) except -1 nogil:
    cdef const double* q = model.tile.inputs[LEVEL]
    cdef Py_ssize_t lane
    require_tail(model)
    require_accurate_gamma(model, q)
    for lane in range(model.size if any_below(q, LOWEST_Q, model.size) else 0):
        if q[lane] < LOWEST_Q and (model.width[lane] > 1 or model.random_width):
            decline(
                model, lane,
                "no formula is accurate for q={q!r}, below 0.1;"
                " use fanout.simulate, or fanout.bounds",
            )
    return 0


cdef int solve_quantile(Tile* tile) except -1 nogil:
    cdef Model model
    cdef Level level
    read_model(tile, &model)
    read_load(&model)
    require_accurate_quantile(&model)
    read_level(&model, &level)
    refined_quantiles(&model, &level, tile.outputs[0])
    to_times(&model, tile.outputs[0])
    return 0


cdef int solve_rate(Tile* tile) except -1 nogil:
    cdef Model model
    cdef Level level
    read_model(tile, &model)
    read_level(&model, &level)
    find_load(&model, refined_quantiles, &level)
    require_accurate_quantile(&model)
    return require_reachable(&model, refined_quantiles, &level)


cdef int solve_miss(Tile* tile) except -1 nogil:
    cdef Model model
    cdef double x[LANES]
    cdef double shape[LANES]
    cdef double scale[LANES]
    cdef double row[LANES]
    cdef double* missed = tile.outputs[0]
    cdef Py_ssize_t lane, size = tile.count
    read_model(tile, &model)
    read_load(&model)
    require_tail(&model)
    for lane in range(size):
        x[lane] = tile.inputs[LEVEL][lane] / model.unit[lane]
    if model.random_width:
        mix(&model, refined_law, x, row, missed)
    else:
        refined_law(&model, x, missed)
        if model.kinds & GAMMA:
            fit_tasks(&model, shape, scale)
            for lane in range(size):
                x[lane], shape[lane] = x[lane] / scale[lane], shape[lane] * model.width[lane]
            hazards_of_largest(x, shape, row, size)
            for lane in range(size):
                missed[lane] = row[lane] if model.kind[lane] == GAMMA else missed[lane]
        for lane in range(size):
            missed[lane] = -missed[lane]
        exps(missed, missed, size)
    for lane in range(size):
        missed[lane] = min(missed[lane], 1.0) if model.unit[lane] < INFINITY else 1.0
        row[lane] = 1 - missed[lane]
    return require_accurate_gamma(&model, row)


cdef int solve_bounds(Tile* tile) except -1 nogil:
    cdef Model model
    cdef Level level
    cdef double* lower = tile.outputs[0]
    cdef double* upper = tile.outputs[1]
    cdef Py_ssize_t lane
    read_model(tile, &model)
    read_load(&model)
    decline_kinds(
        &model, ~(JOIN | UNEQUAL),
        "quantiles have bounds only for exponential service and a full join; use fanout.simulate",
    )
    read_level(&model, &level)
    if model.random_width:
        mixed_quantiles(&model, series_law, &level, lower)
        mixed_quantiles(&model, independent_law, &level, upper)
    elif model.kinds & UNEQUAL:
        unequal_lower(&model, level.log_q, lower)
        unequal_upper(&model, level.log_q, upper)
    else:
        series_quantiles(model.width, model.slack, level.log_q, lower, model.size)
        for lane in range(model.size):
            upper[lane] = level.independent[lane]
    for lane in range(model.size):
        lower[lane] = min(lower[lane], upper[lane])
    to_times(&model, lower)
    to_times(&model, upper)
    return 0


_levels = OPEN_FRACTION._replace(low=1e-100, text="a number from 1e-100 to below 1")
_rate, _q = Input("arrival_rate", NON_NEGATIVE), Input("q", _levels)
quantile = kernels(solve_quantile, _rate, _q, [Output("quantile")])
miss = kernels(solve_miss, _rate, Input("deadline", NON_NEGATIVE), [Output("probability")])
bounds = kernels(solve_bounds, _rate, _q, [Output("lower"), Output("upper")])
rate = kernels(solve_rate, Input("target", POSITIVE), _q, [Output("arrival_rate")])
