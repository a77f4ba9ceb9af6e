"""The mean values of a network, from its Markov chain."""

from collections.abc import Callable

import numpy as np

from fjperf._network import balance
from fjperf._network.chain import Chain, build_chain, refuse_if_hopeless
from fjperf._network.model import THINK_STAGE, Model, Points
from fjperf._network.results import NetworkSolution
from fjperf._results import Array
from fjperf._runs import Report, run_points

# Every node gives the throughput by itself. They must agree to this.
_AGREEMENT = 1e-9


def solve_exactly(points: Points, threads: int) -> NetworkSolution:
    """Solve the chain at each point."""
    count, stations = points.defined.size, len(points.names)
    throughput = np.full(count, np.nan)
    queue_length, utilization = np.full((2, count, stations), np.nan)

    def model_at(point: int) -> Model:
        model = points.model(point)
        return model.without([] if model.nodes[0].time else [0]).without_repeats()

    def solve_point(point: int, report: Report) -> None:
        if not points.defined.flat[point]:
            return
        report(0)
        with points.blame(point):
            model = model_at(point)
            throughput[point], jobs = _solve(model, lambda: report(0))
        utilization[point] = np.minimum(model.utilization(throughput[point], stations), 1)
        queue_length[point] = 0
        for node, mean in zip(model.nodes, jobs, strict=True):
            if node.station != THINK_STAGE:
                queue_length[point, node.station] = mean

    for point in points.largest_first() if count > 1 else ():
        with points.blame(point):
            if (model := model_at(point)).population:
                refuse_if_hopeless(model)
    run_points(solve_point, count, threads)
    residence_time = queue_length / np.where(throughput == 0, 1, throughput)[:, None]
    fields = throughput, residence_time.sum(axis=1), residence_time, queue_length, utilization
    return NetworkSolution(*map(points.reshaped, fields), points.names)  # type: ignore[call-arg]


def _solve(model: Model, pulse: Callable[[], object]) -> tuple[float, Array]:
    """The throughput, and the mean number of jobs at each node."""
    population, nodes = model.population, model.nodes
    if not population:
        return 0.0, np.zeros(len(nodes))
    refuse_if_hopeless(model)
    if len(nodes) == 1 and not nodes[0].widths:
        return min(population / nodes[0].device_count, 1) / nodes[0].demand, np.full(1, population)
    chain = build_chain(model)
    pulse()
    law = balance.stationary_law(
        chain.rates, lambda: _guess(model, chain), _importance(chain), pulse
    )
    marginals = _marginals(chain, law)
    pairs = list(zip(marginals, chain.spaces, strict=True))
    jobs = np.array([(chances * space.jobs).sum() for chances, space in pairs])
    busy = np.array([(chances * space.busy).sum() for chances, space in pairs])
    rates = busy / [node.devices[node.time] * node.demand for node in nodes]
    if not np.ptp(rates) <= _AGREEMENT * rates.max():
        raise ArithmeticError(
            f"the Markov chain's solution is not accurate: its stations' throughputs range from"
            f" {rates.min():.12g} to {rates.max():.12g}; use simulate"
        )
    return float(rates[np.argmax(busy)]), jobs


def _marginals(chain: Chain, law: Array) -> list[Array]:
    """The probability of each state of each node, but for the empty ones."""
    ends = np.cumsum([space.jobs.size for space in chain.spaces[:-1]], dtype=int)
    return np.split(np.asarray(law @ chain.occupancy), ends)


def _guess(model: Model, chain: Chain) -> Array:
    """A product form, which is exact without forks. A fork's states of equal jobs share equally."""
    logs, jobs = [], np.arange(1, model.population + 1)
    bottleneck = max(node.demand for node in model.nodes)
    for node, space in zip(model.nodes, chain.spaces, strict=True):
        at_work = np.minimum(jobs / node.device_count, 1)
        if node.widths:
            at_work = jobs / (jobs + np.log(node.device_count))
        levels = np.append(0, np.log(node.demand / bottleneck / at_work).cumsum())
        logs.append(levels[space.jobs] - np.log(np.bincount(space.jobs)[space.jobs]))
    total = chain.occupancy @ np.concatenate(logs)
    guess: Array = np.exp(np.maximum(total - total.max(), -700))
    return guess


def _importance(chain: Chain) -> Callable[[Array], Array]:
    """Weights that make a node count as much if it is rarely occupied as if it always is."""

    def importance(law: Array) -> Array:
        marginals = _marginals(chain, law)
        shares = [np.full(part.size, 1 / (part.sum() * len(marginals))) for part in marginals]
        weights: Array = chain.occupancy @ np.concatenate(shares)
        return weights

    return importance
