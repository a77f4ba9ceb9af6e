# Move numbers between the caller's arrays and a tile, converting and checking them on the way in.

ctypedef signed char schar
ctypedef unsigned char uchar
ctypedef unsigned short ushort
ctypedef unsigned int uint
ctypedef unsigned long ulong
ctypedef long long longlong
ctypedef unsigned long long ulonglong

ctypedef fused Number:
    double
    float
    schar
    uchar
    short
    ushort
    int
    uint
    long
    ulong
    longlong
    ulonglong


cdef void read_as(
    const Number* first, const Operand* operand, Py_ssize_t stride,
    double* rows, Py_ssize_t count, Py_ssize_t lanes,
) noexcept nogil:
    cdef const char* source
    cdef double value
    cdef Py_ssize_t i, j, lane
    # Adding 0.0 turns -0.0, whose reciprocal is negative, into 0.0.
    for i in range(operand.item_sizes[0]):
        for j in range(operand.item_sizes[1]):
            source = <const char*> first + i * operand.item_strides[0] + j * operand.item_strides[1]
            if stride == 0:
                value = (<const Number*> source)[0] + <double> 0.0
                for lane in range(count):
                    rows[lane] = value
            elif stride == sizeof(Number):
                for lane in range(count):
                    rows[lane] = (<const Number*> source)[lane] + <double> 0.0
            else:
                for lane in range(count):
                    rows[lane] = (<const Number*> (source + lane * stride))[0] + <double> 0.0
            rows += lanes


cdef inline void read(
    const Operand* operand, const char* first, Py_ssize_t stride,
    double* rows, Py_ssize_t count, Py_ssize_t lanes,
) noexcept nogil:
    """Copy `count` models, `stride` bytes apart, into rows of `lanes`."""
    if operand.type == cnp.NPY_DOUBLE:
        read_as(<const double*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_FLOAT:
        read_as(<const float*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_BYTE:
        read_as(<const schar*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_UBYTE:
        read_as(<const uchar*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_SHORT:
        read_as(<const short*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_USHORT:
        read_as(<const ushort*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_INT:
        read_as(<const int*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_UINT:
        read_as(<const uint*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_LONG:
        read_as(<const long*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_ULONG:
        read_as(<const ulong*> first, operand, stride, rows, count, lanes)
    elif operand.type == cnp.NPY_LONGLONG:
        read_as(<const longlong*> first, operand, stride, rows, count, lanes)
    else:
        read_as(<const ulonglong*> first, operand, stride, rows, count, lanes)


cdef bint within(const InputSpec* spec, const double* values, Py_ssize_t size) noexcept nogil:
    # Adding and taking away 2**52 rounds to a whole number; with 0 it changes nothing.
    cdef double value, rounder = 2.0 ** 52 if spec.whole else 0
    cdef Py_ssize_t k
    cdef longlong faults = 0
    for k in range(size):
        value = values[k]
        faults |= (value < spec.low) | (value > spec.high) | ((value + rounder) - rounder != value)
    return not faults


cdef int report_invalid(Plan* plan) except -1 nogil:
    with gil:
        check_values((<Call> plan.call).kernel.inputs, (<Call> plan.call).arguments)
        raise RuntimeError("an argument was changed while it was being read")


cdef void locate(Worker* worker, Py_ssize_t first) noexcept nogil:
    """Cut the tile that starts at model `first` into runs along the last axis."""
    cdef Plan* plan = worker.plan
    cdef Py_ssize_t lane = 0, k, rest, point, length, step
    cdef Py_ssize_t* index = worker.run_indices
    cdef int axis, last = plan.ndim - 1
    worker.tile.count = min(plan.lanes, plan.models - first)
    worker.runs, worker.points[0], worker.adjacent = 0, 0, True
    if last < 0:
        return
    step = plan.point_strides[last]
    while lane < worker.tile.count:
        rest, point = plan.model_order[first + lane] if plan.model_order else first + lane, 0
        for axis in range(last, 0, -1):
            index[axis] = rest % plan.shape[axis]
            rest //= plan.shape[axis]
        index[0] = rest
        for axis in range(plan.ndim):
            point += index[axis] * plan.point_strides[axis]
        length = min(worker.tile.count - lane, plan.shape[last] - index[last])
        length = 1 if plan.model_order else length
        for k in range(length):
            worker.points[lane + k] = point + k * step
        worker.adjacent &= (step == 1) & (point == worker.points[0] + lane)
        worker.run_lengths[worker.runs] = length
        worker.runs += 1
        index += plan.ndim
        lane += length


cdef inline const char* run_start(
    const Worker* worker, const Operand* operand, Py_ssize_t run
) noexcept nogil:
    cdef const char* start = operand.data
    cdef int axis, ndim = worker.plan.ndim
    for axis in range(ndim):
        start += worker.run_indices[run * ndim + axis] * operand.strides[axis]
    return start


cdef int gather(Worker* worker) except -1 nogil:
    """Fill the tile's inputs, leaving alone those that are the same as in the previous tile."""
    cdef Plan* plan = worker.plan
    cdef Tile* tile = &worker.tile
    cdef const Operand* operand
    cdef Py_ssize_t k
    tile.changed, tile.uniform = 0, ~0u
    for k in range(plan.operand_count):
        operand = &plan.operands[k]
        if not (operand.constant and worker.held[k]) and tile.inputs[operand.input]:
            gather_operand(worker, operand, &worker.held[k])
    return 0


cdef int gather_operand(Worker* worker, const Operand* operand, const char** held) except -1 nogil:
    cdef Plan* plan = worker.plan
    cdef Tile* tile = &worker.tile
    cdef Py_ssize_t run, row, lane = 0, lanes = tile.lanes
    cdef Py_ssize_t row_count = operand.item_sizes[0] * operand.item_sizes[1]
    cdef Py_ssize_t stride = operand.strides[plan.ndim - 1] if plan.ndim else 0
    cdef double* rows = tile.inputs[operand.input] + operand.first_row * lanes
    cdef const char* start = operand.data if operand.constant else run_start(worker, operand, 0)
    if operand.constant or tile.count == 1 or (stride == 0 and worker.runs == 1):
        if start == held[0]:
            return 0
        held[0] = start
        read(operand, start, 0, rows, lanes, lanes)
    else:
        held[0] = NULL
        tile.uniform &= ~(1u << operand.input)
        for run in range(worker.runs):
            start = run_start(worker, operand, run) if run else start
            read(operand, start, stride, rows + lane, worker.run_lengths[run], lanes)
            lane += worker.run_lengths[run]
        for row in range(row_count if tile.count < lanes else 0):
            for lane in range(tile.count, lanes):
                rows[row * lanes + lane] = rows[row * lanes + tile.count - 1]
    tile.changed |= 1u << operand.input
    if not within(&plan.specs[operand.input], rows, row_count * lanes):
        report_invalid(plan)
    return 0


cdef void sort_stops(Worker* worker) noexcept nogil:
    """Off a curve, the stops are the distinct values that the lanes have of the curve input."""
    cdef Tile* tile = &worker.tile
    cdef const double* wanted = tile.inputs[worker.plan.curve]
    cdef Py_ssize_t lane, other, rank, k
    tile.stops, tile.stop_count, worker.stops[0] = worker.stops, 1, wanted[0]
    if tile.uniform >> worker.plan.curve & 1:
        return
    # Counting ranks vectorises, and unlike a sort it has no branches to mispredict.
    for lane in range(tile.count):
        rank = 0
        for other in range(tile.count):
            rank += wanted[other] < wanted[lane] + (other < lane)  # whole numbers: + 1 breaks ties
        worker.lane_order[rank] = lane
    tile.stop_count = 0
    for k in range(tile.count):
        lane = worker.lane_order[k]
        if k == 0 or wanted[lane] != worker.stops[tile.stop_count - 1]:
            worker.stops[tile.stop_count], worker.stop_starts[tile.stop_count] = wanted[lane], k
            tile.stop_count += 1
    worker.stop_starts[tile.stop_count] = tile.count


cdef inline Py_ssize_t stop_shift(const Plan* plan, Py_ssize_t stop) noexcept nogil:
    """How many points along a curve a stop's results go."""
    return (plan.stop_order[stop] if plan.stop_order else stop) * plan.stop_stride


cdef inline void aim_outputs(Worker* worker, Py_ssize_t stop) noexcept nogil:
    """Point a one-lane tile's outputs at a stop's results, or after the last at its own rows."""
    cdef Plan* plan = worker.plan
    cdef Py_ssize_t k, point
    if stop == plan.stop_count:
        use_own_outputs(worker)
        return
    point = worker.points[0] + stop_shift(plan, stop)
    for k in range(plan.output_count):
        worker.tile.outputs[k] = plan.outputs[k] + point * plan.output_sizes[k]


cdef void use_own_outputs(Worker* worker) noexcept nogil:
    cdef double* rows = worker.blocks[SLOTS].first
    cdef int k
    for k in range(worker.plan.output_count):
        worker.tile.outputs[k] = rows
        rows += worker.plan.output_sizes[k] * worker.plan.lanes


cdef inline void write_column(
    const double* column, Py_ssize_t lanes, double* target, Py_ssize_t size
) noexcept nogil:
    # Groups of a fixed length become one wide store each.
    cdef double group[8]
    cdef Py_ssize_t k, item = 0
    while item + 8 <= size:
        for k in range(8):
            group[k] = column[(item + k) * lanes]
        for k in range(8):
            target[item + k] = group[k]
        item += 8
    for k in range(item, size):
        target[k] = column[k * lanes]


cdef inline void scatter(
    Worker* worker, Py_ssize_t first, Py_ssize_t end, Py_ssize_t shift
) noexcept nogil:
    """Copy the outputs of lanes `first` to `end` - 1 to their points, moved on by `shift`."""
    cdef Plan* plan = worker.plan
    cdef Py_ssize_t lane, item, size, lanes = plan.lanes
    cdef const double* rows
    cdef double* target
    cdef int k
    for k in range(plan.output_count):
        size, rows = plan.output_sizes[k], worker.tile.outputs[k]
        if size == 1 and worker.adjacent and end - first > 1:
            target = plan.outputs[k] + worker.points[0] + shift
            for lane in range(first, end):
                target[lane] = rows[lane]
        elif size == 1:
            for lane in range(first, end):
                plan.outputs[k][worker.points[lane] + shift] = rows[lane]
        else:
            for lane in range(first, end):
                target = plan.outputs[k] + (worker.points[lane] + shift) * size
                write_column(rows + lane, lanes, target, size)
        if worker.any_undefined:
            for lane in range(first, end):
                for item in range(size * worker.undefined[lane]):
                    plan.outputs[k][(worker.points[lane] + shift) * size + item] = NAN
