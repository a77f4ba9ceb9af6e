"""Example Markov chains, each with a rare event, for the benchmarks and the tests."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fjperf import markov


class Example(NamedTuple):
    P: sparse.csr_array
    reward: np.ndarray
    states: np.ndarray  # one row for each coordinate


def generator_of(rates):
    return sparse.csr_array(rates - sparse.diags_array(rates.sum(axis=1)))


def band_generator(n, width=5, up=0.999):
    """Rate 1 to each of the `width` states below, and `up` to each of those above."""
    offsets = [offset for offset in range(-width, width + 1) if offset]
    rates = [1.0 if offset < 0 else up for offset in offsets]
    return generator_of(sparse.diags_array(rates, offsets=offsets, shape=(n, n), format="csr"))


def band(n, width=5, up=0.999):
    return markov.uniformize(band_generator(n, width, up), rate=2 * width + 1).matrix


def dense(n, seed=0):
    weights = np.random.default_rng(seed).random((n, n))
    return weights / weights.sum(axis=1, keepdims=True)


def scattered(n, entries=11, seed=0):
    """Each state leads to a few others, drawn at random."""
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(entries), n).ravel()
    rows = np.repeat(np.arange(n, dtype=np.intc), entries)
    return sparse.csr_array(
        (weights, (rows, rng.integers(n, size=rows.size, dtype=np.intc))), shape=(n, n)
    )


def _grid(size, dimensions):
    return np.indices((size,) * dimensions).reshape(dimensions, -1)


def _lattice_chain(states, moves):
    """Uniformize the chain whose `moves` pair a step with its rate in each state."""
    size, n = states.max() + 1, states.shape[1]
    strides = size ** np.arange(len(states))[::-1]
    rates = sparse.csr_array((n, n))
    for step, rate in moves:
        target = states + np.asarray(step)[:, None]
        rate = rate * ((target >= 0) & (target < size)).all(axis=0)
        offset = int(strides @ step)
        rates += sparse.diags_array(rate[max(-offset, 0) : n - max(offset, 0)], offsets=offset)
    return markov.uniformize(generator_of(rates)).matrix


def repair(units=5, failure=(1e-4, 2e-4, 3e-4, 4e-4), mending=(1, 0.9, 0.8, 0.7), down=6):
    """Several types of unit share one repairer. The event: at least `down` have failed."""
    failed = _grid(units + 1, len(failure))
    total = failed.sum(axis=0)
    moves = []
    for kind, step in enumerate(np.eye(len(failure), dtype=int)):
        moves.append((step, failure[kind] * (units - failed[kind])))
        moves.append((-step, mending[kind] * failed[kind] / np.maximum(total, 1)))
    return Example(_lattice_chain(failed, moves), 1.0 * (total >= down), failed)


def fork_join(branches=2, places=30, load=0.4):
    """Every job joins every queue. The event: one of them is full, so a job is refused."""
    queues = _grid(places + 1, branches)
    moves = [
        (np.ones(branches, int), load),
        *((-step, 1.0) for step in np.eye(branches, dtype=int)),
    ]
    return Example(_lattice_chain(queues, moves), 1.0 * (queues.max(axis=0) == places), queues)


def tandem(stations=2, places=30, load=0.4):
    """Queues in series, each stopped while the next is full. The event: the first is full."""
    queues = _grid(places + 1, stations)
    steps = np.eye(stations, k=1, dtype=int) - np.eye(stations, dtype=int)
    moves = [(np.eye(stations, dtype=int)[0], load), *((step, 1.0) for step in steps)]
    return Example(_lattice_chain(queues, moves), 1.0 * (queues[0] == places), queues)


def shuffled(example, seed=0):
    """The same chain with its states in a random order."""
    order = np.random.default_rng(seed).permutation(example.reward.size)
    P = example.P[order][:, order]
    P.sort_indices()
    return Example(P, example.reward[order], example.states[:, order])
