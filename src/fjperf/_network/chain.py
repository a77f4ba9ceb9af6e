"""Count the states of a network's Markov chain, and build it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fjperf._core.machine import require_memory
from fjperf._core.network import fork_states, transitions
from fjperf._network.model import Model, Node
from fjperf._results import Array

MOST_STATES = 1_000_000
MOST_TRANSITIONS = 50_000_000
_BYTES_PER_TRANSITION, _BYTES_PER_STATE = 60, 400
# Of the fastest device's. It keeps every flow a normal number, and changes no mean value.
_LEAST_RATE = 1e-130


class Space(NamedTuple):
    """The states of a node, or of several one after another.

    State s has `jobs[s]` jobs, and `busy[s]` of its slowest devices at work. The moves from
    `move_starts[2s]` are ends of service, weighted by their rates; those from `move_starts[2s + 1]`
    are the ways for a job to arrive, weighted by their probabilities.
    """

    jobs: NDArray[np.int64]
    busy: NDArray[np.int64]
    move_starts: NDArray[np.int64]
    targets: NDArray[np.int64]
    weights: Array


class Chain(NamedTuple):
    """The `rates` between states, and a 1 in `occupancy` for each occupied node's state in each."""

    rates: "csr_array[np.float64]"
    occupancy: "csr_array[np.float64]"
    spaces: list[Space]


def refuse_if_hopeless(model: Model) -> None:
    """Refuse a model that can be seen to be out of reach without listing any state."""
    # This is the count if all forks are full and even. Other forks only have more states.
    slots = sum(max(node.widths, default=1) for node in model.nodes) - 1
    low, high = sorted((model.population, slots))
    log_states = sum(math.log1p(high / k) for k in range(1, min(low, 60) + 1))
    if log_states > math.log(MOST_STATES + 0.5):
        raise _too_many_states(model, f"at least {math.exp(min(log_states, 700)):.3g} states")
    if len(model.nodes) == 1 and model.nodes[0].widths and model.population > 2 * MOST_STATES:
        raise _too_many_states(model)
    model.refuse_wide_spread()


def build_chain(model: Model) -> Chain:
    """The chain of a model whose nodes all take time, in units of its shortest time."""
    spaces = _spaces(model)
    sizes = np.array([np.bincount(s.jobs, minlength=model.population + 1) for s in spaces])
    ways = _ways(sizes)
    if (states := ways[0, -1]) > MOST_STATES:
        raise _too_many_states(model, f"{states:,.0f} states")
    firsts = np.append(0, sizes.sum(axis=1).cumsum())
    sources, targets = np.nonzero(model.routing)
    route_starts = np.searchsorted(sources, np.arange(len(spaces) + 1))
    routing = route_starts, targets, model.routing[sources, targets]
    walk = transitions.Walk(_joined(spaces, firsts), firsts, sizes, ways, routing)
    if (count := walk.count(MOST_TRANSITIONS)) > MOST_TRANSITIONS:
        raise ValueError(
            f"the Markov chain has over {MOST_TRANSITIONS:,} transitions, which is the limit;"
            " use simulate"
        )
    size = _BYTES_PER_TRANSITION * count + _BYTES_PER_STATE * states
    require_memory(size, f"a Markov chain with {count:,} transitions", "use simulate")
    (rates, columns, starts), (places, place_starts) = walk.build()
    np.maximum(rates, _LEAST_RATE, out=rates)
    matrix = csr_array((rates, columns, starts.astype(np.intc)), shape=(int(states),) * 2)
    occupancy = csr_array((np.ones(places.size), places, place_starts), (int(states), firsts[-1]))
    return Chain(matrix, occupancy, spaces)


def _too_many_states(model: Model, size: str = "too many states") -> ValueError:
    forks = any(node.widths for node in model.nodes)
    advice = "use simulate" if forks else "use solve, which is exact without forks, or simulate"
    return ValueError(f"the Markov chain has {size}, over the limit of {MOST_STATES:,}; {advice}")


def _spaces(model: Model) -> list[Space]:
    population, others = model.population, len(model.nodes) - 1
    unit = min(time for node in model.nodes for time in node.devices)
    # A node's state with n jobs is part of at least as many states as the rest have placements.
    placements = np.zeros(population + 1)
    placements[0] = 1
    for _ in range(others):
        placements = placements.cumsum()
    costs, spare = placements[::-1], MOST_STATES - placements.sum()
    spaces = []
    for node in model.nodes:
        if not node.widths:
            spaces.append(_queue_space(node, population, unit))
            continue
        budget = spare + placements.sum()
        if _counts_over_budget(node, costs, budget):
            raise _too_many_states(model)
        found = fork_states.explore(
            [unit / time for time in node.devices],
            list(node.devices.values()),
            list(node.widths),
            list(node.widths.values()),
            0 if others else population,
            costs,
            budget,
        )
        if found is None:
            raise _too_many_states(model)
        spaces.append(Space(*found))
        spare -= costs[found[0]].sum() - placements.sum()
    return spaces


def _counts_over_budget(fork: Node, costs: Array, budget: float) -> bool:
    """Counting is quicker than searching, for the forks that have a formula."""
    counts = np.ones(costs.size)
    if len(fork.devices) > 1:
        # With up to n jobs, each kind of branch has any multiset of queue lengths up to n.
        jobs = np.arange(costs.size)
        for k in (k for count in fork.devices.values() for k in range(1, count + 1)):
            counts *= 1 + jobs / k
            if (costs * np.diff(counts, prepend=0)).sum() > 1.001 * budget:
                return True
    elif max(fork.widths) == 1:
        # The states with n jobs are the partitions of n.
        for part in range(2, min(fork.device_count + 1, costs.size)):
            for remainder in range(part):
                counts[remainder::part] = counts[remainder::part].cumsum()
            if (costs * counts).sum() > budget:
                return True
    return False


def _queue_space(node: Node, population: int, unit: float) -> Space:
    jobs = np.arange(population + 1, dtype=np.int64)
    busy = np.minimum(jobs, node.device_count)
    # The moves are up from 0, down from 1, up from 1, and so on.
    targets, weights = np.empty(2 * population, np.int64), np.ones(2 * population)
    targets[::2], targets[1::2], weights[1::2] = jobs[1:], jobs[:-1], busy[1:] * (unit / node.time)
    starts = np.clip(np.arange(-1, 2 * population + 2, dtype=np.int64), 0, 2 * population)
    return Space(jobs, busy, starts, targets, weights)


def _ways(sizes: NDArray[np.int64]) -> Array:
    """The number of states of the nodes from i on with r jobs; for i = 0, only with all jobs."""
    nodes, levels = sizes.shape
    ways = np.zeros((nodes + 1, levels))
    ways[nodes, 0], ways[nodes - 1] = 1, sizes[-1]
    for i in range(nodes - 2, 0, -1):
        ways[i] = np.convolve(sizes[i], ways[i + 1])[:levels]
    ways[0, -1] = (sizes[0] * ways[1, ::-1]).sum()
    return ways


def _joined(spaces: list[Space], firsts: NDArray[np.int64]) -> Space:
    moves = np.cumsum([0, *(space.targets.size for space in spaces)])
    starts = [space.move_starts[:-1] + moves[i] for i, space in enumerate(spaces)]
    return Space(
        np.concatenate([space.jobs for space in spaces]),
        np.concatenate([space.busy for space in spaces]),
        np.concatenate([*starts, moves[-1:]]),
        np.concatenate([space.targets + firsts[i] for i, space in enumerate(spaces)]),
        np.concatenate([space.weights for space in spaces]),
    )
