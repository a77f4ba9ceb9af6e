"""The machine with the shortest cycle, by branch and bound.

The cycle time need not have one valley in the processors, so every machine is a candidate, but
only those whose lower bound beats the best time so far are solved. With sync or bus I/O more
nodes never hurt, so each number of groups takes all the nodes it may. With clusters, only machines
in which nothing idles are candidates.
"""

from libc.math cimport INFINITY, floor

from fjperf._core.driver cimport Kernel, checkpoint, mark_undefined
from fjperf._core.harmonic cimport harmonic_numbers
from fjperf._core.spmd_model cimport (
    BUS,
    CLUSTER,
    PROGRAM_INPUTS,
    SYNC,
    Machines,
    Programs,
    cycle_times,
    mark_no_work,
    read_programs,
    set_computation,
    set_computing_time,
    set_io,
)
from fjperf._core.tile cimport WIDE, Tile

from fjperf._core.arguments import DEVICES, counts
from fjperf._core.signature import Input, Output
from fjperf._core.spmd_inputs import IO, PROGRAM

cdef double TIE = 1e-9


cdef struct Search:
    Tile* tile
    int io
    Programs program                  # the same in every lane
    double most_processors, most_nodes, budget
    double row, column                # the next candidate: groups per cluster, and clusters
    Machines machine
    Py_ssize_t count
    double times[WIDE]                # lower bounds, and then cycle times


cdef struct Choice:
    double groups, nodes, time


cdef inline Choice choice_in(Search* search, Py_ssize_t lane) noexcept nogil:
    return Choice(search.machine.groups[lane], search.machine.nodes[lane], search.times[lane])


cdef void set_machines(Search* search) noexcept nogil:
    set_computation(&search.program, search.io, &search.machine, search.count)
    set_io(&search.program, search.io, &search.machine, search.count)


cdef void set_lower_bounds(Search* search) noexcept nogil:
    """A cycle is no shorter than its demands, nor than one queue's work for all of its jobs."""
    cdef Machines* machine = &search.machine
    cdef double unqueued[WIDE]
    cdef double harmonic[WIDE]
    cdef double jobs, alone, medium, io, bound, draining
    cdef Py_ssize_t lane
    if search.io != SYNC:
        for lane in range(search.count):
            jobs, medium, io = machine.groups[lane], machine.medium[lane], machine.io[lane]
            bound = max(machine.delay[lane] + medium + io, jobs * medium)
            if search.io == BUS:
                search.times[lane] = max(bound, jobs * io, (jobs + 1) * min(medium, io))
            else:
                search.times[lane] = max(bound, jobs / machine.nodes[lane] * io)
        return
    for lane in range(search.count):
        jobs = floor(1 + machine.delay[lane] / max(machine.medium[lane], 1e-190))
        unqueued[lane] = min(jobs, machine.groups[lane])
    harmonic_numbers(unqueued, harmonic, max(search.count, 1))
    for lane in range(search.count):
        jobs, medium = machine.groups[lane], machine.medium[lane]
        alone = machine.delay[lane] + medium
        bound = max(alone, jobs * medium)
        draining = alone * harmonic[lane] + (jobs - unqueued[lane]) * medium
        search.times[lane] = bound + machine.weight[lane] * (draining - bound) + machine.io[lane]


cdef Py_ssize_t next_candidates(Search* search) except -1 nogil:
    """Fill the lanes with candidates and their bounds. After the last, return 0 and start over."""
    cdef double groups, processors, size = search.program.group_size[0]
    cdef double row = search.row, column = search.column
    cdef Py_ssize_t count = 0
    while count < WIDE and column <= search.most_nodes:
        groups = row * column
        processors = groups * size
        if processors <= min(search.most_processors, search.budget - column):
            search.machine.groups[count] = groups
            search.machine.nodes[count] = (
                column if search.io == CLUSTER
                else min(search.most_nodes, search.budget - processors)
            )
            row += 1
            count += 1
        elif search.io == CLUSTER and row > 1:
            row, column = 1, column + 1
        else:
            break
    if count == 0:
        search.row = search.column = 1
        return 0
    search.count, search.row, search.column = count, row, column
    set_machines(search)
    set_lower_bounds(search)
    checkpoint(search.tile, 200)
    return count


cdef int solve_candidates(Search* search) except -1 nogil:
    set_machines(search)
    if search.io == SYNC:
        set_computing_time(search.tile, &search.machine, search.count)
    return cycle_times(search.tile, search.io, &search.machine, NULL, search.times, search.count)


cdef int solve_promising(Search* search, double time, double groups) except -1 nogil:
    """Keep and solve the candidates whose bound is below `time` and that are below `groups`."""
    cdef Py_ssize_t lane, count = 0
    for lane in range(search.count):
        if search.times[lane] < time and search.machine.groups[lane] < groups:
            search.machine.groups[count] = search.machine.groups[lane]
            search.machine.nodes[count] = search.machine.nodes[lane]
            count += 1
    search.count = count
    return solve_candidates(search) if count else 0


cdef double time_of(Search* search, double groups, double nodes) except -1 nogil:
    search.machine.groups[0], search.machine.nodes[0], search.count = groups, nodes, 1
    solve_candidates(search)
    return search.times[0]


cdef double shortest_time(Search* search) except -1 nogil:
    cdef Choice first = Choice(1, 1, INFINITY)
    cdef double shortest
    cdef Py_ssize_t lane
    while next_candidates(search):
        for lane in range(search.count):
            if search.times[lane] < first.time:
                first = choice_in(search, lane)
    shortest = time_of(search, first.groups, first.nodes)
    while next_candidates(search):
        # The margin passes over a saturated plateau, where the bounds are exact up to rounding.
        solve_promising(search, shortest * (1 - 1e-13), INFINITY)
        for lane in range(search.count):
            shortest = min(shortest, search.times[lane])
    return shortest


cdef int smallest_machine(Search* search, double target, Choice* best) except -1 nogil:
    """The fewest groups, and then the fewest nodes, whose cycle time is within `target`."""
    cdef double time, nodes, too_few = 0
    cdef Py_ssize_t lane
    best[0] = Choice(INFINITY, 1, target)
    while (search.io == CLUSTER or best.groups == INFINITY) and next_candidates(search):
        solve_promising(search, target, best.groups)
        for lane in range(search.count):
            if search.times[lane] <= target and search.machine.groups[lane] < best.groups:
                best[0] = choice_in(search, lane)
    while search.io != CLUSTER and best.nodes - too_few > 1:
        nodes = floor((too_few + best.nodes) / 2)
        time = time_of(search, best.groups, nodes)
        if time <= target:
            best.nodes, best.time = nodes, time
        else:
            too_few = nodes
    return 0


cdef int solve(Tile* tile) except -1 nogil:
    cdef double numbers[PROGRAM_INPUTS][WIDE]
    cdef double* rows[PROGRAM_INPUTS]
    cdef double** limits = &tile.inputs[<int> PROGRAM_INPUTS]
    cdef Search search
    cdef Choice best
    cdef Py_ssize_t k, lane
    for k in range(PROGRAM_INPUTS):
        rows[k] = &numbers[k][0] if tile.inputs[k] != NULL else NULL
        for lane in range(WIDE if rows[k] != NULL else 0):
            numbers[k][lane] = tile.inputs[k][0]
    read_programs(&search.program, rows, WIDE)
    search.tile, search.io, search.row, search.column = tile, tile.method, 1, 1
    search.most_processors, search.most_nodes = limits[0][0], limits[1][0]
    search.budget = limits[2][0] if limits[2] != NULL else INFINITY
    if search.program.sequential[0] < 1e-100:
        return mark_no_work(tile, 0)
    if search.most_processors < search.program.group_size[0]:
        return mark_undefined(
            tile, 0,
            "max_processors={max_processors} cannot fill one group of group_size={group_size}",
        )
    if search.budget <= search.program.group_size[0]:
        return mark_undefined(
            tile, 0,
            "budget={budget} cannot pay for one group of group_size={group_size} and one I/O node",
        )
    smallest_machine(&search, shortest_time(&search) * (1 + TIE), &best)
    tile.outputs[0][0] = best.groups * search.program.group_size[0]
    tile.outputs[1][0] = best.nodes
    tile.outputs[2][0] = search.program.sequential[0] / best.time
    return 0


cdef Kernel _kernel = Kernel(
    [
        *PROGRAM,
        Input("max_processors", counts(1, 1e7)),
        Input("max_io_nodes", DEVICES),
        Input("budget", counts(1, 1e15), optional=True),
    ],
    [Output("processors"), Output("io_nodes"), Output("speedup")],
    methods=IO,
    lanes=1,
)
_kernel.solve = solve
kernel = _kernel
