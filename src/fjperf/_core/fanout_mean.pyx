"""The mean response time of an open fork-join queue, its bounds, and its inverse in the load.

H is the harmonic number of the width K, and S(k, d) the sum in harmonic.pxd. Times are in units of
service_time / slack. The refined mean is H - (H - 1) * load * coupling, and the bounds are
slack * S(K, slack) and H.
"""

from libc.math cimport INFINITY, fabs, sqrt

from fjperf._core.elementary cimport exps, log1ps, logs
from fjperf._core.fanout_integrals cimport largest_gammas, light_traffic_slopes
from fjperf._core.fanout_laws cimport coupling, task_variance
from fjperf._core.fanout_model cimport (
    CANCEL,
    EARLY,
    GAMMA,
    JOIN,
    LANES,
    NO_FORMULA,
    SCV,
    SPLIT_MERGE,
    UNEQUAL,
    Model,
    average,
    decline,
    decline_kinds,
    find_load,
    kernels,
    read_load,
    read_model,
    require_reachable,
    to_times,
)
from fjperf._core.fanout_unequal cimport unequal_lower, unequal_upper
from fjperf._core.harmonic cimport harmonic_numbers, reciprocal_sums, squared_reciprocal_sum
from fjperf._core.tile cimport Tile

from fjperf._core.arguments import NON_NEGATIVE, POSITIVE
from fjperf._core.signature import Input, Output

cdef enum:
    REFINED, VARKI, NELSON_TANTAWI, VARMA_MAKOWSKI

cdef enum:
    # With more sub-tasks left over than this, the quorum's weights are always too large.
    MOST_SPARE = 32


cdef struct Constants:
    # What does not depend on the load. A row is set only if some lane's kind needs it.
    double longest[LANES]           # the mean of a job's longest gamma service time
    double power[LANES]             # how much more than exponential service it couples branches
    double idle[LANES]              # the mean time to the quorum in an idle system
    double weight[LANES]            # of the full width in the quorum's sum; 0 if that is unusable


cdef inline void merge(
    const Model* model, int kinds, const double* row, double* result
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(model.size):
        result[lane] = row[lane] if model.kind[lane] & kinds else result[lane]


cdef int prepare(Model* model, Constants* constants) except -1 nogil:
    cdef double row[LANES]
    cdef Py_ssize_t lane, size = model.size
    if model.tile.inputs[SCV] != NULL:
        largest_gammas(model, constants.longest)
    if model.kinds & GAMMA:
        for lane in range(size):
            constants.power[lane] = -min(model.overlap[lane] / (1 + model.scv[lane]), 1 - 1e-16)
            row[lane] = -max(model.overlap[lane], 1e-100) / 2
        log1ps(constants.power, constants.power, size)
        log1ps(row, row, size)
        for lane in range(size):
            constants.power[lane] /= row[lane]
    if model.kinds & (EARLY | CANCEL | SPLIT_MERGE):
        for lane in range(size):
            row[lane] = model.width[lane] - model.quorum[lane] + 1
        reciprocal_sums(model.quorum, row, constants.idle, size)
    if model.kinds & EARLY:
        set_quorum_weights(model, constants.weight)
    return 0


cdef inline double next_weight(double weight, double n, double k, double spare) noexcept nogil:
    """From the weight of width i = n - spare, which is (-1)**(i - k) C(n, i) C(i - 1, k - 1)."""
    cdef double i = n - spare
    return -weight * i * max(i - k, 0.0) / ((spare + 1) * max(i - 1, 1.0))


cdef inline int most_spare(const Model* model) noexcept nogil:
    cdef double spare
    cdef int most = 0
    cdef Py_ssize_t lane
    for lane in range(model.size):
        spare = model.width[lane] - model.quorum[lane]
        most = max(most, <int> (spare if spare <= MOST_SPARE else 0.0))
    return most


cdef void set_quorum_weights(const Model* model, double* first) noexcept nogil:
    cdef double weight[LANES]
    cdef double total[LANES]
    cdef double n, k
    cdef Py_ssize_t lane, size = model.size
    cdef int spare
    for lane in range(size):
        first[lane] = weight[lane] = total[lane] = 1
    for spare in range(most_spare(model)):
        for lane in range(size):
            n, k = model.width[lane], model.quorum[lane]
            first[lane] *= (spare + 1 - n) / (spare + 1) if spare < n - k else 1.0
            weight[lane] = next_weight(weight[lane], n, k, spare)
            total[lane] += fabs(weight[lane])
    for lane in range(size):
        # The sum magnifies rounding errors by the total size of its weights.
        n, k = model.width[lane], model.quorum[lane]
        total[lane] = fabs(first[lane]) * total[lane] if n - k <= MOST_SPARE else INFINITY
        first[lane] = first[lane] if total[lane] <= 1e11 else 0.0


cdef inline double coupled_part(
    const Model* model, Py_ssize_t lane, double harmonic
) noexcept nogil:
    return (harmonic - 1) * coupling(
        harmonic, model.load[lane], model.slack[lane], model.overlap[lane]
    )


cdef void quorum_means(const Model* model, const Constants* constants, double* row) noexcept nogil:
    """An order statistic is a weighted sum of the full joins of each width from the quorum up.

    The weights add up to 1 and turn H into the idle time, so the sum of any straight line in H is
    its value there. Where the sum cancels too much, a chord stands for the join's formula. Its ends
    are fitted to the sum in high precision: within 1% for quorums of half or more.
    """
    cdef double weight[LANES]
    cdef double harmonic[LANES]
    cdef double n, idle, near, far, chord
    cdef Py_ssize_t lane, size = model.size
    cdef int spare
    for lane in range(size):
        weight[lane], harmonic[lane], row[lane] = constants.weight[lane], model.harmonic[lane], 0
    for spare in range(most_spare(model) + 1):
        for lane in range(size):
            n = model.width[lane]
            row[lane] += weight[lane] * coupled_part(model, lane, harmonic[lane])
            harmonic[lane] = max(harmonic[lane] - 1 / max(n - spare, 1.0), 1.0)
            weight[lane] = next_weight(weight[lane], n, model.quorum[lane], spare)
    for lane in range(size):
        idle = constants.idle[lane]
        near, far = coupled_part(model, lane, idle + 0.6), coupled_part(model, lane, idle + 2.5)
        chord = near - (far - near) * (0.6 / (2.5 - 0.6))
        row[lane] = idle - model.load[lane] * (row[lane] if constants.weight[lane] != 0 else chord)


cdef inline double split_merge_mean(
    const Model* model, const Constants* constants, Py_ssize_t lane, double load, double slack
) noexcept nogil:
    """The M/G/1 queue whose service is the time to the quorum."""
    cdef double k = model.quorum[lane], idle = constants.idle[lane]
    cdef double variance = squared_reciprocal_sum(k, model.width[lane] - k + 1)
    return slack * idle + load * (idle + variance / idle) / 2


cdef inline double mean_wait(const Model* model, Py_ssize_t lane) noexcept nogil:
    """Of one sub-task, by the Pollaczek-Khinchine formula."""
    return model.load[lane] * (1 + model.scv[lane]) / 2


cdef void gamma_means(const Model* model, const Constants* constants, double* row) noexcept nogil:
    """The longest service, plus the wait times 1 + (H - 1) * (1 - coupling)**power."""
    cdef Py_ssize_t lane, size = model.size
    for lane in range(size):
        row[lane] = -coupling(
            model.harmonic[lane], model.load[lane], model.slack[lane], model.overlap[lane]
        )
    log1ps(row, row, size)
    for lane in range(size):
        row[lane] *= constants.power[lane]
    exps(row, row, size)
    for lane in range(size):
        row[lane] = model.slack[lane] * constants.longest[lane] + mean_wait(model, lane) * (
            1 + (model.harmonic[lane] - 1) * row[lane]
        )


cdef inline void remove_coupled_share(
    const Model* model, const double* independent, double* result
) noexcept nogil:
    cdef Py_ssize_t lane
    for lane in range(model.size):
        result[lane] = independent[lane] - (independent[lane] - 1) * model.load[lane] * coupling(
            model.harmonic[lane], model.load[lane], model.slack[lane], model.overlap[lane]
        )


cdef int join_means(Model* model, const void* _, double* result) except -1 nogil:
    cdef double row[LANES]
    cdef Py_ssize_t lane
    remove_coupled_share(model, model.harmonic, row)
    for lane in range(model.size):
        result[lane] = row[lane]
    return 0


cdef int refined_means(Model* model, const void* context, double* result) except -1 nogil:
    cdef const Constants* constants = <const Constants*> context
    cdef double row[LANES]
    cdef Py_ssize_t lane
    average(model, join_means, result)
    if model.kinds & EARLY:
        quorum_means(model, constants, row)
        merge(model, EARLY, row, result)
    if model.kinds & SPLIT_MERGE:
        for lane in range(model.size):
            row[lane] = split_merge_mean(
                model, constants, lane, model.load[lane], model.slack[lane]
            )
        merge(model, SPLIT_MERGE, row, result)
    if model.kinds & GAMMA:
        gamma_means(model, constants, row)
        merge(model, GAMMA, row, result)
    if model.kinds & UNEQUAL:
        unequal_upper(model, NULL, row)
        remove_coupled_share(model, row, row)
        merge(model, UNEQUAL, row, result)
    return 0


cdef int require_accurate_mean(Model* model, const Constants* constants) except -1 nogil:
    cdef double n, k
    cdef Py_ssize_t lane
    decline_kinds(model, NO_FORMULA, "no formula covers this mix of options; use fanout.simulate")
    decline_kinds(
        model, CANCEL,
        "no formula is accurate for policy='cancel' with quorum={quorum!r} of {branches!r};"
        " use fanout.simulate, or fanout.bounds",
    )
    for lane in range(model.size if model.kinds & (EARLY | GAMMA) else 0):
        n, k = model.width[lane], model.quorum[lane]
        if model.kind[lane] == GAMMA and n > 1 and not (0.25 <= model.scv[lane] <= 2 and n <= 1024):
            decline(
                model, lane,
                "no formula is accurate here: with scv={scv!r}, the mean's needs scv from 0.25 to 2"
                " and a width of at most 1024; use fanout.simulate, or fanout.bounds",
            )
        elif model.kind[lane] == EARLY and (
            (k == 1 and n > 10) or (constants.weight[lane] == 0 and (2 * k < n or n > 1024))
        ):
            decline(
                model, lane,
                "no formula is accurate for quorum={quorum!r} of so many sub-tasks;"
                " use fanout.simulate",
            )
    return 0


cdef int optimistic_means(Model* model, const void* _, double* result) except -1 nogil:
    cdef Py_ssize_t lane
    reciprocal_sums(model.width, model.slack, result, model.size)
    for lane in range(model.size):
        result[lane] = min(result[lane] * model.slack[lane], model.harmonic[lane])
    return 0


cdef int pessimistic_means(Model* model, const void* _, double* result) except -1 nogil:
    cdef Py_ssize_t lane
    for lane in range(model.size):
        result[lane] = model.harmonic[lane]
    return 0


cdef int published_means(Model* model, int method, double* result) except -1 nogil:
    cdef double row[LANES]
    cdef double harmonic, load, share
    cdef Py_ssize_t lane, partial = 0, size = model.size
    decline_kinds(
        model, ~JOIN,
        "this method is for equal exponential branches that a job waits for in full;"
        " use method='refined'",
    )
    if method == VARKI:
        average(model, optimistic_means, result)
        average(model, pessimistic_means, row)
        for lane in range(size):
            result[lane] = (result[lane] + row[lane]) / 2
        return 0
    for lane in range(size):
        partial += model.capacity[lane] != 1
    for lane in range(size if partial else 0):
        if model.capacity[lane] != 1:
            decline(
                model, lane,
                "this method is for jobs that use every branch; use method='refined' or 'varki'",
            )
    if method == VARMA_MAKOWSKI:
        light_traffic_slopes(model, row)
        for lane in range(size):
            result[lane] = model.slack[lane] * model.harmonic[lane] + model.load[lane] * row[lane]
        return 0
    for lane in range(size):
        harmonic, load = model.harmonic[lane], model.load[lane]
        share = load * (4 / 11.0)
        harmonic = (share + (1 - share) * harmonic * (2 / 3.0)) * (1.5 - load / 8)
        result[lane] = harmonic if model.width[lane] > 1 else 1.0
    return 0


cdef int solve_mean(Tile* tile) except -1 nogil:
    cdef Model model
    cdef Constants constants
    read_model(tile, &model)
    read_load(&model)
    if tile.method == REFINED:
        prepare(&model, &constants)
        require_accurate_mean(&model, &constants)
        refined_means(&model, &constants, tile.outputs[0])
    else:
        published_means(&model, tile.method, tile.outputs[0])
    to_times(&model, tile.outputs[0])
    return 0


cdef int solve_rate(Tile* tile) except -1 nogil:
    cdef Model model
    cdef Constants constants
    read_model(tile, &model)
    prepare(&model, &constants)
    find_load(&model, refined_means, &constants)
    require_accurate_mean(&model, &constants)
    return require_reachable(&model, refined_means, &constants)


cdef int bound_quorums(
    Model* model, const Constants* constants, double* lower, double* upper
) except -1 nogil:
    """From below, queues in series. From above, the join of the first k branches, a union bound
    on the last n - k + 1 to finish and, if leftovers are cancelled, split-merge.
    """
    cdef double busy[LANES]
    cdef double row[LANES]
    cdef double series[LANES]
    cdef double first[LANES]
    cdef double n, k, held, bound
    cdef Py_ssize_t lane, size = model.size
    for lane in range(size):
        n, k = model.width[lane], model.quorum[lane]
        busy[lane] = model.load[lane] * (n / k if model.kind[lane] == CANCEL else 1.0)
        row[lane] = n - k + 1 - busy[lane]
    reciprocal_sums(model.quorum, row, series, size)
    harmonic_numbers(model.quorum, first, size)
    for lane in range(size):
        series[lane] *= model.slack[lane]
        row[lane] = model.width[lane] / (model.width[lane] - model.quorum[lane] + 1)
    logs(row, row, size)
    for lane in range(size):
        bound = min(first[lane], 1 + row[lane]) / (1 - busy[lane])
        row[lane] = bound * model.slack[lane] if busy[lane] < 1 else INFINITY
    for lane in range(size if model.kinds & CANCEL else 0):
        held = busy[lane] * constants.idle[lane]
        bound = split_merge_mean(model, constants, lane, held, 1 - held) / (1 - held)
        row[lane] = min(row[lane], bound * model.slack[lane] if held < 1 else INFINITY)
    merge(model, EARLY | CANCEL, series, lower)
    merge(model, EARLY | CANCEL, row, upper)
    for lane in range(size):
        if model.kind[lane] == EARLY and model.overlap[lane] < 1:
            decline(
                model, lane,
                "no bounds are known for a quorum with width below branches; use fanout.simulate",
            )
    return 0


cdef void bound_gammas(
    const Model* model, const Constants* constants, double* lower, double* upper
) noexcept nogil:
    """The wait of the longest sub-task, and the most that independent ones can average."""
    cdef double row[LANES]
    cdef double n, scv, slack, wait
    cdef Py_ssize_t lane
    for lane in range(model.size):
        row[lane] = model.slack[lane] * constants.longest[lane] + mean_wait(model, lane)
    merge(model, GAMMA, row, lower)
    for lane in range(model.size):
        n, scv, slack = model.width[lane], model.scv[lane], model.slack[lane]
        wait = mean_wait(model, lane)
        row[lane] = slack + wait + (n - 1) * sqrt(
            task_variance(scv, model.load[lane], slack) / (2 * n - 1)
        )
    merge(model, GAMMA, row, upper)


cdef int solve_bounds(Tile* tile) except -1 nogil:
    cdef Model model
    cdef Constants constants
    cdef double row[LANES]
    cdef double* lower = tile.outputs[0]
    cdef double* upper = tile.outputs[1]
    cdef Py_ssize_t lane
    read_model(tile, &model)
    read_load(&model)
    decline_kinds(&model, NO_FORMULA, "no bounds cover this mix of options; use fanout.simulate")
    prepare(&model, &constants)
    average(&model, optimistic_means, lower)
    average(&model, pessimistic_means, upper)
    if model.kinds & (EARLY | CANCEL):
        bound_quorums(&model, &constants, lower, upper)
    if model.kinds & GAMMA:
        bound_gammas(&model, &constants, lower, upper)
    if model.kinds & SPLIT_MERGE:
        refined_means(&model, &constants, row)
        merge(&model, SPLIT_MERGE, row, lower)
        merge(&model, SPLIT_MERGE, row, upper)
    if model.kinds & UNEQUAL:
        unequal_lower(&model, NULL, lower)
        unequal_upper(&model, NULL, upper)
    for lane in range(model.size):
        upper[lane] = max(upper[lane], lower[lane])
    to_times(&model, lower)
    to_times(&model, upper)
    return 0


_rate = Input("arrival_rate", NON_NEGATIVE)
_methods = ("refined", "varki", "nelson-tantawi", "varma-makowski")
mean = kernels(solve_mean, _rate, None, [Output("mean")], _methods)
bounds = kernels(solve_bounds, _rate, None, [Output("lower"), Output("upper")])
rate = kernels(solve_rate, Input("target", POSITIVE), None, [Output("arrival_rate")])
