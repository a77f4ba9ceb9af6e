"""Bad, odd and extreme input, for every public function."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from fjperf import ShortRunWarning, Unequal, fanout

BASE = {"arrival_rate": 0.1, "service_time": 1.0, "branches": 8}


def highest_rate(arrival_rate, **system):
    return fanout.max_arrival_rate(target=50 + 0 * np.asarray(arrival_rate), **system)


def simulated_mean(**system):
    return fanout.simulate(jobs=20_000, rng=0, **system).mean.value


QUESTIONS = [
    fanout.response_time,
    lambda **system: fanout.quantile(q=0.99, **system),
    lambda **system: fanout.miss_probability(deadline=5, **system),
    lambda **system: fanout.bounds(**system).lower,
    lambda **system: fanout.bounds(q=0.5, **system).upper,
    highest_rate,
    simulated_mean,
]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"service_time": 0}, ValueError, "service_time must be .* got 0"),
        ({"service_time": [1, math.nan]}, ValueError, r"service_time\[1\] must be .* got nan"),
        ({"service_time": Unequal([0, 0])}, ValueError, "slowest branch"),
        ({"service_time": Unequal([1, 2])}, ValueError, "has 2 branches, but branches is 8"),
        ({"branches": 2.5}, ValueError, "branches must be a whole number .* got 2.5"),
        ({"branches": None}, TypeError, "branches is required"),
        ({"branches": "8"}, TypeError, "branches must be a real number"),
        (
            {"width": [3, 9]},
            ValueError,
            r"\[1\]: width must be at most branches, got 9 and 8",
        ),
        ({"width": {3: 0.5, 9: 0.5}}, ValueError, "width must be at most branches, got 9 and 8"),
        ({"width": {3: 0.5}}, ValueError, "must sum to 1"),
        ({"width": 3, "quorum": 4}, ValueError, "quorum must be at most the width, got 4 and 3"),
        ({"width": {2: 0.5, 6: 0.5}, "quorum": 3}, ValueError, "at most the width, got 3 and 2"),
        ({"quorum": 0}, ValueError, "quorum must be a whole number"),
        ({"scv": -1}, ValueError, "scv must be"),
        ({"scv": None}, TypeError, "scv must be a real number"),
        ({"policy": "purge"}, ValueError, "policy must be one of"),
        ({"width": [1, 2], "quorum": [1, 1, 1]}, ValueError, "shapes do not fit together"),
        ({"workers": 0}, ValueError, "workers must be"),
        ({"undefined": "skip"}, ValueError, "undefined must be one of"),
    ],
)
def test_errors_name_the_cause(question, change, error, message):
    with pytest.raises(error, match=message):
        question(**BASE | change)


@pytest.mark.parametrize("question", QUESTIONS)
def test_shapes_and_types(question):
    expected = question(**BASE | {"branches": [2, 8]})
    assert type(question(**BASE)) is float
    for branches in [np.uint8([2, 8]), np.float32([2, 0, 8])[::2], pd.Series([2, 8]), (2, 8.0)]:
        np.testing.assert_array_equal(question(**BASE | {"branches": branches}), expected)
    assert question(**BASE | {"arrival_rate": np.zeros((0, 1)), "width": [1, 2]}).shape == (0, 2)
    assert np.isnan(question(**BASE, width=[8, 9], undefined="nan")).tolist() == [False, True]


@pytest.mark.parametrize(
    ("question", "change"),
    [
        (fanout.response_time, {"scv": 4}),
        (fanout.response_time, {"scv": 0, "width": 3}),
        (fanout.response_time, {"scv": 0.5, "branches": 5000}),
        (fanout.response_time, {"scv": 0.5, "quorum": 3}),
        (fanout.response_time, {"branches": 11, "quorum": 1}),
        (fanout.response_time, {"branches": 60, "quorum": 20}),
        (fanout.response_time, {"branches": 2000, "quorum": 1800}),
        (fanout.response_time, {"quorum": 3, "policy": "cancel"}),
        (fanout.response_time, {"width": 3, "policy": "split-merge"}),
        (fanout.response_time, {"width": {2: 0.5, 3: 0.5}, "quorum": 2}),
        (fanout.response_time, {"service_time": Unequal(range(1, 9)), "width": 3}),
        (fanout.response_time, {"service_time": Unequal(range(1, 9)), "width": {3: 0.5, 8: 0.5}}),
        (highest_rate, {"scv": 4}),
        (fanout.quantile, {"q": 0.05}),
        (fanout.quantile, {"q": 0.99, "quorum": 3}),
        (fanout.quantile, {"q": 0.99, "policy": "split-merge"}),
        (fanout.quantile, {"q": 0.99, "service_time": Unequal(range(1, 9))}),
        (fanout.quantile, {"q": 0.9, "scv": 0.5}),
        (fanout.quantile, {"q": 0.99, "scv": 0.3}),
        (fanout.quantile, {"q": 0.99, "scv": 0.5, "branches": 256}),
        (fanout.miss_probability, {"deadline": 2, "scv": 0.5}),
        (lambda **system: fanout.bounds(**system).lower, {"width": 4, "quorum": 2}),
        (lambda **system: fanout.bounds(**system).lower, {"q": 0.9, "scv": 0.5}),
    ],
)
def test_without_an_accurate_formula_the_error_says_to_simulate(question, change):
    with pytest.raises(ValueError, match=r"use fanout\.simulate"):
        question(**BASE | change)
    assert math.isnan(question(**BASE | change, undefined="nan"))


@pytest.mark.parametrize(
    ("method", "change"),
    [("varki", {"scv": 2}), ("nelson-tantawi", {"width": 3}), ("varma-makowski", {"quorum": 3})],
)
def test_a_published_method_is_not_stretched(method, change):
    with pytest.raises(ValueError, match="use method='refined'"):
        fanout.response_time(**BASE | change, method=method)


def test_a_target_that_an_idle_system_misses():
    with pytest.raises(ValueError, match=r"meets target=1\.4: an idle system takes 1\.5"):
        fanout.max_arrival_rate(target=1.4, service_time=1, branches=2)
    found = fanout.max_arrival_rate(target=[1.4, 1.5], service_time=1, branches=2, undefined="nan")
    np.testing.assert_array_equal(found, [math.nan, 0])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({}, TypeError, "either service_time or service"),
        ({"service": [1, 2], "service_time": 1}, TypeError, "only one or the other"),
        ({"service": [1, 2], "scv": 2}, TypeError, "only one or the other"),
        ({"service": 1.0}, ValueError, "a list of"),
        ({"service": []}, ValueError, "a list of"),
        ({"service": [0, 0]}, ValueError, "the mean of service"),
        ({"service": [1, math.nan]}, ValueError, r"service\[1\]"),
        ({"service": print}, TypeError, "SciPy distribution"),
        ({"service": stats.norm(5, 1)}, ValueError, "never be negative"),
        ({"service": stats.lognorm}, TypeError, "with its parameters set"),
        ({"service": stats.lognorm(-1)}, ValueError, "invalid parameters"),
        ({"service": stats.lognorm([1, 2])}, ValueError, "one distribution"),
        ({"service": stats.multivariate_normal([0, 0])}, TypeError, "one variable"),
        ({"service_time": 1, "placement": "best"}, ValueError, "placement must be one of"),
        ({"service_time": 1, "jobs": 0}, ValueError, "jobs must be"),
        ({"service_time": 1, "jobs": 1e12, "branches": 99}, ValueError, "over the limit"),
        ({"service_time": 1, "branches": 10**7}, ValueError, r"from 1 to 1e\+06"),
        ({"service_time": np.ones((10**5, 1)), "scv": np.ones(10**5)}, ValueError, "GiB"),
    ],
)
def test_errors_of_the_simulator(change, error, message):
    with pytest.raises(error, match=message):
        fanout.simulate(**{"arrival_rate": 0.1, "branches": 8} | change)


def numbers(*usual):
    extreme = st.sampled_from([0, 5e-324, 1e-100, 1e-17, 1 - 1e-16, 1, 1e6, 1e9, 1e100])
    odd = st.sampled_from([-1, math.nan, math.inf, 10**400, True, "1", 1j, [], [[1], [1, 2]]])
    one = st.one_of(*usual)
    choices = [one] * 12 + [extreme] * 3 + [st.lists(one, min_size=1, max_size=2), odd]
    return st.sampled_from(choices).flatmap(lambda strategy: strategy)


COUNTS = numbers(st.integers(1, 4))
TIMES = st.floats(1e-3, 2)
LEVELS = numbers(st.floats(0, 1), st.just(0.99))
SYSTEMS = st.fixed_dictionaries(
    {
        "service_time": numbers(TIMES, TIMES, st.lists(TIMES, min_size=4, max_size=4).map(Unequal)),
        "branches": numbers(st.just(4), st.integers(4, 70)),
    },
    optional={
        "width": COUNTS | st.just({2: 0.25, 4: 0.75}),
        "quorum": COUNTS,
        "scv": numbers(st.floats(0, 3)),
        "policy": st.sampled_from(["cancel", "split-merge"]),
    },
)


def answer(function, **arguments):
    """The result, or None after an error that names an argument or says what to do."""
    try:
        return function(**arguments)
    except (TypeError, ValueError) as error:
        assert any(word in str(error) for word in [*arguments, "width", "branches", "simulate"])
        return None


@settings(max_examples=5 * settings().max_examples)
@given(system=SYSTEMS, rate=numbers(TIMES), q=LEVELS, time=numbers(st.floats(0, 99)))
def test_formulas_give_an_answer_or_a_clear_error(system, rate, q, time):
    loaded = system | {"arrival_rate": rate}
    for found in [
        answer(fanout.response_time, **loaded),
        answer(fanout.response_time, **loaded, method="varma-makowski"),
        answer(fanout.quantile, **loaded, q=q),
        answer(fanout.miss_probability, **loaded, deadline=time),
        answer(fanout.max_arrival_rate, **system, target=time),
        answer(fanout.max_arrival_rate, **system, target=time, q=q),
    ]:
        assert found is None or np.all(found >= 0)
    for found in [answer(fanout.bounds, **loaded), answer(fanout.bounds, **loaded, q=q)]:
        assert found is None or np.all((found.lower >= 0) & (found.lower <= found.upper))


@given(
    system=SYSTEMS,
    rate=numbers(TIMES),
    q=LEVELS,
    jobs=st.sampled_from([1, 31, 700, 20_000]),
    placement=st.sampled_from(["random", "round-robin", "least-work"]),
)
@example({"service_time": 1e-100, "branches": 3, "scv": 1e6}, 5e-324, 5e-324, 700, "random")
def test_the_simulator_gives_an_answer_or_a_clear_error(system, rate, q, jobs, placement):
    if system["branches"] == 1e6:
        jobs = 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ShortRunWarning)
        run = answer(
            fanout.simulate, **system, arrival_rate=rate, jobs=jobs, placement=placement, rng=0
        )
        if run is not None:
            for found in [
                run.mean,
                answer(run.quantile, q=q),
                answer(run.miss_probability, deadline=q),
            ]:
                assert found is None or np.all(
                    (found.lower <= found.value) & (found.value <= found.upper)
                )
