import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fjperf as fj
from closed_models import arguments_of, convolution, models
from reference import closed as reference
from reference_cases import cases

METHODS = ["refined", "varki"]
FIELDS = ["throughput", "response_time", "residence_time", "queue_length", "utilization"]


@pytest.mark.parametrize("case", cases("closed", "mva") + cases("closed", "multiserver"))
def test_reference_values(case):
    model, expected = arguments_of(case), case["expected"]
    solution = fj.closed.mva(**model, method="varki")
    assert_allclose(solution.throughput, expected["X"], rtol=case["rtol"])
    assert fj.closed.throughput(**model, method="varki") == pytest.approx(
        expected["X"], case["rtol"]
    )
    if "Q" in expected:
        assert_allclose(solution.queue_length, expected["Q"], rtol=case["rtol"])


def test_inputs_that_other_tools_get_wrong():
    many_servers = fj.closed.throughput([1, 0.05], 100, servers=[16, 1], think_time=1)
    assert many_servers == pytest.approx(15.9999995019, abs=1e-10)
    assert fj.closed.throughput([1], 400, think_time=500) == pytest.approx(0.7926603629, abs=1e-10)
    assert fj.closed.mva([1], 4, branches=2).utilization == pytest.approx([8 / 9])
    saturated = fj.closed.throughput([0.005, 0.01], 200, think_time=1, branches=[1, 8])
    assert saturated == pytest.approx(98.6, rel=0.005)  # by simulation


def numpy_mva(method, population, think_time, times, branches, width):
    stations = reference.reduce_stations(times, branches, width)
    if method == "varki":
        return reference.varki(population, think_time, *stations[:2], full=True)
    return reference.refined(population, think_time, *stations, full=True)


def random_batch(count, stations=5):
    rng = np.random.default_rng(count)
    branches = rng.integers(1, 40, (count, stations))
    branches[:, 0], branches[::7, 1:2] = 1, 5000
    width = rng.integers(1, branches + 1)
    return rng.uniform(0, 30, count), rng.uniform(0.1, 1, (count, stations)), branches, width


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 2, 8, 9, 17, 32, 33, 101])
def test_full_and_partial_tiles_match_numpy(method, count):
    think, times, branches, width = random_batch(count)
    solution = fj.closed.mva(
        times, 21, think_time=think, branches=branches, width=width, method=method
    )
    for name, expected in zip(
        FIELDS, numpy_mva(method, 21, think, times, branches, width), strict=True
    ):
        assert_allclose(getattr(solution, name), expected, rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("stations", [1, 300, 3000])
def test_few_and_many_stations_match_numpy(method, stations):
    think, times, branches, width = random_batch(20, stations)
    actual = fj.closed.mva(
        times, 6, think_time=think, branches=branches, width=width, method=method
    )
    expected = numpy_mva(method, 6, think, times, branches, width)
    assert_allclose(actual.queue_length, expected[3], rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_mixed_populations_and_curves_match_numpy(method):
    think, times, branches, width = random_batch(45)
    model = {"think_time": think, "branches": branches, "width": width, "method": method}
    jobs = np.array([30, 1, 7, 7, 2, 19])
    expected = np.array([numpy_mva(method, n, think, times, branches, width)[3] for n in jobs])
    assert_allclose(fj.closed.mva(times, jobs[:, None], **model).queue_length, expected, rtol=1e-12)
    pick = np.arange(45) % len(jobs)
    mixed = fj.closed.mva(times, jobs[pick], **model)
    assert_allclose(mixed.queue_length, expected[pick, np.arange(45)], rtol=1e-12)


@given(models(most_jobs=25))
def test_varki_is_its_product_form(model):
    model["population"] += 1
    del model["width"]
    throughput, queues = convolution(*model.values())
    solution = fj.closed.mva(**model, method="varki")
    assert solution.throughput == pytest.approx(throughput, rel=1e-12, abs=0)
    assert_allclose(solution.queue_length, queues, rtol=1e-12)


@given(models(), st.sampled_from(METHODS))
def test_littles_law_and_capacity(model, method):
    solution = fj.closed.mva(**model, method=method)
    x, jobs = solution.throughput, model["population"]
    assert x * model["think_time"] + solution.queue_length.sum() == pytest.approx(jobs, rel=1e-12)
    assert_allclose(solution.queue_length, x * solution.residence_time, rtol=1e-13)
    assert_allclose(solution.response_time, solution.residence_time.sum(), rtol=1e-13)
    assert (solution.utilization <= 1).all() and (solution.queue_length >= 0).all()
    assert fj.closed.throughput(**model, method=method) == pytest.approx(x, rel=1e-13, abs=0)


@given(models(forks=False))
def test_the_methods_agree_without_forks(model):
    assert fj.closed.throughput(**model) == fj.closed.throughput(**model, method="varki")


def test_the_refined_throughput_is_capped_at_the_bottleneck():
    times, branches, jobs = np.array([[1.0, 0.9]]), np.array([1, 64]), np.arange(1, 300)
    stations = reference.reduce_stations(times, branches)
    assert max(reference.refined(n, 0.0, *stations, cap=False)[0][0] for n in jobs[::10]) > 1 + 1e-9
    solution = fj.closed.mva(times[0], jobs, branches=branches)
    assert solution.throughput.max() == 1
    assert_allclose(solution.queue_length.sum(axis=-1), jobs, rtol=1e-13)


def test_visits_multiply_the_demand():
    model = {"population": 9, "think_time": 2, "branches": [1, 4]}
    visited = fj.closed.mva([0.1, 0.3], visits=[5, 0.5], **model)
    assert_allclose(visited.residence_time, fj.closed.mva([0.5, 0.15], **model).residence_time)


@pytest.mark.parametrize("method", METHODS)
def test_a_random_width(method):
    model = {"service_times": [0.3, 1.0], "branches": [1, 8], "method": method}
    lone_job = fj.closed.mva(population=1, width=[None, {1: 0.75, 8: 0.25}], **model)
    assert lone_job.residence_time[1] == pytest.approx(0.75 + 0.25 * reference.harmonic(8))
    assert lone_job.utilization[1] == pytest.approx(lone_job.throughput * 2.75 / 8)
    p = np.array([0.0, 1.0])
    swept = fj.closed.throughput(population=12, width=[1, {2: p, 5: 1 - p}], **model)
    assert_allclose(swept, fj.closed.throughput(population=12, width=[[1, 5], [1, 2]], **model))
    everywhere = fj.closed.throughput([1.0], 12, branches=8, width={3: 1}, method=method)
    assert everywhere == pytest.approx(
        fj.closed.throughput([1.0], 12, branches=8, width=3, method=method)
    )


@pytest.mark.parametrize("method", METHODS)
def test_edges(method):
    empty = fj.closed.mva([1.0, 2.0], 0, branches=[1, 4], method=method)
    for name in FIELDS:
        assert_array_equal(getattr(empty, name), 0)
    idle = fj.closed.mva([0.0, 0.0], [5, 10**12], think_time=2, branches=4, method=method)
    assert_allclose(idle.throughput, [2.5, 5e11])
    assert_array_equal(idle.queue_length, 0)
    assert fj.closed.throughput([], 6, think_time=3, method=method) == 2


def test_a_width_above_the_branches_is_undefined():
    model = {"service_times": [1.0, 1.0], "population": 5, "branches": [[2, 4], [2, 2]] * 40}
    with pytest.raises(
        ValueError, match=r"at index \[1\]: width=3 exceeds branches=2 at station 1"
    ):
        fj.closed.mva(**model, width=[2, 3])
    solution = fj.closed.mva(**model, width=[2, 3], undefined="nan")
    assert_array_equal(np.isnan(solution.queue_length), [[False] * 2, [True] * 2] * 40)
    same_everywhere = fj.closed.throughput(
        np.ones((99, 1)), 5, branches=2, width=3, undefined="nan"
    )
    assert np.isnan(same_everywhere).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"population": 2.5}, "population must be a whole number from 0 to 1e\\+15, got 2.5"),
        ({"population": [1, 2, -3]}, r"population\[2\] must be .* got -3"),
        ({"service_times": [[1, 1], [1, np.nan]]}, r"service_times\[1, 1\] must be .* got nan"),
        ({"think_time": np.inf}, "think_time must be a number from 0 to 1e\\+100, got inf"),
        ({"branches": [1, 0]}, r"branches\[1\] must be a whole number from 1"),
        ({"width": 0}, "width must be a whole number from 1"),
        ({"width": {1: 0.5, 2: 0.4}}, "probabilities in width must sum to 1, got 0.9"),
        ({"width": {1.5: 1}}, "each key of width must be a whole number"),
        ({"branches": 2, "servers": [1, 3]}, "station 1 has servers=3 and branches=2"),
        ({"service_times": [0, 0]}, "a cycle takes no time"),
        ({"service_times": 1.0}, "service_times must have one entry per station"),
        ({"service_times": [1.0], "branches": [2, 4]}, "only service_times sets the length"),
        ({"population": [1, 2], "think_time": [1, 2, 3]}, r"population \(2,\), think_time \(3,\)"),
        ({"method": "exact"}, "method must be one of 'refined', 'varki'"),
    ],
)
@pytest.mark.parametrize("function", [fj.closed.mva, fj.closed.throughput, fj.closed.gradient])
def test_bad_input_is_named(function, changes, message):
    with pytest.raises(ValueError, match=message):
        function(**{"service_times": [1.0, 2.0], "population": 3} | changes)
