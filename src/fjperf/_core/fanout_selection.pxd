"""Order statistics and a heap for the fan-out simulator, with few branches to mispredict."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

cdef enum:
    FEW = 5


cdef inline double kth_of_few(
    const double* values, Py_ssize_t size, Py_ssize_t k, double sign
) noexcept nogil:
    """The k-th from one end, for k up to FEW, by passing each value along the best so far."""
    cdef double best[FEW]
    cdef double value, kept
    cdef Py_ssize_t i, j
    for j in range(FEW):
        best[j] = INFINITY
    for i in range(size):
        value = sign * values[i]
        for j in range(FEW):
            kept = best[j]
            best[j] = min(kept, value)
            value = max(value, kept)
    return sign * best[k - 1]


cdef inline double kth_smallest(
    const double* values, Py_ssize_t size, Py_ssize_t k, double* scratch
) noexcept nogil:
    """For k from 1 to `size`. `scratch` holds twice `size`."""
    cdef double* below = scratch
    cdef double* above = scratch + size
    cdef double first, last, pivot, value
    cdef Py_ssize_t i, smaller, larger
    while FEW < k <= size - FEW:
        first, last = values[0], values[size - 1]
        pivot = max(min(first, last), min(max(first, last), values[size // 2]))
        smaller = larger = 0
        for i in range(size):
            value = below[smaller] = above[larger] = values[i]
            smaller += value < pivot
            larger += value > pivot
        if k <= smaller:
            values, size = below, smaller
        elif k > size - larger:
            values, k, size = above, k - (size - larger), larger
        else:
            return pivot
    if k <= FEW:
        return kth_of_few(values, size, k, 1)
    return kth_of_few(values, size, size - k + 1, -1)


cdef inline void push(
    int32_t* heap, Py_ssize_t size, int32_t item, const double* keys
) noexcept nogil:
    """Add to a heap of `size` items, the one with the least key first."""
    while size and keys[item] < keys[heap[(size - 1) >> 1]]:
        heap[size] = heap[(size - 1) >> 1]
        size = (size - 1) >> 1
    heap[size] = item


cdef inline int32_t pop(int32_t* heap, Py_ssize_t size, const double* keys) noexcept nogil:
    """Sink the first item's place to the bottom, and let the last item rise from there."""
    cdef int32_t first = heap[0]
    cdef Py_ssize_t hole = 0, child = 1
    while child < size - 1:
        child += keys[heap[child + 1]] < keys[heap[child]]
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    push(heap, hole, heap[size - 1], keys)
    return first
