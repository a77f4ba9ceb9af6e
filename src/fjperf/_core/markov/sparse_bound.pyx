"""The least st-monotone upper bound that complies with a standard pattern, on sparse rows.

A row of the bound is held as the steps of its odds, from the highest column down. Merging them
with the next row of the input costs as much as the two rows have entries.
"""

from libc.stdint cimport int64_t

import numpy as np

from fjperf._core.markov.odds cimport NO_FAULT, Fault, between, force
from fjperf._core.markov.rows cimport (
    Pace, Row, Rows, doubles, ints, longs, rounding, row_at, rows_of, spend
)


cdef struct Steps:
    int* columns  # descending, and closed by -1
    double* odds
    Py_ssize_t size


cdef struct Shape:
    const int* free_from
    const int* free_to
    const int* next_gate
    bint keeps


cdef inline void read_steps(Row row, double* heads, Steps* steps) noexcept nogil:
    cdef double head = 0, tail = 0, widen = 1 + rounding(row.size)
    cdef Py_ssize_t k, size = 0
    for k in range(row.size):
        heads[k] = head
        head += row.values[k]
    for k in range(row.size - 1, -1, -1):
        if row.values[k] != 0:
            tail += row.values[k]
            steps.columns[size], steps.odds[size] = row.columns[k], tail / heads[k] * widen
            size += 1
    steps.columns[size] = -1


cdef inline int allowed(const Shape* shape, int i, int column) noexcept nogil:
    """The first column from `column` up that row i may use."""
    if shape.free_from == NULL or shape.free_from[i] <= column < shape.free_to[i]:
        return column
    if column < shape.free_from[i]:
        return min(shape.next_gate[column], shape.free_from[i])
    return shape.next_gate[column]


cdef inline Fault merge(
    Steps own, Steps previous, const Shape* shape, int i, double eps, Steps* merged, int* failed
) noexcept nogil:
    cdef int column, descent = i - 1 if shape.keeps else -1
    cdef Py_ssize_t size = 0
    cdef double odds, reached = 0
    cdef bint forced
    cdef Fault fault
    while True:
        column = max(own.columns[0], previous.columns[0], descent)
        if column < 0:
            break
        odds, forced = 0, column == descent
        if forced:
            descent = -1
        if own.columns[0] == column:
            odds, forced = own.odds[0], forced or (shape.keeps and column > i)
            own.columns, own.odds = own.columns + 1, own.odds + 1
        if previous.columns[0] == column:
            odds = max(odds, previous.odds[0])
            previous.columns, previous.odds = previous.columns + 1, previous.odds + 1
        if forced:
            fault = force(&odds, reached, eps)
            if fault:
                failed[0] = column
                return fault
        if odds > reached:
            column = allowed(shape, i, column)
            size += size == 0 or merged.columns[size - 1] != column
            merged.columns[size - 1], merged.odds[size - 1], reached = column, odds, odds
    merged.columns[size], merged.size = -1, size
    return NO_FAULT


cdef inline void write_row(Steps steps, double* values, int* columns) noexcept nogil:
    cdef double head, next_head = 1, next_odds = 0
    cdef Py_ssize_t k
    for k in range(steps.size):
        head = 1 / (1 + steps.odds[k])
        values[steps.size - 1 - k] = between(steps.odds[k], next_odds, head, next_head)
        columns[steps.size - 1 - k] = steps.columns[k]
        next_odds, next_head = steps.odds[k], head


def bound_rows(
    matrix, pattern, double eps, values_array, columns_array, starts_array, int64_t limit
):
    """Write the bound as compressed rows. Return None, or a fault with its row and column.

    Entries that do not fit are only counted, in the last of the starts, until they pass `limit`.
    """
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t n = rows.count, capacity = len(values_array)
    odds_scratch, column_scratch = np.empty(4 * (n + 1)), np.empty(3 * (n + 1), np.intc)
    cdef Steps own = Steps(ints(column_scratch), doubles(odds_scratch), 0)
    cdef Steps previous = Steps(own.columns + n + 1, own.odds + n + 1, 0)
    cdef Steps merged = Steps(previous.columns + n + 1, previous.odds + n + 1, 0)
    cdef double* heads = merged.odds + n + 1
    cdef Shape shape = Shape(NULL, NULL, NULL, False)
    if pattern is not None:
        shape = Shape(
            ints(pattern.free_from), ints(pattern.free_to), ints(pattern.next_gate), pattern.keeps
        )
    cdef double* values = doubles(values_array)
    cdef int* columns = ints(columns_array)
    cdef int64_t* starts = longs(starts_array)
    cdef int64_t size = 0
    cdef Pace pace = Pace(0, 0)
    cdef Fault fault = NO_FAULT
    cdef int i, column = 0
    with nogil:
        previous.columns[0] = -1
        for i in range(n):
            starts[i] = size
            read_steps(row_at(&rows, i), heads, &own)
            fault = merge(own, previous, &shape, i, eps, &merged, &column)
            if fault or size > limit:
                break
            if size + merged.size <= capacity:
                write_row(merged, values + size, columns + size)
            size += merged.size
            previous, merged = merged, previous
            spend(&pace, previous.size + rows.starts[i + 1] - rows.starts[i])
        starts[n] = size
    return (fault, i, column) if fault else None
