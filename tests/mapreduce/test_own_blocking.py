"""effective_rate and is_stable with the user's own blocking function."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose

from fjperf import mapreduce
from reference import mapreduce as reference
from reference_cases import cases

# Here 1 / rate = 1 + x.
ONES = {"arrival_rate": 0.6, "mappers": 1, "map_time": 1.0, "reducers": 1, "reduce_time": 1.0}


@pytest.mark.parametrize("case", cases("mapreduce", "roots_polynomial"))
def test_polynomials(case):
    coefficients = case["input"]["coef"]
    found = mapreduce.effective_rate(**ONES, blocking=lambda mu: polyval(1 / mu - 1, coefficients))
    assert type(found.rate) is float
    assert_allclose(found.rate, case["expected"][0], rtol=1e-13)
    assert_allclose(found.largest_rate, case["expected"][-1], rtol=case["rtol"])
    assert_allclose(found.blocking_probability, 1 / found.rate - 1, rtol=1e-13)


@pytest.mark.parametrize("case", cases("mapreduce", "roots_retry"))
def test_blocked_jobs_that_retry(case, arguments):
    def blocking(rate):
        x = (1 / rate - 1 / 40) * 100
        return reference.erlang(100, np.minimum(70, 2 * rate) * (1 + case["input"]["kappa"] * x))

    system, expected = arguments(case), case["expected"]
    found = mapreduce.effective_rate(**system, blocking=blocking)
    assert_allclose(found.rate, expected["mu"][0], rtol=case["rtol"])
    assert_allclose(found.largest_rate, expected["mu"][-1], rtol=case["rtol"])
    verdict = mapreduce.is_stable(**system, blocking=blocking, method="lin")
    assert verdict is (expected["verdict"] == "stable")


@given(st.floats(0.05, 0.3), st.floats(1e-5, 1e-2), st.floats(0.4, 0.95), st.booleans())
def test_two_roots_closer_than_the_scans_step(first, gap, last, mirror):
    roots = np.array([first, first + gap, last])
    roots = 1 - roots if mirror else roots

    def blocking(rate):
        x = 1 / rate - 1
        return x - 0.5 * (x - roots[0]) * (x - roots[1]) * (x - roots[2])

    found = mapreduce.effective_rate(**ONES, blocking=blocking)
    expected = 1 / (1 + np.array([roots.max(), roots.min()]))
    assert_allclose([found.rate, found.largest_rate], expected, rtol=1e-9)


def test_a_batch_with_the_built_in_formula_matches_the_kernel():
    systems = {k: v.reshape(10, 12) for k, v in reference.random_systems(120, most=20).items()}

    def blocking(rate):
        flow = np.minimum(systems["arrival_rate"], systems["mappers"] * rate)
        load = flow * systems["reduce_time"]
        return reference.blocking(load, systems["reducers"], systems["buffer"])

    found = mapreduce.effective_rate(**systems, reduce_scv=0.5, blocking=blocking)
    expected = mapreduce.effective_rate(**systems, reduce_scv=0.5)
    assert_allclose(found.rate, expected.rate, rtol=1e-13)
    assert_allclose(found.largest_rate, expected.rate, rtol=1e-13)
    assert_allclose(found.blocking_probability, expected.blocking_probability, rtol=1e-10)


def test_each_system_of_a_batch_has_its_own_touching_root():
    touch = np.linspace(0.1, 0.6, 150)

    def blocking(rate):
        x = 1 / rate - 1
        return x - 0.5 * (x - touch) ** 2 * (x - 0.8)

    found = mapreduce.effective_rate(**ONES | {"mappers": np.ones(150)}, blocking=blocking)
    assert_allclose(found.rate, 1 / 1.8, rtol=1e-13)
    assert_allclose(found.largest_rate, 1 / (1 + touch), rtol=1e-6)


@pytest.mark.parametrize("probability", [0, 1e-30, 0.25, 1])
def test_constant_blocking(probability):
    found = mapreduce.effective_rate(**ONES, blocking=lambda rate: probability)
    assert_allclose([found.rate, found.largest_rate], 1 / (1 + probability), rtol=1e-15)
    assert found.blocking_probability == probability


def test_a_jump_across_the_fixed_point():
    found = mapreduce.effective_rate(**ONES, blocking=lambda rate: 1.0 * (rate > 0.8))
    assert_allclose([found.rate, found.largest_rate, found.blocking_probability], [0.8, 0.8, 0.25])


def test_an_empty_batch():
    found = mapreduce.effective_rate(**ONES | {"mappers": []}, blocking=lambda rate: rate)
    assert found.rate.shape == (0,)


@pytest.mark.parametrize(
    ("blocking", "error", "message"),
    [
        (0.5, TypeError, "blocking must be a function"),
        (lambda rate: None, TypeError, "result of blocking must be a real number"),
        (lambda rate: rate * np.nan, ValueError, "from 0 to 1, got nan for the rate"),
        (lambda rate: rate + 1, ValueError, "from 0 to 1, got 1.5 for the rate 0.5"),
        (lambda rate: [0.1, 0.2], ValueError, "one probability per rate"),
    ],
)
def test_a_bad_function(blocking, error, message):
    with pytest.raises(error, match=message):
        mapreduce.effective_rate(**ONES, blocking=blocking)


def test_no_exact_verdict_is_claimed():
    with pytest.raises(ValueError, match="method='lin'"):
        mapreduce.is_stable(**ONES, blocking=lambda rate: 0.1)
