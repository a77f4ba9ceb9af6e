import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fjperf as fj
from closed_models import arguments_of, models
from reference_cases import cases

METHODS = ["refined", "varki"]


@pytest.mark.parametrize("case", cases("closed", "gradient"))
def test_reference_values(case):
    gradient = fj.closed.gradient(**arguments_of(case), method="varki")
    assert_allclose(gradient.d_service_times, case["expected"]["dD"], rtol=case["rtol"])
    assert_allclose(gradient.d_think_time, case["expected"]["dZ"], rtol=case["rtol"])


@given(models(), st.sampled_from(METHODS))
def test_gradients_match_finite_differences(model, method):
    model |= {"method": method, "visits": np.linspace(1, 2, len(model["service_times"]))}
    gradient = fj.closed.gradient(**model)
    point = np.r_[model.pop("service_times"), model.pop("think_time")]
    x = gradient.throughput
    # One-sided and of second order, since times may be 0.
    step = 1e-6 / x if x else point.max()
    moved = point + step * np.arange(3)[:, None, None] * np.eye(len(point))
    values = fj.closed.throughput(moved[..., :-1], think_time=moved[..., -1], **model)
    assert values[0, 0] == pytest.approx(x, rel=1e-12, abs=0)
    expected = np.array([-1.5, 2, -0.5]) @ values / step
    actual = np.r_[gradient.d_service_times, gradient.d_think_time]
    assert_allclose(actual, expected, rtol=0, atol=1e-6 * x * x)
    # Throughput is homogeneous of degree -1 in the times.
    assert actual @ point == pytest.approx(-x, rel=1e-9, abs=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("jobs", [[700, 0, 1, 2, 129, 128, 57], [300, 40]], ids=["many", "few"])
def test_curves_and_mixed_batches_match_single_calls(method, jobs):
    times = np.random.default_rng(0).uniform(0.5, 1, (len(jobs), 9))
    model = {"think_time": 100, "branches": np.arange(1, 10), "method": method}
    singles = np.array(
        [[fj.closed.gradient(t, n, **model).d_service_times for t in times] for n in jobs]
    )
    curve = fj.closed.gradient(times, np.c_[jobs], **model)
    assert_allclose(curve.d_service_times, singles, rtol=0, atol=1e-11)
    mixed = fj.closed.gradient(times, jobs, **model)
    assert_allclose(mixed.d_service_times, singles.diagonal().T, rtol=0, atol=1e-11)


def test_where_the_refined_throughput_is_capped_so_is_its_gradient():
    model = {"service_times": [2.0, 1.8], "population": np.arange(1, 300), "branches": [1, 64]}
    gradient = fj.closed.gradient(**model)
    capped = gradient.throughput == 0.5
    assert capped.any()
    assert_allclose(gradient.d_service_times[capped] - [-0.25, 0], 0, atol=1e-9)
