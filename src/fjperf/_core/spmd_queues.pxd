"""Cycle times of J jobs that circulate through a delay Z and one or two queues, for rows of models.

These are the values of exact mean value analysis. Summing the product form instead needs no
division in the loop, and can stop after about sqrt(J) terms rather than J.
"""

from fjperf._core.driver cimport checkpoint
from fjperf._core.erlang cimport any_nonzero
from fjperf._core.harmonic cimport harmonic_numbers
from fjperf._core.tile cimport WIDE, Tile


cdef enum:
    STEPS_PER_TEST = 8


cdef inline int two_queue_cycles(
    Tile* tile, const double* jobs, const double* delay, const double* first, const double* second,
    double* cycles, Py_ssize_t size,
) except -1 nogil:
    """The cycle time with queues of demands `first` and `second`. A lane with no jobs is skipped.

    Let x be the larger demand and y the smaller. Of the states with j jobs at the queues, those
    in which x is idle weigh i_j and the rest b_j, where i_0 = 1, b_0 = 0 and
    i_(j+1) = i_j (J - j) y / Z, b_(j+1) = (i_j + b_j) (J - j) x / Z. By the utilization law the
    cycle time is J x (1 + sum(i) / sum(b)), and that quotient only falls as terms are added.
    """
    cdef double left[WIDE]
    cdef double larger[WIDE]
    cdef double high[WIDE]
    cdef double low[WIDE]
    cdef double idles[WIDE]
    cdef double busys[WIDE]
    cdef double idle_sums[WIDE]
    cdef double busy_sums[WIDE]
    cdef double idle, busy, idle_sum, busy_sum, scale, count, ratio
    cdef bint going = any_nonzero(first, size) or any_nonzero(second, size)
    cdef Py_ssize_t lane
    cdef int j
    if not going:
        for lane in range(size):
            cycles[lane] = delay[lane]
        return 0
    # The floors change no result, and keep eight steps within the range of a double.
    for lane in range(size):
        larger[lane] = max(max(first[lane], second[lane]), max(1e-28 * delay[lane], 1e-200))
        scale = 1 / max(delay[lane], 1e-18 * larger[lane])
        high[lane], ratio = larger[lane] * scale, min(first[lane], second[lane]) * scale
        low[lane] = ratio if ratio > 1e-18 * high[lane] else 0.0
        left[lane], idles[lane], busys[lane] = jobs[lane], 1, 0
        idle_sums[lane], busy_sums[lane] = 1, 0
    while going:
        for lane in range(size):
            idle, busy = idles[lane], busys[lane]
            idle_sum, busy_sum = idle_sums[lane], busy_sums[lane]
            for j in range(STEPS_PER_TEST):
                count = left[lane] - j
                ratio = count * high[lane]
                busy = busy * ratio + idle * ratio
                idle *= count * low[lane]
                idle_sum += idle
                busy_sum += busy
            left[lane] = max(left[lane] - <double> STEPS_PER_TEST, 0.0)
            ratio = left[lane] * high[lane]
            # A lane ends when its sums have converged, or when x is as good as never idle.
            busy = busy if (idle + busy) * ratio > 1e-17 * (1 - ratio) * busy_sum else 0.0
            busy = busy if idle_sum > 1e-17 * busy_sum else 0.0
            idle = idle if idle > 1e-40 * busy else 0.0
            scale = 1 / (busy_sum if busy > 0 else 1.0)
            idles[lane], busys[lane] = idle * scale if busy > 0 else 0.0, busy * scale
            idle_sums[lane], busy_sums[lane] = idle_sum * scale, busy_sum * scale
        going = any_nonzero(busys, size)
        checkpoint(tile, 10 + 2 * size)
    for lane in range(size):
        scale = jobs[lane] * larger[lane] * (1 + idle_sums[lane] / busy_sums[lane])
        larger[lane] = scale if first[lane] + second[lane] > 0 else delay[lane]
    for lane in range(size):
        cycles[lane] = larger[lane]
    return 0


cdef inline int draining_times(
    Tile* tile, const double* jobs, const double* delay, const double* demand,
    double* times, Py_ssize_t size,
) except -1 nogil:
    """The sum of C_i / i for i up to J, where C_i is the cycle time of i jobs with one queue.

    With demand D, C_i / i = D (1 + 1 / S_i), where S_0 = 0 and S_i = (1 + S_(i-1)) i D / Z.
    """
    cdef double last[WIDE]
    cdef double load[WIDE]
    cdef double tails[WIDE]
    cdef double sums[WIDE]
    cdef double harmonic[WIDE]
    cdef double tail, odd, total, ratio, count, done = 0
    cdef Py_ssize_t lane
    cdef int j
    for lane in range(size):
        count = jobs[lane]
        last[lane] = count if count * demand[lane] > max(1e-18 * delay[lane], 1e-200) else 0.0
        ratio = demand[lane] / max(delay[lane], 1e-18 * demand[lane])
        load[lane] = ratio if last[lane] > 0 else 0.0
        tails[lane], sums[lane], times[lane] = 0, 0, max(count, 1.0)
    harmonic_numbers(times, harmonic, size)
    while any_nonzero(last, size):
        for lane in range(size):
            tail, total = tails[lane], 0
            # Division is the cost, so two terms share one.
            for j in range(STEPS_PER_TEST // 2):
                count = done + (2 * j + 1)
                ratio = count * load[lane]
                odd = tail * ratio + ratio
                ratio = (count + 1) * load[lane]
                tail = odd * ratio + ratio
                ratio = (tail + (odd if count < last[lane] else 0.0)) / (odd * tail)
                total += ratio if count <= last[lane] else 0.0
            count = last[lane] if tail < 1e17 else 0.0
            last[lane] = count if count > done + <double> STEPS_PER_TEST else 0.0
            tails[lane] = tail if last[lane] > 0 else 0.0
            sums[lane] += total
        done += <double> STEPS_PER_TEST
        checkpoint(tile, 10 + 2 * size)
    for lane in range(size):
        times[lane] = (
            demand[lane] * (jobs[lane] + sums[lane]) if load[lane] > 0
            else delay[lane] * harmonic[lane]
        )
    return 0
