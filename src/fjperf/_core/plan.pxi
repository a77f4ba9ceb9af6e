# Lay one call out: which arrays, which axes, which outputs, how many lanes.

# A recursion needs wide tiles only to hide latency while it has few input rows. Past this many,
# narrow ones are faster: they stay in L1 and, without AVX-512, their sums stay in registers.
cdef extern from *:
    """
    #ifdef __AVX512F__
    #define WIDE_RECURSION_ROWS 130
    #else
    #define WIDE_RECURSION_ROWS 24
    #endif
    """
    const int WIDE_RECURSION_ROWS


cdef enum:
    MAX_AXES = 64


cdef struct Operand:
    # An argument, or one of its `Columns`. Strides are in bytes, and 0 where it is broadcast.
    const char* data
    double number                     # what `data` points to for a Python number
    int type, input
    Py_ssize_t first_row
    Py_ssize_t item_sizes[2]
    Py_ssize_t item_strides[2]
    bint is_column, constant
    int ndim                          # of its own batch axes
    cnp.npy_intp* own_shape
    cnp.npy_intp* own_strides
    Py_ssize_t strides[MAX_AXES]      # along the plan's axes


cdef struct Plan:
    void* call
    Solver solve
    InputSpec* specs
    Operand* operands
    Py_ssize_t operand_count
    int input_count, output_count, method, curve
    bint allow_undefined
    Py_ssize_t sizes[MAX_ITEM_AXES]
    Py_ssize_t input_rows[MAX_ARGUMENTS]       # -1 for an input that is not gathered
    Py_ssize_t output_sizes[MAX_ARGUMENTS]
    Py_ssize_t rows, output_rows
    double* outputs[MAX_ARGUMENTS]

    # The models' axes, and how far a step along each moves in the outputs, in points.
    int ndim
    Py_ssize_t shape[MAX_AXES]
    Py_ssize_t point_strides[MAX_AXES]
    Py_ssize_t models, lanes
    const cnp.npy_intp* model_order   # NULL to take the models as they come

    const double* stops
    const cnp.npy_intp* stop_order    # where each stop stood before sorting; NULL if in order
    Py_ssize_t stop_count, stop_stride

    Py_ssize_t threads, tiles, next_tile, tiles_per_claim
    PyThread_type_lock lock
    bint cancelled


@cython.final
@cython.no_gc
cdef class Call:
    """A plan, with the Python objects that it points into."""

    cdef Plan plan
    cdef Kernel kernel
    cdef tuple arguments
    cdef list arrays, results, helpers
    cdef object error
    cdef int batch_ndim
    cdef cnp.npy_intp batch_shape[MAX_AXES + 2]
    cdef double numbers[MAX_ARGUMENTS]

    def __dealloc__(self):
        PyMem_RawFree(self.plan.operands)
        if self.plan.lock != NULL:
            PyThread_free_lock(self.plan.lock)

    cdef tuple shape(self):
        return tuple([self.batch_shape[axis] for axis in range(self.batch_ndim)])

    cdef int misfit(self) except -1:
        raise shape_error(self.kernel.inputs, self.arguments)

    cdef int bind(self) except -1:
        """Make an operand of each argument, and settle the lengths of the item axes."""
        cdef Plan* plan = &self.plan
        cdef Py_ssize_t row, count = 0
        cdef int k
        cdef Operand* operand
        plan.call, plan.solve, plan.specs = <void*> self, self.kernel.solve, self.kernel.input_specs
        plan.input_count, plan.curve = len(self.kernel.inputs), self.kernel.curve
        assert len(self.arguments) == plan.input_count
        for k in range(MAX_ITEM_AXES):
            plan.sizes[k] = 1
        columns = Columns
        for value in self.arguments:
            count += len(value.values) if type(value) is columns else 1
        plan.operands = <Operand*> PyMem_RawMalloc(count * sizeof(Operand))
        if plan.operands == NULL:
            raise MemoryError
        self.arrays = []
        for k in range(plan.input_count):
            value = self.arguments[k]
            plan.input_rows[k] = 0
            if value is None and plan.specs[k].optional:
                plan.input_rows[k] = -1
            elif type(value) is columns:
                self.fit_item_axis(k, 0, len(value.values))
                for row, column in enumerate(value.values):
                    operand = self.add_operand(k, column)
                    operand.first_row, operand.is_column = row, True
            else:
                self.split_item_axes(self.add_operand(k, value))
        return 0

    cdef Operand* add_operand(self, int k, value) except NULL:
        cdef Operand* operand = &self.plan.operands[self.plan.operand_count]
        cdef cnp.ndarray array
        self.plan.operand_count += 1
        operand.input, operand.first_row, operand.is_column, operand.ndim = k, 0, False, 0
        operand.item_sizes[0] = operand.item_sizes[1] = 1
        operand.item_strides[0] = operand.item_strides[1] = 0
        if isinstance(value, float) or (type(value) is int and -2**30 < value < 2**30):
            operand.number = value
            operand.data, operand.type = <const char*> &operand.number, cnp.NPY_DOUBLE
            return operand
        array = value if is_plain(value) else as_array(self.kernel.inputs[k].name, value)
        self.arrays.append(array)
        operand.data, operand.type = cnp.PyArray_BYTES(array), cnp.PyArray_TYPE(array)
        operand.ndim = cnp.PyArray_NDIM(array)
        operand.own_shape, operand.own_strides = cnp.PyArray_DIMS(array), cnp.PyArray_STRIDES(array)
        return operand

    cdef int split_item_axes(self, Operand* operand) except -1:
        cdef int j, ndim = self.plan.specs[operand.input].ndim
        if operand.input == 0 and ndim and not operand.ndim:
            self.misfit()
        for j in range(ndim - 1, -1, -1):
            if operand.ndim:
                operand.ndim -= 1
                self.fit_item_axis(operand.input, j, operand.own_shape[operand.ndim])
                if operand.own_shape[operand.ndim] != 1:
                    operand.item_strides[j + 2 - ndim] = operand.own_strides[operand.ndim]
        return 0

    cdef int fit_item_axis(self, int k, int j, Py_ssize_t size) except -1:
        cdef InputSpec* first = &self.plan.specs[0]
        cdef int axis = self.plan.specs[k].axes[j]
        cdef bint fixed = k > 0 and first.ndim > 0 and axis == first.axes[first.ndim - 1]
        if size != 1 and size != self.plan.sizes[axis]:
            if fixed or self.plan.sizes[axis] != 1:
                self.misfit()
            self.plan.sizes[axis] = size
        return 0

    cdef int broadcast(self) except -1:
        """Settle the batch shape, and each operand's rows and strides."""
        cdef Plan* plan = &self.plan
        cdef Operand* operand
        cdef InputSpec* spec
        cdef Py_ssize_t k, size
        cdef int axis, own, j
        for k in range(plan.operand_count):
            self.batch_ndim = max(self.batch_ndim, plan.operands[k].ndim)
        for axis in range(self.batch_ndim):
            self.batch_shape[axis] = 1
        for k in range(plan.operand_count):
            operand = &plan.operands[k]
            spec = &plan.specs[operand.input]
            if not operand.is_column:
                for j in range(spec.ndim):
                    operand.item_sizes[j + 2 - spec.ndim] = plan.sizes[spec.axes[j]]
            size = operand.item_sizes[0] * operand.item_sizes[1]
            plan.input_rows[operand.input] += size
            plan.rows += size
            operand.constant = True
            for axis in range(self.batch_ndim):
                own = axis - self.batch_ndim + operand.ndim
                size = operand.own_shape[own] if own >= 0 else 1
                operand.strides[axis] = 0 if size == 1 else operand.own_strides[own]
                operand.constant &= operand.strides[axis] == 0
                if size != 1 and size != self.batch_shape[axis]:
                    if self.batch_shape[axis] != 1:
                        self.misfit()
                    self.batch_shape[axis] = size
        return 0

    cdef int allocate(self) except -1:
        cdef Plan* plan = &self.plan
        cdef OutputSpec* specs = self.kernel.output_specs
        cdef double points = 1
        cdef int j, k, ndim
        cdef cnp.ndarray array, block = None
        plan.output_count = len(self.kernel.outputs)
        for j in range(self.batch_ndim):
            points *= self.batch_shape[j]
        for k in range(plan.output_count):
            plan.output_sizes[k] = 1
            for j in range(specs[k].ndim):
                plan.output_sizes[k] *= plan.sizes[specs[k].axes[j]]
            plan.output_rows += plan.output_sizes[k]
        plan.rows += plan.output_rows
        if points * plan.output_rows > 1e6:
            require_memory(
                8 * points * plan.output_rows,
                f"the result for shape {self.shape()}",
                "solve it in parts, or use fjperf.sweep with chunks",
            )
        plan.models = <Py_ssize_t> points
        self.results = [None] * plan.output_count
        # Fresh pages can cost more than the solving. One block of middling size is reused by the
        # allocator or gets huge pages, which its parts, allocated one by one, would not.
        if plan.output_count > 1 and 1e5 < 8 * points * plan.output_rows < 3e7:
            block = np.empty(plan.models * plan.output_rows)
        for k in range(plan.output_count):
            ndim = self.batch_ndim + specs[k].ndim
            for j in range(specs[k].ndim):
                self.batch_shape[self.batch_ndim + j] = plan.sizes[specs[k].axes[j]]
            if not ndim:
                plan.outputs[k] = &self.numbers[k]
                continue
            if block is None:
                array = cnp.PyArray_EMPTY(ndim, self.batch_shape, cnp.NPY_DOUBLE, 0)
            else:
                size = plan.models * plan.output_sizes[k]
                array = block[:size].reshape([self.batch_shape[j] for j in range(ndim)])
                block = block[size:]
            self.results[k], plan.outputs[k] = array, <double*> cnp.PyArray_DATA(array)
        return 0

    cdef collect(self):
        cdef int k
        for k in range(self.plan.output_count):
            if self.results[k] is None:
                self.results[k] = self.numbers[k]
        return self.results[0] if self.plan.output_count == 1 else tuple(self.results)

    cdef void simplify(self) noexcept:
        """Drop axes of length 1, and merge neighbours that every operand crosses evenly."""
        cdef Plan* plan = &self.plan
        cdef Py_ssize_t k, size, remaining = plan.models
        cdef Py_ssize_t* strides
        cdef int axis
        cdef bint merge
        for axis in range(self.batch_ndim):
            size = self.batch_shape[axis]
            if size == 1:
                continue
            merge = plan.ndim > 0
            for k in range(plan.operand_count):
                strides = plan.operands[k].strides
                merge = merge and strides[plan.ndim - 1] == strides[axis] * size
            if not merge:
                plan.shape[plan.ndim] = 1
                plan.ndim += 1
            remaining //= size
            plan.shape[plan.ndim - 1] *= size
            plan.point_strides[plan.ndim - 1] = remaining
            for k in range(plan.operand_count):
                plan.operands[k].strides[plan.ndim - 1] = plan.operands[k].strides[axis]

    cdef int order_models(self) except -1:
        cdef int k = self.plan.curve
        values = as_array(self.kernel.inputs[k].name, self.arguments[k])
        order = largest_first(values, self.shape(), WIDE)
        if order is not None:
            self.arrays.append(order)
            self.plan.model_order = <const cnp.npy_intp*> cnp.PyArray_DATA(order)
        return 0

    cdef void choose_lanes(self) noexcept:
        cdef Plan* plan = &self.plan
        cdef int axis, longest = plan.ndim - 1
        # Tiles are filled along the last axis, which must not be a short one.
        if plan.ndim > 1 and plan.shape[longest] < NARROW and plan.model_order == NULL:
            for axis in range(plan.ndim):
                if plan.shape[axis] > plan.shape[longest]:
                    longest = axis
            move_axis_last(plan, longest)
        # Rows and the kernel's scratch should stay within L2, and never strain the memory.
        if plan.models == 1 or plan.rows > 100_000:
            plan.lanes = 1
        elif plan.models <= NARROW or plan.rows > 2_500:
            plan.lanes = NARROW
        elif self.kernel.curve >= 0 and plan.rows - plan.output_rows > WIDE_RECURSION_ROWS:
            plan.lanes = NARROW
        else:
            plan.lanes = WIDE if plan.models <= 2 * WIDE or plan.rows > 20 else MAX_LANES
        plan.lanes = min(plan.lanes, self.kernel.lanes)
        plan.tiles = (plan.models + plan.lanes - 1) // plan.lanes


cdef inline bint is_plain(value) noexcept:
    """Whether `as_array` would return `value` as it is."""
    return (
        cnp.PyArray_CheckExact(value)
        and cnp.PyArray_ISBEHAVED_RO(<cnp.ndarray> value)
        and cnp.NPY_BYTE <= cnp.PyArray_TYPE(<cnp.ndarray> value) <= cnp.NPY_DOUBLE
    )


cdef void move_axis_last(Plan* plan, int axis) noexcept:
    cdef Py_ssize_t k
    rotate(plan.shape, axis, plan.ndim)
    rotate(plan.point_strides, axis, plan.ndim)
    for k in range(plan.operand_count):
        rotate(plan.operands[k].strides, axis, plan.ndim)


cdef inline void rotate(Py_ssize_t* values, int first, int end) noexcept:
    cdef int k
    for k in range(first, end - 1):
        values[k], values[k + 1] = values[k + 1], values[k]


cdef enum:
    CONSTANT
    CURVE
    MIXED


cdef int find_curve(Call call) except -1:
    """If the curve input varies along one axis and nothing else does, make that axis the stops."""
    cdef Plan* plan = &call.plan
    cdef Operand* curve = plan.operands
    cdef Py_ssize_t k
    cdef int axis, found = -1
    while curve.input != plan.curve:
        curve += 1
    for axis in range(plan.ndim):
        if curve.strides[axis]:
            if found >= 0:
                return MIXED
            found = axis
    if found < 0:
        return CONSTANT
    for k in range(plan.operand_count):
        if plan.operands[k].strides[found] and &plan.operands[k] != curve:
            return MIXED
    move_axis_last(plan, found)
    plan.ndim -= 1
    plan.stop_count, plan.stop_stride = plan.shape[plan.ndim], plan.point_strides[plan.ndim]
    plan.models //= plan.stop_count
    plan.input_rows[plan.curve] = -1
    read_stops(call, curve)
    return CURVE


cdef int read_stops(Call call, Operand* curve) except -1:
    cdef Plan* plan = &call.plan
    cdef cnp.npy_intp k, count = plan.stop_count
    cdef cnp.ndarray stops = cnp.PyArray_EMPTY(1, &count, cnp.NPY_DOUBLE, 0)
    cdef double* values = <double*> cnp.PyArray_DATA(stops)
    cdef Py_ssize_t falls = 0
    read(curve, curve.data, curve.strides[plan.ndim], values, count, count)
    if not within(&plan.specs[plan.curve], values, count):
        report_invalid(plan)
    for k in range(1, count):
        falls += values[k] < values[k - 1]
    if falls:
        order = np.argsort(stops)
        stops = stops[order]
        call.arrays.append(order)
        plan.stop_order = <const cnp.npy_intp*> cnp.PyArray_DATA(order)
    call.arrays.append(stops)
    plan.stops = <const double*> cnp.PyArray_DATA(stops)
    return 0
