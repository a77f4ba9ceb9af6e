"""`Network.bounds` against the real network, as `Network.exact` gives it."""

import numpy as np
import pytest
from hypothesis import given, settings

from fjperf import Delay, ForkJoin, Queue
from network_models import network, random_parts, seeds

METHODS = ["best", "gsb", "gb", "pb", "bjb", "aba"]
ERROR_OF_EXACT = 1e-9


def assert_enclosed(model, population):
    exact = model.exact(population)
    for method in METHODS:
        bounds = model.bounds(population, method=method)
        for field in "throughput", "response_time", "queue_length":
            truth, interval = getattr(exact, field), getattr(bounds, field)
            where = f"{method} {field} {interval} misses {truth} at {population} in {model}"
            assert np.all(interval.lower <= truth * (1 + ERROR_OF_EXACT)), where
            assert np.all(interval.upper >= truth * (1 - ERROR_OF_EXACT)), where


@settings(max_examples=4 * settings().max_examples)
@given(seeds)
def test_networks_of_every_kind(rng):
    stations, others = random_parts(rng)
    assert_enclosed(network(*stations, **others), np.arange(7 - len(stations)))


@given(seeds)
def test_full_forks_through_the_knee(rng):
    fork = ForkJoin(1.0, 2, visits=rng.choice([0.1, 1, 10]))
    other = Queue(fork.visits * rng.choice([0.5, 1, 1.1]))
    think_time = fork.visits * rng.choice([0, 3, 10])
    assert_enclosed(network(fork, other, think_time=think_time), rng.integers(5, 25))


@given(seeds)
def test_networks_without_forks(rng):
    servers = rng.choice([1, 1, 2, 5], 2)
    queues = [Queue(c * rng.choice([1, rng.uniform(0.5, 1)]), servers=c) for c in servers]
    model = network(*queues, Delay(rng.choice([0, 2])), think_time=rng.choice([0, 8]))
    assert_enclosed(model, rng.integers(1, 25))


@pytest.mark.parametrize("chance", [0.001, 0.05, 0.5])
@pytest.mark.parametrize("think_time", [0, 1])
def test_rare_wide_jobs(chance, think_time):
    fork = ForkJoin(1.0, 8, width={1: 1 - chance, 8: chance})
    assert_enclosed(network(fork, Queue(0.2), think_time=think_time), [1, 2, 3, 4])


@pytest.mark.parametrize(("narrow", "branches"), [(2, 3), (2, 4), (3, 4)])
def test_a_partial_fork_that_is_now_and_then_full(narrow, branches):
    fork = ForkJoin(1.0, branches, width={narrow: 0.99, branches: 0.01})
    assert_enclosed(network(fork), np.arange(2, 7))
