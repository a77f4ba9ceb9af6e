"""Small networks for the tests, and their Markov chains built the slow and obvious way."""

from itertools import combinations
from math import comb

import numpy as np
from hypothesis import strategies as st

import fjperf as fj


def network(*stations, think_time=0, routing=None):
    """Stations named "1", "2", ...; `routing` is a matrix whose node 0 is the think stage."""
    names = ["think", *(str(i + 1) for i in range(len(stations)))]
    if routing is not None:
        rows = zip(names, routing, strict=True)
        routing = {name: dict(zip(names, row, strict=True)) for name, row in rows}
    named = dict(zip(names[1:], stations, strict=True))
    return fj.Network(named, think_time=think_time, routing=routing)


def random_station(rng, time, most_branches, **visits):
    branches = int(rng.integers(2, most_branches + 1))
    kind, width = rng.integers(7), int(rng.integers(1, branches))
    if kind == 0:
        return fj.Queue(time, **visits)
    if kind == 1:
        return fj.Queue(time * branches, servers=branches, **visits)
    if kind == 2:
        return fj.Delay(time, **visits)
    if kind == 3:
        ratios = rng.choice([1, 0.5, rng.uniform(0.05, 1)], branches - 1)
        return fj.ForkJoin(fj.Unequal([*time * ratios, time]), **visits)
    chance = rng.choice([0.02, 0.5, rng.random()])
    widths = [None, width, {width: 1 - chance, branches: chance}]
    return fj.ForkJoin(time, branches, width=widths[kind - 4], **visits)


def random_parts(rng, most_stations=3, most_branches=4):
    """Stations of every kind, often tied, and the other arguments of `network`."""
    count, style = int(rng.integers(1, most_stations + 1)), rng.integers(3)
    stations, routing = [], None
    for _ in range(count):
        visits = {"visits": rng.choice([0.05, 0.5, 1, 3, 20])} if style == 1 else {}
        time = rng.choice([1, 1, rng.uniform(0.1, 1)]) / visits.get("visits", 1)
        stations.append(random_station(rng, time, most_branches, **visits))
    if style == 2:
        routing = rng.random((count + 1, count + 1)) * rng.integers(2, size=(count + 1, count + 1))
        routing += 0.2 * np.roll(np.eye(count + 1), 1, axis=1)
        routing /= routing.sum(axis=1, keepdims=True)
    return stations, {"think_time": rng.choice([0, 0.5, 3, 10]), "routing": routing}


seeds = st.integers(0, 2**32).map(np.random.default_rng)


def _arrivals(station):
    """Each set of devices that a job may need, with its probability."""
    if not isinstance(station, fj.ForkJoin):
        return [(frozenset([0]), 1)]
    branches = int(station.branches)
    width = branches if station.width is None else station.width
    return [
        (frozenset(devices), p / comb(branches, k))
        for k, p in (width if isinstance(width, dict) else {int(width): 1}).items()
        for devices in combinations(range(branches), k)
    ]


def _services(station, jobs):
    """Each end of service: its rate, and the jobs after it."""
    if not isinstance(station, fj.ForkJoin):
        if jobs:
            yield (
                min(len(jobs), getattr(station, "servers", np.inf)) / station.service_time,
                jobs[1:],
            )
        return
    for device in frozenset().union(*jobs):
        first = next(k for k, job in enumerate(jobs) if device in job)
        time = station.service_time
        time = time.times[device] if isinstance(time, fj.Unequal) else time
        yield 1 / time, (*jobs[:first], *filter(None, [jobs[first] - {device}]), *jobs[first + 1 :])


def brute_force(stations, population, think_time, routing):
    """Throughput and queue lengths, with each job and device named. Every time must be positive."""
    nodes = [fj.Delay(think_time), *stations]
    start = ((frozenset([0]),) * population, *[()] * len(stations))
    states, numbers, moves = [start], {start: 0}, []
    for state in states:
        for i, node in enumerate(nodes):
            for rate, jobs in _services(node, state[i]):
                served = (*state[:i], jobs, *state[i + 1 :])
                outcomes = [(served, 1)]
                if len(jobs) < len(state[i]):
                    outcomes = [
                        ((*served[:j], (*served[j], job), *served[j + 1 :]), routing[i][j] * p)
                        for j in np.flatnonzero(routing[i])
                        for job, p in _arrivals(nodes[j])
                    ]
                for after, chance in outcomes:
                    if after not in numbers:
                        numbers[after] = len(states)
                        states.append(after)
                    moves.append((numbers[after], numbers[state], rate * chance))
    balance = np.zeros((len(states), len(states)))
    for target, source, rate in moves:
        balance[target, source] += rate
        balance[source, source] -= rate
    balance[0] = 1
    law = np.linalg.solve(balance, np.eye(len(states))[0])
    jobs = law @ [[len(queue) for queue in state] for state in states]
    return jobs[0] / think_time, jobs[1:]
