import itertools
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from exact_chains import (
    any_chains,
    exact_chain,
    exact_laws,
    rational,
    stiff_chain,
    stop_losses,
    tails,
)
from fjperf import markov
from reference import chains

LAYOUTS = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
EVERY_BOUND = pytest.mark.parametrize(
    ("order", "side", "rule"),
    list(itertools.product(["st", "icx"], ["upper", "lower"], ["first", "last"])),
)


def mixtures(chain):
    r = rational(chain.r)[:, None]
    return (1 - r) * exact_chain([chain.a]) + r * exact_chain([chain.b])


@EVERY_BOUND
@given(
    P=any_chains(), generalized=st.booleans(), layout=st.sampled_from([np.array, sparse.csr_array])
)
def test_the_bound_is_monotone_and_on_its_side(order, side, rule, P, generalized, layout):
    bound = markov.class_bound(
        layout(P), order=order, side=side, rule=rule, generalized=generalized
    )
    assert min(bound.a.min(), bound.b.min(), bound.r.min()) >= 0
    np.testing.assert_allclose([bound.a.sum(), bound.b.sum()], 1, rtol=1e-15)
    measure, way = tails if order == "st" else stop_losses, 1 if side == "upper" else -1

    def assert_ordered(low, high, rtol):
        assert np.all(measure(low) <= (1 + Fraction(rtol)) * measure(high))

    Q, rtol = mixtures(bound), 3e-16 if order == "st" else 1e-14
    assert_ordered(*(exact_chain(P), Q)[::way], rtol)
    assert_ordered(Q[:-1], Q[1:], rtol)
    if order == "icx":
        assert_ordered(Q[1:-1], (Q[:-2] + Q[2:]) / 2, rtol)
    for law in exact_laws(P):
        assert_ordered(*(law, rational(bound.stationary()))[::way], 1e-13)


@EVERY_BOUND
def test_a_monotone_member_is_unchanged(order, side, rule):
    member = markov.ClassC([0.5, 0.2, 0.2, 0.1], [0.2, 0.2, 0.1, 0.5], [0, 0.1, 0.4, 1])
    bound = markov.class_bound(member, order=order, side=side, rule=rule)
    np.testing.assert_allclose(bound.toarray(), member.toarray(), atol=1e-13)


@EVERY_BOUND
@pytest.mark.parametrize("P", [chains.band(400, 3, 0.3), chains.scattered(400), chains.dense(400)])
def test_larger_chains(order, side, rule, P):
    bound = markov.class_bound(P, order=order, side=side, rule=rule)
    assert markov.is_monotone(bound, order)
    assert markov.dominates(*(bound, P)[:: 1 if side == "upper" else -1], order)


@LAYOUTS
@given(seed=st.integers(0, 2**32), smallest=st.sampled_from([0, -30]))
def test_members_are_recognised_and_changed_ones_are_not(layout, seed, smallest):
    rng = np.random.default_rng(seed)
    a, b = stiff_chain(rng, 6, smallest)[:2]
    P = markov.ClassC(a, b, rng.permutation([0, 1, 1, *rng.random(3)])).toarray()
    member = markov.ClassC.from_matrix(layout(P))
    np.testing.assert_allclose(member.toarray(), P, rtol=1e-9)
    assert member.r[0] <= member.r[-1]
    P[:3] = np.eye(6)[:3]
    assert markov.ClassC.from_matrix(layout(P)) is None


@LAYOUTS
def test_membership_sees_rare_entries(layout):
    P = np.array([[1, 1e-20, 0], [1, 2e-20, 1e-30], [1, 3e-20, 2e-30]])
    np.testing.assert_allclose(markov.ClassC.from_matrix(layout(P)).r, [0, 0.5, 1])
    P[1, 2] = 0
    assert markov.ClassC.from_matrix(layout(P)) is None
    assert list(markov.ClassC.from_matrix(layout([[0.2, 0.8]] * 2)).r) == [0, 1]


MEMBERS = pytest.mark.parametrize(
    ("a", "b"),
    [
        ([0.6, 0.3, 0.1], [0.2, 0.4, 0.4]),
        ([0.2, 0.3, 0.5], [0.2, 0.3, 0.5]),
        ([1, 1e-18, 0], [0, 1e-17, 1]),
        ([0.9, 0.1, 0], [0, 0.2, 0.8]),
        ([0.1, 0.2, 0.7], [0.8, 0.2, 0]),
        ([1, 0, 0], [0, 0, 1]),
        ([0, 0, 1], [1, 0, 0]),
    ],
)


@MEMBERS
def test_transient_laws_match_high_precision(a, b):
    chain, initial = markov.ClassC(a, b), [1, 0, 0]
    steps, times = [0, 1, 2, 7, 10**6, 10**15], [0, 1e-12, 0.3, 2, 2.5, 40, 1e7, 1e14]
    with mpmath.workdps(80):
        P = mpmath.matrix(
            [[mpmath.mpf(x.numerator) / x.denominator for x in row] for row in mixtures(chain)]
        )
        powers = [(P**t).tolist()[0] for t in steps]
        flows = [mpmath.expm(z * (P - mpmath.eye(3))).tolist()[0] for z in times]
    np.testing.assert_allclose(chain.transient(initial, steps), np.array(powers, float), rtol=1e-13)
    got = chain.transient_continuous(initial, times)
    np.testing.assert_allclose(got, np.array(flows, float), rtol=1e-13)


def test_times_broadcast():
    chain = markov.ClassC([0.6, 0.3, 0.1], [0.2, 0.4, 0.4])
    assert chain.transient(0, np.ones((2, 4))).shape == (2, 4, 3)
    assert chain.transient_continuous(0, []).shape == (0, 3)


@pytest.mark.parametrize("order", ["st", "icx"])
def test_rounding_does_not_hide_a_rare_move_down(order):
    P = [[1, 1e-20], [1e-18, 1]]
    lower, upper = (markov.class_bound(P, order=order, side=side) for side in ("lower", "upper"))
    assert lower.stationary()[1] <= 1 / 101 <= upper.stationary()[1]


def test_two_closed_classes():
    with pytest.raises(ValueError, match="2 closed classes"):
        markov.ClassC([1, 0], [0, 1]).stationary()
    assert list(markov.class_bound(np.eye(2)).stationary()) == [0, 1]
    assert list(markov.class_bound(np.eye(2), side="lower").stationary()) == [1, 0]
