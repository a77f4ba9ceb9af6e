"""One view of the rows of a dense or sparse matrix, so that each kernel is written once."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int64_t

from fjperf._core.interrupt cimport check_interrupt


cdef struct Rows:
    Py_ssize_t count
    Py_ssize_t width
    const double* values
    const int* columns  # when dense, 0 to width - 1, shared by every row
    const int64_t* starts
    const double* sums
    bint dense


cdef struct Row:
    # Columns ascend, and values may be zero.
    Py_ssize_t size
    const double* values
    const int* columns


cdef struct Pace:
    double due
    Py_ssize_t work


cdef inline double* doubles(cnp.ndarray array) noexcept:
    return NULL if array is None else <double*>cnp.PyArray_DATA(array)


cdef inline int* ints(cnp.ndarray array) noexcept:
    return NULL if array is None else <int*>cnp.PyArray_DATA(array)


cdef inline int64_t* longs(cnp.ndarray array) noexcept:
    return <int64_t*>cnp.PyArray_DATA(array)


cdef inline Rows rows_of(matrix):
    """Borrow the arrays of a `Matrix`, which must outlive the view."""
    return Rows(
        len(matrix.sums),
        matrix.n,
        doubles(matrix.values),
        ints(matrix.columns),
        longs(matrix.starts),
        doubles(matrix.sums),
        matrix.dense,
    )


cdef inline Row row_at(const Rows* rows, Py_ssize_t i) noexcept nogil:
    cdef Row row
    cdef int64_t start = rows.starts[i]
    row.size = rows.starts[i + 1] - start
    row.values = rows.values + start
    row.columns = rows.columns + (0 if rows.dense else start)
    return row


cdef inline double checked_sum(Row row) noexcept nogil:
    """The sum of a row, or 0 if it has a negative entry or does not sum to 1 within 1e-6."""
    cdef double[8] totals
    cdef double[8] lows
    cdef double total = 0, low = 0
    cdef Py_ssize_t k, lane, done = 0
    if row.size >= 32:
        for lane in range(8):
            totals[lane] = lows[lane] = 0
        while done + 8 <= row.size:
            for lane in range(8):
                totals[lane] += row.values[done + lane]
                lows[lane] = min(lows[lane], row.values[done + lane])
            done += 8
        for lane in range(8):
            total += totals[lane]
            low = min(low, lows[lane])
    for k in range(done, row.size):
        total += row.values[k]
        low = min(low, row.values[k])
    # The extra digit lets in rows printed to six places, such as three times 0.333333.
    return total if low >= 0 and fabs(total - 1) <= 1.000001e-6 else 0


cdef inline int spend(Pace* pace, Py_ssize_t work) except -1 nogil:
    """Count work done, in entries, and look for Ctrl-C now and then."""
    pace.work += work
    if pace.work > 200_000:
        pace.work = 0
        check_interrupt(&pace.due)
    return 0


cdef inline double rounding(Py_ssize_t terms) noexcept nogil:
    """2(terms + 2)u: covers the relative error of a ratio of two sums of non-negative terms."""
    return (terms + 2) * 2.220446049250313e-16
