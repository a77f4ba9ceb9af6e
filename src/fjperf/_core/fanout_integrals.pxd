from fjperf._core.fanout_model cimport Model

cdef int largest_gammas(Model* model, double* result) except -1 nogil
cdef int light_traffic_slopes(Model* model, double* result) except -1 nogil
