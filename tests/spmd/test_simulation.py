"""The models against an event simulation of the program, with exponential times."""

import heapq

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fjperf import spmd

NUMBERS = {"cpu_parallel": 6.0, "comm_startup": 0.1, "comm_transfer": 0.3, "contention": 0.6}
NUMBERS |= {"io_startup": 0.05, "io_transfer": 4.0, "bursts": 3, "group_size": 2}


def simulate(program, processors, nodes, io, cycles=4000):
    rng, groups = np.random.default_rng(0), processors // program.group_size
    shape = (groups, cycles, program.bursts)
    cpu = rng.exponential(program.cpu_parallel / processors, (*shape, program.group_size))
    latency = program.comm_startup + (1 - program.contention) * program.comm_transfer
    delays = cpu.max(axis=-1) + rng.exponential(latency, shape)
    transfers = rng.exponential(program.contention * program.comm_transfer, shape)
    shares = {"sync": nodes, "bus": nodes * groups, "cluster": groups}[io]
    writes = rng.exponential(program.io_startup + program.io_transfer / shares, shape[:2])
    # An event is a group's arrival at the medium, or after its last burst at the I/O.
    events = sorted((delays[group, 0, 0], group, 0, 0) for group in range(groups))
    free_at, arrived, completed = dict.fromkeys(["medium", *range(nodes)], 0.0), 0, 0
    while True:
        now, group, cycle, burst = heapq.heappop(events)
        if burst < program.bursts:
            free_at["medium"] = max(now, free_at["medium"]) + transfers[group, cycle, burst]
            delay = delays[group, cycle, burst + 1] if burst + 1 < program.bursts else 0
            heapq.heappush(events, (free_at["medium"] + delay, group, cycle, burst + 1))
            continue
        arrived += 1
        if io == "sync" and arrived % groups:
            continue
        if cycle + 1 == cycles:
            return now * groups / completed
        node = group % nodes if io == "cluster" else 0
        free_at[node] = max(now, free_at[node]) + writes[group, cycle]
        for released in range(groups) if io == "sync" else [group]:
            start = free_at[node] + delays[released, cycle + 1, 0]
            heapq.heappush(events, (start, released, cycle + 1, 0))
            completed += 1


# The asynchronous models are exact for this program; the barrier is an approximation.
@pytest.mark.parametrize(("io", "rtol"), [("bus", 0.015), ("cluster", 0.015), ("sync", 0.07)])
def test_cycle_time(io, rtol):
    program = spmd.Program(**NUMBERS, work="exponential")
    expected = simulate(program, 16, 2, io)
    assert_allclose(spmd.cycle_time(program, 16, 2, io=io), expected, rtol=rtol)
