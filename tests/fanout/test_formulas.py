"""What must hold between the formulas, for every kind of system."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from fjperf import Unequal, fanout
from reference import fanout as reference

RANDOM = {1: 0.5, 3: 0.3, 40: 0.2}
WITH_TAILS = [
    {"service_time": 2.0, "branches": 1},
    {"service_time": 2.0, "branches": 2},
    {"service_time": 2.0, "branches": 100, "width": 10},
    {"service_time": 2.0, "branches": 10**9},
    {"service_time": 2.0, "branches": 40, "width": RANDOM},
    {"service_time": 2.0, "branches": 5, "quorum": 1, "policy": "cancel"},
]
WITH_MEANS = [
    *WITH_TAILS,
    {"service_time": 2.0, "branches": 7, "quorum": 4},
    {"service_time": 2.0, "branches": 80, "quorum": 50},
    {"service_time": 2.0, "branches": 6, "policy": "split-merge"},
    {"service_time": 2.0, "branches": 6, "quorum": 3, "policy": "split-merge"},
    {"service_time": 2.0, "branches": 20, "width": 8, "scv": 0.4},
    {"service_time": 2.0, "branches": 8, "scv": 0},
    {"service_time": 2.0, "branches": 8, "width": 1, "scv": 30},
    {"service_time": Unequal([2.0, 0.0, 1.5, 2.0])},
]
LOADS = np.array([0, 1e-6, 0.1, 0.5, 0.9, 0.999, 1 - 1e-7])


def rates(system):
    return LOADS * fanout.max_arrival_rate(target=1e50, **system)


def mixed_points(count):
    rng = np.random.default_rng(0)
    branches = np.rint(1e9 ** rng.random(count) ** 3)
    width = np.ceil(branches * rng.random(count) ** 2)
    width[::3] = branches[::3]
    rate = rng.uniform(0, 0.999, count) * branches / (0.3 * width)
    return {"arrival_rate": rate, "service_time": 0.3, "branches": branches, "width": width}


def test_against_numpy():
    points, q = mixed_points(5000), np.random.default_rng(1).uniform(0.2, 0.9999, 5000)
    found = fanout.bounds(**points)
    pairs = [
        (fanout.response_time(**points), reference.response_time(**points)),
        (fanout.quantile(q=q, **points), reference.quantile(q, **points)),
        ((found.lower, found.upper), reference.bounds(**points)),
    ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=1e-11)


@pytest.mark.parametrize("q", [0.1, 0.2, 0.5, 0.99, 1 - 1e-12])
def test_quantiles_lie_within_their_bounds(q):
    points = mixed_points(20_000)
    found, limits = fanout.quantile(q=q, **points), fanout.bounds(q=q, **points)
    assert (found >= limits.lower * (1 - 1e-12)).all()
    assert (found <= limits.upper * (1 + 1e-12)).all()


@pytest.mark.parametrize("system", WITH_MEANS)
def test_the_mean_rises_within_its_bounds_and_inverts(system):
    rate = rates(system)
    mean = fanout.response_time(arrival_rate=rate, **system)
    limits = fanout.bounds(arrival_rate=rate, **system)
    assert (np.diff(mean) > 0).all()
    assert (limits.lower <= mean * (1 + 1e-12)).all()
    assert (mean <= limits.upper * (1 + 1e-12)).all()
    found = fanout.max_arrival_rate(target=mean, **system)
    np.testing.assert_allclose(found, rate, atol=1e-11)
    assert (fanout.response_time(arrival_rate=found, **system) <= mean * (1 + 1e-13)).all()


@pytest.mark.parametrize(
    ("system", "levels"),
    [(system, [0.1, 0.3, 0.5, 0.99, 1 - 1e-9]) for system in WITH_TAILS]
    + [({"service_time": 2.0, "branches": 9, "scv": scv}, [0.99, 0.9999]) for scv in (0.5, 2)],
)
def test_quantiles_rise_and_invert(system, levels):
    rate, q = rates(system), np.array(levels)[:, None]
    time = fanout.quantile(q=q, arrival_rate=rate, **system)
    assert (np.diff(time, axis=0) > 0).all()
    assert (np.diff(time, axis=1) > 0).all()
    missed = fanout.miss_probability(deadline=time, arrival_rate=rate, **system)
    np.testing.assert_allclose(missed / (1 - q), 1, rtol=1e-10)
    found = fanout.max_arrival_rate(target=time, q=q, **system)
    np.testing.assert_allclose(found - rate, 0, atol=1e-10)


def test_miss_probability_undoes_quantile_everywhere():
    points, q = mixed_points(20_000), 1 - 0.9 * np.random.default_rng(2).random(20_000) ** 3
    missed = fanout.miss_probability(deadline=fanout.quantile(q=q, **points), **points)
    np.testing.assert_allclose(missed, 1 - q, rtol=1e-10)


@pytest.mark.parametrize("system", WITH_TAILS)
def test_miss_probability_falls_from_one_to_zero(system):
    deadlines = np.append(0, np.geomspace(1e-9, 1e100, 3000))
    missed = fanout.miss_probability(deadline=deadlines, arrival_rate=rates(system)[3], **system)
    assert (missed[0], missed[-1]) == (pytest.approx(1, abs=1e-15), 0)
    assert (np.diff(missed) <= 1e-15).all()


@given(load=st.floats(0, 0.999), q=st.floats(1e-9, 1 - 1e-9), branches=st.integers(1, 50))
def test_one_sub_task_is_an_mm1_queue(load, q, branches):
    exact = -math.log1p(-q) / (1 - load)
    single = {"arrival_rate": load * branches, "service_time": 1, "branches": branches, "width": 1}
    first = single | {"service_time": branches, "width": None, "quorum": 1, "arrival_rate": load}
    for system in [single, first | {"policy": "cancel"}, first | {"policy": "split-merge"}]:
        limits = fanout.bounds(q=q, **system)
        times = [fanout.quantile(q=q, **system), limits.lower, limits.upper]
        assert times == pytest.approx([exact] * 3, rel=1e-10)
        assert fanout.response_time(**system) == pytest.approx(1 / (1 - load))
        assert fanout.miss_probability(deadline=exact, **system) == pytest.approx(1 - q)


def test_constant_service_on_every_branch_is_an_md1_queue():
    mean = fanout.response_time(arrival_rate=0.5, service_time=1, branches=9, quorum=4, scv=0)
    assert mean == 1.5


@pytest.mark.parametrize(
    "same",
    [
        {"width": {6: 1.0}},
        {"width": {6: 1.0, 99: 0.0}},
        {"quorum": 6, "policy": "cancel", "scv": 1.0},
        {"service_time": Unequal([0.5] * 6)},
    ],
)
def test_other_spellings_of_a_plain_join(same):
    plain = {"arrival_rate": [0, 1.0, 1.9], "service_time": 0.5, "branches": 6}
    assert fanout.response_time(**plain | same) == pytest.approx(fanout.response_time(**plain))
    for q in [None, 1e-9, 0.01, 0.99]:
        found, expected = fanout.bounds(q=q, **plain | same), fanout.bounds(q=q, **plain)
        assert found.lower == pytest.approx(expected.lower, rel=1e-9)
        assert found.upper == pytest.approx(expected.upper, rel=1e-9)


@pytest.mark.parametrize("q", [0.001, 0.5, 0.99])
def test_quantile_bounds_of_mixtures_and_unequal_branches(q):
    def quantile(cdf):
        return pytest.approx(optimize.brentq(lambda x: cdf(x) - q, 0, 99, xtol=1e-14), rel=1e-9)

    def series(x, width, slack):
        return special.betainc(width, slack, -np.expm1(-x))

    found = fanout.bounds(q=q, arrival_rate=2, service_time=1, branches=47, width=RANDOM)
    assert found.lower == quantile(lambda x: sum(p * series(x, k, 0.6) for k, p in RANDOM.items()))
    times = np.array([1, 0.9, 0.5])
    found = fanout.bounds(q=q, arrival_rate=0.6, service_time=Unequal(times[[1, 2, 0]]))
    assert found.lower == quantile(lambda x: series(x / times, [1, 2, 3], 1 - 0.6 * times).min())
    assert found.upper == quantile(lambda x: np.prod(-np.expm1(-(1 / times - 0.6) * x)))


def test_a_batch_of_many_kinds_equals_its_scalar_calls():
    rng = np.random.default_rng(3)
    branches = rng.integers(1, 13, 400)
    width = np.where(rng.random(400) < 0.6, branches, rng.integers(1, 13, 400))
    points = {
        "arrival_rate": rng.uniform(0, 1.3, 400),
        "branches": branches,
        "width": width,
        "quorum": np.maximum(width - rng.choice([0, 0, 1, 5], 400), 1),
        "scv": rng.choice([0, 0.5, 1, 1, 1, 2, 5], 400),
    }
    questions = [
        fanout.response_time,
        lambda **system: fanout.response_time(method="varma-makowski", **system),
        lambda **system: fanout.bounds(**system).lower,
        lambda **system: fanout.bounds(**system).upper,
        lambda **system: fanout.bounds(q=0.3, **system).lower,
        lambda **system: fanout.quantile(q=0.99, **system),
        lambda **system: fanout.miss_probability(deadline=14, **system),
        lambda arrival_rate, **system: fanout.max_arrival_rate(target=9 * arrival_rate, **system),
    ]
    for policy in ["fork-join", "cancel", "split-merge"]:
        shared = {"service_time": 1, "policy": policy, "undefined": "nan"}
        for question in questions:
            rows = (
                dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True)
            )
            singly = [question(**row, **shared) for row in rows]
            np.testing.assert_allclose(question(**points, **shared), singly, rtol=1e-9)


def test_swept_probabilities_and_branch_times():
    share = np.linspace(0, 1, 70)
    for varied in [
        lambda p: {"service_time": 1, "branches": 9, "width": {2: p, 7: 1 - p}},
        lambda p: {"service_time": Unequal([0.5, p, 0.7])},
    ]:
        singly = [fanout.response_time(arrival_rate=0.8, **varied(p)) for p in share]
        np.testing.assert_allclose(fanout.response_time(arrival_rate=0.8, **varied(share)), singly)


def test_threads_never_change_a_result():
    points = mixed_points(100_000)
    points |= {"scv": np.resize([0.5, 1, 2], 100_000), "width": np.minimum(points["width"], 99)}
    alone = fanout.response_time(**points)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda n: fanout.response_time(**points, workers=n), [2, -1]):
            np.testing.assert_array_equal(found, alone)


@pytest.mark.parametrize("system", [*WITH_MEANS, {"service_time": 1, "branches": 9, "scv": 50}])
def test_overload_is_infinite_whether_or_not_there_is_a_formula(system):
    limits = fanout.bounds(arrival_rate=10, **system)
    times = [
        fanout.response_time(arrival_rate=10, **system),
        fanout.quantile(q=0.01, arrival_rate=10, **system),
        fanout.bounds(q=0.9, arrival_rate=10, **system).lower,
        limits.lower,
        limits.upper,
    ]
    assert times == [math.inf] * 5
    assert fanout.miss_probability(deadline=1e9, arrival_rate=10, **system) == 1


def test_full_load_is_overload():
    branches = np.arange(1, 200)
    mean = fanout.response_time(arrival_rate=branches, service_time=1, branches=branches, width=1)
    assert np.isinf(mean).all()


def test_cancelling_carries_more_than_a_load_of_one():
    system = {"service_time": 1, "branches": 6, "quorum": 2, "policy": "cancel"}
    lower = fanout.bounds(arrival_rate=[2.9, 3], **system).lower
    assert np.isfinite(lower).tolist() == [True, False]
