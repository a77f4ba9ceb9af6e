import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fjperf import spmd
from reference_cases import cases

KINDS = ["sync", "bus", "cluster"]


@pytest.mark.parametrize("case", cases("spmd", "best"))
def test_reference_values(case, program_and_io):
    (program, io), given, expected = program_and_io(case), case["input"], case["expected"]
    found = spmd.best(program, given["pmax"], given["dmax"], io=io, budget=given["budget"])
    assert (found.processors, found.io_nodes) == (expected["p"], expected["d"])
    assert type(found.processors) is type(found.io_nodes) is int
    assert_allclose(found.speedup, expected["S"], rtol=1e-12)


@pytest.mark.parametrize("io", KINDS)
@given(
    seed=st.integers(0, 10**6),
    limits=st.tuples(st.integers(3, 300), st.integers(1, 40)),
    budget=st.none() | st.integers(4, 200),
)
def test_against_enumeration(seed, limits, budget, io, random_program):
    program = random_program(seed)
    processors, nodes = np.ogrid[1 : limits[0] + 1, 1 : limits[1] + 1]
    times = spmd.cycle_time(program, processors, nodes, io=io, undefined="nan")
    times[np.isnan(times) | (processors + nodes > (budget or np.inf))] = np.inf
    expected = np.argwhere(times <= times.min() * (1 + 1e-9))[0] + 1
    found = spmd.best(program, *limits, io=io, budget=budget)
    assert [found.processors, found.io_nodes] == expected.tolist()
    assert_allclose(found.speedup, spmd.speedup(program, *expected, io=io), rtol=1e-13)


@pytest.mark.parametrize("io", KINDS)
def test_one_processor_can_beat_a_later_peak(io):
    program = spmd.Program(cpu_parallel=1, comm_startup=0.9, comm_transfer=0.15, contention=1)
    found = spmd.best(program, 1000, 8, io=io)
    assert (found.processors, found.io_nodes) == (1, 1)


@pytest.mark.parametrize("io", KINDS)
def test_programs_and_limits_broadcast(io, random_program):
    program, transfers, budgets = random_program(1), [0.1, 1, 10], np.array([[10], [50]])
    swept = replace(program, io_transfer=transfers)
    found = pickle.loads(pickle.dumps(spmd.best(swept, 64, 16, io=io, budget=budgets, workers=2)))
    assert found.processors.dtype == found.io_nodes.dtype == np.int64
    for (i, j), speedup in np.ndenumerate(found.speedup):
        one = replace(program, io_transfer=transfers[j])
        one = spmd.best(one, 64, 16, io=io, budget=budgets[i, 0])
        assert (one.processors, one.io_nodes) == (found.processors[i, j], found.io_nodes[i, j])
        assert one.speedup == speedup


def test_limits_that_allow_no_machine():
    program = spmd.Program(cpu_parallel=1, group_size=4)
    with pytest.raises(ValueError, match="max_processors=3 cannot fill"):
        spmd.best(program, 3, 1)
    with pytest.raises(ValueError, match="budget=4 cannot pay"):
        spmd.best(program, 8, 1, budget=4)
    with pytest.raises(ValueError, match="max_processors must be a whole number from 1 to 1e"):
        spmd.best(program, 10**8, 1)
    found = spmd.best(program, 8, 1, budget=[4, 5], undefined="nan")
    assert_array_equal(found.processors, [np.nan, 4])
