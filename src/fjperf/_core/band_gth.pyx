"""Grassmann-Taksar-Heyman elimination inside an envelope; a dense matrix is the widest case.

Pivot k is s = sum of q[k, j] over j > k. Row k is divided by s, and q[i, j] += q[i, k] q[k, j] for
i, j > k. Then x[n - 1] = 1 and x[k] = (sum of x[i] q[i, k] over i > k) / s. Nothing is ever
subtracted, so the error analysis holds for any order of summation, with or without fused
multiply-adds.

Entry (i, j) is stored at i * stride + j. A stride below n overlaps the rows outside the band,
which leaves every block inside it an ordinary matrix to BLAS.
"""

cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer
from libc.math cimport frexp
from libc.stdint cimport int64_t
from libc.string cimport memcpy

import numpy as np

from fjperf._core.markov.rows cimport (
    Pace, Row, Rows, checked_sum, doubles, ints, longs, row_at, rows_of, spend
)
from fjperf._core.markov.scaled cimport normalize, pivot_error, shifted

ctypedef void (*Gemm)(
    char*, char*, int*, int*, int*, double*, double*, int*, double*, int*, double*, double*, int*
) noexcept nogil
ctypedef void (*Trsm)(
    char*, char*, char*, char*, int*, int*, double*, double*, int*, double*, int*
) noexcept nogil

# Underflow changes a sum of this size by far less than one rounding.
cdef double SAFE = 1e-270

cdef enum:
    SMALL = 64


cdef struct Band:
    double* entries
    Py_ssize_t n
    Py_ssize_t stride
    const int* below
    const int* right


cdef void* blas(str name) except NULL:
    # Looked up when needed: a cimport would load SciPy for small chains too, and to build.
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[name]
    return PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))


cdef int load(Band* band, const Rows* rows, const int* position, Pace* pace) except -1 nogil:
    cdef Py_ssize_t i, k
    cdef double* target
    cdef Row row
    for i in range(band.n):
        row = row_at(rows, i)
        target = band.entries + (position[i] if position else i) * band.stride
        for k in range(row.size):
            if row.values[k] != 0:
                target[position[row.columns[k]] if position else row.columns[k]] = row.values[k]
        spend(pace, row.size + band.stride)
    return 0


cdef inline bint eliminate(
    double* pivot, Py_ssize_t stride, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """Eliminate a state from the `height` rows and `width` columns after its diagonal entry."""
    cdef double total = 0, factor
    cdef double* row = pivot
    cdef Py_ssize_t _, j
    for j in range(1, width + 1):
        total += pivot[j]
    if total < SAFE:
        return False
    pivot[0] = total
    factor = 1 / total
    for j in range(1, width + 1):
        pivot[j] *= factor
    for _ in range(height):
        row += stride
        factor = row[0]
        if factor != 0:
            for j in range(1, width + 1):
                row[j] += factor * pivot[j]
    return True


cdef int factor_by_state(Band* band, Pace* pace) except -1 nogil:
    cdef Py_ssize_t k, height, width
    for k in range(band.n - 1):
        height, width = band.below[k] - k - 1, band.right[k] - k - 1
        if not eliminate(band.entries + k * (band.stride + 1), band.stride, height, width):
            return False
        spend(pace, (height + 1) * (width + 1))
    return True


cdef bint factor_corner(
    double* corner, Py_ssize_t stride, int size, int width, double* triangles
) noexcept nogil:
    """Eliminate within a diagonal block; an extra column stands for the `width` to its right.

    `triangles` gets the factors with the signs that turn the subtractions of BLAS into additions.
    """
    cdef Py_ssize_t i, j, step = size + 1
    cdef double total
    for i in range(size):
        for j in range(size):
            triangles[i * step + j] = corner[i * stride + j]
        total = 0
        for j in range(size, size + width):
            total += corner[i * stride + j]
        triangles[i * step + size] = total
    for i in range(size):
        if not eliminate(triangles + i * (step + 1), step, size - i - 1, size - i):
            return False
    for i in range(size):
        for j in range(size):
            corner[i * stride + j] = triangles[i * step + j]
            triangles[i * step + j] *= -1
        triangles[i * step + i] *= -1
    return True


cdef int factor_by_block(
    Band* band, int block, double* triangles, Gemm gemm, Trsm trsm, Pace* pace
) except -1 nogil:
    # BLAS sees each block transposed.
    cdef int size, width, height, step, stride = <int>band.stride
    cdef Py_ssize_t start = 0, stop, top
    cdef double one = 1
    cdef double* corner
    cdef double* side
    while start < band.n - 1:
        stop = min(start + block, band.n - 1)
        size, width = <int>(stop - start), <int>(band.right[stop - 1] - stop)
        step = size + 1
        corner = band.entries + start * (band.stride + 1)
        if not factor_corner(corner, stride, size, width, triangles):
            return False
        trsm("R", "U", "N", "N", &width, &size, &one, triangles, &step, corner + size, &stride)
        top = stop
        while top < band.below[stop - 1]:
            height = <int>min(band.below[stop - 1] - top, 2048)
            side = band.entries + top * band.stride + start
            trsm("L", "L", "N", "U", &size, &height, &one, triangles, &step, side, &stride)
            gemm(
                "N", "N", &width, &height, &size, &one, corner + size, &stride, side, &stride,
                &one, side + size, &stride,
            )
            top += height
            spend(pace, <Py_ssize_t>height * width)
        start = stop
    return True


cdef int substitute(
    const Band* band, double* x, double* mantissa, int64_t* exponent, Pace* pace
) except -1 nogil:
    """Solve backwards. `x` holds the states still in reach, in units of 2**scale."""
    cdef Py_ssize_t i, k, last = band.n - 1
    cdef const double* column
    cdef int64_t scale = 0
    cdef double inflow
    cdef int shift
    x[last] = mantissa[last] = 1
    exponent[last] = 0
    for k in range(last - 1, -1, -1):
        column = band.entries + k
        inflow = 0
        for i in range(band.below[k] - 1, k, -1):
            inflow += x[i] * column[i * band.stride]
        x[k] = inflow * (1 / column[k * band.stride])
        if not (inflow > SAFE and x[k] < 1e305):
            for i in range(k + 1, band.below[k]):
                if inflow != 0 or (mantissa[i] != 0 and column[i * band.stride] != 0):
                    return False
        if x[k] != 0 and not 1e-60 < x[k] < 1e60:
            x[k] = frexp(x[k], &shift)
            scale += shift
            for i in range(k + 1, band.below[k]):
                x[i] = shifted(mantissa[i], exponent[i] - scale)
        mantissa[k], exponent[k] = x[k], scale
        spend(pace, band.below[k] - k)
    return True


cdef double least_positive(const double* entries, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    cdef double least = 1
    cdef Py_ssize_t k
    for k in range(1, count):
        if entries[k * step] > 0:
            least = min(least, entries[k * step])
    return least


cdef int is_accurate(
    const Band* band, const int* position, const double* law, Pace* pace
) except -1 nogil:
    """Whether every pivot carries far more flow than underflow can lose, or none was lost."""
    cdef Py_ssize_t i, k
    cdef const double* pivot
    for i in range(band.n):
        k = position[i] if position else i
        if k < band.n - 1 and law[i] * band.entries[k * (band.stride + 1)] < SAFE:
            break
    else:
        return True
    for k in range(band.n - 1):
        pivot = band.entries + k * (band.stride + 1)
        if (
            least_positive(pivot, band.right[k] - k, 1)
            * least_positive(pivot, band.below[k] - k, band.stride)
        ) < 1e-305:
            return False
        spend(pace, band.right[k] + band.below[k] - 2 * k)
    return True


def solve(matrix, position, below, right, Py_ssize_t stride, int block):
    """The stationary law and a bound on its relative error, eliminating `block` states at a time.

    Returns None if some state cannot reach the last one, or if underflow may have done harm.
    """
    cdef Rows rows = rows_of(matrix)
    cdef Py_ssize_t k, n = rows.count
    storage, triangles_array = np.zeros(n * (stride + 1)), np.empty(block * (block + 1))
    law_array, mantissa_array, exponent_array = np.empty(n), np.empty(n), np.empty(n, np.int64)
    cdef Band band = Band(doubles(storage), n, stride, ints(below), ints(right))
    cdef double* triangles = doubles(triangles_array)
    cdef double* law = doubles(law_array)
    cdef double* mantissa = doubles(mantissa_array)
    cdef int64_t* exponent = longs(exponent_array)
    cdef const int* moved = ints(position)
    cdef Gemm gemm = <Gemm>blas("dgemm") if block > 1 else NULL
    cdef Trsm trsm = <Trsm>blas("dtrsm") if block > 1 else NULL
    cdef Pace pace = Pace(0, 0)
    cdef double error = 0
    cdef bint solved
    with nogil:
        load(&band, &rows, moved, &pace)
        if block > 1:
            solved = factor_by_block(&band, block, triangles, gemm, trsm, &pace)
        else:
            solved = factor_by_state(&band, &pace)
        solved = solved and substitute(&band, law, mantissa, exponent, &pace)
        if solved:
            normalize(n, rows.sums, moved, mantissa, exponent, law)
            solved = is_accurate(&band, moved, law, &pace)
        for k in range(n):
            error += pivot_error(max(band.below[k], band.right[k]) - k - 1)
    return (law_array, error) if solved else None


def solve_small(P):
    """The stationary law of a small, valid array of doubles, or None for anything that needs more.

    Planning and allocating would take several times as long as solving such a chain.
    """
    if not (cnp.PyArray_CheckExact(P) and cnp.PyArray_ISCARRAY_RO(P) and cnp.PyArray_NDIM(P) == 2):
        return None
    cdef cnp.npy_intp i, n = cnp.PyArray_DIM(P, 0)
    if cnp.PyArray_TYPE(P) != cnp.NPY_DOUBLE or cnp.PyArray_DIM(P, 1) != n or not 0 < n <= SMALL:
        return None
    cdef double[SMALL * SMALL] entries
    cdef double[SMALL] sums, mantissa
    cdef int64_t[SMALL] exponent
    cdef int[SMALL] ends
    memcpy(entries, doubles(P), n * n * sizeof(double))
    for i in range(n):
        sums[i], ends[i] = checked_sum(Row(n, &entries[i * n], NULL)), <int>n
        if sums[i] == 0:
            return None
    law_array = cnp.PyArray_EMPTY(1, &n, cnp.NPY_DOUBLE, 0)
    cdef double* law = doubles(law_array)
    cdef Band band = Band(&entries[0], n, n, &ends[0], &ends[0])
    cdef Pace pace = Pace(0, 0)
    if not (factor_by_state(&band, &pace) and substitute(&band, law, mantissa, exponent, &pace)):
        return None
    normalize(n, sums, NULL, mantissa, exponent, law)
    return law_array if is_accurate(&band, NULL, law, &pace) else None
