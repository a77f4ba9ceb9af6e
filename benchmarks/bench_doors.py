"""What `Network`, `sweep`, an optimizer and the command line add to the bare kernels."""

import functools
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fjperf as fj

EXAMPLES = Path(__file__).parents[1] / "examples"


def disk_array(time, think_time, population=100):
    stations = {"cpu": fj.Queue(0.005), "array": fj.ForkJoin(time, branches=8)}
    return fj.Network(stations, think_time=think_time).solve(population)


def p99(time, think_time):
    return fj.fanout.quantile(q=0.99, arrival_rate=think_time, service_time=time, branches=8)


AXES = {"time": np.linspace(0.001, 0.02, 1000), "think_time": np.linspace(0.1, 2, 1000)}


@pytest.mark.floors(bare_call=1 / 1.2)
@pytest.mark.parametrize("model", [disk_array, p99])
def test_sweep_of_a_million_points(race, model):
    race(fjperf=lambda: fj.sweep(model, AXES), bare_call=lambda: model(*np.ix_(*AXES.values())))


@pytest.mark.floors(bare_arrays=None)
@pytest.mark.parametrize("points", [1, 100, 1_000_000])
def test_network_solve(race, points):
    time = np.linspace(0.001, 0.02, points) if points > 1 else 0.01
    times, branches = np.stack(np.broadcast_arrays(0.005, time), axis=-1), np.array([1, 8])
    network = fj.Network({"cpu": fj.Queue(0.005), "array": fj.ForkJoin(time, 8)}, think_time=1.0)
    race(
        fjperf=lambda: network.solve(100),
        bare_arrays=lambda: fj.closed.mva(times, 100, think_time=1.0, branches=branches),
    )


@pytest.mark.floors(LINE=None)
def test_build_and_solve_one_network(race):
    @functools.cache
    def line():
        from line_solver.api.pfqn import pfqn_mva_single_class

        return pfqn_mva_single_class

    race(
        fjperf=lambda: disk_array(0.01, 1.0), LINE=lambda: line()(100, np.array([0.005, 0.01]), 1.0)
    )


@pytest.mark.floors(LINE=20)
def test_share_a_budget(race):
    example = runpy.run_path(str(EXAMPLES / "share_budget.py"))
    search, (jobs, think_time) = example["share_budget"], example["MODEL"].values()

    def over_line():
        from line_solver.api.pfqn import pfqn_mva_single_class as solve

        return search(lambda x: -solve(jobs, np.exp(x), think_time)["X"], has_gradient=None)

    race(fjperf=lambda: search(example["negative_throughput"]), LINE=over_line)


@pytest.mark.floors(import_numpy=None)
def test_command_line_solve(race):
    def python(*arguments):
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    race(
        fjperf=python("-m", "fjperf", "solve", EXAMPLES / "disk-array.toml"),
        import_numpy=python("-c", "import numpy"),
    )
