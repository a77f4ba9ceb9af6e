# Run a plan's tiles. Tiles are the same for any number of threads, so results are too.
#
# The threads are Python's, started by the caller once the work proves long enough to repay them.
# OpenMP would hang a process that forks afterwards.

cdef enum:
    SLOTS = 6
    ALIGNMENT = 64


cdef struct Block:
    void* memory
    double* first                     # aligned to a cache line
    double rows


cdef struct Worker:
    Tile tile                         # first, so that a kernel's Tile* leads back here
    Plan* plan
    Block blocks[SLOTS + 1]           # the kernel's scratch, then the tile's own rows
    const char** held                 # per operand: the one model that fills all its lanes, if any
    Py_ssize_t* run_indices
    Py_ssize_t runs
    Py_ssize_t run_lengths[MAX_LANES]
    Py_ssize_t points[MAX_LANES]      # where each lane's results go
    bint adjacent                     # whether those points follow one another
    double stops[MAX_LANES]
    Py_ssize_t lane_order[MAX_LANES]
    Py_ssize_t stop_starts[MAX_LANES + 1]
    bint any_undefined
    char undefined[MAX_LANES]
    bint is_caller
    double interrupt_due, helpers_due


class Cancelled(Exception):
    """Unwinds a thread after another has failed."""


cdef int allocate_rows(
    Block* block, double rows, Py_ssize_t lanes, Py_ssize_t threads
) except -1 nogil:
    cdef double size = rows * lanes * sizeof(double) + ALIGNMENT
    if size > 1e7:
        with gil:
            require_memory(size * threads, "the working memory", "use a smaller model")
    PyMem_RawFree(block.memory)
    block.memory = PyMem_RawMalloc(<size_t> size)
    if block.memory == NULL:
        with gil:
            raise MemoryError
    block.first = <double*> ((<size_t> block.memory + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT)
    block.rows = rows
    return 0


cdef int prepare(Worker* worker) except -1 nogil:
    cdef Plan* plan = worker.plan
    cdef Tile* tile = &worker.tile
    cdef Py_ssize_t k, lanes = plan.lanes
    cdef Py_ssize_t bookkeeping = plan.ndim + plan.operand_count // lanes + 1
    cdef double* rows
    allocate_rows(&worker.blocks[SLOTS], plan.rows + bookkeeping, lanes, plan.threads)
    use_own_outputs(worker)
    rows = worker.blocks[SLOTS].first + plan.output_rows * lanes
    for k in range(plan.input_count):
        tile.inputs[k] = rows if plan.input_rows[k] >= 0 else NULL
        rows += max(plan.input_rows[k], 0) * lanes
    worker.run_indices = <Py_ssize_t*> rows
    worker.held = <const char**> (rows + plan.ndim * lanes)
    memset(worker.held, 0, plan.operand_count * sizeof(char*))
    for k in range(MAX_ITEM_AXES):
        tile.sizes[k] = plan.sizes[k]
    tile.lanes, tile.method, tile.models, tile.work = lanes, plan.method, plan.models, 0
    tile.is_curve, tile.stops, tile.stop_count = plan.stops != NULL, plan.stops, plan.stop_count
    return 0


cdef inline Py_ssize_t claim(Plan* plan) noexcept nogil:
    cdef Py_ssize_t first
    if plan.lock != NULL:
        PyThread_acquire_lock(plan.lock, WAIT_LOCK)
    first = plan.next_tile
    plan.next_tile += plan.tiles_per_claim
    if plan.lock != NULL:
        PyThread_release_lock(plan.lock)
    return first


cdef int solve_tiles(Worker* worker) except -1 nogil:
    cdef Plan* plan = worker.plan
    cdef Py_ssize_t index, first = claim(plan)
    prepare(worker)
    while first < plan.tiles:
        for index in range(first, min(first + plan.tiles_per_claim, plan.tiles)):
            locate(worker, index * plan.lanes)
            gather(worker)
            if plan.curve >= 0 and plan.stops == NULL:
                sort_stops(worker)
            worker.any_undefined = False
            plan.solve(&worker.tile)
            if plan.curve < 0:
                scatter(worker, 0, worker.tile.count, 0)
            checkpoint(&worker.tile, 10_000 + plan.rows * plan.lanes)
        first = claim(plan)
    return 0


cdef int work(Plan* plan, bint is_caller) except -1:
    cdef Worker worker
    cdef int slot
    memset(worker.blocks, 0, sizeof(worker.blocks))
    worker.plan, worker.is_caller, worker.interrupt_due = plan, is_caller, 0
    worker.helpers_due = monotonic() + 1e-4 if is_caller and plan.threads > 1 else 0
    try:
        with nogil:
            solve_tiles(&worker)
    finally:
        for slot in range(SLOTS + 1):
            PyMem_RawFree(worker.blocks[slot].memory)
    return 0


cdef int poll(Tile* tile) except -1 nogil:
    """Give the driver a turn: to stop, or to start the other threads."""
    cdef Worker* worker = <Worker*> tile
    tile.work = 0
    if worker.plan.cancelled:
        with gil:
            raise Cancelled
    if worker.helpers_due and monotonic() > worker.helpers_due:
        worker.helpers_due = 0
        with gil:
            start_helpers(<Call> worker.plan.call)
    return check_interrupt(&worker.interrupt_due) if worker.is_caller else 0


def assist(Call call):
    try:
        work(&call.plan, False)
    except Cancelled:
        pass
    except BaseException as error:
        call.error, call.plan.cancelled = error, True


cdef int start_helpers(Call call) except -1:
    cdef Plan* plan = &call.plan
    cdef Py_ssize_t unclaimed = plan.tiles - plan.next_tile
    # A quarter of the work in the first 0.1 ms: the rest would end before a thread is of use.
    if unclaimed <= 0 or plan.next_tile > max(plan.tiles_per_claim, plan.tiles // 4):
        return 0
    plan.lock = PyThread_allocate_lock()
    if plan.lock == NULL:
        raise MemoryError
    call.helpers = []
    for _ in range(min(plan.threads - 1, unclaimed)):
        helper = threading.Thread(target=assist, args=(call,), name="fjperf worker")
        helper.start()
        call.helpers.append(helper)
    return 0


cdef int execute(Call call) except -1:
    cdef Plan* plan = &call.plan
    if plan.threads == 1:
        plan.tiles_per_claim = plan.tiles
        return work(plan, True)
    plan.tiles_per_claim = max(1, plan.tiles // (64 * plan.threads))
    try:
        work(plan, True)
        join_helpers(call)
    except Cancelled:
        pass
    finally:
        plan.cancelled = True
        join_helpers(call)
    error, call.error = call.error, None
    if error is not None:
        raise error
    return 0


cdef int join_helpers(Call call) except -1:
    for helper in call.helpers or ():
        helper.join()
    return 0
