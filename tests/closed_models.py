"""Closed networks for the tests: from reference cases, from Hypothesis, and solved in 60 digits."""

import mpmath
import numpy as np
from hypothesis import strategies as st

import fjperf as fj
from reference.closed import harmonic


def arguments_of(case):
    """The arguments of `closed.mva` for a case given as demands D and shapes h."""
    given = case["input"]
    branches, width = [], []
    for h in given["h"]:
        (matches,) = np.nonzero(np.isclose(harmonic(np.arange(1, 65)), h, rtol=1e-13))
        # A shape that is no harmonic number is that many plain queues: a fork of width 1.
        branches.append(matches[0] + 1 if matches.size else h)
        width.append(branches[-1] if matches.size else 1)
    times = np.multiply(given["D"], np.divide(branches, width))
    model = {"service_times": times, "population": given["N"], "think_time": given["Z"]}
    return model | {"branches": branches, "width": width, "servers": given.get("c", 1)}


def network_of(case):
    """The `Network` of a case given as stations."""
    given, stations = case["input"], {}
    for i, station in enumerate(given["stations"], 1):
        time, width = station["s"], station.get("k")
        if isinstance(time, list):
            stations[f"s{i}"] = fj.ForkJoin(fj.Unequal(time))
        elif station["K"] > 1:
            stations[f"s{i}"] = fj.ForkJoin(time, station["K"], width=width)
        else:
            stations[f"s{i}"] = fj.Queue(time, servers=station.get("c", 1))
    names, routing = ["think", *stations], None
    if "P" in given:
        rows = (dict(zip(names, row, strict=True)) for row in given["P"])
        routing = dict(zip(names, rows, strict=True))
    return fj.Network(stations, think_time=given["Z"], routing=routing)


@mpmath.workdps(60)
def convolution(times, population, think_time=0, branches=1, servers=1):
    """X and Q of Varki's product form, from its normalising constants. Exact without forks."""
    times, branches, servers = np.broadcast_arrays(times, branches, servers)
    jobs = range(population + 1)

    def weights(rate):
        terms = [mpmath.mpf(1)]
        for j in jobs[1:]:
            terms.append(terms[-1] * rate(j))
        return terms

    def station(time, k, c):
        time, h = mpmath.mpf(float(time)), mpmath.harmonic(int(k))
        return weights(lambda j: time * (j + h - 1) / j / min(j, int(c)))

    def total(factors):
        result = weights(lambda j: mpmath.mpf(think_time) / j)
        for factor in factors:
            result = [mpmath.fdot(result[: n + 1], factor[n::-1]) for n in jobs]
        return result

    factors = list(map(station, times, branches, servers))
    constants = total(factors)
    counted = ([j * w for j, w in enumerate(factor)] for factor in factors)
    queues = [total([*factors[:i], f, *factors[i + 1 :]])[-1] for i, f in enumerate(counted)]
    return float(constants[-2] / constants[-1]), [float(q / constants[-1]) for q in queues]


@st.composite
def models(draw, forks=True, servers=True, most_jobs=300):
    """Arguments of `closed.mva`, rich in ties, zero demands and extreme scales."""
    count = draw(st.integers(1, 6))

    def per_station(values):
        return np.array(draw(st.lists(values, min_size=count, max_size=count)))

    times = per_station(st.sampled_from([0, 1e-9, 0.5, 1 - 1e-15, 1, 1]) | st.floats(0.01, 1))
    population = draw(st.integers(0, 6) | st.integers(1, most_jobs))
    think = draw(st.sampled_from([0, population, 1e12]) | st.floats(0.01, 100))
    times[0] += not (think or times.any())
    branches = per_station(st.sampled_from([1, 1, 2, 3, 8, 64, 2000] if forks else [1]))
    counts = per_station(st.sampled_from([1, 1, 2, 5, 16] if servers else [1]))
    scale = draw(st.sampled_from([1, 1, 1e-9, 1e9, 1e-80, 1e80]))
    return {
        "service_times": times * scale,
        "population": population,
        "think_time": think * scale,
        "branches": branches,
        "width": np.minimum(branches, per_station(st.sampled_from([1, 2, 2000, 2000]))),
        "servers": np.where(branches > 1, 1, counts),
    }
