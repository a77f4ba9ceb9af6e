"""Elementary functions of whole rows, by NumPy's vector loops: calls to libm do not vectorise."""

cimport numpy as cnp

import numpy as np

cnp.import_array()


ctypedef void (*Function)(char**, const cnp.npy_intp*, const cnp.npy_intp*, void*) noexcept nogil


cdef struct Loop:
    Function function
    void* data


cdef Loop float64_loop(cnp.ufunc ufunc) except *:
    cdef int k = (<object> ufunc).types.index("d" * ufunc.nin + "->d")
    cdef Loop loop = Loop(<Function> <void*> ufunc.functions[k], NULL)
    if ufunc.data != NULL:
        loop.data = ufunc.data[k]
    return loop


cdef Loop LOG = float64_loop(np.log), LOG1P = float64_loop(np.log1p)
cdef Loop EXP = float64_loop(np.exp), EXPM1 = float64_loop(np.expm1)
cdef Loop ARCTAN2 = float64_loop(np.arctan2)


cdef inline void apply(
    Loop loop, const double* first, const double* second, const double* third, cnp.npy_intp size
) noexcept nogil:
    cdef char* operands[3]
    cdef cnp.npy_intp strides[3]
    operands[:] = [<char*> first, <char*> second, <char*> third]
    strides[:] = [sizeof(double), sizeof(double), sizeof(double)]
    loop.function(operands, &size, strides, loop.data)


cdef void logs(const double* x, double* result, Py_ssize_t size) noexcept nogil:
    apply(LOG, x, result, NULL, size)


cdef void log1ps(const double* x, double* result, Py_ssize_t size) noexcept nogil:
    apply(LOG1P, x, result, NULL, size)


cdef void exps(const double* x, double* result, Py_ssize_t size) noexcept nogil:
    apply(EXP, x, result, NULL, size)


cdef void expm1s(const double* x, double* result, Py_ssize_t size) noexcept nogil:
    apply(EXPM1, x, result, NULL, size)


cdef void arctan2s(
    const double* y, const double* x, double* result, Py_ssize_t size
) noexcept nogil:
    apply(ARCTAN2, y, x, result, size)
