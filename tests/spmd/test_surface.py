"""speedup and cycle_time, against reference values, known laws and mean value analysis."""

import itertools
import math
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fjperf import spmd
from reference import spmd as reference
from reference_cases import cases

KINDS = ["sync", "bus", "cluster"]
PROCESSORS, NODES = np.arange(1, 101)[:, None], np.arange(1, 9)


def mva(jobs, delay, *demands):
    """The cycle times of 1 to `jobs` jobs."""
    queues, cycles = np.zeros(len(demands)), []
    for count in range(1, jobs + 1):
        residences = demands * (1 + queues)
        cycles.append(delay + residences.sum())
        queues = count * residences / cycles[-1]
    return np.array(cycles)


def multiclass_mva(count, each, delay, medium, node):
    queues = {(0,) * count: np.zeros(count + 1)}
    for state in itertools.islice(itertools.product(range(each + 1), repeat=count), 1, None):
        queues[state] = np.zeros(count + 1)
        for own in np.flatnonzero(state):
            seen = queues[tuple(n - (i == own) for i, n in enumerate(state))]
            residences = np.array([medium, node]) * (1 + seen[[-1, own]])
            cycle = delay + residences.sum()
            queues[state][[-1, own]] += state[own] * residences / cycle
    return cycle


def convolution(count, each, delay, medium, node):
    """The clusters' normalising constants as finite sums of positive terms."""

    def by_jobs_at_medium(jobs):
        away = [mpmath.mpf(1)]
        for n in range(1, jobs + 1):
            away.append(away[-1] * node + mpmath.mpf(delay) ** n / math.factorial(n))
        terms = (away[-1 - m] * mpmath.mpf(medium) ** m for m in range(jobs + 1))
        return np.array([term / math.factorial(m) for m, term in enumerate(terms)])

    full, others = by_jobs_at_medium(each), np.array([mpmath.mpf(1)])
    for _ in range(count - 1):
        others = np.convolve(others, full)
    with_all, without_one = (
        sum(math.factorial(m) * term for m, term in enumerate(np.convolve(others, own)))
        for own in (full, by_jobs_at_medium(each - 1))
    )
    return float(each * with_all / without_one)


def clusters(count, each, delay, medium, node):
    program = spmd.Program(
        cpu_parallel=0, cpu_serial=delay, comm_transfer=medium, contention=1, io_startup=node
    )
    return spmd.cycle_time(program, count * each, count, io="cluster")


def by_definition(program, processors, nodes, io):
    size, bursts = program.group_size, program.bursts
    groups = processors // size
    if io == "cluster":
        nodes = min(nodes, groups)
        groups -= groups % nodes
    used, ranks = groups * size, np.arange(1, size + 1)
    slowest, variance = {
        "deterministic": (1, 0),
        "exponential": (np.sum(1 / ranks), np.sum(1 / ranks**2)),
        "uniform": (2 * size / (size + 1), 4 * size / (size + 1) ** 2 / (size + 2)),
    }[program.work]
    cpu = program.cpu_serial + program.cpu_parallel / used
    transfer = (used > 1) * program.comm_transfer * used ** (1 / program.dimension - 1)
    shared = program.contention * transfer
    latency = (used > 1) * program.comm_startup + (1 - program.contention) * transfer
    delay, medium = bursts * (slowest * cpu + latency), bursts * shared
    if io == "bus":
        node = program.io_startup + program.io_transfer / nodes / groups
        return mva(groups, delay, medium, node)[-1]
    if io == "cluster":
        node = program.io_startup + program.io_transfer / groups
        return convolution(nodes, groups // nodes, delay, medium, node)
    weight = program.barrier_weight
    if weight is None:
        spread = math.sqrt(bursts * (variance * cpu**2 + latency**2 + shared**2))
        weight = (variance > 0) * spread / (delay + medium)
    cycles = mva(groups, delay, medium)
    computing = (1 - weight) * cycles[-1] + weight * np.sum(cycles / np.arange(1, groups + 1))
    return computing + program.io_startup + program.io_transfer / nodes


@pytest.mark.parametrize("case", cases("spmd", "speedup"))
def test_reference_values(case, program_and_io):
    program, io = program_and_io(case)
    machine = case["input"]["p"], case["input"]["d"]
    assert_allclose(spmd.cycle_time(program, *machine, io=io), case["expected"]["T"], rtol=1e-12)
    assert_allclose(spmd.speedup(program, *machine, io=io), case["expected"]["S"], rtol=1e-12)


@pytest.mark.parametrize("case", cases("spmd", "clu_network"))
def test_reference_clusters(case):
    found = clusters(*(case["input"][symbol] for symbol in "dkZDy"))
    assert_allclose(found, case["expected"], rtol=1e-12)


@pytest.mark.parametrize("model", [(3, 3, 2.0, 0.3, 0.7), (2, 9, 0.0, 1.0, 2.0), (4, 2, 5, 1, 0.1)])
def test_clusters_against_multiclass_mva(model):
    assert_allclose(clusters(*model), multiclass_mva(*model), rtol=1e-13)


@given(st.integers(2, 6), st.integers(2, 25), *[st.floats(-2.5, 2.5)] * 2, st.integers(0, 6))
def test_clusters_near_balance(count, each, delay, node, closeness):
    model = count, each, count * each * 10**delay, 1.0, count * 10 ** (node / 3**closeness)
    assert_allclose(clusters(*model), convolution(*model), rtol=1e-12)


@pytest.mark.parametrize("io", KINDS)
@given(seed=st.integers(0, 10**6), processors=st.integers(3, 90), nodes=st.integers(1, 12))
def test_random_programs_by_definition(seed, processors, nodes, io, random_program):
    program = random_program(seed)
    expected = by_definition(program, processors, nodes, io)
    assert_allclose(spmd.cycle_time(program, processors, nodes, io=io), expected, rtol=1e-12)


@pytest.mark.parametrize("delay", [0, 1e-30, 100, 2900, 3000, 1e5, 1e40])
@pytest.mark.parametrize("node", [1e-25, 0.5, 0.999, 1, 1.001])
def test_many_jobs_at_nearly_balanced_queues(delay, node):
    program = spmd.Program(
        cpu_parallel=0, cpu_serial=delay, comm_transfer=1, contention=1, io_startup=node
    )
    expected = mva(3000, delay, 1, node)[-1]
    assert_allclose(spmd.cycle_time(program, 3000, io="bus"), expected, rtol=1e-13)


@pytest.mark.parametrize("io", KINDS)
def test_a_surface_matches_numpy_in_every_layout(io):
    program = spmd.Program(
        cpu_parallel=1, comm_transfer=0.005, contention=0.4, dimension=2, io_transfer=0.2
    )
    program = replace(program, cpu_serial=0.002, barrier_weight=0.5)
    surface = spmd.speedup(program, PROCESSORS, NODES, io=io)
    assert_allclose(surface, reference.speedup(program, 100, 8, io), rtol=1e-11)
    assert_array_equal(spmd.speedup(program, PROCESSORS, NODES, io=io, workers=2), surface)
    layouts = [
        spmd.speedup(program, *np.broadcast_arrays(PROCESSORS, NODES), io=io),
        spmd.speedup(program, *(x.copy() for x in np.broadcast_arrays(PROCESSORS, NODES)), io=io),
        spmd.speedup(program, PROCESSORS.T, NODES[::-1, None], io=io)[::-1].T,
        [spmd.speedup(program, int(p), NODES, io=io) for p in PROCESSORS[:, 0]],
    ]
    for layout in layouts:
        assert_allclose(layout, surface, rtol=1e-14)


@pytest.mark.parametrize("io", KINDS)
def test_every_number_of_a_program_can_be_swept(io, random_program):
    programs = [replace(random_program(seed), work="exponential") for seed in range(70)]
    programs = [replace(program, barrier_weight=k / 70) for k, program in enumerate(programs)]
    names = [name for name in spmd.Program.__dataclass_fields__ if name != "work"]
    numbers = {name: [[getattr(program, name)] for program in programs] for name in names}
    swept = spmd.speedup(spmd.Program(**numbers, work="exponential"), 60, [1, 4, 7], io=io)
    expected = [spmd.speedup(program, 60, [1, 4, 7], io=io) for program in programs]
    assert_allclose(swept, expected, rtol=1e-14)


@pytest.mark.parametrize("io", KINDS)
def test_the_defaults_give_amdahls_law(io):
    processors = np.array([1, 2, 16, 1000, 10**9])
    found = spmd.speedup(spmd.Program(cpu_parallel=0.95, cpu_serial=0.05), processors, io=io)
    assert_allclose(found, 1 / (0.05 + 0.95 / processors), rtol=1e-14)


def test_a_barrier_on_exponential_work_divides_amdahls_law_by_a_harmonic_number():
    program = spmd.Program(cpu_parallel=0.95, cpu_serial=0.05, work="exponential")
    processors = PROCESSORS[:, 0]
    expected = 1 / (0.05 + 0.95 / processors) / np.cumsum(1 / processors)
    assert_allclose(spmd.speedup(program, processors), expected, rtol=1e-14)


def test_amdahls_law_in_two_resources():
    program = spmd.Program(
        cpu_parallel=3, cpu_serial=1, io_startup=0.5, io_transfer=2, bursts=5, group_size=PROCESSORS
    )
    expected = 5 * (1 + 3 / PROCESSORS) + 0.5 + 2 / NODES
    assert_allclose(spmd.cycle_time(program, PROCESSORS, NODES), expected, rtol=1e-14)


@given(seed=st.integers(0, 10**6))
def test_limits_that_hold_for_any_program(seed, random_program):
    program = replace(random_program(seed), group_size=1)
    sync, bus, cluster = (spmd.speedup(program, PROCESSORS, NODES, io=io) for io in KINDS)
    assert_allclose([sync[0, 0], bus[0, 0], cluster[0, 0]], 1, rtol=1e-14)
    assert_allclose(cluster[:, 0], bus[:, 0], rtol=1e-13)
    for io, surface in zip(KINDS, [sync, bus, cluster], strict=True):
        times = spmd.cycle_time(program, PROCESSORS, NODES, io=io)
        assert (times * (1 + 1e-13) >= program.io_transfer / NODES).all()
        assert io == "cluster" or (surface[:, 1:] * (1 + 1e-13) >= surface[:, :-1]).all()


def test_too_few_processors_for_a_group():
    program = spmd.Program(cpu_parallel=1, group_size=4)
    with pytest.raises(ValueError, match=r"index \[1\].*processors=3.*group_size=4"):
        spmd.speedup(program, [4, 3])
    found = spmd.speedup(program, [[3], [4], [7], [8]], [1, 2], undefined="nan")
    assert_allclose(found, [[np.nan] * 2, [4, 4], [4, 4], [8, 8]])


def test_a_program_with_no_work():
    program = spmd.Program(cpu_parallel=[0, 1])
    with pytest.raises(ValueError, match="takes no time"):
        spmd.speedup(program, 2)
    assert_allclose(spmd.speedup(program, 2, undefined="nan"), [np.nan, 2])
