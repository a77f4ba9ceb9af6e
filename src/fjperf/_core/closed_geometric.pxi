# Non-iterative bounds on a product-form network with demands D, shapes h and think time Z.
#
# They are the asymptotic (ABA), balanced-job (BJB), proportional (PB) and geometric (GB, GSB)
# bounds, weighted here by h. Each is written as a bound on the response time R, in a form with no
# cancellation, and X = N / (Z + R). With L the sum of h D, Dm the largest D, and
# B(n) = n R(n) / (Z + R(n)) the jobs at the stations:
#
#     ABA   max(L, N Dm - Z)  <=  R  <=  L + (N - 1) Dm
#     BJB   L + s B(N-1), with ABA's B; s is m1/m0 or Dm, for the moments m_k = sum of h D^k
#     PB    the same with s = m2/m1 or m_N/m_(N-1)
#     Q_i   lies between two values of h_i (y + ... + y^N), y = D_i x, where x is
#           N / (Z + L + N Dm) or PB's upper bound on X
#     GB    e + Dm (1 + B(N-1)), with PB's B, where e = L - Dm - sum of (Dm - D_i) Q_i(N-1)
#     GSB   the root of the quadratic that GB becomes when X(N-1) is bounded by X(N)
#
# `slow` picks the upper bound on R, and with it the lower bounds on X and Q.

# Positions in the kernel's `methods`.
cdef enum:
    BEST
    GSB
    GB
    PB
    BJB
    ABA

# log1p(-x) is asked for only where the result is not lost below rounding.
cdef double ALMOST_ONE = 1 - 2.0 ** -53


cdef struct ProductForm:
    Py_ssize_t count
    double* demand
    double* shape
    double* log_ratio             # log(D / Dm)
    double* power                 # (D / Dm)^(N-1)
    double* scratch
    double jobs[WIDE]
    double think[WIDE]
    double load[WIDE]
    double largest[WIDE]
    double balanced[WIDE]         # m1/m0
    double proportional[WIDE]     # m2/m1
    double heavy[WIDE]            # m_N/m_(N-1)
    double heavy_before[WIDE]     # m_(N-1)/m_(N-2)


cdef void summarise(ProductForm* form, Row* _) noexcept nogil:
    """Fill in the rest of `form` from its demands, shapes, jobs and think time."""
    cdef Py_ssize_t i, j, k, lane, lanes = lanes_of(_), size = form.count * lanes
    cdef Row largest, unit
    cdef Row moments[6]           # of D / Dm: orders 0, 1, 2, N-2, N-1 and N
    cdef double ratio, weight
    for lane in range(lanes):
        largest.lane[lane] = 0
        for j in range(6):
            moments[j].lane[lane] = 0
    for i in range(form.count):
        for lane in range(lanes):
            largest.lane[lane] = max(largest.lane[lane], form.demand[i * lanes + lane])
    for lane in range(lanes):
        unit.lane[lane] = 1 / max(largest.lane[lane], 1e-300)
    for i in range(form.count):
        for lane in range(lanes):
            ratio = (largest.lane[lane] - form.demand[i * lanes + lane]) * unit.lane[lane]
            form.log_ratio[i * lanes + lane] = -min(ratio, ALMOST_ONE)
    log1ps(form.log_ratio, form.log_ratio, size)
    for i in range(form.count):
        for lane in range(lanes):
            k = i * lanes + lane
            form.power[k] = max(max(form.jobs[lane] - 2, 0.0) * form.log_ratio[k], -200.0)
    exps(form.power, form.power, size)
    for i in range(form.count):
        for lane in range(lanes):
            k = i * lanes + lane
            ratio, weight = form.demand[k] * unit.lane[lane], form.shape[k]
            weight = weight if form.demand[k] else 0.0
            moments[0].lane[lane] += weight
            moments[1].lane[lane] += weight * ratio
            moments[2].lane[lane] += weight * ratio * ratio
            weight *= form.power[k]
            moments[3].lane[lane] += weight
            moments[4].lane[lane] += weight * ratio
            moments[5].lane[lane] += weight * ratio * ratio
            form.power[k] *= ratio
    for lane in range(lanes):
        weight = form.largest[lane] = largest.lane[lane]
        form.load[lane] = moments[1].lane[lane] * max(weight, 1e-300)
        form.balanced[lane] = weight * moments[1].lane[lane] / max(moments[0].lane[lane], 0.5)
        form.proportional[lane] = weight * moments[2].lane[lane] / max(moments[1].lane[lane], 0.5)
        form.heavy_before[lane] = weight * moments[4].lane[lane] / max(moments[3].lane[lane], 0.5)
        form.heavy[lane] = weight * moments[5].lane[lane] / max(moments[4].lane[lane], 0.5)


cdef inline double saturated(double n, double largest, double think) noexcept nogil:
    """n Dm - Z, from X <= 1 / Dm, rounded down so that it is safe where it cancels."""
    return n * largest * (1 - 1e-15) - think


cdef inline double asymptotic(
    const ProductForm* form, Py_ssize_t lane, double n, bint slow
) noexcept nogil:
    if slow:
        return form.load[lane] + form.largest[lane] * max(n - 1, 0.0)
    return max(form.load[lane], saturated(n, form.largest[lane], form.think[lane]))


cdef inline double busy(
    const ProductForm* form, Py_ssize_t lane, double n, double response
) noexcept nogil:
    return max(n, 0.0) * response / (form.think[lane] + response)


cdef inline double by_slope(
    const ProductForm* form, Py_ssize_t lane, double n, double slope, bint slow
) noexcept nogil:
    """BJB or PB."""
    cdef double others = busy(form, lane, n - 1, asymptotic(form, lane, n - 1, slow))
    return max(form.load[lane] + slope * others, saturated(n, form.largest[lane], form.think[lane]))


cdef inline void geometric_rate(
    const ProductForm* form, double fewer, bint slow, Row* rate, Row* idle, Row* log_busy
) noexcept nogil:
    """At `fewer` jobs under N: x, 1 - Dm x and log(Dm x)."""
    cdef Py_ssize_t lane
    cdef double n, slack, inverse
    for lane in range(lanes_of(rate)):
        n = form.jobs[lane] - fewer
        slack = form.think[lane] + form.load[lane]
        if not slow:
            slack = form.think[lane] + by_slope(form, lane, n, form.proportional[lane], False)
            slack = max(slack * (1 - 1e-15) - n * form.largest[lane], 0.0)
        inverse = 1 / (slack + n * form.largest[lane])
        rate.lane[lane], idle.lane[lane] = n * inverse, slack * inverse
        log_busy.lane[lane] = -min(idle.lane[lane], ALMOST_ONE)
    log1ps(log_busy.lane, log_busy.lane, lanes_of(rate))


cdef inline void geometric_excess(const ProductForm* form, bint slow, Row* excess) noexcept nogil:
    """e, as a sum of positive terms: a station's share of h D falls from 1 as y^(N-1) does."""
    cdef Py_ssize_t i, k, lane, lanes = lanes_of(excess)
    cdef Row rate, idle, decay, tied, rest
    cdef double gap, share, shape
    cdef bint is_tied
    geometric_rate(form, 1, slow, &rate, &idle, &decay)
    for lane in range(lanes):
        decay.lane[lane] = max((form.jobs[lane] - 1) * decay.lane[lane], -200.0)
        tied.lane[lane], rest.lane[lane] = -1, 0
    exps(decay.lane, decay.lane, lanes)
    for i in range(form.count):
        for lane in range(lanes):
            k = i * lanes + lane
            gap = (form.largest[lane] - form.demand[k]) * rate.lane[lane]
            share = idle.lane[lane] + gap * form.power[k] * decay.lane[lane]
            share /= idle.lane[lane] + gap
            shape, is_tied = form.shape[k], form.demand[k] == form.largest[lane]
            share *= shape * form.demand[k]
            tied.lane[lane] += shape if is_tied else 0.0
            rest.lane[lane] += 0.0 if is_tied else share
    for lane in range(lanes):
        excess.lane[lane] = rest.lane[lane] + max(tied.lane[lane], 0.0) * form.largest[lane]


cdef inline double square_root_bound(
    const ProductForm* form, Py_ssize_t lane, double excess, bint slow
) noexcept nogil:
    """GSB: the positive root of R^2 + b R - c."""
    cdef double crowd = form.largest[lane] * form.jobs[lane] * (1 + 1e-15 if slow else 1 - 1e-15)
    cdef double b = form.think[lane] - crowd - excess
    cdef double c = form.think[lane] * (excess + form.largest[lane] if slow else excess)
    cdef double root = sqrt(b * b + 4 * c)
    return 2 * c / (root + b) if b > 0 else 0.5 * (root - b)


cdef inline void bound_response(
    const ProductForm* form, int method, bint slow, Row* result
) noexcept nogil:
    cdef Py_ssize_t lane
    cdef int family
    cdef Row excess, candidate
    cdef double n, slope, best, other
    cdef bint first = True
    if method <= GB:
        geometric_excess(form, slow, &excess)
    # PB is never looser than BJB, nor BJB than ABA.
    for family in range(GSB if method == BEST else method, (PB if method == BEST else method) + 1):
        if family == GSB:
            for lane in range(lanes_of(result)):
                candidate.lane[lane] = square_root_bound(form, lane, excess.lane[lane], slow)
        elif family == GB:
            for lane in range(lanes_of(result)):
                n = form.jobs[lane] - 1
                slope = form.heavy_before[lane] if slow else form.proportional[lane]
                n = busy(form, lane, n, by_slope(form, lane, n, slope, slow))
                candidate.lane[lane] = excess.lane[lane] + form.largest[lane] * (1 + n)
        elif family == PB:
            for lane in range(lanes_of(result)):
                slope = form.heavy[lane] if slow else form.proportional[lane]
                candidate.lane[lane] = by_slope(form, lane, form.jobs[lane], slope, slow)
        elif family == BJB:
            for lane in range(lanes_of(result)):
                slope = form.largest[lane] if slow else form.balanced[lane]
                candidate.lane[lane] = by_slope(form, lane, form.jobs[lane], slope, slow)
        else:
            for lane in range(lanes_of(result)):
                candidate.lane[lane] = asymptotic(form, lane, form.jobs[lane], slow)
        if first:
            result[0], first = candidate, False
        for lane in range(lanes_of(result)):
            best, other = result.lane[lane], candidate.lane[lane]
            result.lane[lane] = min(best, other) if slow else max(best, other)


cdef inline void bound_queues(const ProductForm* form, bint slow, Row* queues) noexcept nogil:
    """h (y + ... + y^N) as -h y (y^N - 1) / (1 - y)."""
    cdef Py_ssize_t i, k, lane, lanes = lanes_of(queues)
    cdef Row rate, idle, log_busy, decay
    cdef double* powers = form.scratch
    cdef double gap, terms, jobs, power
    geometric_rate(form, 0, slow, &rate, &idle, &log_busy)
    if slow:
        # Here y <= N / (N + 1), so y^N <= 1/2, and the powers at hand can do without expm1.
        for lane in range(lanes):
            decay.lane[lane] = max((form.jobs[lane] - 1) * log_busy.lane[lane], -200.0)
        exps(decay.lane, decay.lane, lanes)
        for i in range(form.count):
            for lane in range(lanes):
                k = i * lanes + lane
                power = form.power[k] * decay.lane[lane]
                power = power if form.jobs[lane] > 1 else 1.0
                powers[k] = power * (form.demand[k] * rate.lane[lane]) - 1
    else:
        for i in range(form.count):
            for lane in range(lanes):
                k = i * lanes + lane
                powers[k] = max(form.jobs[lane] * (form.log_ratio[k] + log_busy.lane[lane]), -200.0)
        expm1s(powers, powers, form.count * lanes)
    for i in range(form.count):
        for lane in range(lanes):
            k = i * lanes + lane
            gap = idle.lane[lane] + (form.largest[lane] - form.demand[k]) * rate.lane[lane]
            terms, jobs = -powers[k] / gap, form.jobs[lane]
            terms = terms if gap > 1e-200 else jobs
            queues[i].lane[lane] = form.shape[k] * form.demand[k] * rate.lane[lane] * terms
