from dataclasses import replace

import numpy as np
import pytest

from fjperf import spmd
from reference import spmd as reference

KINDS = ["sync", "bus", "cluster"]
# Its medium fills at about 700 processors, so few points of the surface are cheap for saturation.
SCALABLE = spmd.Program(
    cpu_parallel=1.0,
    cpu_serial=2e-4,
    comm_startup=1e-4,
    comm_transfer=2e-4,
    contention=0.4,
    dimension=2,
    io_startup=1e-5,
    io_transfer=0.2,
    bursts=4,
    work="exponential",
    barrier_weight=0.5,
)
CONGESTED = replace(SCALABLE, comm_transfer=0.05, io_startup=1e-3, io_transfer=1.0)


def race_surface(race, program, most_processors, most_nodes, io):
    processors, nodes = np.arange(1, most_processors + 1)[:, None], np.arange(1, most_nodes + 1)
    race(
        fjperf=lambda: spmd.speedup(program, processors, nodes, io=io),
        numpy=lambda: reference.speedup(program, most_processors, most_nodes, io),
    )


@pytest.mark.floors(numpy=10)
@pytest.mark.parametrize("io", KINDS)
def test_surface_of_1024_by_64(race, io):
    race_surface(race, SCALABLE, 1024, 64, io)


@pytest.mark.floors(numpy=10)
@pytest.mark.parametrize("io", KINDS)
def test_congested_surface_of_1024_by_64(race, io):
    race_surface(race, CONGESTED, 1024, 64, io)


@pytest.mark.floors(numpy=None)
@pytest.mark.parametrize("io", KINDS)
def test_surface_of_48_by_5(race, io):
    race_surface(race, SCALABLE, 48, 5, io)


@pytest.mark.floors(numpy=None)
@pytest.mark.parametrize("io", KINDS)
def test_best_of_2000_by_30(race, io):
    race(
        fjperf=lambda: spmd.best(SCALABLE, 2000, 30, io=io),
        numpy=lambda: reference.speedup(SCALABLE, 2000, 30, io).argmax(),
    )
