# Dense linear algebra on a chain's rates. As in the algorithm of Grassmann, Taksar and Heyman, a
# pivot is the sum of the rates that leave a state, so small probabilities keep their accuracy.

from fjperf._core.driver cimport checkpoint


cdef enum:
    PANEL = 64                        # columns that are summed in registers
    BLOCK = 8                         # states that are eliminated in one pass over the others


cdef struct Matrix:
    double* data
    Py_ssize_t rows, columns, stride


cdef inline double* row_of(Matrix matrix, Py_ssize_t i) noexcept nogil:
    return matrix.data + i * matrix.stride


cdef inline Matrix columns_of(Matrix matrix, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    return Matrix(matrix.data + first, matrix.rows, count, matrix.stride)


cdef void clear(Matrix matrix) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(matrix.rows):
        for j in range(matrix.columns):
            row_of(matrix, i)[j] = 0


cdef void add_scaled(Matrix target, double scale, Matrix source) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(target.rows):
        for j in range(target.columns):
            row_of(target, i)[j] += scale * row_of(source, i)[j]


cdef inline double total_of(const double* values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(count):
        total += values[j]
    return total


cdef inline void add_rows(
    double* target, const double* weights, Matrix source, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    """Add rows `first` to `end` - 1 of `source`, each times its weight."""
    cdef Py_ssize_t j, k = first, stride = source.stride
    cdef const double* row
    cdef double a, b, c, d
    cdef double sums[PANEL]
    if source.columns == PANEL:
        for j in range(PANEL):
            sums[j] = target[j]
        for k in range(first, end):
            a, row = weights[k], row_of(source, k)
            if a != 0:
                for j in range(PANEL):
                    sums[j] += a * row[j]
        for j in range(PANEL):
            target[j] = sums[j]
        return
    while k < end:
        a, row = weights[k], row_of(source, k)
        if a == 0:
            k += 1
        elif k + 4 <= end:
            b, c, d = weights[k + 1], weights[k + 2], weights[k + 3]
            for j in range(source.columns):
                target[j] = (
                    target[j] + a * row[j] + b * row[j + stride]
                    + c * row[j + 2 * stride] + d * row[j + 3 * stride]
                )
            k += 4
        else:
            for j in range(source.columns):
                target[j] += a * row[j]
            k += 1


cdef inline Matrix panel_of(Matrix matrix, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t first = panel * PANEL
    return columns_of(matrix, first, min(<Py_ssize_t> PANEL, matrix.columns - first))


cdef int multiply(Tile* tile, Matrix left, Matrix right, Matrix product) except -1 nogil:
    cdef Py_ssize_t i, panel
    cdef Matrix source, target
    clear(product)
    for panel in range((right.columns + PANEL - 1) // PANEL):
        source, target = panel_of(right, panel), panel_of(product, panel)
        for i in range(left.rows):
            add_rows(row_of(target, i), row_of(left, i), source, 0, right.rows)
        checkpoint(tile, 0.1 * left.rows * right.rows * source.columns)
    return 0


cdef int factorise(Tile* tile, Matrix rates, double* leaks) except -1 nogil:
    """Eliminate the states in order, given the rates between them and the rates of leaving.

    The multipliers replace the lower triangle, and the pivots' reciprocals the unused diagonal.
    """
    cdef Py_ssize_t i, j, k, block, first, end, size = rates.rows
    cdef double multiplier
    cdef double* row
    cdef const double* earlier
    for block in range((size + BLOCK - 1) // BLOCK):
        first = block * BLOCK
        end = min(first + BLOCK, size)
        for i in range(first, size):
            row = row_of(rates, i)
            for k in range(first, min(i, end)):
                if row[k] != 0:
                    earlier = row_of(rates, k)
                    multiplier = row[k] = row[k] * earlier[k]
                    leaks[i] += multiplier * leaks[k]
                    for j in range(k + 1, end):
                        row[j] += multiplier * earlier[j]
            if end < size:
                add_rows(row + end, row, columns_of(rates, end, size - end), first, min(i, end))
            if i < end:
                row[i] = 1 / (leaks[i] + total_of(row + i + 1, size - i - 1))
        checkpoint(tile, size * size)
    return 0


cdef void accumulate_panel(Matrix factors, Matrix gains) noexcept nogil:
    cdef Py_ssize_t i, j, first = 0, size = factors.rows
    cdef double value, stay
    cdef double* row
    while first < size and total_of(row_of(gains, first), gains.columns) == 0:
        first += 1
    for i in range(first + 1, size):
        add_rows(row_of(gains, i), row_of(factors, i), gains, first, i)
    for i in range(size - 1, -1, -1):
        row, stay = row_of(gains, i), row_of(factors, i)[i]
        add_rows(row, row_of(factors, i), gains, i + 1, size)
        for j in range(gains.columns):
            value = row[j] * stay
            row[j] = value if value > 1e-150 else 0.0  # products must not turn subnormal and slow


cdef int accumulate(Tile* tile, Matrix factors, Matrix gains) except -1 nogil:
    """Turn gains per unit of time in each state into expected totals until the chain leaves."""
    cdef Py_ssize_t panel
    for panel in range((gains.columns + PANEL - 1) // PANEL):
        accumulate_panel(factors, panel_of(gains, panel))
        checkpoint(tile, 5 * factors.rows * factors.rows)
    return 0


cdef void stationary_weights(Matrix factors, double* weights) noexcept nogil:
    """A multiple of the stationary distribution of a chain that was factorised with no leaks."""
    cdef Py_ssize_t i, k, size = factors.rows
    for k in range(size):
        weights[k] = k == size - 1
    for i in range(size - 1, 0, -1):
        if weights[i] > 1e30:
            for k in range(size):
                weights[k] *= 1e-30
        for k in range(i):
            weights[k] += weights[i] * row_of(factors, i)[k]
