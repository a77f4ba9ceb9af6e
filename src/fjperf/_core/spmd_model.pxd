"""The cycle time of an SPMD program, for rows of programs and machines.

The program repeats n bursts of computation and communication, and then I/O. Its p processors work
in J groups of c. With s = cpu_serial + cpu_parallel / p and g = p**(1 / dimension - 1), a group's
delay and its demand on the shared medium are, per cycle and with no communication at p = 1,

    Z = n (h(c) s + comm_startup + (1 - contention) g comm_transfer)
    D = n contention g comm_transfer

where h(c) is the mean of the largest of c CPU times of mean 1. On d I/O nodes:

sync     T = (1 - w) C_J + w (C_1 / 1 + ... + C_J / J) + io_startup + io_transfer / d, where C_i
         is the cycle time of i groups without I/O, and w the barrier's weight.
bus      J jobs visit Z, D and a queue of demand io_startup + io_transfer / (d J).
cluster  Each node serves its own J / d jobs, with demand io_startup + io_transfer / J.
"""

from libc.math cimport M_PI, floor, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from fjperf._core.driver cimport mark_undefined
from fjperf._core.elementary cimport exps, logs
from fjperf._core.erlang cimport any_nonzero
from fjperf._core.harmonic cimport harmonic_numbers
from fjperf._core.spmd_cluster cimport Clusters, clustered_cycle
from fjperf._core.spmd_queues cimport draining_times, two_queue_cycles
from fjperf._core.tile cimport WIDE, Tile


cdef enum:
    SYNC, BUS, CLUSTER

cdef enum:
    DETERMINISTIC, EXPONENTIAL, UNIFORM

cdef enum:
    WORK_INPUT = 11
    PROGRAM_INPUTS = 12
    MEMORY_BITS = 11


cdef struct Programs:
    # The first twelve are the kernel's first inputs, in order.
    const double* cpu_parallel
    const double* cpu_serial
    const double* comm_startup
    const double* comm_transfer
    const double* contention
    const double* dimension
    const double* io_startup
    const double* io_transfer
    const double* bursts
    const double* group_size
    const double* barrier_weight      # NULL for the default
    const double* work
    double slowest[WIDE]              # h(c)
    double variance[WIDE]             # of that largest time
    double sequential[WIDE]           # the cycle time on one processor and one I/O node


cdef struct Machines:
    double groups[WIDE]               # J, in use
    double nodes[WIDE]                # d, in use
    double delay[WIDE]                # Z
    double medium[WIDE]               # D
    double weight[WIDE]               # w
    double computing[WIDE]            # T without the I/O, for sync
    double io[WIDE]                   # the time of the I/O for sync; otherwise its demand


cdef struct Remembered:
    Clusters model
    double cycle


cdef inline double inverse_squares(double count) noexcept nogil:
    """1 + 1/4 + ... + 1 / count**2: pi**2 / 6, less twelve further terms and a trigamma series."""
    cdef double x = 1 / (count + 12.5), u = x * x
    cdef double rest = x * (1 + u * (-1 / 12.0 + u * (7 / 240.0 + u * (
        -31 / 1344.0 + u * (127 / 3840.0 - u * (2555 / 33792.0))))))
    cdef int j
    for j in range(12, 0, -1):
        rest += 1 / ((count + j) * (count + j))
    return M_PI * M_PI / 6 - rest


cdef inline void read_programs(Programs* program, double** rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double c
    memcpy(program, rows, PROGRAM_INPUTS * sizeof(double*))
    if program.work[0] == <int> EXPONENTIAL:
        harmonic_numbers(program.group_size, program.slowest, max(size, 1))
        for lane in range(size):
            program.variance[lane] = inverse_squares(program.group_size[lane])
    elif program.work[0] == <int> UNIFORM:
        for lane in range(size):
            c = program.group_size[lane]
            program.slowest[lane] = 2 * c / (c + 1)
            program.variance[lane] = 4 * c / ((c + 1) * (c + 1) * (c + 2))
    else:
        for lane in range(size):
            program.slowest[lane], program.variance[lane] = 1, 0
    for lane in range(size):
        program.sequential[lane] = (
            program.bursts[lane] * (program.cpu_parallel[lane] + program.cpu_serial[lane])
            + program.io_startup[lane] + program.io_transfer[lane]
        )


cdef inline int mark_no_work(Tile* tile, Py_ssize_t lane) except -1 nogil:
    return mark_undefined(
        tile, lane,
        "the program takes no time on one processor: cpu_parallel, cpu_serial, io_startup and"
        " io_transfer must add up to at least 1e-100",
    )


cdef inline void set_computation(
    const Programs* program, int io, Machines* machine, Py_ssize_t size
) noexcept nogil:
    """Z, D and w, from J."""
    cdef double surface[WIDE]
    cdef double cpu[WIDE]
    cdef double latency[WIDE]
    cdef double processors, transfer, scale, spread, free, shared
    cdef long long shrinks = 0
    cdef Py_ssize_t lane
    for lane in range(size):
        surface[lane] = program.group_size[lane] * machine.groups[lane]
        shrinks |= program.dimension[lane] != 1
    if shrinks:
        logs(surface, surface, size)
        for lane in range(size):
            surface[lane] *= 1 / program.dimension[lane] - 1
        exps(surface, surface, size)
    for lane in range(size):
        processors = program.group_size[lane] * machine.groups[lane]
        transfer = program.comm_transfer[lane] * (surface[lane] if shrinks else 1.0)
        free = program.comm_startup[lane] + (1 - program.contention[lane]) * transfer
        cpu[lane] = program.cpu_serial[lane] + program.cpu_parallel[lane] / processors
        latency[lane] = free if processors > 1 else 0.0
        shared = program.contention[lane] * transfer
        surface[lane] = shared if processors > 1 else 0.0
    for lane in range(size):
        free = program.slowest[lane] * cpu[lane] + latency[lane]
        machine.delay[lane] = program.bursts[lane] * free
        machine.medium[lane] = program.bursts[lane] * surface[lane]
    if io != SYNC:
        return
    if program.barrier_weight != NULL:
        memcpy(machine.weight, program.barrier_weight, size * sizeof(double))
    elif program.work[0] == <int> DETERMINISTIC:
        for lane in range(size):
            machine.weight[lane] = 0
    else:
        # The coefficient of variation of a group's n bursts, with exponential communication.
        for lane in range(size):
            scale = 1 / max(machine.delay[lane] + machine.medium[lane], 1e-200)
            spread, free, shared = cpu[lane] * scale, latency[lane] * scale, surface[lane] * scale
            spread = spread * spread * program.variance[lane] + free * free + shared * shared
            machine.weight[lane] = min(sqrt(program.bursts[lane] * spread), 1.0)


cdef inline void set_io(
    const Programs* program, int io, Machines* machine, Py_ssize_t size
) noexcept nogil:
    cdef double share
    cdef Py_ssize_t lane
    for lane in range(size):
        share = (
            (machine.nodes[lane] if io != CLUSTER else 1.0)
            * (machine.groups[lane] if io != SYNC else 1.0)
        )
        machine.io[lane] = program.io_startup[lane] + program.io_transfer[lane] / share


cdef inline void fill_clusters(
    const double* groups, Machines* machine, Py_ssize_t size
) noexcept nogil:
    """Give every I/O node the same number of `groups`. What is left over of either idles."""
    cdef Py_ssize_t lane
    cdef double nodes
    for lane in range(size):
        nodes = min(machine.nodes[lane], groups[lane])
        machine.groups[lane] = floor(groups[lane] / nodes) * nodes
        machine.nodes[lane] = nodes


cdef inline int set_computing_time(Tile* tile, Machines* machine, Py_ssize_t size) except -1 nogil:
    cdef double none[WIDE]
    cdef double jobs[WIDE]
    cdef double cycles[WIDE]
    cdef double draining[WIDE]
    cdef Py_ssize_t lane
    for lane in range(size):
        none[lane], draining[lane] = 0, 0
        jobs[lane] = machine.groups[lane] if machine.weight[lane] > 0 else 0.0
    two_queue_cycles(tile, machine.groups, machine.delay, machine.medium, none, cycles, size)
    if any_nonzero(jobs, size):
        draining_times(tile, jobs, machine.delay, machine.medium, draining, size)
    for lane in range(size):
        machine.computing[lane] = cycles[lane] + machine.weight[lane] * (
            draining[lane] - cycles[lane]
        )
    return 0


cdef inline double recall_cycle(
    Tile* tile, const Clusters* model, Remembered* memory
) except -1 nogil:
    """Idle leftovers make most points of a surface repeat a nearby one."""
    cdef uint64_t key
    cdef double blend = model.delay + model.medium + model.node * (model.count + 0.37 * model.jobs)
    if memory == NULL:
        return clustered_cycle(tile, model)
    memcpy(&key, &blend, sizeof(key))
    memory += (key * 0x9E3779B97F4A7C15ULL) >> (64 - MEMORY_BITS)
    if memcmp(&memory.model, model, sizeof(Clusters)):
        memory.cycle = clustered_cycle(tile, model)
        memory.model = model[0]
    return memory.cycle


cdef inline int clustered_cycles(
    Tile* tile, const Machines* machine, Remembered* memory, double* cycles, Py_ssize_t size
) except -1 nogil:
    """Two queues suffice for one cluster, one job in each, or a demand too small to matter."""
    cdef double each[WIDE]
    cdef double jobs[WIDE]
    cdef double delay[WIDE]
    cdef double node[WIDE]
    cdef long long repeats[WIDE]
    cdef double total, queued, cycle = 0
    cdef long long apart, pooled
    cdef Clusters model
    cdef Py_ssize_t lane
    for lane in range(size):
        each[lane] = machine.groups[lane] / machine.nodes[lane]
        total = max(1e-17 * (machine.delay[lane] + machine.medium[lane] + machine.io[lane]), 1e-200)
        queued = machine.groups[lane] * machine.medium[lane]
        apart = (machine.nodes[lane] == 1) | (queued <= total)
        pooled = (each[lane] == 1) | (each[lane] * machine.io[lane] <= total)
        jobs[lane] = machine.groups[lane] if pooled else each[lane] if apart else 0.0
        node[lane] = 0.0 if pooled else machine.io[lane]
        delay[lane] = machine.delay[lane] + (machine.io[lane] if pooled else 0.0)
    if any_nonzero(jobs, size):
        two_queue_cycles(tile, jobs, delay, machine.medium, node, cycles, size)
    repeats[0] = False
    for lane in range(1, size):
        repeats[lane] = (
            (machine.nodes[lane] == machine.nodes[lane - 1])
            & (machine.groups[lane] == machine.groups[lane - 1])
            & (machine.delay[lane] == machine.delay[lane - 1])
            & (machine.medium[lane] == machine.medium[lane - 1])
            & (machine.io[lane] == machine.io[lane - 1])
        )
    for lane in range(size):
        if jobs[lane] == 0:
            if not repeats[lane]:
                model = Clusters(
                    machine.nodes[lane], each[lane], delay[lane], machine.medium[lane], node[lane]
                )
                cycle = recall_cycle(tile, &model, memory)
            cycles[lane] = cycle
    return 0


cdef inline int cycle_times(
    Tile* tile, int io, const Machines* machine, Remembered* memory, double* times, Py_ssize_t size
) except -1 nogil:
    """T, once the machines are set. `memory` may be NULL."""
    cdef Py_ssize_t lane
    if io == CLUSTER:
        return clustered_cycles(tile, machine, memory, times, size)
    if io == BUS:
        return two_queue_cycles(
            tile, machine.groups, machine.delay, machine.medium, machine.io, times, size
        )
    for lane in range(size):
        times[lane] = machine.computing[lane] + machine.io[lane]
    return 0
