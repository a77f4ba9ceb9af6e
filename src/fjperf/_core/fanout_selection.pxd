"""Order statistics and a heap for the fan-out simulator, with few branches to mispredict."""

from libc.stdint cimport int32_t


cdef inline double kth_smallest(
    const double* values, Py_ssize_t size, Py_ssize_t k, double* scratch
) noexcept nogil:
    """For non-negative values and k from 1 to `size`. `scratch` holds twice `size`."""
    cdef double* below = scratch
    cdef double* above = scratch + size
    cdef double pivot, value
    cdef Py_ssize_t i, j, smaller, larger
    if k == 1:
        value = values[0]
        for i in range(1, size):
            value = min(value, values[i])
        return value
    while size > 16:
        pivot = max(
            min(values[0], values[size - 1]), min(max(values[0], values[size - 1]), values[size // 2])
        )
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
    value = 0
    for i in range(size):
        smaller = 0
        for j in range(size):
            smaller += values[j] < values[i]
        value = max(value, values[i] * (smaller < k))
    return value


cdef inline void push(int32_t* heap, Py_ssize_t size, int32_t item, const double* keys) noexcept nogil:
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
