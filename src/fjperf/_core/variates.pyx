"""Random variates in blocks, for the simulators.

A stream is several SFC64 generators side by side, seeded from the user's NumPy generator. Each
gives the same bits as NumPy's own SFC64, but they step together in vector registers, where NumPy's
costs a call per word. A variate takes 32 bits. Uniforms lie strictly between 0 and 1. Exponentials
have mean 1 and single precision, may be 0, and have a tail that is not cut off.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

cnp.import_array()

cdef enum:
    STEPS = 8  # of every generator, with two variates to a step, make a BLOCK
    # A word below 2**(32 - TAIL_BITS) has too few bits left to place its exponential.
    TAIL_BITS = 20
    SQRT_HALF_BITS = 0x3F3504F3

cdef double LN2 = 0.6931471805599453


cdef union Single:
    float value
    int32_t bits


cdef int seed(Stream* stream, rng) except -1:
    cdef uint32_t discarded[2 * BLOCK]
    cdef cnp.ndarray state = rng.integers(2**64, size=(3, GENERATORS), dtype=np.uint64)
    memcpy(stream.a, cnp.PyArray_GETPTR2(state, 0, 0), sizeof(stream.a))
    memcpy(stream.b, cnp.PyArray_GETPTR2(state, 1, 0), sizeof(stream.b))
    memcpy(stream.c, cnp.PyArray_GETPTR2(state, 2, 0), sizeof(stream.c))
    stream.counter = 1
    words(stream, discarded, 2 * BLOCK)
    return 0


cdef inline void next_block(Stream* stream, uint32_t* block) noexcept nogil:
    cdef uint64_t bits[STEPS * GENERATORS]
    cdef uint64_t a, b, c, counter = stream.counter
    cdef Py_ssize_t j, step
    for j in range(GENERATORS):
        a, b, c = stream.a[j], stream.b[j], stream.c[j]
        for step in range(STEPS):
            bits[step * GENERATORS + j] = a + b + (counter + step)
            a, b = b ^ (b >> 11), c + (c << 3)
            c = ((c << 24) | (c >> 40)) + bits[step * GENERATORS + j]
        stream.a[j], stream.b[j], stream.c[j] = a, b, c
    stream.counter += STEPS
    memcpy(block, bits, sizeof(bits))


cdef void words(Stream* stream, uint32_t* result, Py_ssize_t size) noexcept nogil:
    cdef uint32_t block[BLOCK]
    while size >= BLOCK:
        next_block(stream, result)
        result, size = result + BLOCK, size - BLOCK
    if size > 0:
        next_block(stream, block)
        memcpy(result, block, size * sizeof(uint32_t))


cdef void uniforms(Stream* stream, double* result, Py_ssize_t size) noexcept nogil:
    cdef uint32_t block[BLOCK]
    cdef Py_ssize_t k
    while size > 0:
        next_block(stream, block)
        for k in range(min(size, <Py_ssize_t> BLOCK)):
            # Only signed integers convert in one vector instruction everywhere.
            result[k] = (<int32_t> block[k] + 2147483648.5) * (1 / 4294967296.0)
        result, size = result + BLOCK, size - BLOCK


cdef inline float exponential_of(uint32_t word) noexcept nogil:
    """-log(word / 2**32), from log(m) = 2 atanh((m - 1) / (m + 1)) with m close to 1."""
    cdef Single x
    x.value = <float> <int32_t> ((word >> 1) | 1)
    cdef int32_t exponent = (x.bits - SQRT_HALF_BITS) >> 23
    x.bits -= exponent << 23
    cdef float one = 1, s = (x.value - one) / (x.value + one), u = s * s
    cdef float series = <float> (2 / 3.0) + u * (<float> (2 / 5.0) + u * <float> (2 / 7.0))
    return <float> (31 - exponent) * <float> LN2 - s * (<float> 2 + u * series)


cdef void exponentials(Stream* stream, double* result, Py_ssize_t size) noexcept nogil:
    cdef uint32_t block[BLOCK]
    cdef uint32_t smallest
    cdef Py_ssize_t k, count
    while size > 0:
        next_block(stream, block)
        count, smallest = min(size, <Py_ssize_t> BLOCK), ~(<uint32_t> 0)
        for k in range(count):
            result[k] = exponential_of(block[k])
            smallest = min(smallest, block[k])
        if smallest >> (32 - TAIL_BITS) == 0:
            # Past any point, an exponential is that point plus a fresh exponential.
            for k in range(count):
                if block[k] >> (32 - TAIL_BITS) == 0:
                    exponentials(stream, &result[k], 1)
                    result[k] += <double> TAIL_BITS * LN2
        result, size = result + BLOCK, size - BLOCK


def draw(str kind, Py_ssize_t size, rng):
    """`size` "words", "uniforms" or "exponentials" from a new stream."""
    cdef Stream stream
    cdef cnp.ndarray result = np.empty(size, np.uint32 if kind == "words" else np.float64)
    seed(&stream, rng)
    if kind == "words":
        words(&stream, <uint32_t*> cnp.PyArray_DATA(result), size)
    elif kind == "uniforms":
        uniforms(&stream, <double*> cnp.PyArray_DATA(result), size)
    else:
        exponentials(&stream, <double*> cnp.PyArray_DATA(result), size)
    return result
