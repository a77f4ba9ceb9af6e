"""SPMD cycle times in NumPy, for one program on processors 1..P and I/O nodes 1..N.

The program has groups of one processor, some contention, some I/O and a given barrier weight.
"""

import numpy as np
from scipy.special import gammaln

from reference.mapreduce import erlang

ABSCISSAS, WEIGHTS = np.polynomial.legendre.leggauss(48)


def demands(program, processors):
    transfer = (processors > 1) * program.comm_transfer * processors ** (1 / program.dimension - 1)
    delay = program.cpu_serial + program.cpu_parallel / processors
    delay += (processors > 1) * program.comm_startup + (1 - program.contention) * transfer
    return program.bursts * delay, program.bursts * program.contention * transfer


def sync(program, processors, nodes):
    delay, medium = demands(program, processors)
    queue, cycle, draining = np.zeros((3, processors.size))
    for i in range(processors.size):
        # Machines with at most i groups are finished.
        residence = medium[i:] * (1 + queue[i:])
        per_group = (delay[i:] + residence) / (i + 1)
        np.divide(residence, per_group, out=queue[i:])
        draining[i:] += per_group
        cycle[i] = per_group[0] * (i + 1)
    computing = cycle + program.barrier_weight * (draining - cycle)
    return computing[:, None] + (program.io_startup + program.io_transfer / nodes)


def two_queues(delay, first, second):
    """Row i has i + 1 jobs. The convolution algorithm, as ratios of normalising constants."""
    alone, both = np.zeros(first.shape), np.zeros(second.shape)
    cycles, scratch = np.empty(second.shape), np.empty(second.shape)
    # `alone` is the chance that the first queue is idle without the second; `both`, the second's.
    alone[:], both[:] = 1, 1
    for i in range(len(second)):
        without = first[i:] + delay[i:] * alone[i:] / (i + 1)
        alone[i:] *= delay[i:] / (i + 1) / without
        both[i:] *= without
        np.add(second[i:], both[i:], out=scratch[i:])
        both[i:] /= scratch[i:]
        cycles[i] = scratch[i] * (i + 1)
    return cycles


def bus(program, processors, nodes):
    groups = processors[:, None]
    io = program.io_startup + program.io_transfer / (groups * nodes)
    return two_queues(*demands(program, groups), io)


def clustered_cycles(delay, medium, io, each, count):
    """The integral form; the arguments are columns."""

    def sample(times, rows):
        k, load = each[rows], (delay[rows] + medium[rows] * times) / io[rows]
        loss = erlang(k, load)
        log_sum = k * np.log(load) - gammaln(k + 1) - np.log(np.maximum(loss, 1e-300))
        return count[rows] * np.where(loss > 1e-25, log_sum, load) - times, 1 - loss

    jobs = each * count
    steepest = jobs * medium / np.maximum(delay, each * io) - 1
    end = np.minimum(jobs + 10 * np.sqrt(jobs) + 50, 37 / np.maximum(-steepest, 1e-30))
    cycles, top, peak = np.zeros((3, *end.shape))
    rows = np.arange(end.size)
    while rows.size:
        times = end[rows] * np.linspace(0, 1, 24)
        heights, busy = sample(times, rows)
        top[rows, 0], each_row = heights.max(axis=1), np.arange(rows.size)
        peak[rows, 0] = times[each_row, heights.argmax(axis=1)]
        matters = heights >= top[rows] - 37
        last = np.minimum(24 - matters[:, ::-1].argmax(axis=1), 23)
        end[rows, 0] = times[each_row, last]
        saturated = np.where(busy[each_row, last] == 1, (each * io)[rows, 0], 0)
        cycles[rows, 0] = np.where(matters[:, 0], saturated, (jobs * medium)[rows, 0])
        rows = rows[(last <= 12) & (cycles[rows, 0] == 0)]
    knee = (each * io - delay) / np.maximum(medium, 1e-100)
    bend = knee - 8 * np.sqrt(each) * io / np.maximum(medium, 1e-100)
    cuts = np.sort(np.clip([0 * end, peak, knee, bend, end], 0, end), axis=0)
    whole, weighted = np.zeros((2, end.size))
    for start, half in zip(cuts, np.diff(cuts, axis=0) / 2, strict=False):
        rows = np.flatnonzero((half > 0) & (cycles == 0))
        heights, busy = sample(start[rows] + half[rows] * (1 + ABSCISSAS), rows)
        weights = np.exp(heights - top[rows]) * half[rows]
        whole[rows] += weights @ WEIGHTS
        weighted[rows] += (weights * busy) @ WEIGHTS
    rows = np.flatnonzero(cycles == 0)
    cycles[rows, 0] = (each * io)[rows, 0] * whole[rows] / weighted[rows]
    return cycles[:, 0]


def cluster(program, processors, nodes):
    """Each machine in which nothing idles is solved once."""
    used = np.minimum(nodes, processors[:, None]).astype(int)
    index = (used, processors.astype(int)[:, None] // used)
    table = np.zeros((nodes.size + 1, processors.size + 1))
    table[index] = 1
    count, each = np.nonzero(table)
    groups = (count * each)[:, None].astype(float)
    io = program.io_startup + program.io_transfer / groups
    columns = (*demands(program, groups), io, each[:, None], count[:, None])
    table[count, each] = clustered_cycles(*columns)
    return table[index]


def speedup(program, most_processors, most_nodes, io):
    solve = {"sync": sync, "bus": bus, "cluster": cluster}[io]
    times = solve(program, np.arange(1.0, most_processors + 1), np.arange(1.0, most_nodes + 1))
    cpu = program.bursts * (program.cpu_parallel + program.cpu_serial)
    return (cpu + program.io_startup + program.io_transfer) / times
