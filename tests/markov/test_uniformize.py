import numpy as np
import pytest
from scipy import linalg, sparse

from fjperf import markov

pytestmark = pytest.mark.parametrize("layout", [np.array, sparse.csr_array, sparse.coo_matrix])
G = np.array([[-3.0, 2, 1], [0, 0, 0], [4, 4, -8]])


@pytest.mark.parametrize(("asked", "expected"), [(None, 8), (10, 10)])
def test_the_matrix_steps_at_the_rate(layout, asked, expected):
    generator = layout(G)
    P, rate = markov.uniformize(generator, rate=asked)
    assert rate == expected
    assert sparse.issparse(P) == sparse.issparse(generator)
    np.testing.assert_allclose(sparse.csr_array(P).toarray(), np.eye(3) + G / rate)
    np.testing.assert_array_equal(sparse.csr_array(generator).toarray(), G)


def test_a_bound_holds_at_every_time(layout):
    P, rate = markov.uniformize(layout(G))
    for time in 0.01, 0.3, 5:
        bound = markov.class_bound(P).transient_continuous(0, rate * time)
        assert markov.dominates(bound, linalg.expm(G * time)[0])


def test_a_chain_that_never_moves(layout):
    P, rate = markov.uniformize(layout(np.zeros((2, 2))))
    assert (list(P.diagonal()), rate) == ([1, 1], 1)


@pytest.mark.parametrize(
    ("generator", "rate", "message"),
    [
        (-G, None, r"row 0 .* generator\[0, 1\] must be a finite rate of 0 or more, got -2.0"),
        (G + np.diag([0, 0, np.nan]), None, "row 2 of generator must sum to 0, got nan"),
        (G.T, None, "row 0 .* pass the transpose"),
        (np.eye(3) + G / 8, None, "a transition matrix already"),
        (G, 7, "at least the largest exit rate, 8.0"),
    ],
)
def test_errors(layout, generator, rate, message):
    with pytest.raises(ValueError, match=message):
        markov.uniformize(layout(generator), rate=rate)
