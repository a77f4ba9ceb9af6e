"""Service times for the fan-out simulator."""

from libc.math cimport log, sqrt
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from fjperf._core.elementary cimport expm1s, exps, logs
from fjperf._core.variates cimport BLOCK, exponentials, uniforms, words

import numpy as np

cnp.import_array()


cdef void gammas(Stream* stream, double scv, double* result, Py_ssize_t size) noexcept nogil:
    """Gamma variates of mean 1, by Cheng's rejection from a log-logistic law.

    That needs a shape of at least 1. A smaller one is the next shape up, times U**(1 / shape).
    """
    cdef double log_u[BLOCK]
    cdef double log_x[BLOCK]
    cdef double x[BLOCK]
    cdef double margin[BLOCK]
    cdef double shape = 1 / scv + (scv > 1), steepness = sqrt(2 * shape - 1)
    cdef Py_ssize_t k, made = 0
    while made < size:
        uniforms(stream, log_u, BLOCK)
        exponentials(stream, margin, BLOCK)
        for k in range(BLOCK):
            log_x[k] = 1 - log_u[k]
        logs(log_u, log_u, BLOCK)
        logs(log_x, log_x, BLOCK)
        for k in range(BLOCK):
            margin[k] -= log_u[k] + log_x[k] + log(4)
            log_x[k] = (log_u[k] - log_x[k]) * (1 / steepness)
        expm1s(log_x, x, BLOCK)
        for k in range(BLOCK):
            margin[k] += shape * (log_x[k] - x[k])
            x[k] += 1
        if scv > 1:
            exponentials(stream, log_u, BLOCK)
            for k in range(BLOCK):
                log_u[k] = max(-scv * log_u[k], -200.0)
            exps(log_u, log_u, BLOCK)
            for k in range(BLOCK):
                x[k] *= log_u[k] * (1 + scv)
        for k in range(BLOCK):
            result[made] = x[k]
            made += margin[k] >= 0
            if made == size:
                break


cdef void resample(
    Stream* stream, const double* samples, uint64_t count, double* result, Py_ssize_t size
) noexcept nogil:
    cdef uint32_t bits[BLOCK]
    cdef Py_ssize_t k
    while size > 0:
        words(stream, bits, BLOCK)
        for k in range(BLOCK):
            result[k] = samples[bits[k] * count >> 32]
        result, size = result + BLOCK, size - BLOCK


cdef class Service:
    """Gamma times of mean 1, picks from `samples`, or the arrays that `source(size)` returns."""

    def __init__(self, double scv=1, *, samples=None, source=None):
        self.scv, self.source, self.has_source = scv, source, source is not None
        # A chunk stays in L1, unless it has to repay a call to Python.
        self.chunk = 128 * BLOCK if self.has_source else 4 * BLOCK
        if samples is not None:
            self.samples = np.ascontiguousarray(samples, np.float64)
            self.sample_data = <const double*> cnp.PyArray_DATA(self.samples)
            self.sample_count = self.samples.size

    cdef int draw(self, Stream* stream, double* result, Py_ssize_t size) except -1 nogil:
        """`size` is a multiple of BLOCK."""
        cdef Py_ssize_t k
        if self.has_source:
            with gil:
                drawn = np.ascontiguousarray(self.source(size), np.float64).reshape(size)
                memcpy(result, cnp.PyArray_DATA(drawn), size * sizeof(double))
        elif self.sample_count:
            resample(stream, self.sample_data, self.sample_count, result, size)
        elif self.scv == 1:
            exponentials(stream, result, size)
        elif self.scv > 1e-20:
            gammas(stream, self.scv, result, size)
        else:
            for k in range(size):
                result[k] = 1
        return 0
