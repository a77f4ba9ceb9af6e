"""Prove that three queues in series, with 216,000 states, lose under one job in a billion."""

import numpy as np
from scipy import sparse

from fjperf import markov

PLACES, ARRIVAL_RATE, SERVICE_RATE = 59, 0.7, 1.0

shape = (PLACES + 1,) * 3
queues = np.indices(shape).reshape(3, -1)
n = queues.shape[1]


def transitions(step, rate):
    """A change to the three queues, from every state in which it fits."""
    after = queues + np.array(step)[:, None]
    (sources,) = ((after >= 0) & (after <= PLACES)).all(axis=0).nonzero()
    targets = np.ravel_multi_index(after[:, sources], shape)
    return sparse.csr_array((np.full(sources.size, rate), (sources, targets)), shape=(n, n))


rates = transitions([1, 0, 0], ARRIVAL_RATE)
for service in [-1, 1, 0], [0, -1, 1], [0, 0, -1]:
    rates += transitions(service, SERVICE_RATE)
P, _ = markov.uniformize(rates - sparse.diags_array(rates.sum(axis=1)))

# Poisson arrivals see the stationary law, and are lost when the first queue is full.
loss = markov.reward_bounds(P, queues[0] == PLACES, rtol=0.01)
print(loss)
print("Proven below 1e-9:", loss.upper < 1e-9)
