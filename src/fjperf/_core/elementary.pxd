# Each sets result[k] = f(x[k]) for k < size. `result` may be `x`, but may not otherwise overlap it.
cdef void logs(const double* x, double* result, Py_ssize_t size) noexcept nogil
cdef void log1ps(const double* x, double* result, Py_ssize_t size) noexcept nogil
cdef void exps(const double* x, double* result, Py_ssize_t size) noexcept nogil
cdef void expm1s(const double* x, double* result, Py_ssize_t size) noexcept nogil
cdef void arctan2s(
    const double* y, const double* x, double* result, Py_ssize_t size
) noexcept nogil
