cdef void series_hazards(
    const double* width, const double* slack, const double* x, double* result, Py_ssize_t size
) noexcept nogil
cdef int series_quantiles(
    const double* width, const double* slack, const double* log_q, double* result, Py_ssize_t size
) except -1 nogil
