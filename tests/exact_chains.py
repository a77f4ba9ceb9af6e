"""Small Markov chains for the tests, and their laws in exact rational arithmetic."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st


def stiff_chain(rng, n, smallest=-18, density=0.6, irreducible=True):
    """Entries spread over many orders of magnitude, down to about 10**smallest."""
    weights = rng.random((n, n)) * 10 ** (
        rng.uniform(smallest, 0, (n, n)) * rng.integers(2, size=(n, n))
    )
    kept = rng.random((n, n)) < density
    cycle = rng.permutation(n)
    kept[cycle, np.roll(cycle, 1) if irreducible else rng.integers(n, size=n)] = True
    weights = np.where(kept, np.maximum(weights, 1e-322), 0)
    return weights / weights.sum(axis=1, keepdims=True)


@st.composite
def any_chains(draw, smallest=-18, irreducible=False, max_states=7):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, density = draw(st.integers(1, max_states)), draw(st.sampled_from([0.5, 0.15, 1]))
    return stiff_chain(rng, n, draw(st.sampled_from([smallest, 0])), density, irreducible)


def irreducible_chains(smallest=-18):
    return any_chains(smallest, irreducible=True)


def rational(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, float))


def exact_chain(P):
    """The matrix with each row divided by its exact sum."""
    rows = rational(P)
    return rows / rows.sum(axis=1, keepdims=True)


def exact_law(P):
    """The stationary law of a chain with one closed class, by Gauss-Jordan elimination."""
    n = len(P)
    system = np.c_[exact_chain(P).T - rational(np.eye(n)), rational(np.zeros(n))]
    system[-1] = Fraction(1)
    for k in range(n):
        pivot = next(i for i in range(k, n) if system[i, k])
        system[[k, pivot]] = system[[pivot, k]]
        system[k] /= system[k, k]
        for i in set(range(n)) - {k}:
            system[i] -= system[i, k] * system[k]
    return system[:, -1]


def exact_laws(P):
    """The stationary law on each closed class."""
    reach = np.linalg.matrix_power(1.0 * (np.eye(len(P)) + P > 0), len(P)) > 0
    closed = {tuple(np.flatnonzero(row)) for i, row in enumerate(reach) if reach[row, i].all()}
    for states in map(list, closed):
        law = rational(np.zeros(len(P)))
        law[states] = exact_law(P[np.ix_(states, states)])
        yield law


def tails(rows):
    return np.cumsum(rows[..., ::-1], axis=-1)[..., ::-1]


def stop_losses(rows):
    return tails(tails(rows[..., 1:]))
