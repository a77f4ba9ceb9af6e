"""`Network.simulate` and `Network.exact` against LINE, Numba and SciPy."""

import contextlib
import functools
import io

import numpy as np
import pytest

import fjperf as fj
from fjperf._network.chain import build_chain
from reference import network_simulation


def cpu_and_array(branches, width=None):
    array = fj.ForkJoin(0.01 * branches / (width or branches), branches, width=width)
    return fj.Network({"cpu": fj.Queue(0.005), "array": array}, think_time=0.2)


def central_server(disks):
    stations = {"cpu": fj.Queue(0.004, servers=2)}
    stations |= {f"array {i}": fj.ForkJoin(0.002 * disks, 4 + i) for i in range(disks)}
    routing = {name: {"cpu": 1} for name in ["think", *stations]}
    routing["cpu"] = {"think": 0.2} | dict.fromkeys(list(stations)[1:], 0.8 / disks)
    return fj.Network(stations, think_time=0.2, routing=routing)


NETWORKS = {
    "2 branches": cpu_and_array(2),
    "8 branches": cpu_and_array(8),
    "100 branches": cpu_and_array(100),
    "10 of 100": cpu_and_array(100, 10),
    "central server with 12 arrays": central_server(12),
}


@functools.cache
def compiled_loop():
    import numba

    return numba.njit(network_simulation.simulate, error_model="numpy")


def numba_simulation(network, population, cycles):
    _, nodes, routing = network._points(population, "raise").model(0)
    times = np.array([node.time for node in nodes])
    devices = np.array([node.device_count for node in nodes])
    widths = np.array([max(node.widths, default=1) for node in nodes])
    branches = np.where([bool(node.widths) for node in nodes], devices, 1)
    arguments = times, devices, branches, widths, routing.cumsum(axis=1), population, cycles
    return lambda: compiled_loop()(*arguments, np.random.Generator(np.random.SFC64(0)))


@pytest.mark.floors(numba=1)
@pytest.mark.parametrize("name", NETWORKS)
def test_simulate(race, name):
    """Numba has no warm-up and no intervals. With narrow forks, ordering events is the cost."""
    network, cycles = NETWORKS[name], 200_000
    race(
        fjperf=lambda: network.simulate(20, cycles=cycles, rng=0),
        numba=numba_simulation(network, 20, cycles),
    )


def line_model(branches, population):
    import line_solver as line

    model = line.Network("cpu and array")
    think, cpu = line.Delay(model, "think"), line.Queue(model, "cpu", line.SchedStrategy.FCFS)
    disks = [line.Queue(model, f"disk {i}", line.SchedStrategy.FCFS) for i in range(branches)]
    fork = line.Fork(model, "fork")
    join = line.Join(model, "join", fork)
    jobs = line.ClosedClass(model, "jobs", population, think)
    for node, time in [(think, 0.2), (cpu, 0.005), *((disk, 0.01) for disk in disks)]:
        node.setService(jobs, line.Exp(1 / time))
    routing = model.initRoutingMatrix()
    for source, target in (think, cpu), (cpu, fork), (join, think):
        routing.set(jobs, jobs, source, target, 1.0)
    for disk in disks:
        routing.set(jobs, jobs, fork, disk, 1.0)
        routing.set(jobs, jobs, disk, join, 1.0)
    model.link(routing)
    return model


@pytest.mark.floors(line=5)
def test_simulate_a_short_run(race):
    """A cycle takes LINE's stochastic simulator at least four samples."""

    def peer():
        from line_solver import SolverSSA

        with contextlib.redirect_stdout(io.StringIO()):
            return SolverSSA(
                line_model(2, 2), samples=4 * 1000, seed=1, lang="python"
            ).getAvgTable()

    race(fjperf=lambda: NETWORKS["2 branches"].simulate(2, cycles=1000, rng=0), line=peer)


@pytest.mark.floors(scipy=2)
@pytest.mark.parametrize(
    ("branches", "population"), [(8, 8), (3, 25), (2, 60)], ids=["8 wide", "3 wide", "2 wide"]
)
def test_exact(race, branches, population):
    """SciPy's GMRES is handed the finished chain, and only solves it."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import LinearOperator, gmres

    network = cpu_and_array(branches)
    rates = build_chain(network._points(population, "raise").model(0)).rates
    jumps = (diags_array(1 / rates.sum(axis=1)) @ rates).T.tocsr()
    even = np.full(rates.shape[0], 1 / rates.shape[0])
    system = LinearOperator(jumps.shape, lambda x: x - jumps @ x + even * x.sum(), dtype=float)
    race(
        fjperf=lambda: network.exact(population),
        scipy=lambda: gmres(system, even, rtol=1e-10, restart=30, maxiter=1000),
    )
