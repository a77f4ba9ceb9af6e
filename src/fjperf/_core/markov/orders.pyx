"""Comparisons of rows in the st and icx orders, at the columns where any of them has an entry."""

from fjperf._core.markov.rows cimport Pace, Row, Rows, rounding, row_at, rows_of, spend


cdef struct Reader:
    # A row read from one end. Reading from the left negates the columns, so they always descend.
    const double* value
    const int* column
    Py_ssize_t left
    Py_ssize_t step
    double scale
    double mass

cdef Py_ssize_t END = -2147483647


cdef inline Reader reader(const Rows* rows, Py_ssize_t i, bint from_right) noexcept nogil:
    cdef Row row = row_at(rows, i)
    cdef Reader at
    at.value, at.column = row.values, row.columns
    at.left, at.step, at.scale, at.mass = row.size, 1, 1 / rows.sums[i], 0
    if not from_right:
        at.value, at.column, at.step = row.values + row.size - 1, row.columns + row.size - 1, -1
    return at


cdef inline Py_ssize_t next_column(const Reader* at) noexcept nogil:
    return at.step * at.column[at.step * (at.left - 1)] if at.left else END


cdef inline double mass_through(Reader* at, Py_ssize_t column) noexcept nogil:
    if next_column(at) == column:
        at.left -= 1
        at.mass += at.value[at.step * at.left]
    return at.mass * at.scale


cdef bint has_less_mass(Reader x, Reader y, double rtol) noexcept nogil:
    """Whether x never has more mass than y towards the end that they are read from."""
    cdef double slack = 1 + rtol + rounding(x.left + y.left)
    cdef Py_ssize_t column
    while x.left:
        column = max(next_column(&x), next_column(&y))
        if mass_through(&x, column) > slack * mass_through(&y, column):
            return False
    return True


cdef bint has_less_loss(Reader x, Reader y, Reader z, double rtol) noexcept nogil:
    """Whether the stop-loss of x is nowhere above the mean of those of y and z."""
    cdef double slack = 1 + rtol + rounding(x.left + y.left + z.left)
    cdef double loss = 0, other_loss = 0, tail, other_tail
    cdef Py_ssize_t below, column = max(next_column(&x), next_column(&y), next_column(&z))
    while column > 0:
        tail = mass_through(&x, column)
        other_tail = (mass_through(&y, column) + mass_through(&z, column)) / 2
        below = max(next_column(&x), next_column(&y), next_column(&z), 0)
        loss += tail * (column - below)
        other_loss += other_tail * (column - below)
        if loss > slack * other_loss:
            return False
        column = below
    return True


cdef inline bint is_below(
    const Rows* low, Py_ssize_t i, const Rows* high, Py_ssize_t k, bint icx, double rtol
) noexcept nogil:
    cdef Reader x = reader(low, i, True), y = reader(high, k, True)
    if icx:
        return has_less_loss(x, y, y, rtol)
    # Heads are compared too, since a tail near 1 hides a rare move down.
    return has_less_mass(x, y, rtol) and has_less_mass(
        reader(high, k, False), reader(low, i, False), rtol
    )


def dominates(upper, lower, bint icx, double rtol):
    """Whether each row of `upper` is above the same row of `lower`."""
    cdef Rows high = rows_of(upper), low = rows_of(lower)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i = 0
    with nogil:
        while i < low.count and is_below(&low, i, &high, i, icx, rtol):
            spend(&pace, row_at(&low, i).size + row_at(&high, i).size)
            i += 1
    return i == low.count


def is_monotone(matrix, bint icx, double rtol):
    """Whether each row is above the one before and, for icx, below the mean of its neighbours."""
    cdef Rows rows = rows_of(matrix)
    cdef Pace pace = Pace(0, 0)
    cdef Py_ssize_t i = 1
    with nogil:
        while i < rows.count and is_below(&rows, i - 1, &rows, i, icx, rtol):
            if icx and i > 1 and not has_less_loss(
                reader(&rows, i - 1, True), reader(&rows, i - 2, True), reader(&rows, i, True), rtol
            ):
                break
            spend(&pace, row_at(&rows, i).size)
            i += 1
    return i == rows.count
