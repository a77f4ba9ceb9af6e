"""Huge populations and many servers."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import fjperf as fj
from closed_models import convolution, models
from reference import closed as reference


def by_recursion(function, population, **model):
    """The end of a curve so dense that every step of the recursion is taken."""
    jobs = np.arange(population, 0, -1000)
    return function(population=jobs, method="varki", **model)


@given(models(servers=False))
def test_the_contour_integral_meets_the_recursion(model):
    think = model.pop("think_time")
    jobs = 20_000 + 100 * model.pop("population")
    knee = jobs * model["service_times"].max() + think * 1e-12
    for think_time in think, knee:
        model["think_time"] = think_time
        far = fj.closed.mva(population=jobs, method="varki", **model)
        near = by_recursion(fj.closed.mva, jobs, **model)
        assert far.throughput == pytest.approx(near.throughput[0], rel=1e-13, abs=0)
        assert_allclose(far.queue_length, near.queue_length[0], rtol=1e-10)
        far = fj.closed.gradient(population=jobs, method="varki", **model)
        near = by_recursion(fj.closed.gradient, jobs, **model)
        tolerance = {"rtol": 0, "atol": 1e-9 * far.throughput**2}
        assert_allclose(far.d_service_times, near.d_service_times[0], **tolerance)
        assert_allclose(far.d_think_time, near.d_think_time[0], **tolerance)


@pytest.mark.parametrize("jobs", [10**9, 10**15])
def test_balanced_networks_have_a_closed_form(jobs):
    solution = fj.closed.mva([2.0] * 5, jobs)
    assert solution.throughput == pytest.approx(jobs / (2 * (jobs + 4)), rel=1e-15)
    assert_allclose(solution.queue_length, jobs / 5, rtol=1e-13)
    shapes = reference.harmonic([8, 64])
    forked = fj.closed.mva([1.0, 1.0], jobs, branches=[8, 64], method="varki")
    assert_allclose(forked.queue_length, jobs * shapes / shapes.sum(), rtol=1e-13)


def test_a_near_tie_has_a_closed_form():
    jobs, gap = 10**9, 2.0**-30
    expected = (1 - gap) / gap + (jobs + 1) / -np.expm1(-(jobs + 1) * np.log1p(-gap))
    assert fj.closed.mva([1.0, 1 - gap], jobs).queue_length[1] == pytest.approx(expected, rel=1e-12)


def test_the_knee_follows_the_square_root_law():
    jobs = 10**12
    idle = 1 - fj.closed.throughput([1.0], jobs, think_time=jobs)
    assert idle == pytest.approx(np.sqrt(2 / (np.pi * jobs)), rel=1e-5)


@pytest.mark.parametrize("servers", [1, [3, 1, 2]])
def test_near_and_far_populations_share_a_batch(servers):
    rng = np.random.default_rng(0)
    times, jobs = rng.uniform(0.5, 1, (40, 3)), np.round(10 ** rng.uniform(0, 12, 40))
    model = {"think_time": 50, "servers": servers}
    alone = [fj.closed.mva(t, n, **model).queue_length for t, n in zip(times, jobs, strict=True)]
    assert_allclose(fj.closed.mva(times, jobs, **model).queue_length, alone, rtol=1e-10)
    alone = [fj.closed.mva(times[0], n, **model).queue_length for n in jobs]
    assert_allclose(fj.closed.mva(times[0], jobs, **model).queue_length, alone, rtol=1e-10)


def test_a_huge_plain_network_may_share_a_batch_with_small_forked_ones():
    model = {"service_times": [1.0, 0.5], "population": [10**12, 5], "branches": [[1, 1], [4, 1]]}
    small = fj.closed.gradient([1.0, 0.5], 5, branches=[4, 1])
    assert_allclose(fj.closed.throughput(**model), [1, small.throughput])
    expected = [[-1, 0], small.d_service_times]
    assert_allclose(fj.closed.gradient(**model).d_service_times, expected, atol=1e-12)


def test_servers_at_a_huge_population():
    model = {"service_times": [8.0, 0.99999], "servers": [8, 1], "think_time": 3e5}
    far = fj.closed.mva(population=300_000, **model)
    assert_allclose(
        far.queue_length, by_recursion(fj.closed.mva, 300_000, **model).queue_length[0], rtol=1e-10
    )
    saturated = fj.closed.gradient([8.0, 0.5], 10**12, servers=[8, 1])
    assert saturated.throughput == pytest.approx(1, rel=1e-14)
    assert_allclose(saturated.d_service_times, [-1 / 8, 0], atol=1e-12)


@pytest.mark.parametrize("servers", [3000, 100_000])
def test_thousands_of_servers_match_the_birth_death_chain(servers):
    jobs, n = 2 * servers, np.arange(2 * servers + 1)
    weights = np.r_[
        0, np.cumsum(np.log((jobs - n[:-1]) / np.minimum(n[1:], servers), dtype=np.longdouble))
    ]
    weights = np.exp(weights - weights.max())
    solution = fj.closed.mva([1.0], jobs, think_time=1, servers=servers)
    assert solution.queue_length[0] == pytest.approx(float(weights @ n / weights.sum()), rel=1e-11)


def test_servers_that_differ_across_a_batch_and_along_a_curve():
    times, servers, jobs = [3.0, 0.4, 2.0], np.array([[4, 1, 2], [1, 1, 50], [9, 3, 1]]), [2, 5, 24]
    solution = fj.closed.mva(times, np.c_[jobs], servers=servers, think_time=1.5)
    for k, n in enumerate(jobs):
        expected = [convolution(times, n, 1.5, servers=c)[1] for c in servers]
        assert_allclose(solution.queue_length[k], expected, rtol=1e-13)
    batch = np.array([times, times[::-1]])
    (expected,) = reference.multiserver(24, 1.5, batch, servers[0])
    assert_allclose(fj.closed.throughput(batch, 24, think_time=1.5, servers=servers[0]), expected)


def test_one_models_servers_do_not_count_against_anothers_population():
    batch = fj.closed.throughput([1, 0.5], [10, 10**5], servers=[[10**5, 10**5], [2, 2]])
    assert_allclose(batch, [10 / 1.5, 2])


def test_more_servers_than_jobs_is_a_delay():
    assert fj.closed.throughput([2.0], 50, servers=10**9) == pytest.approx(25, rel=1e-13)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"population": 10**9, "branches": 4}, 'population=1000000000 is over .* method="varki"'),
        ({"population": [5, 10**9], "branches": 4}, r"at index \[1\]: population=1000000000"),
        ({"population": 10**7, "servers": 10**6}, "so many servers"),
        ({"population": 10**15, "servers": [[2, 1], [10**8, 1]]}, r"\[1\]: so many servers"),
        ({"population": 10**7, "branches": 4, "think_time": np.arange(1e6)}, "the batch takes"),
    ],
)
def test_work_that_would_take_too_long_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        fj.closed.throughput([1.0, 0.5], **model)
