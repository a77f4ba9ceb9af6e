"""What the simulators share: choosing branches, and putting sub-tasks on them."""

from libc.stdint cimport int64_t, uint32_t, uint64_t


cdef union Time:
    # Non-negative doubles are ordered as their bits are, and only an integer maximum vectorises.
    double value
    int64_t bits


cdef inline Py_ssize_t pick(const uint32_t* picks, Py_ssize_t i, Py_ssize_t size) noexcept nogil:
    """A position from i to size - 1, for step i of a Fisher-Yates shuffle."""
    return i + <Py_ssize_t> (picks[i] * <uint64_t> (size - i) >> 32)


cdef inline double join(
    double* idle, const double* services, Py_ssize_t width, double arrival
) noexcept nogil:
    """Queue a sub-task on each branch, and return when the last ends. `arrival` is at least 0."""
    cdef Time end, last
    cdef int64_t latest = 0
    cdef Py_ssize_t i
    for i in range(width):
        end.value = idle[i] = max(idle[i], arrival) + services[i]
        latest = max(latest, end.bits)
    last.bits = latest
    return last.value
