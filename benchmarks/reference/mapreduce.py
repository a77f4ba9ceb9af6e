"""The MapReduce formulas in NumPy and SciPy, for exponential times and moderate sizes."""

import numpy as np
from scipy.special import gammaincc, gammaln


def erlang(servers, load):
    """Erlang's loss formula, as a Poisson probability over its distribution function."""
    mass = np.exp(servers * np.log(load) - load - gammaln(servers + 1))
    # Far into overload both underflow, and a few terms of the continued fraction are enough.
    with np.errstate(invalid="ignore", divide="ignore"):
        loss = np.atleast_1d(mass / gammaincc(servers + 1, load))
    if (far := np.atleast_1d((mass < 1e-250) & (load > servers))).any():
        count, offered = (np.broadcast_to(x, far.shape)[far] for x in (servers, load))
        inverse = 1.0
        for j in range(40, -1, -1):
            inverse = 1 + np.maximum(count - j, 0) / offered * inverse
        loss[far] = 1 / inverse
    return loss.reshape(np.shape(mass))


def geometric(ratio, count):
    """ratio**count, and the sum of the lower powers."""
    with np.errstate(over="ignore", invalid="ignore"):
        growth = np.expm1(count * np.log(ratio))
        return 1 + growth, np.where(ratio == 1, count, growth / (ratio - 1))


def blocking(load, servers, buffer):
    power, total = geometric(servers / load, buffer)
    with np.errstate(over="ignore", divide="ignore"):
        return 1 / (power / erlang(servers, load) + total)


def residual(x, mappers, map_time, reducers, reduce_time, buffer):
    load = mappers * reduce_time / (map_time + x * reduce_time / reducers)
    return blocking(load, reducers, buffer) - x


def bisect(upper, arguments):
    lower = np.maximum(residual(upper, *arguments) + upper, 0)
    while np.any(upper - lower > 1e-13 * upper):
        middle = 0.5 * (lower + upper)
        rises = residual(middle, *arguments) > 0
        lower, upper = np.where(rises, middle, lower), np.where(rises, upper, middle)
    return 0.5 * (lower + upper)


def find_root(upper, arguments):
    from scipy.optimize import elementwise

    bracket = (0.0, upper * (1 + 1e-9))
    return elementwise.find_root(residual, bracket, args=arguments, tolerances={"xrtol": 1e-13}).x


def effective_rate(arrival_rate, mappers, map_time, reducers, reduce_time, buffer, solve=bisect):
    """All arguments have one shape. Only the saturated systems need a root."""
    wait = reduce_time / reducers
    x = blocking(np.minimum(arrival_rate, mappers / map_time) * reduce_time, reducers, buffer)
    saturated = (arrival_rate * (map_time + wait * x) > mappers) & (x > 1e-290)
    arguments = tuple(a[saturated] for a in (mappers, map_time, reducers, reduce_time, buffer))
    x[saturated] = solve(x[saturated], arguments)
    return 1 / (map_time + wait * x)


def capacity(mappers, map_time, reducers, reduce_time, buffer):
    map_rate, reduce_rate = mappers / map_time, reducers / reduce_time
    swap = map_rate > reduce_rate
    slow, fast = np.where(swap, reducers, mappers), np.where(swap, mappers, reducers)
    least = np.minimum(map_rate, reduce_rate)
    ratio = least / np.maximum(map_rate, reduce_rate)
    slow_loss, fast_loss = erlang(slow, slow / ratio), erlang(fast, fast * ratio)
    power, total = geometric(ratio, buffer)
    flowing, held = 1 - fast_loss + fast_loss * total, fast_loss * power / slow_loss
    return least * (flowing + held * (1 - slow_loss) / ratio) / (flowing + held)


def random_systems(count, most=200, seed=0):
    """Stages whose total rates differ by up to a factor of 2, and arrivals around the slower."""
    rng = np.random.default_rng(seed)
    mappers, reducers = rng.integers(1, most + 1, (2, count)).astype(float)
    reduce_time = rng.uniform(0.5, 2, count)
    reduce_rate = reducers / reduce_time
    map_rate = reduce_rate * 2 ** rng.uniform(-1, 1, count)
    return {
        "arrival_rate": np.minimum(map_rate, reduce_rate) * rng.uniform(0.5, 1.5, count),
        "mappers": mappers,
        "map_time": mappers / map_rate,
        "reducers": reducers,
        "reduce_time": reduce_time,
        "buffer": rng.integers(0, 21, count).astype(float),
    }
