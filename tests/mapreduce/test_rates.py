"""effective_rate, capacity and is_stable."""

import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fjperf import mapreduce
from reference import mapreduce as reference
from reference_cases import cases

METHODS = ["newton", "bisect"]
ONES = {"mappers": 1, "map_time": 1.0, "reducers": 1, "reduce_time": 1.0}
counts, buffers, times = st.integers(1, 40), st.integers(0, 30), st.floats(0.05, 20)
pipelines = st.fixed_dictionaries(
    {"mappers": counts, "map_time": times, "reducers": counts, "reduce_time": times}
    | {"buffer": buffers}
)


def exact_blocking(load, servers, buffer):
    weights = [mpmath.mpf(1)]
    for jobs in range(1, servers + buffer + 1):
        weights.append(weights[-1] * load / min(jobs, servers))
    return weights[-1] / sum(weights)


def first_finish(reducers, scv):
    """The blocked time, read off a system that always blocks."""
    roots = mapreduce.effective_rate(
        **ONES | {"reducers": reducers, "map_time": 1e-30},
        arrival_rate=1,
        reduce_scv=scv,
        blocking=lambda rate: 1.0,
    )
    return 1 / roots.rate


@pytest.mark.parametrize("case", cases("mapreduce", "blocking"))
def test_blocking_probability(case):
    given = case["input"]
    pipeline = ONES | {"mappers": 10**9, "reducers": given["K2"], "buffer": given["B"]}
    found = mapreduce.effective_rate(arrival_rate=given["a"], **pipeline)
    assert_allclose(found.blocking_probability, case["expected"], rtol=case["rtol"])


@pytest.mark.parametrize("case", cases("mapreduce", "min_wait"))
def test_time_until_the_first_reducer_finishes(case):
    given = case["input"]
    found = first_finish(given["K2"], given["scv"]) / given["muR"]
    assert_allclose(found, case["expected"], rtol=case["rtol"])


@pytest.mark.parametrize("reducers", [2, 7, 100, 10**6])
@pytest.mark.parametrize("scv", [1e-4, 0.3, 4.0, 1000.0])
def test_gamma_reduce_times_against_adaptive_quadrature(reducers, scv):
    from scipy.integrate import quad
    from scipy.special import gammainc, gammaincc

    def all_busy(log_time):
        time, shape = np.exp(log_time), 1 / scv
        finished = gammainc(shape + 1, shape * time) + time * gammaincc(shape, shape * time)
        return time * np.exp(reducers * np.log1p(-min(finished, 1 - 1e-16)))

    ends = np.union1d(np.arange(-50, 13), np.linspace(-0.1, 0.1, 11))
    expected = quad(all_busy, -51, 13, points=ends, epsabs=0, epsrel=1e-12, limit=500)[0]
    assert_allclose(first_finish(reducers, scv), expected, rtol=1e-10)


def test_gamma_reduce_times_in_a_batch_and_at_their_limits():
    reducers, scv = np.array([[1], [2], [50], [2]]), np.array([0, 1e-13, 0.5, 1 + 1e-12, 1, 3])
    pipeline = ONES | {"arrival_rate": 5.0, "mappers": 3}
    batch = mapreduce.effective_rate(**pipeline | {"reducers": reducers}, reduce_scv=scv).rate
    for (i, j), rate in np.ndenumerate(batch):
        one = pipeline | {"reducers": int(reducers[i, 0]), "reduce_scv": float(scv[j])}
        assert_allclose(mapreduce.effective_rate(**one).rate, rate, rtol=1e-14)
    assert_allclose(batch[:, 1], batch[:, 0], rtol=1e-11)
    assert_allclose(batch[:, 3], batch[:, 4], rtol=1e-11)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", cases("mapreduce", "fixed_point"))
def test_fixed_point(case, method, arguments):
    system, expected = arguments(case), case["expected"]
    found = mapreduce.effective_rate(**system, method=method)
    assert_allclose(found.rate, expected["mu"], rtol=1e-13)
    assert_allclose(found.blocking_probability, expected["P_B"], rtol=case["rtol"])
    assert found.largest_rate == found.rate
    assert mapreduce.is_stable(**system, method="lin") is expected["stable"]
    del system["arrival_rate"]
    assert_allclose(mapreduce.capacity(**system, method="lin"), expected["lambda_max"], rtol=1e-13)


@pytest.mark.parametrize("method", METHODS)
@given(pipeline=pipelines, arrival_rate=st.floats(0.01, 100))
def test_the_rate_solves_its_equation_in_high_precision(pipeline, arrival_rate, method):
    found = mapreduce.effective_rate(**pipeline, arrival_rate=arrival_rate, method=method)
    mappers, map_time, reducers, reduce_time, buffer = (pipeline[k] for k in [*ONES, "buffer"])
    with mpmath.workdps(30):
        load = min(mpmath.mpf(arrival_rate), mappers * mpmath.mpf(found.rate)) * reduce_time
        full = float(exact_blocking(load, reducers, buffer))
    assert_allclose(found.blocking_probability, full, rtol=1e-12, atol=1e-289)
    assert_allclose(1 / found.rate, map_time + full * reduce_time / reducers, rtol=1e-13)


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_matches_numpy_scalars_and_threads(method):
    systems = reference.random_systems(3000)
    rates = mapreduce.effective_rate(**systems, method=method).rate
    assert_allclose(rates, reference.effective_rate(**systems), rtol=1e-11)
    assert_array_equal(mapreduce.effective_rate(**systems, method=method, workers=2).rate, rates)
    for i in range(0, 3000, 100):
        one = {name: values[i] for name, values in systems.items()}
        assert_allclose(mapreduce.effective_rate(**one, method=method).rate, rates[i], rtol=1e-14)


def test_the_methods_agree_over_many_orders_of_magnitude():
    rng = np.random.default_rng(1)
    mappers, reducers, buffer = np.floor(10 ** rng.uniform(0, [[5], [5], [12]], (3, 4000)))
    ratio = np.exp(rng.normal(size=4000) * 10 ** rng.uniform(-8, 1.3, 4000))
    system = {"mappers": mappers, "map_time": ratio * mappers / reducers, "reducers": reducers}
    system |= {"reduce_time": 1.0, "buffer": buffer - 1, "arrival_rate": 1e100}
    newton, bisection = (mapreduce.effective_rate(**system, method=m).rate for m in METHODS)
    assert_allclose(newton, bisection, rtol=1e-13)


@pytest.mark.parametrize("case", cases("mapreduce", "saturation_exact"))
def test_capacity(case, arguments):
    assert_allclose(mapreduce.capacity(**arguments(case)), case["expected"], rtol=case["rtol"])


@given(pipelines)
def test_capacity_is_the_throughput_of_the_backlogged_chain(pipeline):
    mappers, map_time, reducers, reduce_time, buffer = (pipeline[k] for k in [*ONES, "buffer"])
    most, weights = mappers + reducers + buffer, [Fraction(1)]
    ratio = Fraction(reduce_time) / Fraction(map_time)
    for jobs in range(most):
        weights.append(weights[-1] * ratio * min(mappers, most - jobs) / min(jobs + 1, reducers))
    busy = sum(weight * min(jobs, reducers) for jobs, weight in enumerate(weights)) / sum(weights)
    assert_allclose(mapreduce.capacity(**pipeline), float(busy) / reduce_time, rtol=1e-13)


def test_one_mapper_and_one_reducer():
    buffer = np.array([0, 1, 10, 1000, 10**15])
    expected = (buffer + 2) / (buffer + 3)
    assert_allclose(mapreduce.capacity(**ONES, buffer=buffer), expected, rtol=1e-15)
    assert_allclose(mapreduce.capacity(**ONES, method="lin"), 0.5**0.5, rtol=1e-15)


def test_capacity_of_a_batch_and_the_excess_of_the_papers_test():
    pipelines = reference.random_systems(3000)
    del pipelines["arrival_rate"]
    exact = mapreduce.capacity(**pipelines)
    assert_allclose(exact, reference.capacity(**pipelines), rtol=1e-11)
    excess = mapreduce.capacity(**pipelines, method="lin") / exact - 1
    assert -1e-14 < excess.min() < excess.max() < 0.236


def test_the_default_verdict_rejects_an_overload_that_the_papers_test_passes():
    system = ONES | {"mappers": 3, "map_time": 2.5, "arrival_rate": 0.99}
    assert mapreduce.is_stable(**system) is False
    assert mapreduce.is_stable(**system, method="lin") is True


def test_arrivals_at_exactly_the_capacity_are_unstable():
    highest = mapreduce.capacity(**ONES)
    rates = np.array([[0], [np.nextafter(highest, 0)], [highest]])
    verdicts = mapreduce.is_stable(**ONES, buffer=[0, 1], arrival_rate=rates)
    assert verdicts.tolist() == [[True, True], [True, True], [False, True]]
    assert mapreduce.is_stable(**ONES, arrival_rate=np.float32(0.6666666)) is True


def test_no_exact_answer_is_guessed():
    with pytest.raises(ValueError, match=r"index \[1\].*reduce_scv=0.5.*method='lin'"):
        mapreduce.capacity(**ONES, reduce_scv=[1, 0.5])
    with pytest.raises(ValueError, match="no exact capacity"):
        mapreduce.is_stable(**ONES, arrival_rate=0.1, reduce_scv=0)
    found = mapreduce.capacity(**ONES, reduce_scv=[1, 0.5], undefined="nan")
    assert_allclose(found, [2 / 3, np.nan])
    verdicts = mapreduce.is_stable(
        **ONES, arrival_rate=[0.1, 0.9, 0.1], reduce_scv=[1, 1, 2], undefined="nan"
    )
    assert_array_equal(verdicts, [1, 0, np.nan])


def test_results_pickle_and_do_not_share_memory():
    found = mapreduce.effective_rate(**ONES, arrival_rate=[0.5, 2])
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)
    assert not np.shares_memory(found.rate, found.largest_rate)
