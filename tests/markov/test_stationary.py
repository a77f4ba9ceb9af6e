from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from exact_chains import exact_law, irreducible_chains, stiff_chain
from fjperf import markov
from reference import chains

LAYOUTS = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])


def birth_death(up, down):
    P = sparse.diags_array([down, up], offsets=[-1, 1], format="csr")
    return sparse.csr_array(P + sparse.diags_array(1 - P.sum(axis=1)))


def assert_balanced(P, law, rtol=1e-11):
    assert law.sum() == pytest.approx(1, rel=1e-12)
    np.testing.assert_allclose(law @ P, law, rtol=rtol, atol=1e-290)


@LAYOUTS
@given(P=irreducible_chains(smallest=-320))
def test_every_entry_matches_exact_rationals(layout, P):
    for got, exact in zip(markov.stationary(layout(P)), exact_law(P), strict=True):
        assert abs(Fraction(got) - exact) <= exact / 10**14 + Fraction(1e-305)


def test_tiny_probabilities_of_a_birth_death_chain():
    law = markov.stationary(birth_death([0.05] * 59, [0.5] * 59).toarray())
    np.testing.assert_allclose(law, 0.9 * 0.1 ** np.arange(60), rtol=1e-13)


def test_a_large_banded_chain_stays_sparse():
    law = markov.stationary(markov.uniformize(chains.band_generator(100_000)).matrix)
    np.testing.assert_allclose(law[[0, -1]], [2.72877529e-4, 3.85126e-16], rtol=2e-6)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("dense", [False, True])
def test_two_wells_joined_by_states_too_rare_for_a_float(shuffle, dense):
    half = 150
    P = birth_death([2.0**-20] * half + [0.5] * half, [0.5] * half + [2.0**-20] * half)
    order = np.random.default_rng(0).permutation(2 * half + 1) if shuffle else np.arange(301)
    P = P[order][:, order]
    law = markov.stationary(P.toarray() if dense else P)
    depth = np.minimum(order, 2 * half - order)
    expected = np.ldexp(1.0, -19 * depth.astype(np.intc))
    np.testing.assert_allclose(law, expected / expected.sum(), rtol=1e-12, atol=1e-305)


@pytest.mark.parametrize("n", [99, 100, 129, 600])
def test_blocked_elimination_of_a_stiff_reversible_chain(n):
    rng = np.random.default_rng(n)
    weight = 10 ** rng.uniform(-60, 0, n)
    flows = rng.random((n, n)) * np.minimum.outer(weight, weight)
    flows += flows.T
    law = markov.stationary(flows / flows.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(law, flows.sum(axis=1) / flows.sum(), rtol=1e-12)


@pytest.mark.parametrize(("lower", "upper"), [(1, 300), (300, 1), (40, 33), (35, 200), (130, 70)])
def test_unequal_bands(lower, upper):
    P = np.triu(np.tril(chains.dense(500), upper), -lower)
    P /= P.sum(axis=1, keepdims=True)
    law = markov.stationary(sparse.csr_array(P))
    assert_balanced(P, law)
    np.testing.assert_allclose(markov.stationary(P), law, rtol=1e-14, atol=1e-305)


def test_a_shuffled_lattice_is_reordered():
    example = chains.shuffled(chains.tandem(2, 150, 0.8))
    assert_balanced(example.P, markov.stationary(example.P))


def test_a_long_chain_with_resets():
    n = 200_000
    states = np.arange(n)
    targets = np.r_[np.minimum(states + 1, n - 1), np.zeros(n, int)]
    P = sparse.csr_array((np.repeat([1 - 2.0**-10, 2.0**-10], n), (np.tile(states, 2), targets)))
    expected = 2.0**-10 * (1 - 2.0**-10) ** states
    np.testing.assert_allclose(markov.stationary(P)[:-1], expected[:-1], rtol=1e-10)


@LAYOUTS
@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [1, 0, 3, 2]])
def test_transient_states_get_zero(layout, order):
    P = np.array([[2, 1, 0, 1], [0, 1, 3, 0], [0, 1, 3, 0], [1, 0, 0, 3]]) / 4
    law = markov.stationary(layout(P[np.ix_(order, order)]))
    np.testing.assert_allclose(law, np.array([0, 0.25, 0.75, 0])[order], rtol=1e-15)


@LAYOUTS
def test_several_closed_classes_are_listed(layout):
    with pytest.raises(ValueError, match=r"2 closed classes: \[0\], \[1\];"):
        markov.stationary(layout(np.eye(2)))
    with pytest.raises(ValueError, match=r"2 closed classes: \[0, 3\], \[2\];"):
        markov.stationary(layout(np.eye(4)[[3, 2, 2, 0]]))
    with pytest.raises(ValueError, match=r"500 closed classes: .*\[7\], \.\.\.;"):
        markov.stationary(layout(np.eye(500)))


def test_a_stored_zero_is_no_transition():
    P = sparse.csr_array(([1.0, 0.0, 0.0, 1.0], [0, 1, 0, 1], [0, 2, 4]))
    with pytest.raises(ValueError, match="2 closed classes"):
        markov.stationary(P)
    assert P.nnz == 4


def test_rows_are_divided_by_their_sums():
    P = stiff_chain(np.random.default_rng(1), 5)
    scaled = P * (1 + 9e-7 * np.array([1, -1, 0, 1, -1]))[:, None]
    np.testing.assert_allclose(markov.stationary(scaled), markov.stationary(P), rtol=1e-14)


def test_rows_printed_to_six_places_are_accepted():
    np.testing.assert_allclose(markov.stationary([[0.333333] * 3] * 3), 1 / 3, rtol=1e-15)


def test_a_chain_too_large_to_eliminate_is_refused():
    with pytest.raises(ValueError, match=r"over the limit.*reward_bounds"):
        markov.stationary(chains.scattered(100_000, 4))
