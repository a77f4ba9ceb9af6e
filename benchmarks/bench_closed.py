"""Closed networks beside NumPy, Numba and LINE."""

import functools
import subprocess
import sys

import numpy as np
import pytest

import fjperf as fj
from reference import closed as reference

JOBS, THINK = 100, 5.0


def batch(models=32_768, stations=8):
    """Service times, and branches: every station a fork-join station of its own size."""
    rng = np.random.default_rng(0)
    return rng.uniform(0.05, 1, (models, stations)), rng.integers(2, 33, stations)


def numpy_varki(times, branches, jobs=JOBS, **options):
    return reference.varki(jobs, THINK, times, reference.harmonic(branches), **options)


def numpy_refined(times, branches, jobs=JOBS, **options):
    return reference.refined(jobs, THINK, *reference.reduce_stations(times, branches), **options)


NUMPY = {"varki": numpy_varki, "refined": numpy_refined}


def call(function, times, branches, jobs=JOBS, **options):
    return functools.partial(function, times, jobs, think_time=THINK, branches=branches, **options)


@functools.cache
def numba_varki():
    import numba

    @numba.njit(fastmath=True, error_model="numpy")
    def solve(times, shapes, jobs, think):
        models, stations = times.shape
        lanes = 64
        result, cycle, rate = np.empty(models), np.empty(lanes), np.empty(lanes)
        demand, residence = np.empty((stations, lanes)), np.empty((stations, lanes))
        for start in range(0, models, lanes):
            for i in range(stations):
                for lane in range(lanes):
                    demand[i, lane], residence[i, lane] = times[start + lane, i], 0
            rate[:] = 0
            for n in range(1, jobs + 1):
                cycle[:] = think
                for i in range(stations):
                    shape, d, r = shapes[i], demand[i], residence[i]
                    for lane in range(len(d)):
                        r[lane] = d[lane] * (shape + rate[lane] * r[lane])
                        cycle[lane] += r[lane]
                for lane in range(lanes):
                    rate[lane] = n / cycle[lane]
            result[start : start + lanes] = rate
        return result

    return solve


def line():
    from line_solver.api import pfqn

    return pfqn


@pytest.mark.floors(numpy=10, numba=2.5)
def test_throughput_varki(race):
    times, branches = batch()
    race(
        fjperf=call(fj.closed.throughput, times, branches, method="varki"),
        numpy=lambda: numpy_varki(times, branches),
        numba=lambda: numba_varki()(times, reference.harmonic(branches), JOBS, THINK),
    )


@pytest.mark.floors(numpy=10)
def test_throughput_refined(race):
    model = batch()
    race(fjperf=call(fj.closed.throughput, *model), numpy=lambda: numpy_refined(*model))


@pytest.mark.floors(numpy=6)
@pytest.mark.parametrize("method", NUMPY)
def test_mva(race, method):
    model = batch()
    race(
        fjperf=call(fj.closed.mva, *model, method=method),
        numpy=lambda: NUMPY[method](*model, full=True),
    )


SHAPES = {
    "2 stations, 5 jobs": lambda: (*batch(100_003, 2), 5),
    "300 stations, 5 jobs": lambda: (*batch(2_001, 300), 5),
    "300 stations, 100 jobs": lambda: (*batch(1_001, 300), 100),
    "2 stations, 10,000 jobs": lambda: (*batch(1_001, 2), 10_000),
    "37 models": lambda: (*batch(37, 13), 100),
    "float32": lambda: (batch()[0].astype(np.float32), batch()[1], 100),
    "strided": lambda: (batch(16_384, 16)[0][::-1, ::2], batch()[1], 100),
    "swept branches": lambda: (
        np.broadcast_to(batch(1)[0], (16_384, 8)),
        np.random.default_rng(1).integers(1, 65, (16_384, 8)),
        100,
    ),
}


@pytest.mark.floors(numpy=4)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("method", NUMPY)
def test_throughput(race, method, shape):
    model = SHAPES[shape]()
    race(
        fjperf=call(fj.closed.throughput, *model, method=method),
        numpy=lambda: NUMPY[method](*model),
    )


@pytest.mark.floors(LINE=60)
@pytest.mark.parametrize("function", ["mva", "throughput"])
def test_one_model(race, function):
    times, ours = batch(1)[0][0], getattr(fj.closed, function)
    peer = functools.cache(lambda: line().pfqn_mva_single_class)
    race(
        fjperf=lambda: ours(times, JOBS, think_time=THINK), LINE=lambda: peer()(JOBS, times, THINK)
    )


@pytest.mark.floors(LINE=None)
def test_one_model_with_forks(race):
    (times,), branches = batch(1)
    peer = functools.cache(lambda: line().pfqn_mva_single_class)
    race(fjperf=call(fj.closed.mva, times, branches), LINE=lambda: peer()(JOBS, times, THINK))


@pytest.mark.floors(its_last_point=1 / 3)
@pytest.mark.parametrize("method", NUMPY)
def test_throughput_curve_to_10000_jobs(race, method):
    (times,), branches = batch(1)
    race(
        fjperf=call(fj.closed.throughput, times, branches, np.arange(1, 10_001), method=method),
        its_last_point=call(fj.closed.throughput, times, branches, 10_000, method=method),
    )


@pytest.mark.floors(its_last_point=1 / 3)
@pytest.mark.parametrize("method", NUMPY)
def test_mva_curve_to_10000_jobs(race, method):
    (times,), branches = batch(1)
    race(
        fjperf=call(fj.closed.mva, times, branches, np.arange(1, 10_001), method=method),
        its_last_point=call(fj.closed.mva, times, branches, 10_000, method=method),
    )


@pytest.mark.floors(one_worker=1.7)
@pytest.mark.parametrize("method", NUMPY)
def test_two_workers(race, method):
    run = call(fj.closed.throughput, *batch(2**20), method=method)
    race(fjperf=lambda: run(workers=2), one_worker=run)


@pytest.mark.floors(numpy=1 / 1.5)
def test_import(race):
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    race(fjperf=python("import fjperf; fjperf.Network"), numpy=python("import numpy"))


@pytest.mark.floors(numpy=5)
def test_bounds(race):
    times, _ = batch()
    race(
        fjperf=call(fj.closed.bounds, times, 1),
        numpy=lambda: reference.bounds(JOBS, THINK, times, 1.0),
    )


@pytest.mark.floors(LINE=20)
def test_bounds_of_one_model(race):
    times, peer = batch(1)[0][0], functools.cache(line)
    race(
        fjperf=call(fj.closed.bounds, times, 1),
        LINE=lambda: (
            peer().pfqn_xzgsblow(times, JOBS, THINK),
            peer().pfqn_xzgsbup(times, JOBS, THINK),
        ),
    )


def race_gradient(race, method):
    model = batch()
    race(
        fjperf=call(fj.closed.gradient, *model, method=method),
        mva=call(fj.closed.mva, *model, method=method),
    )


@pytest.mark.floors(mva=1 / 2)
def test_gradient_varki(race):
    race_gradient(race, "varki")


@pytest.mark.floors(mva=1 / 4)
def test_gradient_refined(race):
    race_gradient(race, "refined")


@pytest.mark.floors(**{"20000_steps": 1})
@pytest.mark.parametrize("models", ["one model", "batch"])
@pytest.mark.parametrize("kind", ["near tie", "knee"])
def test_billion_jobs(race, kind, models):
    times, branches = batch(1 if models == "one model" else 1024)
    times[:, :2] = 1.0, 1 - 1e-9
    think = 1e9 if kind == "knee" else THINK
    run = functools.partial(fj.closed.throughput, times, branches=branches, method="varki")

    def steps():  # in two calls, since one would take the constant-time path
        return run(10_000, think_time=think), run(10_000, think_time=think)

    race(**{"fjperf": lambda: run(10**9, think_time=think), "20000_steps": steps})


@pytest.mark.floors(LINE=2000)
def test_multiclass(race):
    demands, jobs, think = batch(3)[0], np.full(3, 30), np.ones(3)
    race(
        fjperf=lambda: fj.closed.multiclass(demands, jobs, think_time=think, discipline="ps"),
        LINE=lambda: line().pfqn_mva(demands.T, jobs, think),
    )


@pytest.mark.floors(numpy=8)
def test_multiserver(race):
    times, servers = batch()[0], np.array([1, 16, 1, 4, 1, 1, 8, 1])
    race(
        fjperf=call(fj.closed.throughput, times, 1, servers=servers),
        numpy=lambda: reference.multiserver(JOBS, THINK, times, servers),
    )
