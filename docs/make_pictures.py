"""Draw the manual's pictures into docs/images."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fjperf as fj


def save(name, *drawings):
    figure = Figure(figsize=(5.2 * len(drawings), 3.7), layout="constrained")
    for draw, ax in zip(drawings, figure.subplots(1, len(drawings), squeeze=False)[0], strict=True):
        draw(ax=ax)
    figure.savefig(Path(__file__).with_name("images") / f"{name}.png", dpi=90)


def latencies(ax):
    for width in 5, 10, 20:
        system = {"service_time": 0.01, "branches": 100, "width": width}
        rates = np.arange(0, 2000, 5)
        fj.plot.latency(
            arrival_rate=rates, q=0.99, target=0.15, label=f"width {width}", ax=ax, **system
        )


def queue_with_resets():
    """A queue of 40 places that is sometimes flushed when it is over half full."""
    states = np.arange(41)
    P = np.zeros((41, 41))
    flush = np.where(states > 20, 0.1, 0)
    np.add.at(P, (states, np.minimum(states + 1, 40)), 0.35)
    np.add.at(P, (states, np.maximum(states - 1, 0)), 0.65 - flush)
    P[:, 0] += flush
    return P


stations = {"cpu": fj.Queue(0.005), "array": fj.ForkJoin(0.01, branches=8)}
network, users = fj.Network(stations, think_time=1.0), range(1, 201)
program = fj.spmd.Program(
    cpu_parallel=100, comm_transfer=4, contention=0.5, dimension=3, io_startup=0.1, io_transfer=10
)
pipeline = {"arrival_rate": 19.5, "map_time": 1.0, "reduce_time": 1.0}

save(
    "closed",
    lambda ax: fj.plot.throughput(network, users, ax=ax),
    lambda ax: fj.plot.response_time(network, users, ax=ax),
)
save("latency", latencies)
save("speedup", lambda ax: fj.plot.speedup(program, range(1, 49), range(1, 33), budget=48, ax=ax))
save(
    "stability",
    lambda ax: fj.plot.stability(mappers=range(15, 33), reducers=range(15, 33), ax=ax, **pipeline),
)
save("tail", lambda ax: fj.plot.tail(queue_with_resets(), ax=ax))
