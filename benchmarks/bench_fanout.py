"""The open fork-join queue."""

import functools

import numpy as np
import pytest

from fjperf import fanout
from reference import fanout as reference


def mixed_points(count):
    rng = np.random.default_rng(0)
    branches = np.rint(1024 ** rng.random(count))
    width, service_time = np.ceil(branches * rng.random(count)), rng.uniform(0.5, 2, count)
    rate = rng.uniform(0.05, 0.95, count) * branches / (width * service_time)
    return {
        "arrival_rate": rate,
        "service_time": service_time,
        "branches": branches,
        "width": width,
    }


MILLION = mixed_points(10**6)
LEVELS = np.random.default_rng(1).uniform(0.5, 0.999, 10**6)


@pytest.mark.floors(numpy=4)
@pytest.mark.parametrize("function", ["response_time", "quantile", "bounds"])
def test_a_million_mixed_points(race, function):
    given = MILLION | ({"q": LEVELS} if function == "quantile" else {})
    race(
        fjperf=lambda: getattr(fanout, function)(**given),
        numpy=lambda: getattr(reference, function)(**given),
    )


@pytest.mark.floors(numpy=4)
def test_bounds_on_100_000_quantiles(race):
    given = mixed_points(10**5) | {"q": LEVELS[: 10**5]}
    race(fjperf=lambda: fanout.bounds(**given), numpy=lambda: reference.quantile_bounds(**given))


@pytest.mark.floors(numpy=None)
def test_p99_on_a_grid_of_load_and_width(race):
    rates = np.linspace(0.01, 0.9, 1000)[:, None]
    given = {
        "arrival_rate": rates,
        "service_time": 1.0,
        "branches": 500,
        "width": np.arange(1, 501),
    }
    race(
        fjperf=lambda: fanout.quantile(q=0.99, **given),
        numpy=lambda: reference.quantile(0.99, **given),
    )


@pytest.mark.floors(numpy=None)
def test_a_hundred_means(race):
    given = mixed_points(100)
    race(
        fjperf=lambda: fanout.response_time(**given),
        numpy=lambda: reference.response_time(**given),
    )


@functools.cache
def line_nelson_tantawi():
    from line_solver.lib.thirdparty.fj import fj_respt_nt

    return fj_respt_nt


@pytest.mark.floors(line=3)
def test_one_scalar_call(race):
    race(
        fjperf=lambda: fanout.response_time(arrival_rate=0.7, service_time=1.0, branches=16),
        line=lambda: line_nelson_tantawi()(16, 0.7, 1.0),
    )


@functools.cache
def compiled_recursion():
    import numba

    return numba.njit(reference.response_times)


@pytest.mark.floors(numba=2)
@pytest.mark.parametrize(
    ("width", "branches", "jobs"),
    [(16, 16, 10**6), (10, 100, 10**6), (3, 5, 10**6), (200, 200, 10**5)],
    ids=["16 of 16", "10 of 100", "3 of 5", "200 of 200"],
)
def test_simulate_with_p99(race, width, branches, jobs):
    rate = 0.5 * branches / width

    def ours():
        run = fanout.simulate(
            arrival_rate=rate, service_time=1.0, branches=branches, width=width, jobs=jobs, rng=0
        )
        return run.mean, run.quantile(0.99)

    def peer():
        rng = np.random.Generator(np.random.SFC64(0))
        times = compiled_recursion()(rate, branches, width, jobs, rng)
        return times.mean(), np.quantile(times, 0.99)

    race(fjperf=ours, numba=peer)
