import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj
from closed_models import network_of
from reference_cases import cases


@pytest.mark.parametrize("case", cases("closed", "refined"))
def test_reference_values(case):
    solution = network_of(case).solve(case["input"]["N"])
    assert_allclose(solution.throughput, case["expected"]["X"], rtol=case["rtol"])
    assert_allclose(solution.queue_length, case["expected"]["Q"], rtol=case["rtol"])


def mixed_network(x):
    """Every kind of station, with `x` in every place that takes a number."""
    stations = {
        "pool": fj.Queue(x, servers=2 * x, visits=x / 2),
        "link": fj.Delay(x / 3, visits=x),
        "uneven": fj.ForkJoin(fj.Unequal([0.5, x / 2, 1.2, 0.0])),
        "stripe": fj.ForkJoin(x, 4 * x, width={1: 1 / x, 3: 1 - 1 / x}),
        "mirror": fj.ForkJoin(fj.Unequal([x, 1.0])),
        "some": fj.ForkJoin(0.7, 5, width=x),
    }
    return fj.Network(stations, think_time=x)


@pytest.mark.parametrize("method", ["refined", "varki"])
def test_any_number_may_be_an_array(method):
    x, jobs = np.array([1, 2, 3, 4] * 10), np.array([[0], [1], [17]])
    network = pickle.loads(pickle.dumps(mixed_network(x)))
    solution, bounds = network.solve(jobs, method=method), network.bounds(jobs)
    assert solution.throughput.shape == solution.stations["link"].utilization.shape == (3, 40)
    for j, k in itertools.product(range(3), range(4)):
        alone = mixed_network(x[k])
        expected = alone.solve(jobs[j, 0], method=method).residence_time
        assert_allclose(solution.residence_time[j, k], expected, rtol=1e-12)
        expected = alone.bounds(jobs[j, 0]).stations["stripe"].queue_length.upper
        assert_allclose(bounds.stations["stripe"].queue_length.upper[j, k], expected, rtol=1e-12)


def test_a_delay_counts_in_the_response_time_and_think_time_does_not():
    delayed = fj.Network(
        {"cpu": fj.Queue(1.0), "link": fj.Delay(2.0, visits=3)}, think_time=1
    ).solve(5)
    thinking = fj.Network({"cpu": fj.Queue(1.0)}, think_time=7).solve(5)
    assert delayed.throughput == pytest.approx(thinking.throughput)
    assert delayed.response_time == pytest.approx(thinking.response_time + 6)
    link = delayed.stations["link"]
    assert (link.residence_time, link.queue_length) == pytest.approx((6, 6 * delayed.throughput))


@pytest.mark.parametrize("times", [[2.0], [1.0, 0.0], [1.0, 1e-6], [3, 1, 2, 2, 0.1]])
def test_a_lone_job_waits_for_the_slowest_branch(times):
    rates = [1 / time for time in times if time]
    subsets = (s for k in range(1, len(rates) + 1) for s in itertools.combinations(rates, k))
    expected = sum((-1) ** (len(subset) + 1) / sum(subset) for subset in subsets)
    solution = fj.Network({"a": fj.ForkJoin(fj.Unequal(times))}).solve(1)
    assert solution.response_time == pytest.approx(expected, rel=1e-13)
    assert solution.utilization[0] == pytest.approx(max(times) / expected)


@pytest.mark.parametrize("branches", [2, 300])
def test_unequal_branches_that_are_equal(branches):
    equal = fj.Network({"a": fj.ForkJoin(0.5, branches)}, think_time=4).solve(20)
    unequal = fj.Network({"a": fj.ForkJoin(fj.Unequal([0.5] * branches))}, think_time=4).solve(20)
    assert unequal.response_time == pytest.approx(equal.response_time, rel=1e-12)


def test_routing_gives_the_visits():
    again = np.array([0, 0.75, 1 - 1e-10])
    stations = {"cpu": fj.Queue(0.1), "disk": fj.ForkJoin(0.2, 4), "spare": fj.Queue(9.0)}
    routing = {
        "think": {"cpu": 1},
        "cpu": {"disk": again, "think": 1 - again},
        "disk": {"cpu": 1},
        "spare": {"spare": 1},
    }
    visits = np.c_[1 / (1 - again), again / (1 - again), [0] * 3]
    expected = fj.closed.mva([0.1, 0.2, 9], 6, think_time=1, branches=[1, 4, 1], visits=visits)
    solution = fj.Network(stations, think_time=1, routing=routing).solve(6)
    assert_allclose(solution.residence_time, expected.residence_time, rtol=1e-12)


@pytest.mark.parametrize(
    ("routing", "message"),
    [
        ({"think": {"cpu": 1}, "cpu": {"thnik": 1}}, "routing names 'thnik'"),
        ({"think": {"cpu": 1}}, "where a job goes from 'cpu'"),
        ({"think": {"cpu": 1}, "cpu": {"think": 0.9}}, r"routing\['cpu'\] must sum to 1, got 0.9"),
        ({"think": {"cpu": -1}, "cpu": {"think": 1}}, r"routing\['think'\]\['cpu'\] must be"),
        ({"think": {"cpu": 1}, "cpu": {"cpu": 1}}, "never leads back to 'think' from 'cpu'"),
    ],
)
def test_bad_routing_is_named(routing, message):
    with pytest.raises(ValueError, match=message):
        fj.Network({"cpu": fj.Queue(1)}, routing=routing)


@pytest.mark.parametrize("visits", [1, 2])
def test_visits_and_routing_together_are_an_error(visits):
    with pytest.raises(ValueError, match="'cpu' has visits"):
        fj.Network(
            {"cpu": fj.Queue(1, visits=visits)}, routing={"think": {"cpu": 1}, "cpu": {"think": 1}}
        )


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: fj.Queue([1, -2]), ValueError, r"service_time\[1\] must be .* got -2"),
        (lambda: fj.Queue(1, servers=1.5), ValueError, "servers must be a whole number"),
        (lambda: fj.ForkJoin(1), TypeError, "needs branches"),
        (lambda: fj.ForkJoin(fj.Unequal([1, 2]), 3), ValueError, "branches must be 2"),
        (lambda: fj.ForkJoin(fj.Unequal([1, 2]), width=1), ValueError, "all unequal branches"),
        (lambda: fj.Unequal([]), ValueError, "at least one branch"),
        (lambda: fj.Unequal(np.ones((2, 2))), ValueError, "one array per branch"),
        (lambda: fj.Network({"a": 1.0}), TypeError, "must be a Queue, ForkJoin or Delay"),
        (lambda: fj.Network({}), ValueError, "at least one station"),
        (
            lambda: fj.Network({"a": fj.ForkJoin(1, 2, width={1: 0.5, 3: 0.5})}).solve(1),
            ValueError,
            "width=3 exceeds branches=2 at station 'a'",
        ),
        (
            lambda: fj.Network({"a": fj.Queue([1, 2]), "b": fj.Queue([1, 2, 3])}).solve(1),
            ValueError,
            r"of 'a' \(2,\), service_times of 'b' \(3,\)",
        ),
    ],
)
def test_bad_stations_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build()


@pytest.mark.parametrize("method", ["refined", "varki"])
def test_max_population_inverts_the_response_time(method):
    network, jobs = mixed_network(np.array([1, 2, 3])), np.c_[[1, 2, 30, 500]]
    times = network.solve(jobs, method=method).response_time
    assert_array_equal(network.max_population(times, method=method), np.tile(jobs, 3))
    assert_array_equal(
        network.max_population(times * (1 - 1e-9), method=method), np.tile(jobs - 1, 3)
    )


def test_max_population_at_the_extremes():
    queue = fj.Network({"a": fj.Queue(2.0)})
    assert queue.max_population(0) == 0 and type(queue.max_population(5)) is int
    assert queue.max_population(2e10 + 1) == 10**10
    with pytest.raises(ValueError, match="nothing queues"):
        fj.Network({"a": fj.Delay(1.0)}).max_population(2)
    network = fj.Network({"a": fj.ForkJoin(1, [2, 4], width=3)})
    expected = fj.Network({"a": fj.ForkJoin(1, 4, width=3)}).max_population(10)
    assert_array_equal(network.max_population(10, undefined="nan"), [np.nan, expected])
