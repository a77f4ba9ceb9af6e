import pickle
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fjperf import Delay, ForkJoin, Queue, Unequal
from fjperf._network import balance, chain
from fjperf._results import variables
from network_models import brute_force, network, random_parts, random_station, seeds
from reference_cases import cases

ONE_CLASS = [case for case in cases("closed", "ctmc") if np.ndim(case["input"]["N"]) == 0]


def assert_same(first, second, rtol=1e-10):
    for name, variable in variables(second).items():
        assert_allclose(getattr(first, name), variable.values, rtol=rtol, err_msg=name)


def solved_by(solver, model, population):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(balance, "_FIXED_COST", {"elimination": np.inf, "iteration": -np.inf}[solver])
        patch.setattr(balance, "_MOST_COST", 0)
        return model.exact(population)


@pytest.mark.parametrize("solver", ["elimination", "iteration"])
@pytest.mark.parametrize("case", ONE_CLASS)
def test_reference_chains(case, solver):
    given, expected = case["input"], case["expected"]
    stations = [
        Queue(s["s"], servers=s["c"])
        if "c" in s
        else ForkJoin(Unequal(s["s"]) if np.ndim(s["s"]) else s["s"], s["K"], width=s.get("k"))
        for s in given["stations"]
    ]
    model = network(*stations, think_time=given["Z"], routing=given.get("P"))
    exact = solved_by(solver, model, given["N"])
    assert_allclose(exact.throughput, expected["X"], rtol=case["rtol"])
    assert_allclose(exact.queue_length, expected["Q"], rtol=case["rtol"])
    slowest_over_mean = [np.max(s["s"]) / np.mean(s["s"]) for s in given["stations"]]
    assert_allclose(exact.utilization / slowest_over_mean, expected["U"], rtol=case["rtol"])


@given(seeds)
def test_matches_a_chain_that_names_every_job_and_device(rng):
    count = rng.integers(1, 3)
    stations = [random_station(rng, rng.uniform(0.2, 1), 5 - count) for _ in range(count)]
    population = 2 if any(getattr(s, "branches", 1) > 3 for s in stations) else 3
    routing = rng.dirichlet(np.ones(count + 1), count + 1)
    throughput, jobs = brute_force(stations, population, 1.5, routing)
    exact = network(*stations, think_time=1.5, routing=routing).exact(population)
    assert_allclose(exact.throughput, throughput, rtol=1e-9)
    assert_allclose(exact.queue_length, jobs, rtol=1e-9)


def test_visits_repeat_or_skip_stations_in_order():
    by_visits = network(ForkJoin(0.2, 3, visits=4), ForkJoin(2, 2, visits=0.25), think_time=1)
    routing = [[0, 1, 0], [3 / 16, 3 / 4, 1 / 16], [1, 0, 0]]
    routed = network(ForkJoin(0.2, 3), ForkJoin(2, 2), think_time=1, routing=routing)
    assert_same(by_visits.exact(4), routed.exact(4))


@pytest.mark.parametrize("population", [0, 1, 7, 40])
@pytest.mark.parametrize("think_time", [0, 5])
def test_is_mean_value_analysis_without_forks(population, think_time):
    stations = Queue(0.1, visits=9), Queue(3, servers=3), Delay(2, visits=0.5), Queue(0)
    model = network(*stations, think_time=think_time)
    assert_same(model.exact(population), model.solve(population))


@given(seeds)
def test_one_job_never_queues(rng):
    stations, others = random_parts(rng, 5, 7)
    model = network(*stations, **others)
    assert_same(model.exact(1), model.solve(1))


@pytest.mark.parametrize("population", [1, 2, 50, 100_000])
def test_lone_two_way_fork(population):
    exact = network(ForkJoin(2.0, 2)).exact(population)
    assert_allclose(exact.response_time, 2 * population + 1, rtol=1e-12)


@pytest.mark.parametrize(("branches", "population"), [(3, 40), (10**9, 12)])
def test_width_one_is_a_set_of_plain_queues(branches, population):
    model = network(ForkJoin(1.0, branches, width=1), think_time=2)
    assert_same(model.exact(population), model.solve(population, method="varki"))


@pytest.mark.parametrize("width", [2, 3, {1: 0.5, 4: 0.5}, 1])
def test_no_think_time_is_the_limit_of_a_short_one(width):
    lone = network(ForkJoin(1.0, 4, width=width)).exact(4)
    assert_same(lone, network(ForkJoin(1.0, 4, width=width), think_time=1e-13).exact(4))


def test_stations_that_take_no_time_or_get_no_visits_change_nothing():
    plain = network(ForkJoin(Unequal([1, 0.5])), think_time=1).exact(5)
    idle = ForkJoin(0, 10**9, visits=1e15), Delay(0), ForkJoin(1, 500, visits=0)
    padded = network(*idle, ForkJoin(Unequal([0.5, 0, 1])), ForkJoin(Unequal([0, 0])), think_time=1)
    exact = padded.exact(5)
    assert_allclose(exact.throughput, plain.throughput, rtol=1e-12)
    assert_allclose(exact.queue_length, [0, 0, 0, *plain.queue_length, 0], rtol=1e-12)
    assert_allclose(network(Queue(0), think_time=2).exact(10**15).throughput, 5e14, rtol=1e-15)
    assert network(Queue(2, servers=3)).exact(10**15).throughput == 1.5


def test_many_stations():
    model = network(*(Queue(1 + i / 100) for i in range(100)), think_time=3)
    assert_same(model.exact(2), model.solve(2))


@pytest.mark.parametrize("ratio", [1e4, 1e9, 1e18])
@pytest.mark.parametrize("kind", range(5))
def test_stiff_rates_keep_their_relative_accuracy(kind, ratio):
    stations, population = [
        ([ForkJoin(1, 4), Queue(ratio, visits=1 / ratio)], 8),
        ([ForkJoin(ratio**-0.8, 3, visits=ratio**0.8), ForkJoin(1, 2)], 8),
        ([ForkJoin(Unequal([1, 0.9, 1 / ratio]))], 11),
        ([ForkJoin(1, 3), ForkJoin(1 / ratio, 2, visits=1 / ratio)], 8),
        ([ForkJoin(1, 2), Delay(ratio), Queue(1 / ratio)], 12),
    ][kind]
    model = network(*stations, think_time=1)
    assert_same(*(solved_by(how, model, population) for how in ("iteration", "elimination")))


def test_an_iteration_that_starts_far_off_settles():
    model = network(
        ForkJoin(Unequal([0.5167640612308416, 3.917e-07, 8.794e-14])),
        ForkJoin(1.0076e-09, 2),
        think_time=100,
    )
    assert_same(*(solved_by(how, model, 5) for how in ("iteration", "elimination")))


def test_elimination_takes_over_if_iterating_fails(monkeypatch):
    monkeypatch.setattr(balance, "_FIXED_COST", -np.inf)
    monkeypatch.setattr(balance, "_MOST_CYCLES", 2)
    assert_allclose(network(ForkJoin(1, 3)).exact(2).throughput, 0.7125, rtol=1e-13)
    exact = network(ForkJoin(1, 8), think_time=4).exact(6)
    assert_allclose(exact.throughput, 0.6597200425654275, rtol=1e-12)


@pytest.mark.parametrize("think_time", [1e-3, 150, 1e4])
def test_long_chains_whose_tails_underflow(think_time):
    model = network(ForkJoin(1, 2), think_time=think_time)
    assert_same(*(solved_by(how, model, 150) for how in ("iteration", "elimination")))


@pytest.mark.parametrize("scale", [1e-110, 1e99])
def test_unit_of_time_does_not_matter(scale):
    exact = network(ForkJoin(scale, 8), think_time=4 * scale).exact(6)
    assert_allclose(exact.throughput * scale, 0.6597200425654275, rtol=1e-10)


def test_equal_branches_are_lumped():
    model = network(ForkJoin(1, 5), Queue(1), think_time=1)._points(6, "raise").model(0)
    assert chain.build_chain(model).rates.shape[0] == comb(6 + 6, 6)


def test_raises_rather_than_return_an_unconverged_answer(monkeypatch):
    model = network(ForkJoin(1, 8), think_time=4)
    monkeypatch.setattr(balance, "_MOST_CYCLES", 2)
    with pytest.raises(ArithmeticError, match="still changed"):
        solved_by("iteration", model, 6)
    monkeypatch.setattr(balance, "_TOLERANCE", 1.0)
    with pytest.raises(ArithmeticError, match="not accurate"):
        solved_by("iteration", model, 6)


@pytest.mark.parametrize(
    ("stations", "population", "message"),
    [
        ([ForkJoin(1, 8)], 20, r"at least 3.11e\+06 states.*use simulate"),
        ([ForkJoin(1, 10**9)], 10**15, "states.*use simulate"),
        ([ForkJoin(1, 8, width=4)], 6, "too many states.*use simulate"),
        ([ForkJoin(1, 2000, width=1000)], 2, "too many states"),
        ([ForkJoin(1, 3, width=2)], 500, "too many states"),
        ([ForkJoin(1, 1000, width=1)], 10**5, "too many states"),
        ([ForkJoin(Unequal(range(1, 41)))], 1, "too many states"),
        ([ForkJoin(Unequal([1, 2, 3]))] * 2, 17, r"has [\d,]+ states"),
        ([Queue(1)] * 8, 100, "use solve, which is exact"),
        ([Queue(1)] * 2001, 1, "2,001 stations"),
        ([Queue(1, visits=0.5)] * 600, 2, "transitions"),
        ([Queue(1e-60)], 2, "times range from 1e-60 to 1"),
        ([ForkJoin(1, 8)], [1, 2, 100], r"at index \[2\]: the Markov chain"),
        ([Queue(1)], 1.5, "population must be a whole number"),
        ([Queue([1, 2])], [1, 2, 3], "shape"),
    ],
)
def test_refusals(stations, population, message):
    with pytest.raises(ValueError, match=message):
        network(*stations, think_time=1).exact(population)


def test_arrays_are_solved_point_by_point():
    def model(time, branches, chance, think_time):
        stations = (
            ForkJoin(1, branches, width={1: chance, 2: 1 - chance}),
            ForkJoin(Unequal([time, 1])),
        )
        routing = [[0, 1, 0], [chance, 0, 1 - chance], [1, 0, 0]]
        return network(*stations, think_time=think_time, routing=routing)

    columns = np.array([0, 1, 2.0]), np.array([2, 3, 4]), np.array([0, 0.3, 1]), np.array([1, 0, 2])
    grid = model(*columns).exact([[0], [3]])
    assert_same(model(*columns).exact([[0], [3]], workers=2), grid, rtol=0)
    for k, point in enumerate(zip(*columns, strict=True)):
        one = model(*point).exact(3)
        assert type(one.throughput) is float
        assert_allclose(grid.stations["2"].queue_length[1, k], one.stations["2"].queue_length)
        assert_allclose(grid.throughput[:, k], [0, one.throughput])
    assert model(*columns).exact(np.zeros((0, 1))).queue_length.shape == (0, 3, 2)
    assert repr(pickle.loads(pickle.dumps(grid))) == repr(grid)


def test_undefined_points():
    model = network(ForkJoin(1, [2, 3], width=3))
    with pytest.raises(ValueError, match="width=3 exceeds branches=2"):
        model.exact(2)
    exact = model.exact(2, undefined="nan")
    assert_allclose(exact.throughput, [np.nan, 0.7125])
    for variable in variables(exact).values():
        assert_array_equal(np.isnan(variable.values).ravel(), [True, False])


times = st.sampled_from([0, 5e-324, 1e-100, 1e-17, 1, np.float32(3), 1e12, 1e100])
visits = st.sampled_from([0, 1e-300, 1e-20, 0.5, 1, 1e15])


@settings(max_examples=200)
@given(seeds, st.lists(st.tuples(times, visits), min_size=1, max_size=3), times, st.integers(0, 3))
def test_extreme_input_gives_an_answer_or_a_clear_error(rng, numbers, think_time, population):
    try:
        stations = [random_station(rng, time, 3, visits=v) for time, v in numbers]
        model = network(*stations, think_time=think_time)
        exact = model.exact(population)
    except ValueError as error:
        assert any(cause in str(error) for cause in ("range from", "takes no time", "must be"))
        return
    assert all(np.isfinite(variable.values).all() for variable in variables(exact).values())
    cycle_time = exact.response_time + float(think_time)
    assert_allclose(exact.throughput * cycle_time, population, rtol=1e-9)
    assert_allclose(exact.throughput, model.solve(population).throughput, rtol=0.05)
