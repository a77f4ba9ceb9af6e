import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from exact_chains import any_chains, exact_laws, stop_losses
from fjperf import markov
from reference import chains
from reference import markov as reference

pytestmark = pytest.mark.parametrize("rule", ["first", "last"])


def assert_bounds(Q, P, atol):
    assert Q.min() >= 0
    np.testing.assert_allclose(Q.sum(axis=1), 1, rtol=1e-14)
    losses = stop_losses(Q)
    for excess in losses - stop_losses(P), np.diff(losses, axis=0), np.diff(losses, 2, axis=0):
        assert np.all(excess >= -atol)


@given(P=any_chains(max_states=9))
def test_the_bound_is_monotone_and_above_the_chain(rule, P):
    bound = markov.icx_bound(P, rule=rule)
    assert_bounds(bound.toarray(), P, 1e-12)
    assert markov.dominates(bound, P, "icx")
    assert markov.is_monotone(bound, "icx")
    np.testing.assert_allclose(
        markov.icx_bound(sparse.csr_array(P), rule=rule).matrix, bound.matrix
    )
    for law in exact_laws(P):
        assert np.all(stop_losses(bound.stationary()) >= stop_losses(law.astype(float)) - 1e-9)


@pytest.mark.parametrize(
    "P", [chains.dense(300), chains.band(300, 3, 0.3).toarray(), chains.scattered(300).toarray()]
)
def test_larger_chains(rule, P):
    bound = markov.icx_bound(P, rule=rule)
    assert_bounds(bound.matrix, P, 1e-9)
    assert markov.dominates(bound, P, "icx")
    assert markov.is_monotone(bound, "icx")
    expected = stop_losses(reference.icx_bound(P, rule))
    np.testing.assert_allclose(stop_losses(bound.matrix), expected, atol=1e-8)


def test_a_monotone_chain_is_unchanged(rule):
    P = markov.ClassC([0.5, 0.2, 0.2, 0.1], [0.2, 0.2, 0.1, 0.5], [0, 0.1, 0.4, 1]).toarray()
    np.testing.assert_allclose(markov.icx_bound(P, rule=rule).toarray(), P, atol=1e-14)
