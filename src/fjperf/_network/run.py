"""One simulated network: where its jobs start, how long to warm it up, and what it shows."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fjperf._core.closed_simulator import Simulator
from fjperf._core.machine import require_memory
from fjperf._intervals import SLICES, BatchMeans, batch_means
from fjperf._network.model import Model, Node
from fjperf._results import Array
from fjperf._runs import Report

MOST_BRANCHES = 10**7
# In sub-tasks. A piece is short enough for Ctrl-C.
_MOST_WORK, _PIECE, _VISIT = 1e13, 2**23, 30
# In multiples of the time that a node takes to forget its state, or to see its rarest event.
_SHORTEST_RUN, _SHORTEST_FOR_BRANCHES = 500, 10


class Outcome(NamedTuple):
    """What a run showed, and the cycles that it would need at least."""

    throughput: BatchMeans
    response_time: BatchMeans
    # For each node but the think stage.
    residence_time: BatchMeans
    queue_length: BatchMeans
    cycles_needed: float


def refuse_if_too_large(model: Model, cycles: int) -> None:
    """Refuse a run that would not fit or would not end."""
    model.refuse_wide_spread()
    forks = [node for node in model.nodes if node.widths]
    if (branches := sum(node.device_count for node in forks)) > MOST_BRANCHES:
        raise ValueError(
            f"the forks have {branches:,} branches, over the limit of {MOST_BRANCHES:,} for"
            " simulate; use solve"
        )
    require_memory(16 * model.population * len(forks), "the jobs at the forks", "use solve")
    work = 2 * cycles * sum(node.visits * (node.sub_tasks + _VISIT) for node in model.nodes)
    work += model.population * max(node.sub_tasks for node in model.nodes)
    if work > _MOST_WORK:
        raise ValueError(
            f"cycles={cycles:,} would take as long as {work:.1e} sub-tasks, over the limit of"
            f" {_MOST_WORK:.0e}; use fewer cycles, or solve"
        )


def run(
    model: Model,
    throughput: float,
    jobs: Array,
    cycles: int,
    rng: np.random.Generator,
    report: Report,
) -> Outcome:
    """Simulate a model, given rough values of its `throughput` and of the `jobs` at each node."""
    needed = _cycles_needed(model, throughput, jobs)
    settling = max(_branch_memory(*pair) for pair in zip(model.nodes, jobs, strict=True))
    settling *= _SHORTEST_FOR_BRANCHES * throughput
    warm_up = math.ceil(min(max(cycles / 16, settling / 2), cycles))
    stops = warm_up + np.arange(SLICES + 1, dtype=np.int64) * cycles // SLICES
    areas = _areas(model, jobs, stops, rng, report)
    at_stations, durations, counts = areas[1:-1], areas[-1], np.diff(stops)
    rate, response = batch_means(counts, durations), batch_means(at_stations.sum(axis=0), counts)
    residence, queue = batch_means(at_stations, counts), batch_means(at_stations, durations)
    doubtful = residence.too_short | queue.too_short | (needed[1:] > cycles)
    # A station that is seldom visited and holds few jobs casts no doubt on the others.
    matters = np.maximum(residence.value, jobs[1:] / throughput) > 0.2 * response.half_width
    spoilt = rate.too_short | response.too_short | (doubtful & matters).any()
    spoilt |= max(needed[0], settling) > cycles
    return Outcome(
        _marked(rate, spoilt),
        _marked(response, spoilt),
        _marked(residence, spoilt | doubtful),
        _marked(queue, spoilt | doubtful),
        max(needed.max(), settling),
    )


def _marked(means: BatchMeans, too_short: NDArray[np.bool_]) -> BatchMeans:
    # The interval of a constant, such as the jobs at a lone station, must cover its rounding.
    return BatchMeans(means.value, np.maximum(means.half_width, 1e-12 * means.value), too_short)


def _areas(
    model: Model, jobs: Array, stops: NDArray[np.int64], rng: np.random.Generator, report: Report
) -> Array:
    """The integrals of each node's jobs and of 1, over each slice after the warm-up."""
    unit = max(node.time for node in model.nodes)
    simulator = Simulator(model.nodes, model.routing, model.population, unit, stops, rng)
    start = np.floor(jobs * (1 - 1e-9)).astype(int)
    start[0] += model.population - start.sum()
    for index in map(int, np.flatnonzero(start)):
        piece = math.ceil(_PIECE / (model.nodes[index].sub_tasks + _VISIT))
        for placed in range(0, start[index], piece):
            simulator.add_jobs(index, min(piece, start[index] - placed))
            report(0)
    done, over = 0, False
    while not over:
        over = simulator.run(_PIECE)
        report((simulator.cycles - done) / stops[-1])
        done = simulator.cycles
    return unit * simulator.areas[:, 1:]


def _cycles_needed(model: Model, throughput: float, jobs: Array) -> Array:
    """For each node, by a rule of thumb. The run's own test of correlation has the last word."""
    times = np.array([node.time for node in model.nodes])
    shares = np.array([0 if n.is_delay else n.sub_tasks / n.device_count for n in model.nodes])
    # A queue of q takes some q**2 services to forget its length, and fewer if it is nearly full.
    queues = jobs * shares
    services = np.minimum(4 * queues * (1 + queues), 0.2 * (model.population * shares) ** 2)
    # The longest queue holds whatever jobs the others leave it.
    services[np.argmax(queues)] = 0
    rarest = _chance_of_a_visit(model) * [_chance_of_rarest_width(node) for node in model.nodes]
    needed: Array = _SHORTEST_RUN * np.maximum(throughput * times * (1 + services), 1 / rarest)
    return needed


def _chance_of_a_visit(model: Model) -> Array:
    """That a cycle reaches each node: its visits, over those of a job that starts there."""
    moves = model.routing[1:] * (1 - np.eye(len(model.nodes))[1:])
    # The margin keeps a loop that is hardly ever left from being singular.
    returns = np.linalg.inv(np.diag(moves.sum(axis=1) * (1 + 1e-15)) - moves[:, 1:]).diagonal()
    chances: Array = np.array([node.visits for node in model.nodes]) / np.append(1, abs(returns))
    return chances


def _chance_of_rarest_width(node: Node) -> float:
    """Among the widths that bring a noticeable part of the work."""
    noticeable = (p for k, p in node.widths.items() if k * p > 0.02 * node.sub_tasks)
    return min(1, 5 * min(noticeable, default=1))


def _branch_memory(node: Node, jobs: float) -> float:
    """The time that a fork's queues take to drift apart. Until then its throughput is too low."""
    if not node.widths:
        return 0
    queue = jobs * node.sub_tasks / node.device_count
    if node.devices[node.time] == 1:
        queue = min(queue, node.time / (node.time - list(node.devices)[1]))
    return 0.4 * node.time * queue**2
