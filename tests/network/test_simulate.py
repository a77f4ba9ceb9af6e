import pickle
import signal
import threading
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fjperf import Delay, Estimate, ForkJoin, Queue, ShortRunWarning, Unequal
from fjperf._results import variables
from network_models import network, random_parts, random_station, seeds
from reference import network_simulation

FIELDS = "throughput", "response_time", "residence_time", "queue_length", "utilization"


def assert_consistent(run, truth):
    """Within three half-widths, or six standard errors, of an interval that is narrow."""
    for field in FIELDS:
        found, exact = getattr(run, field), getattr(truth, field)
        error = np.maximum(found.upper - found.value, found.value - found.lower)
        assert np.all(abs(found.value - exact) <= 3 * error + 1e-9 * exact), (field, found, exact)
    assert run.throughput.upper < 1.05 * run.throughput.lower


@pytest.mark.filterwarnings("ignore::fjperf.ShortRunWarning")
@given(seeds)
def test_agrees_with_the_exact_chain(rng):
    stations, others = random_parts(rng)
    model, population = network(*stations, **others), rng.integers(1, 5)
    run = model.simulate(population, cycles=200_000, rng=rng)
    assume(run.throughput.upper < 1.05 * run.throughput.lower)  # rare, long visits need more
    assert_consistent(run, model.exact(population))


@pytest.mark.parametrize(
    "fork",
    [
        ForkJoin(1, 1500),
        ForkJoin(1, 1500, width=600),
        ForkJoin(1, 1500, width=1000),
        ForkJoin(1, 700, width={1: 0.5, 3: 0.2, 700: 0.3}),
        ForkJoin(Unequal(np.linspace(0.1, 1, 600))),
    ],
)
def test_one_job_at_a_wide_fork(fork):
    model = network(fork)
    assert_consistent(model.simulate(1, cycles=10_000, rng=1), model.solve(1))


@pytest.mark.parametrize(
    ("model", "population"),
    [
        (network(ForkJoin(1, 300, width=1), think_time=1), 500),
        (network(Queue(100, servers=128), think_time=100), 200),
        (network(*(Queue(1 + i / 40) for i in range(40))), 10),
        (network(Queue(1), Queue(0.5), Delay(3)), 10**6),
        (network(Queue(1e-9, visits=1e9), Queue(0), Delay(1, visits=0), think_time=1), 3),
        (network(Queue(0), think_time=2), 4),
    ],
)
def test_agrees_with_the_product_form(model, population):
    truth = model.solve(population, method="varki")
    run = model.simulate(population, cycles=3_000_000 if population == 500 else 200_000, rng=2)
    assert_consistent(run, truth)


@pytest.mark.parametrize("scale", [1e-100, 1, 1e90])
@pytest.mark.parametrize("width", [None, 2])
def test_a_very_fast_station_is_measured_in_any_unit(scale, width):
    model = network(ForkJoin(scale, 3, width=width), ForkJoin(1e-18 * scale, 3), think_time=scale)
    assert_consistent(model.simulate(3, cycles=40_000, rng=3), model.exact(3))


@pytest.mark.parametrize(
    ("model", "population"),
    [
        (network(ForkJoin(1, 8), think_time=4), 6),
        (network(ForkJoin(Unequal([1, 0.5])), Queue(2, servers=3, visits=0.5)), 4),
        (network(ForkJoin(1, 5, width={1: 0.9, 4: 0.1}), Delay(1), think_time=1), 4),
    ],
)
def test_intervals_cover_the_exact_answer_95_times_in_100(model, population):
    exact, runs = model.exact(population), model.simulate([population] * 800, cycles=8000, rng=4)
    for field in FIELDS:
        found, truth = getattr(runs, field), getattr(exact, field)
        coverage = ((found.lower <= truth) & (truth <= found.upper)).mean(axis=0)
        assert np.all((truth == 0) | ((coverage >= 0.92) & (coverage <= 0.98))), (field, coverage)


def test_the_interval_of_a_constant_covers_it():
    jobs = network(ForkJoin(0.1, 3)).simulate([7] * 20, cycles=5000, rng=5).queue_length
    assert np.all((jobs.lower <= 7) & (jobs.upper >= 7) & (jobs.upper - jobs.lower < 1e-9))


RARE_LOOP = [[0, 1 - 1e-9, 1e-9], [1, 0, 0], [1e-9, 0, 1 - 1e-9]]


@pytest.mark.parametrize(
    ("model", "population", "cycles"),
    [
        (network(Queue(1), think_time=1), 2, 1),
        (network(Queue(1), Queue(1)), 2000, 50_000),
        (network(Queue(1), think_time=10**5), 10**4, 50_000),
        (network(ForkJoin(1, 16)), 1000, 50_000),
        (network(Queue(1), Queue(1e9, visits=1e-9)), 1, 50_000),
        (network(Queue(1), ForkJoin(1, 2), routing=RARE_LOOP), 1, 50_000),
        (network(ForkJoin(1, 10**6, width={1: 1 - 1e-6, 10**6: 1e-6})), 3, 50_000),
    ],
)
def test_a_short_run_says_so(model, population, cycles):
    with pytest.warns(ShortRunWarning, match="too short.*try cycles=") as caught:
        run = model.simulate(population, cycles=cycles, rng=6)
    assert caught[0].filename == __file__
    assert (run.throughput.lower, run.throughput.upper) == (0, np.inf)
    assert 0 < run.throughput.value < np.inf
    assert_array_equal(run.utilization.upper, 1)


def test_a_rare_light_station_spoils_only_its_own_interval():
    model = network(Queue(1), Queue(1, visits=1e-6), think_time=1)
    with pytest.warns(ShortRunWarning, match="station '2'"):
        run = model.simulate(3, cycles=50_000, rng=7)
    assert_consistent(run, model.exact(3))
    assert run.stations["1"].queue_length.upper < run.stations["2"].queue_length.upper == np.inf


def test_result_has_stations_prints_and_pickles():
    run = network(Queue(1), Delay(1)).simulate(2, cycles=5000, rng=8)
    station = run.stations["1"].utilization
    assert isinstance(station, Estimate)
    assert type(station.value) is type(run.throughput.value) is float
    assert station.lower < station.value == run.utilization.value[0] < station.upper
    assert run.stations["2"].utilization.upper == 0
    assert "queue_length_value" in repr(run)
    assert repr(pickle.loads(pickle.dumps(run))) == repr(run)


def test_arrays_seeds_and_workers():
    model = network(ForkJoin([1, 0.5, 0.5], [2, 3, 3], width=2), think_time=[1, 0, 0])
    population = [[0], [3]]
    run = model.simulate(population, cycles=20_000, rng=9)
    assert_allclose(run.queue_length.value, model.exact(population).queue_length, rtol=0.05)
    assert_array_equal(run.throughput.upper[0], 0)
    assert run.throughput.value[1, 1] != run.throughput.value[1, 2]
    again = model.simulate(population, cycles=20_000, rng=np.random.default_rng(9), workers=2)
    for first, second in zip(variables(run).values(), variables(again).values(), strict=True):
        assert_array_equal(first.values, second.values)
    assert model.simulate(np.zeros((0, 1)), cycles=1).utilization.value.shape == (0, 3, 1)


def test_too_many_points_are_refused_before_any_is_read():
    sweep = network(Queue(np.ones((10**6, 1))))
    for method in sweep.exact, lambda population: sweep.simulate(population, cycles=1000):
        with pytest.raises(ValueError, match="result for 1,000,000,000,000 points would take"):
            method(np.ones(10**6))


def test_undefined_points():
    model = network(ForkJoin(1, [2, 3], width=3))
    with pytest.raises(ValueError, match="width=3 exceeds branches=2"):
        model.simulate(2, cycles=5000)
    for variable in variables(model.simulate(2, cycles=5000, rng=0, undefined="nan")).values():
        assert_array_equal(np.isnan(variable.values).ravel(), [True, False])


@pytest.mark.parametrize(
    ("station", "population", "cycles", "message"),
    [
        (Queue(1), 2, 0, "cycles must be a whole number"),
        (Queue(1), 2, [10, 20], "cycles must be a single number"),
        (Queue(1), 10**8, 10, "population must be"),
        (Queue(0), 1, 10, "takes no time"),
        (ForkJoin(1, 10**8), 2, 10, "100,000,000 branches"),
        (ForkJoin(1, [2, 10**6]), 2, 10**9, r"at index \[1\].*sub-tasks"),
        (ForkJoin(1, 2, visits=1e15), 2, 1, "sub-tasks"),
    ],
)
def test_refusals(station, population, cycles, message):
    with pytest.raises(ValueError, match=message):
        network(station).simulate(population, cycles=cycles)


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_run(workers):
    timer = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        network(ForkJoin(1, 100)).simulate([3, 4, 5], cycles=10**10, workers=workers)


times = st.sampled_from([0, 5e-324, 1e-100, 1e-17, 1, np.float32(3), 1e12, 1e100])
visits = st.sampled_from([0, 1e-300, 1e-20, 0.5, 1, 1e15])


@given(
    seeds,
    st.lists(st.tuples(times, visits), min_size=1, max_size=3),
    times,
    st.sampled_from([0, 1, 3, 1000]),
    st.sampled_from([1, 511, 3000]),
)
def test_extreme_input_gives_an_answer_or_a_clear_error(rng, numbers, think, population, cycles):
    try:
        stations = [random_station(rng, time, 3, visits=v) for time, v in numbers]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ShortRunWarning)
            run = network(*stations, think_time=think).simulate(population, cycles=cycles, rng=rng)
    except ValueError as error:
        causes = "range from", "takes no time", "must be", "sub-tasks"
        assert any(cause in str(error) for cause in causes)
        return
    for found in (getattr(run, field) for field in FIELDS):
        assert np.all(np.isfinite(found.value) & (found.lower <= found.value))
        assert np.all(found.value <= found.upper)


@pytest.mark.parametrize("width", [3, 2])
def test_the_benchmarks_reference_simulates_the_same_network(width):
    devices, routing = np.array([4, 2, 3]), np.roll(np.eye(3), 1, axis=1)
    nodes = np.array([2, 1.5, 1]), devices, np.array([1, 1, 3]), np.array([1, 1, width])
    rng = np.random.default_rng(0)
    throughput, jobs = network_simulation.simulate(*nodes, routing.cumsum(axis=1), 4, 8000, rng)
    exact = network(Queue(1.5, servers=2), ForkJoin(1, 3, width=width), think_time=2).exact(4)
    assert_allclose([throughput, *jobs[1:]], [exact.throughput, *exact.queue_length], rtol=0.05)
