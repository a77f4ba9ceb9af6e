"""Closed networks in NumPy, vectorised across models.

Demands have the shape (models, stations) and shapes h broadcast against them. The recursions work
in place on blocks of models that fit the cache, with the stations first.
"""

import functools

import numpy as np
from scipy.special import digamma

BLOCK_ELEMENTS = 2**15


def harmonic(k):
    return digamma(np.asarray(k) + 1.0) + np.euler_gamma


def reduce_stations(service_times, branches=1, width=None):
    """The demands, the shapes and the two coefficients of the refined equation."""
    width = branches if width is None else width
    mean, share = np.where(np.equal(width, 1), 1.0, harmonic(width)), np.divide(width, branches)
    strength = np.subtract(width, 1) / np.maximum(np.subtract(branches, 1), 1) * (mean - 1) / share
    spread = np.maximum(0, 1 - 1.5 / mean)
    a, b = strength * (0.25 + spread / 8), strength * 0.47 * spread
    return service_times * share, mean / share, a, b - a


def blocked(function):
    """Call `function(population, think_time, *arrays)` on blocks of (stations, models) arrays."""

    @functools.wraps(function)
    def run(population, think_time, demands, *others, **options):
        models, stations = demands.shape
        think_time = np.broadcast_to(think_time, models)
        size, parts = max(BLOCK_ELEMENTS // stations, 256), []
        for start in range(0, models, size):
            rows = slice(start, start + size)
            arrays = [
                np.ascontiguousarray(a[rows].T, float)
                if np.ndim(a) == 2
                else np.broadcast_to(a, stations)[:, None]
                for a in (demands, *others)
            ]
            parts.append(function(population, think_time[rows], *arrays, **options))
        return tuple(np.concatenate([f.T for f in field]) for field in zip(*parts, strict=True))

    return run


def varki_steps(population, think_time, demands, shapes):
    """Yield X and R for 1, 2, ... jobs. R is overwritten at each step."""
    residence, throughput = np.zeros_like(demands), 0.0
    for n in range(1, population + 1):
        residence *= throughput
        residence += shapes
        residence *= demands
        throughput = n / (think_time + residence.sum(axis=0))
        yield throughput, residence


def fields(throughput, residence, demands, full):
    if not full:
        return (throughput,)
    queues, busy = throughput * residence, throughput * demands
    return throughput, residence.sum(axis=0), residence, queues, busy


@blocked
def varki(population, think_time, demands, shapes, full=False):
    """The throughput, or with `full` every field of `mva`."""
    *_, (throughput, residence) = varki_steps(population, think_time, demands, shapes)
    return fields(throughput, residence, demands, full)


@blocked
def refined(population, think_time, demands, shapes, relief, relief_slope, full=False, cap=True):
    """As `varki`, for the refined equation, with or without its cap at 1 / max(D)."""
    queue, saving, divisor = (np.zeros_like(demands) for _ in range(3))
    throughput, half = 0.0, shapes / 2
    for n in range(1, population + 1):
        queue *= throughput
        np.multiply(queue, relief_slope / max(n - 1, 1), out=saving)
        saving += relief
        saving *= queue
        saving /= np.add(queue, half, out=divisor)
        queue += shapes
        queue -= saving
        queue *= demands  # now the residence times
        throughput = n / (think_time + queue.sum(axis=0))
    if cap:
        largest = demands.max(axis=0)
        capped = throughput * largest > 1
        queue *= np.where(capped, (population * largest - think_time) / queue.sum(axis=0), 1)
        throughput = np.minimum(throughput, 1 / largest)
    return fields(throughput, queue, demands, full)


@blocked
def multiserver(population, think_time, demands, servers):
    """The throughput with `servers` (one number per station), by mixing single-server networks."""
    servers, per_server = servers[:, 0], demands / servers
    steps = varki_steps(population, think_time, per_server, 1.0)
    rates = np.stack([np.zeros(demands.shape[1]), *(throughput for throughput, _ in steps)])
    window = sum(servers - 1)
    rates = np.pad(rates, ((max(window - population, 0), 0), (0, 0)))[-(window + 1) :]
    for demand, count in zip(demands, servers, strict=True):
        size = len(rates) - (count - 1)
        mixed, total, weight = rates[-size:].copy(), 1.0, np.ones_like(rates[-size:])
        for j in range(1, count):
            weight *= rates[count - j : count - j + size]
            weight *= demand * ((count - j) / (j * (count - j + 1)))
            total = total + weight
            mixed += weight * rates[count - j - 1 : count - j - 1 + size]
        rates = mixed / total
    return (rates[-1],)


def bound_families(n, z, demands, shapes):
    """Each family's bounds on X, and the geometric bounds on Q, for (stations, models) arrays."""
    largest, weighted = demands.max(axis=0), shapes * demands
    load, ratio, gaps = weighted.sum(axis=0), demands / largest, largest - demands
    powers = shapes * (demands > 0) * ratio ** max(n - 2, 0)
    moments = [powers.sum(axis=0), (powers * ratio).sum(axis=0), (powers * ratio**2).sum(axis=0)]
    heavy_before, heavy = largest * moments[1] / moments[0], largest * moments[2] / moments[1]
    balanced = load / (shapes * (demands > 0)).sum(axis=0)
    proportional = (weighted * demands).sum(axis=0) / load

    def asymptotic(n):
        return n / (z + load + largest * max(n - 1, 0)), np.minimum(1 / largest, n / (z + load))

    def by_slope(n, slow, fast):
        if n == 0:
            return 0 * load, 0 * load
        low, high = asymptotic(n - 1)
        upper = np.minimum(1 / largest, n / (z + load + fast * (n - 1 - z * high)))
        return n / (z + load + slow * (n - 1 - z * low)), upper

    def geometric(n):
        cycle, fast = z + load + largest * n, by_slope(n, largest, proportional)[1]
        for x, idle in (n / cycle, (z + load) / cycle), (fast, np.maximum(0, 1 - largest * fast)):
            yield x, idle, np.minimum(1, idle + gaps * x)

    with np.errstate(divide="ignore", invalid="ignore"):
        queues = [
            np.where(d > 0, -demands * x * np.expm1(n * np.log1p(-d)) / d, n) * shapes
            for x, _, d in geometric(n)
        ]
        excess = [
            (
                weighted * np.where(gaps > 0, (idle + gaps * x * (demands * x) ** (n - 1)) / d, 1)
            ).sum(0)
            - largest
            for x, idle, d in geometric(n - 1)
        ]
    previous, s = by_slope(n - 1, heavy_before, proportional), z + largest * n
    return {
        "aba": asymptotic(n),
        "bjb": by_slope(n, largest, balanced),
        "pb": by_slope(n, heavy, proportional),
        "gb": [
            n / (largest * n + e + z * np.maximum(0, 1 - largest * x))
            for e, x in zip(excess, previous, strict=True)
        ],
        "gsb": [
            2 * n / (s + e + np.sqrt((z - largest * n) ** 2 + e * (e + 2 * s) + extra))
            for e, extra in zip(excess, (4 * z * largest, 0), strict=True)
        ],
    }, queues


@blocked
def bounds(population, think_time, demands, shapes):
    """The intersection of the families: both ends of X, of R and of Q, for a product form."""
    families, (fewest, most) = bound_families(population, think_time, demands, shapes)
    lower = functools.reduce(np.maximum, (ends[0] for ends in families.values()))
    upper = functools.reduce(np.minimum, (ends[1] for ends in families.values()))
    most = np.minimum(most, population)
    spare = population - think_time * lower - fewest.sum(axis=0)
    owed = population - think_time * upper - most.sum(axis=0)
    response = population / upper - think_time, population / lower - think_time
    return (
        lower,
        upper,
        *response,
        np.maximum(fewest, owed + most),
        np.minimum(most, spare + fewest),
    )


def multiclass(population, think_time, demands, shapes, relief=0.0, relief_slope=0.0):
    """X and Q of one model with demands (classes, stations), point by point over the lattice."""
    factors, population = {}, np.asarray(population)
    for point in np.ndindex(*population + 1):
        residence = np.zeros_like(demands)
        for r in np.flatnonzero(point):
            residence[r] = demands[r] * factors[(*point[:r], point[r] - 1, *point[r + 1 :])]
        cycle = np.where(point, think_time + residence.sum(axis=1), 1)
        queues = (point / cycle)[:, None] * residence
        q = queues.sum(axis=0)
        saving = q / (q + shapes / 2) * (relief + relief_slope * q / max(sum(point), 1))
        factors[point] = shapes + q - saving
    return population / cycle, queues


def linearizer(population, think_time, demands, shapes):
    """X of one model with demands (classes, stations), by the Linearizer."""
    one = np.eye(len(demands))

    def converge(jobs, deltas):
        shares = demands / demands.sum(axis=1, keepdims=True)
        while True:
            seen = np.einsum("sr,sri->si", np.maximum(jobs - one, 0), shares + deltas)
            residence = demands * (shapes + seen)
            cycle = think_time + residence.sum(axis=1)
            previous, shares = shares, residence / cycle[:, None]
            if abs(shares - previous).max() < 1e-13:
                return shares, jobs / cycle

    deltas = np.zeros((len(demands), *demands.shape))
    for _ in range(3):
        full = converge(population, deltas)[0]
        deltas = np.array([converge(population - fewer, deltas)[0] - full for fewer in one])
    return converge(population, deltas)[1]
