import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from exact_chains import any_chains, exact_chain, exact_laws, irreducible_chains, rational
from fjperf import markov
from fjperf.markov import _lumping, _multigrid, _stationary_reward
from reference import chains

LAYOUTS = st.sampled_from([np.array, sparse.csr_array])
RTOLS = st.sampled_from([1e-3, 0])


@st.composite
def rewards(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    kinds = [
        rng.random(7) < 0.3,
        rng.random(7),
        rng.standard_normal(7),
        -1.0 * (rng.random(7) < 0.3),
        rng.choice([-1, 0, 1], 7) * 10 ** rng.uniform(-320, 100, 7),
    ]
    return draw(st.sampled_from(kinds))


def assert_encloses(bounds, truth):
    assert Fraction(bounds.lower) <= truth <= Fraction(bounds.upper)


def without(monkeypatch, *methods):
    """Switch off some methods, so that a small chain reaches the later ones."""
    for method in methods:
        name = {"elimination": "_is_affordable", "residual": "narrow_by_residuals"}[method]
        monkeypatch.setattr(_stationary_reward, name, lambda *_: False)


@pytest.mark.parametrize("skipped", [[], ["elimination"], ["elimination", "residual"]])
@pytest.mark.parametrize("smallest", [-18, -320])
@given(
    data=st.data(), reward=rewards(), layout=LAYOUTS, rtol=RTOLS, direct=st.sampled_from([1, 400])
)
def test_no_method_ever_misses_the_exact_mean(
    skipped, smallest, data, reward, layout, rtol, direct
):
    P = data.draw(any_chains(smallest, irreducible=data.draw(st.booleans())))
    reward, levels = reward[: len(P)], np.arange(len(P)) // 2
    with pytest.MonkeyPatch.context() as monkeypatch:
        without(monkeypatch, *skipped)
        monkeypatch.setattr(_multigrid, "_DIRECT_STATES", direct)
        bounds = markov.reward_bounds(layout(P), reward, rtol=rtol, levels=levels, max_work=3e5)
    for law in exact_laws(P):
        assert_encloses(bounds, law @ rational(reward))


@given(P=irreducible_chains(), reward=rewards())
def test_small_chains_converge(P, reward):
    assert markov.reward_bounds(P, np.abs(reward[: len(P)]), rtol=1e-11).converged


@given(
    P=any_chains(-320),
    reward=rewards(),
    layout=LAYOUTS,
    rtol=RTOLS,
    steps=st.integers(0, 12),
    max_work=st.sampled_from([0, 100, 1e9]),
)
def test_transient_bounds_never_miss_the_exact_mean(P, reward, layout, rtol, steps, max_work):
    reward, initial = reward[: len(P)], P[0]
    bounds = markov.reward_bounds(
        layout(P),
        reward,
        initial=initial,
        steps=steps,
        rtol=rtol,
        max_work=max_work,
        levels=np.arange(len(P)),
    )
    law = exact_chain(P)[0]
    for _ in range(steps):
        law = law @ exact_chain(P)
    assert_encloses(bounds, law @ rational(reward))
    assert bounds.converged or max_work < 1e9 or not rtol or reward.min() < 0


@pytest.mark.parametrize("steps", [10**5, 2**20, 10**9 + 1, 10**15])
def test_long_horizons(steps):
    failure = 2.0**-53
    bounds = markov.reward_bounds([[1 - failure, failure], [0, 1]], [0, 1], initial=0, steps=steps)
    assert bounds.lower <= -np.expm1(steps * np.log1p(-failure)) <= bounds.upper
    assert bounds.converged == (steps < 10**15)
    mixed = markov.reward_bounds([[0.9, 0.1], [0.3, 0.7]], [0, 1], initial=0, steps=steps)
    assert mixed.converged and mixed.lower <= 0.25 <= mixed.upper


def test_levels_bound_the_steps_that_there_is_no_time_for():
    P, reward, failed = chains.repair()
    options = {"initial": 0, "steps": 10**6, "max_work": 1e4}
    bounds = markov.reward_bounds(P, reward, levels=failed.sum(axis=0), **options)
    assert 1e-15 < bounds.lower < 2.1916e-14 < bounds.upper < 1e-12
    assert (bounds.upper_method, bounds.stopped) == ("lumped", "max_work")


@pytest.mark.parametrize(
    "example",
    [
        lambda: chains.tandem(2, 100, 0.7),
        lambda: chains.tandem(2, 100, 1.2),
        lambda: chains.tandem(3, 14, 0.005),
        lambda: chains.fork_join(3, 14, 0.3),
        lambda: chains.repair(4, 0.1 ** np.arange(2, 7), 0.1 ** np.arange(5), 14),
        lambda: chains.repair(6, 0.01 ** np.arange(2, 6), 0.01 ** np.arange(4), 9),
    ],
)
def test_residuals_agree_with_elimination_whatever_the_order(monkeypatch, example):
    P, reward, _ = chains.shuffled(example())
    truth = markov.stationary(P) @ reward
    without(monkeypatch, "elimination")
    bounds = markov.reward_bounds(P, reward, max_work=1e9)
    assert (bounds.upper_method, bounds.stopped) == ("residual", "rtol")
    assert bounds.lower <= truth * (1 + 1e-12) and truth * (1 - 1e-12) <= bounds.upper


def test_a_chain_too_large_to_eliminate_in_little_memory():
    P, reward, _ = chains.shuffled(chains.fork_join(3, 49, 0.6))
    tracemalloc.start()
    bounds = markov.reward_bounds(P, reward, rtol=0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bounds.stopped == "rtol"
    assert peak < 1500 * reward.size
    # One queue alone is full with probability 0.4 * 0.6**49, and two rarely are at once.
    assert bounds.lower < 3 * 0.4 * 0.6**49 < 1.01 * bounds.upper


def test_backward_steps_reach_events_too_rare_for_residuals(monkeypatch):
    P, reward, _ = chains.tandem(2, 20, 1e-4)
    truth = markov.stationary(P) @ reward
    without(monkeypatch, "elimination")
    bounds = markov.reward_bounds(P, reward)
    assert bounds.converged and bounds.lower <= truth <= bounds.upper < 1e-79


def test_more_levels_than_a_dense_chain_could_hold(monkeypatch):
    monkeypatch.setattr(_lumping, "_MAX_LEVELS", 50)
    states = np.arange(100_000)
    options = {"levels": states, "initial": 0, "steps": 10**6, "max_work": 0}
    bounds = markov.reward_bounds(chains.band(states.size, 1, 0.5), states, **options)
    assert bounds.lower <= 1 <= bounds.upper


def test_several_closed_classes_give_their_hull():
    P = sparse.block_diag([[[0.5, 0.5], [0.5, 0.5]], [[1]], [[0.9, 0.1], [0.3, 0.7]]] * 2000)
    bounds = markov.reward_bounds(P, [0, 2, 1.5, 1, 9] * 2000)
    assert (bounds.lower, bounds.upper) == pytest.approx((1, 3))
    assert (bounds.converged, bounds.stopped) == (False, "not unique")


def test_gains_and_losses_that_nearly_cancel(monkeypatch):
    P, _, queues = chains.tandem(2, 40, 0.8)
    mean = markov.stationary(P) @ queues[0]
    without(monkeypatch, "elimination")
    bounds = markov.reward_bounds(P, queues[0] - mean + 1e-6)
    assert bounds.converged and bounds.lower < 1e-6 < bounds.upper


def test_reasons_for_stopping():
    P, reward, _ = chains.tandem()
    idle = markov.reward_bounds(P, reward, max_work=0)
    assert (idle.lower, idle.upper, idle.upper_method, idle.stopped) == (
        0,
        1,
        "trivial",
        "max_work",
    )
    assert markov.reward_bounds(P, reward, rtol=0).stopped == "rounding"
    assert (
        markov.reward_bounds(chains.band(400, 1, 0.01), np.arange(400) == 399).stopped
        == "underflow"
    )
    assert markov.reward_bounds([[0.5, 0.5], [0, 1]], [1, 0]).upper == 0
    assert "trivial" in repr(pickle.loads(pickle.dumps(idle)))
