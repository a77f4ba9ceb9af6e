"""Cycle times and speedups of SPMD programs. The model is in spmd_model.pxd.

In the second kernel of each pair the I/O nodes are the curve input. What does not depend on them is
then solved once, and a tile has neighbouring machines, whose sums are about equally long.
"""

from libc.math cimport floor
from libc.string cimport memcpy

from fjperf._core.driver cimport Kernel, emit, mark_undefined, reserve
from fjperf._core.spmd_model cimport (
    CLUSTER,
    MEMORY_BITS,
    PROGRAM_INPUTS,
    SYNC,
    WORK_INPUT,
    Machines,
    Programs,
    Remembered,
    cycle_times,
    fill_clusters,
    mark_no_work,
    read_programs,
    set_computation,
    set_computing_time,
    set_io,
)
from fjperf._core.tile cimport WIDE, Tile

from fjperf._core.arguments import DEVICES
from fjperf._core.signature import Input, Output
from fjperf._core.spmd_inputs import IO, PROGRAM


cdef int count_groups(Tile* tile, const Programs* program, double* groups) except -1 nogil:
    cdef const double* processors = tile.inputs[<int> PROGRAM_INPUTS]
    cdef long long faults = 0
    cdef Py_ssize_t lane
    for lane in range(tile.lanes):
        groups[lane] = max(floor(processors[lane] / program.group_size[lane]), 1.0)
        faults |= processors[lane] < program.group_size[lane]
        faults |= program.sequential[lane] < 1e-100
    for lane in range(tile.count if faults else 0):
        if program.sequential[lane] < 1e-100:
            mark_no_work(tile, lane)
        if processors[lane] < program.group_size[lane]:
            mark_undefined(
                tile, lane,
                "processors={processors} cannot fill one group of group_size={group_size};"
                " use more processors, or undefined='nan' to leave such points out",
            )
    return 0


cdef Remembered* cluster_memory(Tile* tile) except NULL nogil:
    cdef Py_ssize_t k, size = 1 << MEMORY_BITS
    cdef double rows = size * (sizeof(Remembered) // sizeof(double)) // tile.lanes
    cdef Remembered* memory = <Remembered*> reserve(tile, 0, rows)
    # The kind of work is one number, so it changes only on a thread's first tile.
    if tile.changed >> WORK_INPUT & 1:
        for k in range(size):
            memory[k].model.count = memory[k].model.jobs = 0
            memory[k].model.delay = memory[k].model.medium = memory[k].model.node = 0
    return memory


cdef const Programs* current_programs(Tile* tile) except NULL nogil:
    cdef double rows = sizeof(Programs) // sizeof(double) // tile.lanes + 1
    cdef Programs* program = <Programs*> reserve(tile, 1, rows)
    if tile.changed & ((1 << PROGRAM_INPUTS) - 1):
        read_programs(program, tile.inputs, tile.lanes)
    return program


cdef int solve(Tile* tile, bint as_speedup) except -1 nogil:
    cdef const Programs* program = current_programs(tile)
    cdef Machines machine
    cdef Remembered* memory = NULL
    cdef double groups[WIDE]
    cdef double* result
    cdef int io = tile.method
    cdef Py_ssize_t lane, stop, lanes = tile.lanes
    count_groups(tile, program, groups)
    if io != CLUSTER:
        memcpy(machine.groups, groups, lanes * sizeof(double))
        set_computation(program, io, &machine, lanes)
    elif lanes > 1:
        memory = cluster_memory(tile)
    if io == SYNC:
        set_computing_time(tile, &machine, lanes)
    if not tile.is_curve:
        memcpy(machine.nodes, tile.inputs[PROGRAM_INPUTS + 1], lanes * sizeof(double))
    # Off a curve each lane has its own number of nodes, and one pass serves every stop.
    for stop in range(tile.stop_count if tile.is_curve else 1):
        for lane in range(lanes if tile.is_curve else 0):
            machine.nodes[lane] = tile.stops[stop]
        if io == CLUSTER:
            fill_clusters(groups, &machine, lanes)
            set_computation(program, io, &machine, lanes)
        set_io(program, io, &machine, lanes)
        result = tile.outputs[0]  # `emit` may have moved it
        cycle_times(tile, io, &machine, memory, result, lanes)
        for lane in range(lanes if as_speedup else 0):
            result[lane] = program.sequential[lane] / result[lane]
        if tile.is_curve:
            emit(tile, stop)
    for stop in range(0 if tile.is_curve else tile.stop_count):
        emit(tile, stop)
    return 0


cdef int solve_time(Tile* tile) except -1 nogil:
    return solve(tile, False)


cdef int solve_speedup(Tile* tile) except -1 nogil:
    return solve(tile, True)


cdef Kernel make_kernel(bint as_speedup, bint curve):
    cdef Kernel kernel = Kernel(
        [*PROGRAM, Input("processors", DEVICES), Input("io_nodes", DEVICES, curve=curve)],
        [Output("speedup" if as_speedup else "cycle_time")],
        methods=IO,
    )
    kernel.solve = solve_speedup if as_speedup else solve_time
    return kernel


time_kernels = (make_kernel(False, False), make_kernel(False, True))
speedup_kernels = (make_kernel(True, False), make_kernel(True, True))
