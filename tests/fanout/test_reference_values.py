"""The formulas against values worked out in high precision, and against long simulations."""

import math

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from fjperf import fanout
from reference_cases import cases


def each(*kinds):
    return pytest.mark.parametrize("case", [c for kind in kinds for c in cases("fanout", kind)])


def expected(case, name):
    return pytest.approx(case["expected"][name], rel=case["rtol"], abs=0)


@each("bounds")
def test_bounds_and_their_midpoint(case, given):
    found = fanout.bounds(**given)
    assert found.lower == expected(case, "lower")
    assert found.upper == expected(case, "upper")
    assert fanout.response_time(**given, method="varki") == expected(case, "midpoint")
    idle = given | {"arrival_rate": 0, "service_time": 1}
    assert fanout.response_time(**idle) == expected(case, "H")


@each("approx", "exact_k2", "random_k", "split_merge", "general", "heterogeneous")
def test_refined_mean(case, given):
    assert fanout.response_time(**given) == expected(case, "mean")


@each("approx")
def test_refined_quantile(case, given):
    assert fanout.quantile(**given, q=case["input"]["q"]) == expected(case, "quantile")


@each("classic")
def test_classical_means(case, given):
    for method in ["nelson-tantawi", "varma-makowski"]:
        mean = fanout.response_time(**given, method=method)
        assert mean == expected(case, method.replace("-", "_"))


@each("random_k", "quorum_nonpurging", "heterogeneous")
def test_other_bounds(case, given):
    found = fanout.bounds(**given)
    assert found.lower == expected(case, "lower")
    assert found.upper == expected(case, "upper")


@each("quorum_purging")
def test_cancelling_is_no_slower_than_split_merge(case, given):
    found = fanout.bounds(**given)
    held = fanout.response_time(**given | {"policy": "split-merge"})
    served = fanout.bounds(**given | {"policy": "fork-join"}).upper
    assert found.lower == expected(case, "lower")
    assert held == expected(case, "split_merge_upper")
    assert found.upper == pytest.approx(min(held, served), rel=1e-13)


@pytest.mark.parametrize(
    "case", [c for c in cases("fanout", "quorum_nonpurging") if "transform" in c["expected"]]
)
def test_quorum_mean(case, given):
    assert fanout.response_time(**given) == expected(case, "transform")


@pytest.mark.parametrize(("quorum", "width"), [(30, 60), (63, 84), (270, 300)])
def test_mean_of_a_large_quorum_against_simulation(quorum, width):
    system = {"arrival_rate": 0.5, "service_time": 1, "branches": width, "quorum": quorum}
    simulated = fanout.simulate(jobs=200_000, rng=0, **system).mean.value
    assert fanout.response_time(**system) == pytest.approx(simulated, rel=0.015)


@each("tail_bounds", "random_k")
def test_quantile_bounds(case, given):
    found = fanout.bounds(**given, q=case["input"]["q"])
    assert found.upper == expected(case, "quantile_upper")
    if case["kind"] == "tail_bounds":
        assert found.lower == expected(case, "quantile_lower")
        assert found.upper < case["expected"]["quantile_martingale"]


@each("general")
def test_gamma_lower_bound(case, given):
    if given["scv"] == 1:  # exponential service has a better bound
        assert fanout.bounds(**given).lower > case["expected"]["lower"]
    else:
        assert fanout.bounds(**given).lower == expected(case, "lower")
    assert fanout.bounds(**given | {"arrival_rate": 0}).lower == expected(case, "X")


@each("sim", "sim_random_k", "sim_nonpurging", "sim_heterogeneous", "sim_split_merge")
def test_mean_against_simulation(case, given):
    error = {"sim": 0.003, "sim_random_k": 0.004, "sim_split_merge": 0}.get(case["kind"], 0.02)
    mean, noise = case["expected"]["mean"], case["ci95"]["mean"]
    assert fanout.response_time(**given) == pytest.approx(mean, abs=error * mean + noise)
    found = fanout.bounds(**given)
    assert found.lower - noise <= mean <= found.upper + noise


@each("sim", "sim_random_k")
def test_p99_against_simulation(case, given):
    p99, noise = case["expected"]["p99"], case["ci95"]["p99"]
    assert fanout.quantile(**given, q=0.99) == pytest.approx(p99, abs=0.02 * p99 + noise)
    found = fanout.bounds(**given, q=0.99)
    assert found.lower - 2 * noise <= p99 <= found.upper + 2 * noise


def test_overload_is_infinite():
    assert fanout.response_time(arrival_rate=1.2, service_time=1, branches=4) == math.inf


def test_varma_makowski_does_not_cancel():
    mean = fanout.response_time(
        arrival_rate=0.7, service_time=1, branches=64, method="varma-makowski"
    )
    assert mean == pytest.approx(11.651665, abs=1e-6)


@pytest.mark.parametrize("branches", [2, 7, 40, 55, 90])
def test_varma_makowski_against_its_sum(branches):
    with mpmath.workdps(60):
        slope = sum(
            (-1) ** (i - 1)
            * math.comb(branches, i)
            * sum(math.comb(i, m) * math.factorial(m - 1) * i ** (i - m) for m in range(1, i + 1))
            / mpmath.mpf(i) ** (i + 1)
            for i in range(1, branches + 1)
        )
    mean = fanout.response_time(
        arrival_rate=0.5, service_time=1, branches=branches, method="varma-makowski"
    )
    assert mean == pytest.approx(float(mpmath.harmonic(branches) + slope), rel=1e-11)


@pytest.mark.parametrize("scv", [1e-6, 0.009, 0.011, 0.3, 1.5, 10, 1e4, 1e6])
@pytest.mark.parametrize("branches", [2, 30, 10**4, 10**9])
def test_longest_gamma_time(branches, scv):
    law = stats.gamma(1 / scv, scale=scv)
    ends = [0, *law.isf(np.minimum(np.array([30, 1, 1e-3, 1e-8, 1e-20]) / branches, 1 - 1e-15))]

    def unfinished(x):
        return -math.expm1(
            branches * math.log1p(-min(special.gammaincc(1 / scv, x / scv), 1 - 1e-16))
        )

    exact = integrate.quad(unfinished, 0, ends[-1], points=ends, epsabs=0, epsrel=1e-11, limit=500)
    found = fanout.bounds(arrival_rate=0, service_time=1, branches=branches, scv=scv)
    assert found.lower == pytest.approx(exact[0], rel=1e-9)


def test_lower_quantile_against_scipys_beta():
    q = np.array([1e-30, 1e-6, 0.01, 0.1, 0.14, 0.5, 0.9, 0.999999])[:, None, None]
    branches = np.array([1, 2, 3, 12, 13, 100, 10**5])[:, None]
    load = np.array([0, 0.01, 0.5, 0.9])
    found = fanout.bounds(q=q, arrival_rate=load, service_time=1, branches=branches).lower
    with np.errstate(divide="ignore"):
        early = -np.log1p(-special.betaincinv(branches, 1 - load, q))
        late = -np.log(special.betainccinv(1 - load, branches, q))
    np.testing.assert_allclose(found, np.where(late < 1, early, late), rtol=1e-9)


@pytest.mark.parametrize("slack", [2.0**-10, 2.0**-40])
@pytest.mark.parametrize("q", [1e-13, 1e-4, 0.99])
def test_lower_quantile_under_heavy_load(q, slack):
    time = fanout.bounds(q=q, arrival_rate=1 - slack, service_time=1, branches=50).lower
    with mpmath.workdps(50):
        met = 1 - mpmath.betainc(slack, 50, 0, mpmath.exp(-time), regularized=True)
    assert float(met) == pytest.approx(q, rel=1e-9)


def forktail(task_mean, task_var, K, q):
    def growth(shape):
        return special.digamma(shape + 1) - special.digamma(1)

    def excess(shape):
        spread = special.polygamma(1, 1) - special.polygamma(1, shape + 1)
        return spread / growth(shape) ** 2 - task_var / task_mean**2

    shape = optimize.brentq(excess, 0.01, 100, xtol=1e-14)
    return -task_mean / growth(shape) * math.log(-math.expm1(math.log(q) / (K * shape)))


@each("forktail")
def test_the_forktail_reference(case):
    assert forktail(**case["input"]) == expected(case, "quantile")


@pytest.mark.parametrize("scv", [0.5, 0.9, 2])
@pytest.mark.parametrize("load", [0.3, 0.5, 0.95])
def test_gamma_quantile_is_forktail(load, scv):
    wait = load * (1 + scv) / (2 * (1 - load))
    variance = scv + wait**2 + load * (1 + scv) * (1 + 2 * scv) / (3 * (1 - load))
    found = fanout.quantile(q=0.99, arrival_rate=load, service_time=1, branches=8, scv=scv)
    assert found == pytest.approx(forktail(1 + wait, variance, 8, 0.99), rel=1e-10)
