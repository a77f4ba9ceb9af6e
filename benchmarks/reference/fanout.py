"""The fan-out formulas in NumPy, and the simulator's recursion as a loop for Numba."""

import numpy as np
from scipy import special


def _load(arrival_rate, service_time, branches, width):
    load = arrival_rate * service_time * width / branches
    return load, 1 - load, special.digamma(width + 1) + np.euler_gamma


def _removed_share(harmonic, load, slack, c):
    t = np.sqrt(1.5 / harmonic)
    fitted = 3.65 * load - 4.82 + slack * (2.58 * c - 2.52 * t * load)
    y = (1 - t) * (2 * load + c * slack * (2 + slack) / 3 + t * fitted)
    y += t * (4 + 1.05 * t * (1 - c) * load**2)
    return c * load / y


def response_time(arrival_rate, service_time, branches, width):
    load, slack, harmonic = _load(arrival_rate, service_time, branches, width)
    c = (width - 1) / np.maximum(branches - 1, 1)
    share = _removed_share(harmonic, load, slack, c)
    return (harmonic - (harmonic - 1) * share) * service_time / slack


def _independent(q, width):
    return -np.log(-np.expm1(np.log(q) / width))


def quantile(q, arrival_rate, service_time, branches, width):
    load, slack, harmonic = _load(arrival_rate, service_time, branches, width)
    c = (width - 1) / np.maximum(branches - 1, 1)
    u = _independent(q, width)
    z = u - harmonic
    decay = np.exp(c * (0.54 + 1.22 * z) / harmonic - (0.37 + 1.36 * z) / np.sqrt(harmonic))
    share = _removed_share(harmonic, load, slack, c)
    return (u - (u + np.log1p(-q)) * share * decay) * service_time / slack


def bounds(arrival_rate, service_time, branches, width):
    _, slack, harmonic = _load(arrival_rate, service_time, branches, width)
    series = special.digamma(width + slack) - special.digamma(slack)
    return series * service_time, harmonic * service_time / slack


def quantile_bounds(q, arrival_rate, service_time, branches, width):
    slack = 1 - arrival_rate * service_time * width / branches
    series = -np.log(special.betaincinv(slack, width, 1 - q))
    return series * service_time, _independent(q, width) * service_time / slack


def response_times(arrival_rate, branches, width, jobs, rng):
    """Of each job, for exponential service of mean 1."""
    idle, times = np.zeros(branches), np.empty(jobs)
    clock, gap = 0.0, 1 / arrival_rate
    for job in range(jobs):
        clock += gap * rng.standard_exponential()
        last = 0.0
        for i in range(width):
            if width < branches:
                j = i + int(rng.random() * (branches - i))
                idle[i], idle[j] = idle[j], idle[i]
            idle[i] = max(idle[i], clock) + rng.standard_exponential()
            last = max(last, idle[i])
        times[job] = last - clock
    return times
