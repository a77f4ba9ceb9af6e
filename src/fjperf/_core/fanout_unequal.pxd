from fjperf._core.fanout_model cimport Model

# A NULL `log_q` asks for the mean.
cdef int unequal_lower(Model* model, const double* log_q, double* result) except -1 nogil
cdef int unequal_upper(Model* model, const double* log_q, double* result) except -1 nogil
