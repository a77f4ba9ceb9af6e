# The product form at any population N in constant time.
#
# G(N) is the coefficient of z^N in exp(Z z) prod (1 - D_i z)^(-h_i), and so a contour integral.
# Put z = z0 (1 + u) with z0 the saddle point, y_i = D_i z0 / (1 - D_i z0), and
# psi(x) = x - log1p(x). The integrand is then exp(f(u)), with
#
#     f(u) = (N + 1) psi(u) + sum of h_i psi(-y_i u).
#
# On the path of steepest descent, f(u) = -t^2 / 2, so the trapezoidal rule in t converges
# geometrically. With E the normalised integral and a_i = h_i z0 (1 + y_i)(1 + u)/(1 - y_i u),
#
#     X = z0 (1 + E[u]),   Q_i = D_i E[a_i],   dX/dD_i = z0 Cov(u, a_i),   dX/dZ = z0^2 Var(u).
#
# The first term of f is treated as one more station, with h = N + 1 and y = -1.

cdef enum:
    CONTOUR_NODES = 45

cdef double CONTOUR_STEP = 0.2


cdef struct Path:
    Py_ssize_t terms              # of f
    double* weight                # h
    double* rate                  # y
    double* modulus               # scratch: |1 - y u|^2, then its logarithm
    double* real
    double* angle                 # scratch: the imaginary part of 1 - y u, then its argument
    double* mean_a                # sums towards E[a] and E[u a]
    double* mean_ua
    double z0[WIDE]
    double u_real[WIDE]
    double u_imag[WIDE]
    double slope_real[WIDE]       # du/dt
    double slope_imag[WIDE]
    double moments[3][WIDE]       # sums towards E[1], E[u] and E[u^2]


cdef int integrate_contour(Network* network, Row* record, double stop, double back) except -1 nogil:
    """Record each lane at `back` jobs under its own population, or under `stop` if that is more."""
    cdef Path path
    cdef Py_ssize_t lane, node, terms = network.stations.count + 1
    cdef Py_ssize_t size = terms * lanes_of(record)
    cdef double* rows = reserve(network.tile, EXTRA_SLOT, 7 * terms)
    cdef Row last_real, last_imag
    cdef double jobs, real, imag
    path.terms, path.weight, path.rate, path.modulus = terms, rows, rows + size, rows + 2 * size
    path.real, path.angle = rows + 3 * size, rows + 4 * size
    path.mean_a, path.mean_ua = rows + 5 * size, rows + 6 * size
    memset(path.mean_a, 0, 2 * size * sizeof(double))
    memcpy(path.weight, network.stations.shape, (terms - 1) * sizeof(Row))
    for lane in range(lanes_of(record)):
        jobs = max(wanted(network.tile, lane, stop), stop) - back
        (<Row*> path.weight)[terms - 1].lane[lane] = jobs + 1
        (<Row*> path.rate)[terms - 1].lane[lane] = -1
        path.u_real[lane] = path.u_imag[lane] = 0
        path.moments[0][lane] = path.moments[1][lane] = path.moments[2][lane] = 0
    find_saddle(network, &path, record)
    for node in range(CONTOUR_NODES + 1):
        if node:
            follow_path(&path, node * CONTOUR_STEP, record)
        add_node(&path, node * CONTOUR_STEP, network.goal, record)
        # A two-step Adams-Bashforth guess at the next node.
        for lane in range(lanes_of(record)):
            real, imag = path.slope_real[lane], path.slope_imag[lane]
            if not node:
                last_real.lane[lane], last_imag.lane[lane] = real, imag
            path.u_real[lane] += CONTOUR_STEP * (1.5 * real - 0.5 * last_real.lane[lane])
            path.u_imag[lane] += CONTOUR_STEP * (1.5 * imag - 0.5 * last_imag.lane[lane])
            last_real.lane[lane], last_imag.lane[lane] = real, imag
        checkpoint(network.tile, 20 * size)
    record_contour(network, &path, record)
    return 0


cdef void find_saddle(Network* network, Path* path, Row* _) noexcept nogil:
    """Solve Z z0 + sum of h_i y_i = N + 1 for the largest y, in which the left side is concave."""
    cdef Py_ssize_t i, lane, moving = 1, count = network.stations.count
    cdef Row* demand = <Row*> network.stations.demand
    cdef Row* weight = <Row*> path.weight
    cdef Row largest, y, shortfall, slope
    cdef double floor, gap, share, inverse, think, step
    for lane in range(lanes_of(_)):
        # A floor that keeps y at most 1 when think time dominates, even with no demand at all.
        floor = 0.5 * network.stations.think[lane] / weight[count].lane[lane]
        largest.lane[lane] = max(network.stations.bottleneck[lane], floor)
        y.lane[lane] = 0
    for _iteration in range(200):  # y at least doubles until it is near, and is below 2**50
        for lane in range(lanes_of(_)):
            inverse = 1 / (1 + y.lane[lane])
            think = network.stations.think[lane] / largest.lane[lane]
            path.z0[lane] = y.lane[lane] * inverse / largest.lane[lane]
            shortfall.lane[lane] = weight[count].lane[lane] - think * y.lane[lane] * inverse
            slope.lane[lane] = think * inverse * inverse
        for i in range(count):
            for lane in range(lanes_of(_)):
                gap = largest.lane[lane] - demand[i].lane[lane]
                inverse = 1 / (largest.lane[lane] + gap * y.lane[lane])
                share = demand[i].lane[lane] * inverse
                (<Row*> path.rate)[i].lane[lane] = share * y.lane[lane]
                shortfall.lane[lane] -= weight[i].lane[lane] * share * y.lane[lane]
                slope.lane[lane] += weight[i].lane[lane] * share * (largest.lane[lane] * inverse)
        if not moving:
            break
        moving = 0
        for lane in range(lanes_of(_)):
            step = shortfall.lane[lane] / slope.lane[lane]
            y.lane[lane] += step
            gap = shortfall.lane[lane] / weight[count].lane[lane]
            moving += (step > 1e-9 * y.lane[lane]) & (gap > 1e-15)


cdef inline void sum_slopes(Path* path, Row* real, Row* imag) noexcept nogil:
    """f'(u) / u, the sum of h y^2 / (1 - y u)."""
    cdef Py_ssize_t i, lane
    cdef double y, a, b, factor
    for lane in range(lanes_of(real)):
        real.lane[lane] = imag.lane[lane] = 0
    for i in range(path.terms):
        for lane in range(lanes_of(real)):
            y = (<Row*> path.rate)[i].lane[lane]
            a, b = 1 - y * path.u_real[lane], y * path.u_imag[lane]
            factor = (<Row*> path.weight)[i].lane[lane] * y * y / (a * a + b * b)
            real.lane[lane] += factor * a
            imag.lane[lane] += factor * b


cdef inline void psi(
    double a, double b, double log_modulus, double angle, double* real, double* imag
) noexcept nogil:
    """psi(x), x = a + ib. Near 0, with s = x / (2 + x), it is x s - 2 s^3 (1/3 + s^2/5 + ...)."""
    cdef double inverse = 1 / ((2 + a) * (2 + a) + b * b)
    cdef double s_real = (a * (2 + a) + b * b) * inverse, s_imag = 2 * b * inverse
    cdef double q_real = s_real * s_real - s_imag * s_imag, q_imag = 2 * s_real * s_imag
    cdef double p_real = 0, p_imag = 0, c
    cdef bint small = a * a + b * b < 0.01
    cdef int k
    for k in range(6):
        c = p_real + 2.0 / (13 - 2 * k)
        p_real, p_imag = c * q_real - p_imag * q_imag, c * q_imag + p_imag * q_real
    p_real, p_imag = a - p_real, b - p_imag
    real[0] = p_real * s_real - p_imag * s_imag if small else a - 0.5 * log_modulus
    imag[0] = p_real * s_imag + p_imag * s_real if small else b - angle


cdef inline void sum_exponent(Path* path, Row* real, Row* imag) noexcept nogil:
    """f(u)."""
    cdef Py_ssize_t i, k, lane, lanes = lanes_of(real)
    cdef double* modulus = path.modulus
    cdef double* angle = path.angle
    cdef double a, b
    for i in range(path.terms):
        for lane in range(lanes):
            k = i * lanes + lane
            a, b = 1 - path.rate[k] * path.u_real[lane], -path.rate[k] * path.u_imag[lane]
            modulus[k], path.real[k], angle[k] = a * a + b * b, a, b
    logs(modulus, modulus, path.terms * lanes)
    arctan2s(angle, path.real, angle, path.terms * lanes)
    for i in range(path.terms):
        for lane in range(lanes):
            k = i * lanes + lane
            a, b = -path.rate[k] * path.u_real[lane], -path.rate[k] * path.u_imag[lane]
            psi(a, b, modulus[k], angle[k], &modulus[k], &angle[k])
    for lane in range(lanes):
        real.lane[lane] = imag.lane[lane] = 0
    for i in range(path.terms):
        for lane in range(lanes):
            real.lane[lane] += path.weight[i * lanes + lane] * modulus[i * lanes + lane]
            imag.lane[lane] += path.weight[i * lanes + lane] * angle[i * lanes + lane]


cdef void follow_path(Path* path, double t, Row* _) noexcept nogil:
    """Move u to f(u) = -t^2 / 2 by Newton's method."""
    cdef Row f_real, f_imag, s_real, s_imag
    cdef Py_ssize_t lane, moving
    cdef double a, b, inverse, step_real, step_imag, u_real, u_imag
    for _iteration in range(20):
        sum_exponent(path, &f_real, &f_imag)
        sum_slopes(path, &s_real, &s_imag)
        moving = 0
        for lane in range(lanes_of(_)):
            u_real, u_imag = path.u_real[lane], path.u_imag[lane]
            a = u_real * s_real.lane[lane] - u_imag * s_imag.lane[lane]
            b = u_real * s_imag.lane[lane] + u_imag * s_real.lane[lane]
            inverse = 1 / (a * a + b * b)
            f_real.lane[lane] += 0.5 * t * t
            step_real = (f_real.lane[lane] * a + f_imag.lane[lane] * b) * inverse
            step_imag = (f_imag.lane[lane] * a - f_real.lane[lane] * b) * inverse
            path.u_real[lane], path.u_imag[lane] = u_real - step_real, u_imag - step_imag
            # The error left is the square of the step, and counts by the node's weight.
            moving += fabs(step_real) + fabs(step_imag) > 1e-8 * exp(t * t / 5) * u_imag
        if not moving:
            break


cdef void add_node(Path* path, double t, Goal goal, Row* _) noexcept nogil:
    """Set du/dt = -t / f'(u), and add the node to the sums. The lower half mirrors the upper."""
    cdef Row s_real, s_imag, w_real, w_imag
    cdef Py_ssize_t i, k, lane
    cdef double a, b, c, d, inverse, weight = exp(-t * t / 2) if t else 0.5
    sum_slopes(path, &s_real, &s_imag)
    for lane in range(lanes_of(_)):
        c, d = path.u_real[lane], path.u_imag[lane]
        a = c * s_real.lane[lane] - d * s_imag.lane[lane]
        b = c * s_imag.lane[lane] + d * s_real.lane[lane]
        inverse = t / (a * a + b * b) if t else 0.0
        path.slope_real[lane] = -a * inverse
        path.slope_imag[lane] = b * inverse if t else 1 / sqrt(s_real.lane[lane])
        a, b = weight * path.slope_real[lane], weight * path.slope_imag[lane]
        path.moments[0][lane] += b
        path.moments[1][lane] += a * d + b * c
        path.moments[2][lane] += 2 * a * c * d + b * (c * c - d * d)
        w_real.lane[lane], w_imag.lane[lane] = a * (1 + c) - b * d, a * d + b * (1 + c)
    for i in range(path.terms - 1 if goal != THROUGHPUT else 0):
        for lane in range(lanes_of(_)):
            k = i * lanes_of(_) + lane
            a, b = 1 - path.rate[k] * path.u_real[lane], path.rate[k] * path.u_imag[lane]
            inverse = 1 / (a * a + b * b)
            c = (w_real.lane[lane] * a - w_imag.lane[lane] * b) * inverse
            d = (w_real.lane[lane] * b + w_imag.lane[lane] * a) * inverse
            path.mean_a[k] += d
            path.mean_ua[k] += c * path.u_imag[lane] + d * path.u_real[lane]


cdef void record_contour(Network* network, Path* path, Row* record) noexcept nogil:
    cdef Py_ssize_t i, k, lane, count = network.stations.count
    cdef double z0, total, mean_u, factor, covariance
    for lane in range(lanes_of(record)):
        z0, total = path.z0[lane], path.moments[0][lane]
        mean_u = path.moments[1][lane] / total
        record.lane[lane] = z0 * (1 + mean_u)
        for i in range(count if network.goal != THROUGHPUT else 0):
            k = i * lanes_of(record) + lane
            factor = path.weight[k] * z0 * (1 + path.rate[k]) / total
            record[1 + i].lane[lane] = factor * path.mean_a[k]
            if network.goal == GRADIENT:
                covariance = path.mean_ua[k] - mean_u * path.mean_a[k]
                record[count + 2 + i].lane[lane] = z0 * factor * covariance
            else:
                record[1 + i].lane[lane] *= network.stations.demand[k]
        if network.goal == GRADIENT:
            record[count + 1].lane[lane] = record.lane[lane]
            covariance = path.moments[2][lane] / total - mean_u * mean_u
            record[2 * count + 2].lane[lane] = z0 * z0 * covariance
