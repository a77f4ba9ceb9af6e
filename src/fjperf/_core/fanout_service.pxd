cimport numpy as cnp

from fjperf._core.variates cimport Stream


cdef class Service:
    cdef double scv
    cdef cnp.ndarray samples
    cdef const double* sample_data
    cdef Py_ssize_t sample_count
    cdef object source
    cdef bint has_source
    cdef Py_ssize_t chunk

    cdef int draw(self, Stream* stream, double* result, Py_ssize_t size) except -1 nogil
