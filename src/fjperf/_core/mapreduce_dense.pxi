# Dense linear algebra on a chain's rates. As in the algorithm of Grassmann, Taksar and Heyman, a
# pivot is the sum of the rates that leave a state, so small probabilities keep their accuracy.

from fjperf._core.driver cimport checkpoint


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
    """Add rows `first` to `end` - 1 of `source`, weighted, four to each pass over the target."""
    cdef Py_ssize_t j, k = first, stride = source.stride
    cdef const double* row
    cdef double a, b, c, d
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


cdef int multiply(Tile* tile, Matrix left, Matrix right, Matrix product) except -1 nogil:
    cdef Py_ssize_t i
    clear(product)
    for i in range(left.rows):
        add_rows(row_of(product, i), row_of(left, i), right, 0, right.rows)
        checkpoint(tile, 0.1 * right.rows * right.columns)
    return 0


cdef int factorise(Tile* tile, Matrix rates, double* leaks) except -1 nogil:
    """Eliminate the states in order, given the rates between them and the rates of leaving.

    The multipliers replace the lower triangle, and the pivots' reciprocals the unused diagonal.
    """
    cdef Py_ssize_t i, j, k, size = rates.rows
    cdef double multiplier
    cdef double* row
    cdef const double* earlier
    for i in range(size):
        row = row_of(rates, i)
        for k in range(i):
            if row[k] != 0:
                earlier = row_of(rates, k)
                multiplier = row[k] = row[k] * earlier[k]
                leaks[i] += multiplier * leaks[k]
                for j in range(k + 1, size):
                    row[j] += multiplier * earlier[j]
        row[i] = 1 / (leaks[i] + total_of(row + i + 1, size - i - 1))
        checkpoint(tile, 0.2 * i * size)
    return 0


cdef int accumulate(Tile* tile, Matrix factors, Matrix gains) except -1 nogil:
    """Turn gains per unit of time in each state into expected totals until the chain leaves."""
    cdef Py_ssize_t i, j, size = factors.rows
    cdef double value, stay
    cdef double* row
    for i in range(size):
        add_rows(row_of(gains, i), row_of(factors, i), gains, 0, i)
        checkpoint(tile, 0.1 * i * gains.columns)
    for i in range(size - 1, -1, -1):
        row, stay = row_of(gains, i), row_of(factors, i)[i]
        add_rows(row, row_of(factors, i), gains, i + 1, size)
        for j in range(gains.columns):
            value = row[j] * stay
            row[j] = value if value > 1e-150 else 0.0  # products must not turn subnormal and slow
        checkpoint(tile, 0.1 * (size - i) * gains.columns)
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
