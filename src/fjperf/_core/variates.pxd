from libc.stdint cimport uint32_t, uint64_t

cdef enum:
    GENERATORS = 16
    BLOCK = 256


cdef struct Stream:
    uint64_t a[GENERATORS]
    uint64_t b[GENERATORS]
    uint64_t c[GENERATORS]
    uint64_t counter


# `rng` is a numpy.random.Generator, which this moves on. A stream belongs to one thread at a time.
cdef int seed(Stream* stream, rng) except -1

# Each fills `result[:size]`. Variates are made BLOCK at a time, so ask for a multiple of that.
cdef void words(Stream* stream, uint32_t* result, Py_ssize_t size) noexcept nogil
cdef void uniforms(Stream* stream, double* result, Py_ssize_t size) noexcept nogil
cdef void exponentials(Stream* stream, double* result, Py_ssize_t size) noexcept nogil
