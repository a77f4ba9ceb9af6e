"""Simulate each point of a network, and collect the estimates."""

from typing import Any

import numpy as np

from fjperf._core.arguments import counts
from fjperf._intervals import estimate, warn_short_run
from fjperf._network.model import Points
from fjperf._network.results import NetworkSimulation, NetworkSolution
from fjperf._network.run import refuse_if_too_large, run
from fjperf._results import Array, Estimate
from fjperf._runs import Report, point_generators, run_points

POPULATION = counts(0, 1e7)
CYCLES = counts(1, 1e12)


def refuse_early(points: Points, cycles: int) -> None:
    """Refuse a sweep before any of it runs, if its largest points are too large."""
    for point in points.largest_first() if points.defined.size > 1 else ():
        with points.blame(point):
            refuse_if_too_large(points.model(point).without_repeats(), cycles)


def simulate(
    points: Points, rough: NetworkSolution, cycles: int, rng: Any, threads: int, progress: bool
) -> NetworkSimulation:
    """Run each point from the state that a `rough` solution suggests."""
    count, stations, defined = points.defined.size, len(points.names), points.defined.ravel()
    rough_throughput = np.ravel(rough.throughput)
    rough_jobs = rough.queue_length.reshape(count, stations)
    generator = point_generators(rng)
    # The first axis of each is the value, the half-width, and whether the run was too short.
    throughput, response_time = np.zeros((2, 3, count))
    residence_time, queue_length, utilization = np.zeros((3, 3, count, stations))
    for field in throughput, response_time, residence_time, queue_length, utilization:
        field[0, ~defined] = np.nan

    def run_point(point: int, report: Report) -> float:
        if not (rate := float(rough_throughput[point])) > 0:
            report(1)
            return 0
        model = points.model(point).without_repeats()
        with points.blame(point):
            refuse_if_too_large(model, cycles)
        used = [node.station for node in model.nodes[1:]]
        jobs = np.append(rate * model.nodes[0].time, rough_jobs[point, used])
        outcome = run(model, rate, jobs, cycles, generator(point), report)
        throughput[:, point], response_time[:, point] = outcome.throughput, outcome.response_time
        residence_time[:, point, used] = outcome.residence_time
        queue_length[:, point, used] = outcome.queue_length
        demands = model.utilization(1, stations)
        utilization[:2, point] = throughput[:2, point, None] * demands
        utilization[2, point] = throughput[2, point] * (demands > 0)
        return outcome.cycles_needed

    needed = np.array(run_points(run_point, count, threads, progress))
    too_short = (throughput[2] > 0) | queue_length[2].any(axis=1)
    if too_short.any():
        doubtful = points.names[np.argmax(queue_length[2].any(axis=0))]
        what = "the means" if throughput[2].any() else f"station {doubtful!r}"
        enough = max(2 * needed[too_short].max(), 10 * cycles)
        warn_short_run(points.reshaped(too_short), what, f"try cycles={enough:.0e} or more", 3)

    def estimated(field: Array, highest: float = np.inf) -> Estimate:
        value, error, short = map(points.reshaped, field)
        lower = np.minimum(value - error, highest)
        return estimate(np.minimum(value, highest), lower, value + error, short, highest)

    return NetworkSimulation(
        estimated(throughput),
        estimated(response_time),
        estimated(residence_time),
        estimated(queue_length),
        estimated(utilization, highest=1),
        points.names,
    )
